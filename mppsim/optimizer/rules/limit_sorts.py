"""Tell a sort how many of its first rows a LIMIT wants."""

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.optimizer.rules.common.properties import fixed_count, rows_skipped
from mppsim.plan import nodes as n
from mppsim.plan.build import no_rows
from mppsim.plan.nodes import Node

_MOST_ROWS = 2**62  # a count plus an offset must still be a bigint


@for_each(n.Limit)
def limit_sorts(node: n.Limit, _context: RuleContext) -> Node:
    count, offset = fixed_count(node.count), rows_skipped(node)
    if count == 0 and offset is not None:
        return no_rows(node)
    if count is None or offset is None or count + offset > _MOST_ROWS:
        return node
    return replace(node, input=_first_rows(node.input, count + offset))


def _first_rows(node: Node, wanted: int) -> Node:
    """Never through a filter, which may drop some of the first rows."""
    if type(node) is n.Project:
        return replace(node, input=_first_rows(node.input, wanted))
    return replace(node, limit=wanted) if type(node) is n.Sort else node
