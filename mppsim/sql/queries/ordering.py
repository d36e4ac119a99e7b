"""DISTINCT, ORDER BY and LIMIT."""

from collections.abc import Sequence

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Column, Constant, Expression, Parameter, predicate
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import Node
from mppsim.sql.building import (
    NO_BOUND,
    ONE_ROW,
    attach,
    distinct,
    first_of_each,
    numbered,
    project,
)
from mppsim.sql.expressions.aggregates import ordering
from mppsim.sql.queries.targets import numbered_target
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.syntax import bare_name, error_at, kind_of, location_of


class Arrangement:
    """How a query's rows are thinned out and ordered.

    Keys are positions in `values`: the select list, to which the keys that it lacks are added.
    """

    def __init__(
        self, node: pg.SelectStmt, names: Sequence[str], values: list[Expression], scope: Scope
    ) -> None:
        self.node, self.names, self.values, self.scope = node, names, values, scope
        self.order: dict[int, tuple[bool, bool]] = {}
        for item in node.sort_clause:
            position = self._position(item.sort_by.node, "ORDER BY")
            self.order.setdefault(position, ordering(values[position], item.sort_by)[1:])
        keys = [key for key in node.distinct_clause if kind_of(key)]
        self.is_distinct = bool(node.distinct_clause) and not keys
        self.distinct_on = list(dict.fromkeys(self._position(key, "DISTINCT ON") for key in keys))
        self._check()

    def _position(self, node: pg.Node, clause: str) -> int:
        position = numbered_target(node, len(self.names), clause)
        name = bare_name(node)
        if position is not None:
            value = self.values[position]
        elif name in self.names:  # here an output column comes first
            value, *others = {
                v for v, own in zip(self.values, self.names, strict=False) if own == name
            }
            if others:
                message = f'{clause} "{name}" is ambiguous'
                raise error_at(location_of(node), SqlState.AMBIGUOUS_COLUMN, message)
            position = self.names.index(name)
        else:
            value = self.scope.bind_typed(node)
            if value not in self.values:
                self.values.append(value)
        # Equal columns are one key, but two calls of random() are not.
        is_own_key = position is not None and is_volatile(value)
        return position if position is not None and is_own_key else self.values.index(value)

    def _check(self) -> None:
        has_extra_keys = len(self.values) > len(self.names)
        if has_extra_keys and self.node.op != pg.SETOP_NONE:
            raise unsupported("an expression in the ORDER BY of UNION, INTERSECT or EXCEPT")
        if has_extra_keys and self.is_distinct:
            message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
            raise SqlError(SqlState.INVALID_COLUMN_REFERENCE, message)
        if not set(list(self.order)[: len(self.distinct_on)]) <= set(self.distinct_on):
            message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
            raise SqlError(SqlState.INVALID_COLUMN_REFERENCE, message)

    def apply(self, node: Node, columns: tuple[Column, ...]) -> Node:
        """`node` returns `columns`, one for each of `values`."""
        level, ids = self.scope.level, self.scope.context.ids
        keys = tuple(n.SortKey(columns[position], *how) for position, how in self.order.items())
        if self.is_distinct:
            node = distinct(node, columns)
        elif self.distinct_on:
            partition = [columns[position] for position in self.distinct_on]
            node = first_of_each(node, partition, keys[len(partition) :], ids)
        count = _bound(self.node.limit_count, "LIMIT", self.scope)
        offset = _bound(self.node.limit_offset, "OFFSET", self.scope)
        if self.node.limit_option == pg.LIMIT_OPTION_WITH_TIES:
            node, count = _up_to_last_tie(node, keys, count, offset, level), NO_BOUND
        if keys:
            node = n.Sort(node, keys)
        return node if count == offset == NO_BOUND else n.Limit(node, count, offset)


def _bound(node: pg.Node, clause: str, beside: Scope) -> Expression:
    if not kind_of(node):
        return NO_BOUND
    level, context = beside.level, beside.context
    scope, outer_reads = Scope(level, beside.sources, Clause(clause)), level.outer_read_count()
    value = context.require(scope.bind(node), BIGINT, clause)
    if scope.reads or scope.subquery_reads:
        message = f"argument of {clause} must not contain variables"
        raise error_at(location_of(node), SqlState.INVALID_COLUMN_REFERENCE, message)
    if level.outer_read_count() > outer_reads:
        raise unsupported(f"a column of an outer query in {clause}")
    if not (scope.steps or is_volatile(value)):
        return value
    computed = project(attach(ONE_ROW, scope.steps), [value], context.ids)
    parameter = Parameter(-context.ids.number(), BIGINT)
    context.before.append(n.SetParameters(computed, computed.columns, (parameter.id,)))
    return parameter


def _up_to_last_tie(
    node: Node, keys: Sequence[n.SortKey], count: Expression, offset: Expression, level: Level
) -> Node:
    if count == NO_BOUND:
        message = "row count cannot be null in FETCH FIRST ... WITH TIES clause"
        raise SqlError(SqlState.INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, message)
    node, rank = numbered(node, (), keys, level.context.ids, "rank")
    zero = Constant(0, BIGINT)
    last = level.context.call("+", count, Call("coalesce", (offset, zero), BIGINT))
    return n.Filter(
        node, predicate("and", predicate("<=", rank, last), predicate(">", count, zero))
    )
