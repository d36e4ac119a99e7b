"""Which parts of a subquery depend on the outer row, and what both ways of freeing them share."""

from collections.abc import Sequence, Set

from msgspec.structs import replace

from mppsim.columns.types import BIGINT
from mppsim.optimizer.aggregates import zero_if_null
from mppsim.optimizer.memo import NodeMemo
from mppsim.optimizer.rules.common.logic import disjunction
from mppsim.optimizer.rules.common.properties import has_at_most_one_row, rows_skipped
from mppsim.plan import nodes as n
from mppsim.plan.build import expose_order, filtered
from mppsim.plan.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    columns_in,
    conjuncts,
    predicate,
)
from mppsim.plan.functions import can_fail, is_volatile
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import expressions_of, inputs


def may_have_too_many_rows(node: Node) -> bool:
    return (
        type(node) is n.Apply
        and node.kind is n.ApplyKind.SCALAR
        and not has_at_most_one_row(node.subquery)
    )


def may_fail(node: Node) -> bool:
    """Whether the node itself, whatever its inputs do, could raise an error."""
    return may_have_too_many_rows(node) or any(map(can_fail, expressions_of(node)))


class Correlation:
    """Under a `guard`, whatever may fail depends on the outer row too: it must not always run.

    With `redraws`, so does whatever is volatile.
    """

    def __init__(self, outer: Set[int], guard: Column | None = None, redraws: bool = False) -> None:
        self.outer = outer
        self.guard = guard
        self._redraws = redraws
        self.in_tree: NodeMemo[bool] = NodeMemo(self._in_tree)

    def in_expressions(self, *expressions: Expression) -> bool:
        return not self.outer.isdisjoint(columns_in(*expressions))

    def in_node(self, node: Node) -> bool:
        read = expressions_of(node)
        if self._redraws and any(map(is_volatile, read)):
            return True
        return self.in_expressions(*read) or bool(self.guard and may_fail(node))

    def shields_failure(self, node: Node) -> bool:
        """As in `t.k = outer.k AND t.s::int > 0`, where rows of other keys may not be numbers."""
        if type(node) is not n.Filter or not self.in_expressions(node.condition):
            return False
        return any(
            can_fail(each) and not self.in_expressions(each) for each in conjuncts(node.condition)
        )

    def _in_tree(self, node: Node) -> bool:
        return self.in_node(node) or any(map(self.in_tree, inputs(node)))


def limit_each_group(limit: n.Limit, groups: Sequence[Column], ids: ColumnIds) -> Node:
    """Apply a LIMIT and OFFSET to each group of rows instead of to all."""
    rows, order = expose_order(limit.input)
    number = ids.column(BIGINT, "row_number")
    numbered = n.Window(rows, tuple(groups), order, (n.WindowCall(number, "row_number", ()),))
    conditions: list[Expression] = []
    position: Expression = number
    if rows_skipped(limit) != 0:
        offset = zero_if_null(limit.offset)
        conditions.append(predicate(">", number, offset))
        position = Call("-", (number, offset), BIGINT)
    within = predicate("<=", position, limit.count)
    if type(limit.count) is not Constant:
        conditions.append(disjunction([predicate("is_null", limit.count), within]))
    elif limit.count.value is not None:
        conditions.append(within)
    return filtered(numbered, conditions)


def with_nullable_counts(
    aggregate: n.Aggregate, ids: ColumnIds
) -> tuple[n.Aggregate, dict[Column, Expression]]:
    """Prepare an aggregate for an outer join, where a missing group stands for no rows.

    Most aggregates of no rows are NULL, as the join makes them. Counts are 0, so they are renamed,
    and the second result gives the old columns from the new.
    """
    calls = []
    counts = {}
    for call in aggregate.calls:
        if call.function in ("count", "regr_count"):
            renamed = ids.like(call.column)
            counts[call.column] = zero_if_null(renamed)
            call = replace(call, column=renamed)
        calls.append(call)
    return replace(aggregate, calls=tuple(calls)), counts
