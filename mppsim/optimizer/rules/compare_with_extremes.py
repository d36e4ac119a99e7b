"""Answer "is any y greater than x" with max(y), so that a join need not try every pair."""

from collections.abc import Set

from msgspec.structs import replace

from mppsim.columns.types import Kind
from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.optimizer.rules.common.logic import disjunction
from mppsim.plan import nodes as n
from mppsim.plan.build import as_columns
from mppsim.plan.expressions import Call, Expression, columns_in, predicate
from mppsim.plan.functions import can_fail, is_volatile
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import LEFT_ONLY, output_ids

# For x OP y: if any y meets it, one of these does.
_BEST = {"<": ["max"], "<=": ["max"], ">": ["min"], ">=": ["min"], "<>": ["min", "max"]}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "<>": "<>"}


@for_each(n.Join)
def compare_with_extremes(join: n.Join, context: RuleContext) -> Node:
    """Only without keys: with them, most joins try few pairs as they are."""
    return with_extremes(join, context.ids) if join.kind in LEFT_ONLY and not join.keys else join


def with_extremes(join: n.Join, ids: ColumnIds) -> n.Join:
    """If a SEMI, ANTI or MARK join's condition is one comparison, leave one right row for a key."""
    if (comparison := left_first(join.condition, output_ids(join.right))) is None:
        return join
    operator, x, y = comparison
    rows, groups = as_columns(join.right, [key.right for key in join.keys], ids)
    calls = [n.AggregateCall(ids.column(y.type, name), name, (y,)) for name in _BEST[operator]]
    return replace(
        join,
        right=n.Aggregate(rows, tuple(dict.fromkeys(groups)), tuple(calls)),
        keys=tuple(replace(key, right=group) for key, group in zip(join.keys, groups, strict=True)),
        condition=disjunction(predicate(operator, x, call.column) for call in calls),
    )


def left_first(test: Expression, right_ids: Set[int]) -> tuple[str, Expression, Expression] | None:
    if type(test) is not Call or test.function not in _BEST or is_volatile(test):
        return None
    first, second = test.args
    for operator, x, y in (
        (test.function, first, second),
        (_MIRRORED[test.function], second, first),
    ):
        if right_ids.isdisjoint(columns_in(x)) and columns_in(y) <= right_ids:
            return None if can_fail(y) or y.type.kind is Kind.BOOLEAN else (operator, x, y)
    return None
