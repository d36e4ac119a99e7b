"""Move each SEMI and ANTI join down to the input that it tests, as if it were a condition."""

from collections.abc import Set

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.optimizer.rules.common.logic import is_harmless
from mppsim.plan import nodes as n
from mppsim.plan.build import definitions, join_conditions
from mppsim.plan.expressions import columns_in
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import output_ids


@for_each(n.Join)
def sink_semi_joins(join: n.Join, _context: RuleContext) -> Node:
    """This also leaves the inner joins around it in one tree, for the planner to reorder."""
    if join.kind not in (JoinKind.SEMI, JoinKind.ANTI):
        return join
    conditions = join_conditions(join)
    if not all(map(is_harmless, conditions)):
        return join
    return _sink(join, join.left, columns_in(*conditions) - output_ids(join.right)) or join


def _sink(join: n.Join, node: Node, tested: Set[int]) -> Node | None:
    """`node` with the join below some inner join in it; None if there is none to get below."""
    match node:
        case n.Join(JoinKind.INNER):
            for name, side in (("left", node.left), ("right", node.right)):
                if tested <= output_ids(side):
                    sunk = _sink(join, side, tested) or replace(join, left=side)
                    return replace(node, **{name: sunk})
        case n.Join(kind) if kind is not JoinKind.FULL and tested <= output_ids(node.left):
            if (left := _sink(join, node.left, tested)) is not None:
                return replace(node, left=left)
        case n.Project() if not tested.isdisjoint(definitions(node)):
            return None
        case n.Project() | n.Filter():
            if (below := _sink(join, node.input, tested)) is not None:
                return replace(node, input=below)
    return None
