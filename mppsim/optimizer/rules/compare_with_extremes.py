"""Answer "is any y greater than x" with max(y), so that a join need not try every pair."""

from msgspec.structs import replace

from mppsim.columns.types import Kind
from mppsim.optimizer.rules.common.build import map_nodes
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import disjunction
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, columns_in, predicate
from mppsim.plan.functions import can_fail, is_volatile
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tree import LEFT_ONLY, output_ids

# For x OP y: if any y meets it, one of these does.
_BEST = {"<": ["max"], "<=": ["max"], ">": ["min"], ">=": ["min"], "<>": ["min", "max"]}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "<>": "<>"}


def compare_with_extremes(query: Query, _context: RuleContext) -> Query:
    """Only for a join that asks whether there is a partner, with one comparison and no keys."""
    return map_nodes(query, lambda node: _reduce(node, query.ids))


def _reduce(node: Node, ids: ColumnIds) -> Node:
    if not isinstance(node, n.Join) or node.kind not in LEFT_ONLY or node.keys:
        return node
    test = node.condition
    if not isinstance(test, Call) or test.function not in _BEST or is_volatile(test):
        return node
    right_ids = output_ids(node.right)
    for operator, (x, y) in (
        (test.function, test.args),
        (_MIRRORED[test.function], test.args[::-1]),
    ):
        if right_ids.isdisjoint(columns_in(x)) and columns_in(y) <= right_ids and not can_fail(y):
            if y.type.kind is Kind.BOOLEAN:
                break
            calls = [
                n.AggregateCall(ids.column(y.type, name), name, (y,)) for name in _BEST[operator]
            ]
            condition = disjunction(predicate(operator, x, call.column) for call in calls)
            return replace(
                node, right=n.Aggregate(node.right, (), tuple(calls)), condition=condition
            )
    return node
