"""Calls of aggregates, and GROUPING()."""

from collections.abc import Container, Sequence

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import INTEGER, TEXT, SqlType
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.casts import require_comparable
from mppsim.plan.expressions import TRUE, Call, Column, Constant, Expression, columns_in, predicate
from mppsim.plan.nodes import AggregateCall, SortKey
from mppsim.sql.building import check_groupable
from mppsim.sql.expressions.collecting import COLLECTING, collection
from mppsim.sql.expressions.signatures import (
    AGGREGATES,
    ORDERED_SET_AGGREGATES,
    resolve,
)
from mppsim.sql.objects import as_oid
from mppsim.sql.scope import Clause, Ordering, Premise, Read, Scope, holds
from mppsim.sql.syntax import builtin_name, unsupported_at

ARGUMENTS = Clause("aggregate function arguments")
_MAX_GROUPING_ARGUMENTS = 31


def ordering(value: Expression, node: pg.SortBy) -> Ordering:
    require_comparable(value.type, "sorting")
    descending = node.sortby_dir == pg.SORTBY_DESC
    if node.sortby_dir == pg.SORTBY_USING:
        operator = builtin_name(node.use_op)
        if operator not in ("<", ">"):
            raise unsupported_at(node.location, f"ORDER BY ... USING {operator}")
        descending = operator == ">"
    if node.sortby_nulls == pg.SORTBY_NULLS_DEFAULT:
        return Ordering(value, descending, descending)
    return Ordering(value, descending, node.sortby_nulls == pg.SORTBY_NULLS_FIRST)


def bind_orderings(nodes: Sequence[pg.Node], scope: Scope) -> list[Ordering]:
    values = [as_oid(scope.bind_typed(node.sort_by.node), scope.context.names) for node in nodes]
    return [ordering(value, node.sort_by) for value, node in zip(values, nodes, strict=True)]


def bind_arguments(node: pg.FuncCall, scope: Scope) -> tuple[list[Expression], Expression]:
    """The arguments and the FILTER, which decides where they are evaluated."""
    condition: Expression = TRUE
    if node.HasField("agg_filter"):
        condition = scope.evaluated_once(scope.bind_condition(node.agg_filter, "FILTER"))
        scope.premises.append(Premise(condition, holds))
    return [scope.bind(arg) for arg in node.args], condition


def bind_aggregate(name: str, node: pg.FuncCall, scope: Scope) -> Expression:
    """An aggregate belongs to the innermost query whose columns it reads."""
    level = scope.level
    enclosing = [(outer, len(outer.subquery_reads)) for outer in level.enclosing()]
    inner = Scope(level, scope.sources, ARGUMENTS)
    args, condition = bind_arguments(node, inner)
    order = bind_orderings(node.agg_order, inner)
    owners = [outer for outer, reads in enclosing if len(outer.subquery_reads) > reads]
    if owners and not (inner.reads or inner.subquery_reads):
        for outer, reads in enclosing:
            del outer.subquery_reads[reads:]
        value = bind_aggregate(name, node, owners[0])
        owners[0].subquery_reads.append(Read(value, None, None, node.location))
        level.foreign |= columns_in(value)
        return value
    _check_allowed("aggregate functions", scope)
    check_groupable(args if node.agg_distinct else ())
    if name not in ORDERED_SET_AGGREGATES:
        drawn = inner.drawn((name, node.agg_distinct, condition), args)
        named, args = dict(zip(args, drawn, strict=True)), list(drawn)
        if node.agg_distinct:
            order = [key._replace(value=named.get(key.value, key.value)) for key in order]
    call = AggregateCall(Column(0, TEXT), name, tuple(args), node.agg_distinct, condition)
    if name in COLLECTING:
        return _collected(call, order, inner)
    arguments, order, type = _resolve(name, node, args, order, scope)
    return _add_call(replace(call, column=Column(0, type), args=arguments), order, inner)


def _collected(call: AggregateCall, order: list[Ordering], inner: Scope) -> Expression:
    args = call.args
    if call.distinct:
        args = tuple(map(inner.context.typed, args))
        _check_distinct_order(order, args)
        order += [Ordering(arg, False, False) for arg in args]  # as PostgreSQL returns them
    arguments, finish = collection(call.function, args, inner.context)
    result = finish(_add_call(replace(call, function="string_agg", args=arguments), order, inner))
    type = args[0].type
    may_repeat = not (type.is_ordinal or type.sorts_as_text or type.is_array)
    if call.distinct and call.function == "array_agg" and may_repeat:
        return Call("drop_repeats", (result,), result.type)  # 1.0 and 1.00 differ as text
    return result


def _check_distinct_order(order: Sequence[Ordering], args: Container[Expression]) -> None:
    if any(key.value not in args for key in order):
        raise SqlError(
            SqlState.INVALID_COLUMN_REFERENCE,
            "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list",
        )


def _add_call(call: AggregateCall, order: list[Ordering], inner: Scope) -> Column:
    """The column of the call's result. Equal calls share one, so `call.column` has only a type."""
    level = inner.level
    keys = tuple(SortKey(level.grouping_inputs.column(value), *how) for value, *how in order)
    call = replace(call, order=keys)
    if call not in level.aggregates:
        level.aggregates[call] = level.context.ids.column(call.column.type)
        level.before_grouping += inner.steps
    return level.aggregates[call]


def _check_allowed(what: str, scope: Scope) -> None:
    if scope.clause is ARGUMENTS:
        raise SqlError(SqlState.GROUPING_ERROR, "aggregate function calls cannot be nested")
    if not scope.clause.aggregates:
        raise SqlError(SqlState.GROUPING_ERROR, f"{what} are not allowed in {scope.clause.name}")


def _resolve(
    name: str, node: pg.FuncCall, args: list[Expression], order: list[Ordering], scope: Scope
) -> tuple[tuple[Expression, ...], list[Ordering], SqlType]:
    if name in ORDERED_SET_AGGREGATES:
        if not node.agg_within_group:
            message = f"WITHIN GROUP is required for ordered-set aggregate {name}"
            raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
        if columns_in(*args):
            raise unsupported(f"a fraction of {name} that is not a constant")
        both = [*args, *(key.value for key in order)]
        arguments, type = resolve(name, ORDERED_SET_AGGREGATES[name], both, scope.context)
        return arguments[:-1], [order[0]._replace(value=arguments[-1])], type
    if node.agg_within_group:
        message = f"{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
    arguments, type = resolve(name, AGGREGATES[name], args, scope.context)
    if node.agg_distinct:
        converted = dict(zip(args, arguments, strict=True)) | {arg: arg for arg in arguments}
        _check_distinct_order(order, converted)
        order = [key._replace(value=converted[key.value]) for key in order]
    return arguments, order if name == "string_agg" else [], type


def bind_grouping(node: pg.GroupingFunc, scope: Scope) -> Expression:
    _check_allowed("grouping operations", scope)
    if len(node.args) > _MAX_GROUPING_ARGUMENTS:
        raise SqlError(SqlState.TOO_MANY_ARGUMENTS, "GROUPING must have fewer than 32 arguments")
    groups = scope.level.groups
    args = [scope.bind_typed(arg) for arg in node.args]
    if groups is None or any(arg not in groups.keys for arg in args):
        message = "arguments to GROUPING must be grouping expressions of the associated query level"
        raise SqlError(SqlState.GROUPING_ERROR, message)
    positions = [list(groups.keys).index(arg) for arg in reversed(args)]
    sets_by_result: dict[int, list[Expression]] = {}
    for number, present in enumerate(groups.sets):
        if result := sum((key not in present) << bit for bit, key in enumerate(positions)):
            sets_by_result.setdefault(result, []).append(Constant(number, INTEGER))
    arms: list[Expression] = []
    for result, numbers in sets_by_result.items():
        arms += predicate("in", groups.set_number, *numbers), Constant(result, INTEGER)
    zero = Constant(0, INTEGER)
    return Call("case", (*arms, zero), INTEGER) if arms else zero
