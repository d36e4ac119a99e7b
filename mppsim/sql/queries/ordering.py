"""DISTINCT, ORDER BY and LIMIT."""

from collections.abc import Sequence

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT, NAME_KINDS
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
from mppsim.sql.objects import as_oid
from mppsim.sql.queries.targets import numbered_target
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.syntax import bare_name, error_at, errors_at, kind_of, location_of, unsupported_at


class Arrangement:
    """A query's DISTINCT, ORDER BY, LIMIT and OFFSET.

    Keys are positions in `values`: the select list, to which the keys that it lacks are added.
    """

    def __init__(
        self, node: pg.SelectStmt, names: Sequence[str], values: list[Expression], scope: Scope
    ) -> None:
        self.node, self.names, self.values, self.scope = node, names, values, scope
        scope.level.is_at_order_by = True
        keys = [key for key in node.distinct_clause if kind_of(key)]
        self.is_distinct = bool(node.distinct_clause) and not keys
        self.order: dict[int, tuple[bool, bool]] = {}
        for item in node.sort_clause:
            position = self._position(item.sort_by.node, "ORDER BY")
            self.order.setdefault(position, ordering(values[position], item.sort_by)[1:])
        self.distinct_on = list(dict.fromkeys(self._position(key, "DISTINCT ON") for key in keys))
        if not set(list(self.order)[: len(self.distinct_on)]) <= set(self.distinct_on):
            message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
            raise error_at(location_of(keys[0]), SqlState.INVALID_COLUMN_REFERENCE, message)
        self.order = {self._sorted_by(position): how for position, how in self.order.items()}

    def _sorted_by(self, position: int) -> int:
        """The name of an object, such as a regclass, sorts by its oid."""
        if self.values[position].type.kind not in NAME_KINDS:
            return position
        self.values.append(as_oid(self.values[position], self.scope.context.names))
        return len(self.values) - 1

    def _position(self, node: pg.Node, clause: str) -> int:
        position = numbered_target(node, len(self.names), clause)
        if position is None:
            position = self._named(node, clause)
        if position is not None and is_volatile(self.values[position]):
            return position  # equal columns are one key, but two calls of random() are not
        value = self.scope.bind_typed(node) if position is None else self.values[position]
        if value not in self.values:
            self._check_may_add(node)
            self.values.append(value)
        return self.values.index(value)

    def _named(self, node: pg.Node, clause: str) -> int | None:
        """Here a bare name means an output column, if there is one."""
        name = bare_name(node)
        positions = [position for position, own in enumerate(self.names) if own == name]
        if len({self.values[position] for position in positions}) > 1:
            message = f'{clause} "{name}" is ambiguous'
            raise error_at(location_of(node), SqlState.AMBIGUOUS_COLUMN, message)
        return positions[0] if positions else None

    def _check_may_add(self, key: pg.Node) -> None:
        if self.node.op != pg.SETOP_NONE:
            feature = "an expression in the ORDER BY of UNION, INTERSECT or EXCEPT"
            raise unsupported_at(location_of(key), feature)
        if self.is_distinct:
            message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
            raise error_at(location_of(key), SqlState.INVALID_COLUMN_REFERENCE, message)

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
    with errors_at(location_of(node)):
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
