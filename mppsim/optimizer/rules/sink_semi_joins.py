"""Move each SEMI and ANTI join down to the input that it tests, as if it were a condition."""

from collections.abc import Set

from msgspec.structs import replace

from mppsim.optimizer.rules.common.build import definitions, join_conditions, map_nodes
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import is_harmless
from mppsim.plan import nodes as n
from mppsim.plan.expressions import columns_in
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import Query
from mppsim.plan.tree import output_ids


def sink_semi_joins(query: Query, _context: RuleContext) -> Query:
    """This also leaves the inner joins around it in one tree, for the planner to reorder."""

    def visit(node: Node) -> Node:
        if not isinstance(node, n.Join) or node.kind not in (JoinKind.SEMI, JoinKind.ANTI):
            return node
        conditions = join_conditions(node)
        if not all(map(is_harmless, conditions)):
            return node
        return _sink(node, node.left, columns_in(*conditions) - output_ids(node.right)) or node

    return map_nodes(query, visit)


def _sink(join: n.Join, node: Node, tested: Set[int]) -> Node | None:
    """`node` with the join below some inner join in it; None if there is none to get below."""
    match node:
        case n.Join(JoinKind.INNER):
            if tested <= output_ids(node.left):
                return replace(
                    node, left=_sink(join, node.left, tested) or replace(join, left=node.left)
                )
            if tested <= output_ids(node.right):
                return replace(
                    node, right=_sink(join, node.right, tested) or replace(join, left=node.right)
                )
        case n.Join(kind) if kind is not JoinKind.FULL and tested <= output_ids(node.left):
            if (sunk := _sink(join, node.left, tested)) is not None:
                return replace(node, left=sunk)
        case n.Project() if not tested.isdisjoint(definitions(node)):
            return None
        case n.Project() | n.Filter():
            if (sunk := _sink(join, node.input, tested)) is not None:
                return replace(node, input=sunk)
    return None
