"""Removing every Apply, outermost first."""

from functools import cached_property

from msgspec.structs import replace

from mppsim.columns.types import BOOLEAN
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import arguments_of, is_null_with, is_small
from mppsim.optimizer.rules.common.properties import fixed_count, has_at_most_one_row, rows_skipped
from mppsim.optimizer.rules.common.steps import Steps
from mppsim.optimizer.rules.decorrelate.correlation import (
    Correlation,
    may_fail,
    may_have_too_many_rows,
    with_nullable_counts,
)
from mppsim.optimizer.rules.decorrelate.domain import Domain, same_values
from mppsim.optimizer.rules.decorrelate.lift import CannotLift, Lifter
from mppsim.optimizer.rules.decorrelate.membership import mark_any, mark_exists
from mppsim.plan import nodes as n
from mppsim.plan.build import (
    all_nodes,
    as_columns,
    definitions,
    extend,
    filtered,
    only_if,
    partition,
    passed_through,
)
from mppsim.plan.expressions import (
    FALSE,
    TRUE,
    Call,
    Column,
    Expression,
    columns_in,
    conjunction,
    conjuncts,
    rewrite,
    substitute,
)
from mppsim.plan.functions import COMPARISONS, can_fail, is_volatile
from mppsim.plan.nodes import ApplyKind, JoinKind, Node
from mppsim.plan.query import Query
from mppsim.plan.tree import (
    columns_read,
    copy_tree,
    descendants,
    has_volatile,
    map_inputs,
    output_ids,
    outputs,
)

Values = dict[Column, Expression]


def decorrelate(query: Query, context: RuleContext) -> Query:
    remover = _Remover(query, context)
    return remover.steps.rewrite_trees(query, remover.visit)


class _Remover:
    def __init__(self, query: Query, context: RuleContext) -> None:
        self.query = query
        self.catalog = context.catalog
        self.ids = query.ids
        self.steps = Steps(query.ids)

    def visit(self, node: Node) -> Node:
        if type(node) is n.Filter and type(node.input) is n.Apply:
            node = _filter_outer_rows_first(node, node.input)
        if type(node) is n.Apply:
            return self._remove(self._prepared(replace(node, input=self.visit(node.input))))
        return map_inputs(node, self.visit)

    def _prepared(self, apply: n.Apply) -> n.Apply:
        """Leave a condition only on ANY, and there nothing volatile that is of the outer row."""
        if apply.kind is not ApplyKind.ANY:
            subquery = _without_limit(apply.subquery) if apply.mark else apply.subquery
            subquery = filtered(subquery, conjuncts(apply.condition))
            return replace(apply, subquery=subquery, condition=TRUE)
        inner = output_ids(apply.subquery)
        volatile = [
            operand
            for comparison in conjuncts(apply.condition)
            for operand in arguments_of(comparison, *COMPARISONS)
            if is_volatile(operand) and inner.isdisjoint(columns_in(operand))
        ]
        outer, columns = as_columns(apply.input, volatile, self.ids)
        named = dict(zip(volatile, columns, strict=True))
        condition = rewrite(apply.condition, lambda part: named.get(part, part))
        return replace(apply, input=outer, condition=condition)

    def _remove(self, apply: n.Apply) -> Node:
        outer, subquery = apply.input, apply.subquery
        guards: list[Expression] = []
        if apply.guard != TRUE:
            if can_fail(apply.condition) or any(map(may_fail, descendants(subquery))):
                return self._remove_guarded(apply)
            if may_have_too_many_rows(apply):
                guards.append(apply.guard)
        correlation = Correlation(output_ids(outer))
        if not guards and not correlation.in_tree(subquery):
            return self._remove_uncorrelated(apply)
        shielded = any(map(correlation.shields_failure, descendants(subquery)))
        if (shielded and apply.kind is ApplyKind.SCALAR) or has_volatile(subquery):
            return self._remove_guarded(apply)
        core, conditions, values = _peel(subquery)
        if _has_one_row(core):
            if conditions:
                # A column that is NULL where they fail is another column, and needs another id.
                core, fresh = copy_tree(core, self.ids)
                conditions = [substitute(condition, fresh) for condition in conditions]
                values = {column: substitute(value, fresh) for column, value in values.items()}
            joined = self._join_only_row(outer, core, correlation)
            return _from_only_row(apply, joined, conjunction(conditions), values)
        rows = filtered(core, conditions)
        try:
            rows, conditions = Lifter(correlation, self.ids).lift(rows)
        except CannotLift:
            domain = Domain(outer, rows, correlation, self.steps)
            rows, carried = domain.carry(rows)
            outer, conditions = domain.outer, same_values(domain.columns, carried)
        return self._join(apply, outer, self.visit(rows), guards + conditions, values)

    def _remove_uncorrelated(self, apply: n.Apply) -> Node:
        rows = self.visit(apply.subquery)
        columns = outputs(apply.subquery)
        if apply.kind is not ApplyKind.SCALAR:
            return self._join(apply, apply.input, rows, [], passed_through(columns))
        rows, fresh = copy_tree(rows, self.ids)  # the old ids go to the parameters' columns
        parameters = self.steps.parameters(rows, [fresh[column.id] for column in columns])
        return extend(apply.input, dict(zip(columns, parameters, strict=True)))

    def _remove_guarded(self, apply: n.Apply) -> Node:
        """Run nothing of the subquery except for outer rows, and only those that meet the guard."""
        outer, (guard,) = as_columns(apply.input, [apply.guard], self.ids)
        is_correlated = Correlation(output_ids(outer)).in_tree(apply.subquery)
        correlation = Correlation(output_ids(outer), guard, redraws=is_correlated)
        domain = Domain(outer, apply.subquery, correlation, self.steps)
        rows, carried = domain.carry(apply.subquery)
        conditions = same_values(domain.columns, carried)
        values = passed_through(outputs(apply.subquery))
        apply = replace(apply, condition=_guard_operands(apply, guard))
        return self._join(apply, domain.outer, self.visit(rows), conditions, values)

    def _join_only_row(self, outer: Node, core: Node, correlation: Correlation) -> Node:
        """The outer rows, each with the columns of the one row that `core` always has."""
        if type(core) is n.Values:
            return extend(outer, dict(zip(core.columns, core.values[0], strict=True)))
        assert isinstance(core, n.Aggregate)
        try:
            grouped, conditions = Lifter(correlation, self.ids).aggregate(core)
        except CannotLift:
            domain = Domain(outer, core, correlation, self.steps)
            grouped, carried = domain.carry_aggregate(core)
            outer, conditions = domain.outer, same_values(domain.columns, carried)
        grouped, counts = with_nullable_counts(grouped, self.ids)
        join = n.Join(JoinKind.LEFT, outer, self.visit(grouped), condition=conjunction(conditions))
        return extend(join, counts)

    def _join(
        self, apply: n.Apply, outer: Node, rows: Node, conditions: list[Expression], values: Values
    ) -> Node:
        """The subquery's rows for an outer row are those of `rows` that meet `conditions`.

        `values` makes its columns from those of `outer` and `rows`.
        """
        if apply.mark is not None:
            test = _inline(apply.condition, values)
            if apply.kind is ApplyKind.ANY and apply.mark.id not in self._plain_conditions:
                return mark_any(outer, rows, conditions, test, apply.mark, self.steps, self.catalog)
            return mark_exists(outer, rows, [*conditions, *conjuncts(test)], apply.mark, self.steps)
        condition = conjunction(conditions)
        if apply.kind is ApplyKind.INNER:
            return extend(n.Join(JoinKind.INNER, outer, rows, condition=condition), values)
        rows, values = self._null_without_partner(rows, values)
        single = apply.kind is ApplyKind.SCALAR and not has_at_most_one_row(apply.subquery)
        kind = JoinKind.SINGLE if single else JoinKind.LEFT
        return extend(n.Join(kind, outer, rows, condition=condition), values)

    def _null_without_partner(self, rows: Node, values: Values) -> tuple[Node, Values]:
        inner = output_ids(rows)
        matched = self.ids.column(BOOLEAN, "matched")
        guarded = {
            column: only_if(matched, value)
            for column, value in values.items()
            if not is_null_with(value, inner) or (can_fail(value) and columns_in(value) - inner)
        }
        return (extend(rows, {matched: TRUE}) if guarded else rows), values | guarded

    @cached_property
    def _plain_conditions(self) -> set[int]:
        """The columns that are read only as conditions, where NULL counts as false."""
        tested: set[int] = set()
        values = columns_in(*self.query.columns)
        for node in all_nodes(self.query):
            if type(node) is n.Filter:
                tested |= columns_in(node.condition)
                values |= _read_as_values(node.condition)
            else:
                values |= output_ids(node) if type(node) is n.Share else columns_read(node)
        return tested - values


def _has_one_row(node: Node) -> bool:
    if type(node) is n.Values:
        return len(node.values) == 1
    return type(node) is n.Aggregate and not node.keys


def _read_as_values(condition: Expression) -> set[int]:
    if parts := arguments_of(condition, "and", "or"):
        return set().union(*map(_read_as_values, parts))
    return set() if type(condition) is Column else columns_in(condition)


def _filter_outer_rows_first(node: n.Filter, apply: n.Apply) -> Node:
    """Keeps the domain small, and rows that the query does not want from failing the subquery."""
    added = {apply.mark.id} if apply.mark else output_ids(apply.subquery)
    early, late = partition(
        conjuncts(node.condition),
        lambda part: added.isdisjoint(columns_in(part)) and not is_volatile(part),
    )
    return filtered(replace(apply, input=filtered(apply.input, early)), late)


def _without_limit(subquery: Node) -> Node:
    """For EXISTS, a LIMIT of one or more changes nothing."""
    if type(subquery) is n.Project:
        return map_inputs(subquery, _without_limit)
    if type(subquery) is n.Limit and fixed_count(subquery.count) and rows_skipped(subquery) == 0:
        return subquery.input
    return subquery


def _guard_operands(apply: n.Apply, guard: Column) -> Expression:
    """The test of an ANY, in which what is computed from the outer row waits for the guard."""
    inner = output_ids(apply.subquery)

    def visit(part: Expression) -> Expression:
        if type(part) is not Call or not can_fail(part):
            return part
        if inner.isdisjoint(columns_in(part)):
            return only_if(guard, part)
        return Call(part.function, tuple(map(visit, part.args)), part.type)

    return visit(apply.condition)


def _inline(expression: Expression, values: Values) -> Expression:
    return substitute(expression, {column.id: value for column, value in values.items()})


def _peel(subquery: Node) -> tuple[Node, list[Expression], Values]:
    """Take the filters and projections off the top: what is left, and what they made of it."""
    core = subquery
    conditions: list[Expression] = []
    values = passed_through(outputs(subquery))
    while all(map(is_small, (*conditions, *values.values()))):
        if type(core) is n.Filter:
            conditions = conjuncts(core.condition) + conditions
        elif type(core) is n.Project:
            made = definitions(core)
            conditions = [substitute(condition, made) for condition in conditions]
            values = {column: substitute(value, made) for column, value in values.items()}
        elif type(core) is not n.Sort:
            break
        core = core.input
    return core, conditions, values


def _from_only_row(apply: n.Apply, joined: Node, kept: Expression, values: Values) -> Node:
    """Finish a subquery that has the one row in `joined` where `kept` is true, and else none."""
    if apply.kind is ApplyKind.INNER:
        return extend(filtered(joined, conjuncts(kept)), values)
    if apply.mark is None:
        return extend(joined, {column: only_if(kept, value) for column, value in values.items()})
    test = _inline(apply.condition, values)
    found = test if kept == TRUE else Call("case", (kept, test, FALSE), BOOLEAN)
    return extend(joined, {apply.mark: found})
