"""The general way to free a subquery (Neumann and Kemper, "Unnesting Arbitrary Queries", 2015).

The *domain* is the distinct values of the outer columns that the subquery reads. It is joined in
wherever they are read, and carried up through every node, which then works on each value apart.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.columns.types import DOUBLE, TEXT, Kind
from mppsim.optimizer.rules.common.logic import arguments_of
from mppsim.optimizer.rules.common.steps import Steps
from mppsim.optimizer.rules.decorrelate.correlation import (
    Correlation,
    limit_each_group,
    with_nullable_counts,
)
from mppsim.optimizer.rules.lower_grouping_sets import lower
from mppsim.plan import nodes as n
from mppsim.plan.build import (
    as_columns,
    exposing,
    extend,
    filtered,
    fresh_columns,
    join_conditions,
    only_if,
    shared_scan,
)
from mppsim.plan.expressions import (
    Call,
    Column,
    Expression,
    by_id,
    columns_in,
    conjunction,
    conjuncts,
    predicate,
    substitute,
)
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import (
    Reader,
    bottom_up,
    columns_read,
    copy_tree,
    descendants,
    has_volatile,
    outputs,
    outputs_among,
    substitute_in,
)

Columns = tuple[Column, ...]
# An uncorrelated relation, and its columns that say which value of the domain a row belongs to.
Carried = tuple[Node, Columns]


def same_values(left: Sequence[Column], right: Sequence[Column]) -> list[Expression]:
    return [predicate("not_distinct", one, other) for one, other in zip(left, right, strict=True)]


def _has_equal_spellings(column: Column) -> bool:
    """Such as 1.0 and 1.00, or 1 day and 24 hours, which a subquery could tell apart."""
    kind = column.type.kind
    return kind is Kind.INTERVAL or (kind is Kind.NUMERIC and column.type.scale is None)


class Domain:
    """`outer` replaces the outer rows, which are now computed once and read twice."""

    def __init__(self, outer: Node, subquery: Node, correlation: Correlation, steps: Steps) -> None:
        self.correlation = correlation
        self.steps = steps
        self.ids = steps.ids
        guards = [correlation.guard] if correlation.guard else []
        read = columns_read(*descendants(subquery)) | columns_in(*guards)
        wanted = outputs_among(outer, read)
        spellings = [Call("cast", (each,), TEXT) for each in wanted if _has_equal_spellings(each)]
        # What is volatile must be drawn for each outer row, so no two may share a value.
        serial = [Call("random", (), DOUBLE)] if has_volatile(subquery) else []
        outer, self.columns = as_columns(outer, [*wanted, *spellings, *serial], self.ids)

        body, renamed = copy_tree(outer, self.ids)
        rows = steps.share(body, "outer rows")
        self.outer = n.SharedScan(rows.share, rows.name, outputs(outer), outputs(body))
        reader = shared_scan(rows, tuple(renamed[column.id] for column in self.columns), self.ids)
        keys = reader.columns
        values = filtered(reader, self._guards(keys))
        self._values = steps.share(n.Aggregate(values, keys, ()), "outer values")

    def carry(self, node: Node) -> Carried:
        if not self.correlation.in_tree(node):
            values = self.steps.read(self._values)
            return n.Join(JoinKind.INNER, node, values), values.columns
        match node:
            case n.Values():
                return self._carry_values(node)
            case n.Join():
                return self._carry_join(node)
            case n.Append():
                return self._carry_append(node)
            case n.GroupingSets():
                return self.carry(lower(node, self.ids))
            case n.Aggregate():
                grouped, domain = self.carry_aggregate(node)
                return (grouped, domain) if node.keys else self._with_empty_groups(grouped, domain)
            case n.Apply():
                return self._carry_apply(node)
        assert not isinstance(node, (n.Scan, n.SharedScan, n.RemoteScan, n.Motion))
        assert not isinstance(node, n.FilterNode | n.StepRoot)
        unary: n.Filter | n.Project | n.Expand | n.Window | n.Limit | n.Sort | n.Series = node
        below, domain = self.carry(unary.input)
        bound = self._bind(replace(node, input=below), domain)
        return self._for_each_value(bound, domain), domain

    def carry_aggregate(self, node: n.Aggregate) -> tuple[n.Aggregate, Columns]:
        """Without keys of its own, the result lacks the row that stands for no rows."""
        below, domain = self.carry(node.input)
        bound = self._bind(node, domain)
        return replace(bound, input=below, keys=tuple(dict.fromkeys(bound.keys + domain))), domain

    def _for_each_value(self, node: Node, domain: Columns) -> Node:
        match node:
            case n.Filter():
                return replace(node, condition=self._guarded(conjuncts(node.condition), domain))
            case n.Project():
                return exposing(node, domain)
            case n.Expand():
                projections = tuple(row + domain for row in node.projections)
                return n.Expand(node.input, node.columns + domain, projections)
            case n.Window():
                return replace(node, partition=tuple(dict.fromkeys(node.partition + domain)))
            case n.Limit():
                return limit_each_group(node, domain, self.ids)
        return node

    def _bind(self, node: Reader, domain: Columns) -> Reader:
        return substitute_in(node, by_id(self.columns, domain))

    def _guards(self, domain: Columns) -> list[Expression]:
        guard = self.correlation.guard
        return [domain[self.columns.index(guard)]] if guard else []

    def _guarded(self, conditions: list[Expression], domain: Columns) -> Expression:
        """Tie what may fail to the domain, or it would be pushed below it. Join keys stay keys."""

        def needs_guard(condition: Expression) -> bool:
            sides = arguments_of(condition, "=")
            return can_fail(condition) and not (sides and all(map(columns_in, sides)))

        guard = conjunction(self._guards(domain))
        return conjunction(
            only_if(guard, each) if needs_guard(each) else each for each in conditions
        )

    def _carry_values(self, node: n.Values) -> Carried:
        values = self.steps.read(self._values)
        domain = values.columns
        rows = self._bind(n.Expand(values, node.columns, node.values), domain)
        return self._for_each_value(rows, domain), domain

    def _carry_apply(self, node: n.Apply) -> Carried:
        below, domain = self.carry(node.input)
        subquery = bottom_up(node.subquery, lambda each: self._bind(each, domain))
        guard = conjunction([*self._guards(domain), node.guard])
        node = replace(node, input=below, subquery=subquery, guard=guard)
        return self._bind(node, domain), domain

    def _carry_append(self, node: n.Append) -> Carried:
        branches, domains = zip(*map(self.carry, node.inputs), strict=True)
        domain = fresh_columns(self.columns, self.ids)
        sources = tuple(own + more for own, more in zip(node.sources, domains, strict=True))
        return n.Append(branches, node.columns + domain, sources), domain

    def _carry_join(self, node: n.Join) -> Carried:
        """A side needs the domain if it is correlated, or if its rows are kept without partners."""
        kind = node.kind
        in_right = self.correlation.in_tree(node.right) or kind in (JoinKind.RIGHT, JoinKind.FULL)
        in_left = self.correlation.in_tree(node.left) or not (
            in_right and kind in (JoinKind.INNER, JoinKind.RIGHT)
        )
        left, from_left = self.carry(node.left) if in_left else (node.left, ())
        right, from_right = self.carry(node.right) if in_right else (node.right, ())
        domain = from_right if kind is JoinKind.RIGHT else from_left or from_right
        renaming = by_id(self.columns, domain)
        conditions = [substitute(condition, renaming) for condition in join_conditions(node)]
        paired = same_values(from_left, from_right) if in_left and in_right else []
        condition = self._guarded(paired + conditions, domain)
        join = n.Join(kind, left, right, condition=condition, mark=node.mark)
        if kind is not JoinKind.FULL:
            return join, domain
        either = [
            Call("coalesce", pair, pair[0].type) for pair in zip(from_left, from_right, strict=True)
        ]
        return as_columns(join, either, self.ids)

    def _with_empty_groups(self, grouped: n.Aggregate, domain: Columns) -> Carried:
        values = self.steps.read(self._values)
        grouped, counts = with_nullable_counts(grouped, self.ids)
        paired = conjunction(same_values(values.columns, domain))
        join = n.Join(JoinKind.LEFT, values, grouped, condition=paired)
        return extend(join, counts), values.columns
