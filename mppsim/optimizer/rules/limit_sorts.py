"""Tell a sort how many of its first rows a LIMIT wants."""

from msgspec.structs import replace

from mppsim.optimizer.rules.common.build import map_nodes, no_rows
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.properties import fixed_count, rows_skipped
from mppsim.plan import nodes as n
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query

_MOST_ROWS = 2**62  # a count plus an offset must still be a bigint


def limit_sorts(query: Query, _context: RuleContext) -> Query:
    return map_nodes(query, _limit)


def _limit(node: Node) -> Node:
    if not isinstance(node, n.Limit):
        return node
    count, offset = fixed_count(node.count), rows_skipped(node)
    if count == 0 and offset is not None:
        return no_rows(node)
    if count is None or offset is None or count + offset > _MOST_ROWS:
        return node
    return replace(node, input=_first_rows(node.input, count + offset))


def _first_rows(node: Node, wanted: int) -> Node:
    """Never through a filter, which may drop some of the first rows."""
    if isinstance(node, n.Project):
        return replace(node, input=_first_rows(node.input, wanted))
    return replace(node, limit=wanted) if isinstance(node, n.Sort) else node
