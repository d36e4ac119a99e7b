"""Function calls: which kind of function a name is, and generate_series."""

from postgast import pg_query_pb2 as pg

from mppsim.columns import types as t
from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.casts import can_coerce
from mppsim.plan.expressions import Column, Constant, Expression
from mppsim.plan.functions import no_such_function
from mppsim.plan.nodes import Series
from mppsim.sql.building import ONE_ROW
from mppsim.sql.expressions.aggregates import bind_aggregate
from mppsim.sql.expressions.arrays import ARRAY_FUNCTIONS, bind_array_call
from mppsim.sql.expressions.catalog_calls import bind_catalog_call
from mppsim.sql.expressions.collecting import COLLECTING
from mppsim.sql.expressions.json import JSON_FUNCTIONS, bind_json_call
from mppsim.sql.expressions.records import RECORD_SETS, bind_record_set
from mppsim.sql.expressions.signatures import (
    AGGREGATES,
    ORDERED_SET_AGGREGATES,
    WINDOW_FUNCTIONS,
    are_untyped,
)
from mppsim.sql.expressions.windows import bind_window_call
from mppsim.sql.scope import Scope
from mppsim.sql.syntax import builtin_name
from mppsim.sql.type_names import KINDS

SERIES = "generate_series"
_OTHER_POSTGRES_FUNCTIONS = {
    "bit_xor", "xmlagg", "regexp_matches", "regexp_split_to_table", "string_to_table",
}  # fmt: skip
# The types of a series and of its step, in order of preference.
_SERIES_TYPES = (
    (t.INTEGER, t.INTEGER),
    (t.BIGINT, t.BIGINT),
    (t.NUMERIC, t.NUMERIC),
    (t.TIMESTAMP, t.INTERVAL),
    (t.TIMESTAMPTZ, t.INTERVAL),
)


def bind_call(node: pg.FuncCall, scope: Scope) -> Expression:
    name = builtin_name(node.funcname)
    if name in _OTHER_POSTGRES_FUNCTIONS:
        raise unsupported(f"function {name}")
    if node.func_variadic:
        raise unsupported("VARIADIC")
    if name == "count" and not (node.args or node.agg_star):
        message = "count(*) must be used to call a parameterless aggregate function"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
    if node.HasField("over"):
        return bind_window_call(name, node, scope)
    if name in AGGREGATES or name in ORDERED_SET_AGGREGATES or name in COLLECTING:
        return bind_aggregate(name, node, scope)
    if name in WINDOW_FUNCTIONS:
        if node.agg_within_group:
            raise unsupported(f"{name} as a hypothetical-set aggregate")
        message = f"window function {name} requires an OVER clause"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
    result = _scalar_call(name, [scope.bind(arg) for arg in node.args], scope)
    if node.agg_star or node.agg_distinct or node.agg_order or node.HasField("agg_filter"):
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, f"{name} is not an aggregate function")
    return result


def _scalar_call(name: str, args: list[Expression], scope: Scope) -> Expression:
    if name == SERIES:
        return _series(args, scope)
    if name in RECORD_SETS:
        return bind_record_set(name, args, scope)
    if name in ARRAY_FUNCTIONS:
        return bind_array_call(name, args, scope)
    if name in JSON_FUNCTIONS:
        return bind_json_call(name, args, scope)
    if name in KINDS and len(args) == 1:
        return scope.context.coerce(args[0], SqlType(KINDS[name]), "explicit")
    return bind_catalog_call(name, args, scope) or scope.context.call(name, *args)


def _series(args: list[Expression], scope: Scope) -> Column:
    scope.check_series_allowed()
    bounds = _series_arguments(args, scope)
    for step in scope.steps:
        if isinstance(step, Series):
            if (step.start, step.stop, step.step) != bounds:
                raise unsupported("more than one set-returning function in a select list")
            return step.column
    column = scope.context.ids.column(bounds[0].type, SERIES)
    scope.steps.append(Series(ONE_ROW, column, *bounds))
    return column


def _series_arguments(
    args: list[Expression], scope: Scope
) -> tuple[Expression, Expression, Expression]:
    if len(args) not in (2, 3) or are_untyped(args):
        raise no_such_function(SERIES, args, is_ambiguous=len(args) in (2, 3))
    start, stop, step = (*args, Constant(1, t.INTEGER))[:3]
    has_timestamp = Kind.TIMESTAMP in (start.type.kind, stop.type.kind)
    for type, step_type in _SERIES_TYPES:
        wanted = ((start, type), (stop, type), (step, step_type))
        # Dates alone make a series of timestamptz, as in PostgreSQL.
        if (type != t.TIMESTAMP or has_timestamp) and all(
            can_coerce(arg.type, to) for arg, to in wanted
        ):
            start, stop, step = (scope.context.coerce(*pair) for pair in wanted)
            if type == t.NUMERIC:  # all at one scale
                (start, stop, step), _ = scope.context.unify([start, stop, step], SERIES)
            return start, stop, step
    raise no_such_function(SERIES, args)
