"""Columns, literals, parameters and casts."""

import re
from decimal import Decimal, InvalidOperation

from postgast import pg_query_pb2 as pg

from mppsim.columns import types as t
from mppsim.columns.types import Kind
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.casts import with_known_scale
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.plan.remote import has_foreign_types
from mppsim.sql.domains import as_domain
from mppsim.sql.names import DATABASE, USER
from mppsim.sql.scope import Scope
from mppsim.sql.syntax import builtin_name, locate, location_of
from mppsim.sql.type_names import (
    FULL_TIME_PRECISION,
    built_in_type_name,
    modifiers_of,
    user_type_named,
    value_type_named,
)

_NULL = Constant(None, t.UNKNOWN)
_MAX_EXPONENT = 1000
_CLOCKS = ("current_date", "current_timestamp", "localtime", "localtimestamp")
_USERS = ("current_role", "current_user", "user", "session_user")
# The bit that stands for each field in an interval's first modifier, smallest field first.
_INTERVAL_FIELDS = {"second": 12, "minute": 11, "hour": 10, "day": 3, "month": 1, "year": 2}


def bind_column(node: pg.ColumnRef, scope: Scope) -> Expression:
    *qualifier, name = [field.string.sval for field in node.fields]
    if not name:
        raise unsupported("a reference to a whole row")
    return scope.column(qualifier, name, node.location)


def bind_constant(node: pg.A_Const, scope: Scope) -> Expression:
    match node.WhichOneof("val"):
        case "ival":
            return Constant(node.ival.ival, t.INTEGER)
        case "sval":
            text, recording = node.sval.sval, scope.context.recording
            return Constant(recording.watch(node.location, text) if recording else text, t.UNKNOWN)
        case "fval":
            return _number(node.fval.fval)
        case "boolval":
            return Constant(node.boolval.boolval, t.BOOLEAN)
        case "bsval":
            raise unsupported("a bit string")
    return _NULL


def _number(text: str) -> Expression:
    has_radix = text.lstrip("-")[:2].lower() in ("0x", "0o", "0b")
    overflow = SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
    try:
        number = Decimal(int(text, 0) if has_radix else text)
    except InvalidOperation:
        raise overflow from None
    if abs(number.adjusted()) > _MAX_EXPONENT:
        raise overflow
    if has_radix or text.lstrip("-").replace("_", "").isdigit():
        for bits, type in ((31, t.INTEGER), (63, t.BIGINT)):
            if -(2**bits) <= number < 2**bits:
                return Constant(int(number), type)
    return with_known_scale(Constant(str(number or number.copy_abs()), t.NUMERIC))


def bind_parameter(node: pg.ParamRef, scope: Scope) -> Expression:
    return scope.context.parameter(node.number)


def bind_cast(node: pg.TypeCast, scope: Scope) -> Expression:
    name = node.type_name
    is_empty_array = node.arg.HasField("a_array_expr") and not node.arg.a_array_expr.elements
    value = Constant("{}", t.UNKNOWN) if is_empty_array else scope.bind(node.arg)
    try:
        if name.typmods and not name.array_bounds and built_in_type_name(name) == "interval":
            return _interval_with_fields(value, name, scope)
        type = value_type_named(name, scope.context.names)
        if defined := user_type_named(name, scope.context.names):
            scope.context.note_use(defined.oid)
            value = scope.context.coerce(value, type, "explicit")
            return as_domain(value, defined, scope) if defined.base else value
        used = scope.context.relations.values()
        if value.type == type == t.TEXT and any(map(has_foreign_types, used)):
            return Call("cast", (value,), type)  # for `optimizer.foreign_types`
        return scope.context.coerce(value, type, "explicit")
    except SqlError as error:
        if value.type.kind is Kind.UNKNOWN:
            locate(error, location_of(node.arg))
        raise


def _interval_with_fields(value: Expression, name: pg.TypeName, scope: Scope) -> Expression:
    """INTERVAL '3' MONTH: the last field is a bare number's unit, and what is smaller is cut."""
    mask, *precision = modifiers_of(name)
    if precision:
        raise unsupported("an interval with a precision")
    last = next(field for field, bit in _INTERVAL_FIELDS.items() if mask >> bit & 1)
    if isinstance(value, Constant) and value.type.kind is Kind.UNKNOWN and value.value:
        text = str(value.value).strip()
        if re.fullmatch(r"[-+]?[\d.]+", text):
            text = f"{text} {last}"
        elif last == "hour" and re.fullmatch(r"[-+]?\d+\s+[-+]?\d+", text):
            text = "{} day {} hour".format(*text.split())
        elif mask == 1 << _INTERVAL_FIELDS["minute"] | 1 << _INTERVAL_FIELDS["second"]:
            text = re.sub(r"^([-+]?)(\d+:[\d.]+)$", r"\g<1>0:\2", text)
        value = Constant(text, t.UNKNOWN)
    interval = scope.context.coerce(value, t.INTERVAL, "explicit")
    if last == "second":
        return interval
    return scope.context.call("date_trunc", Constant(last, t.TEXT), interval)


def bind_collation(node: pg.CollateClause, scope: Scope) -> Expression:
    value = scope.bind(node.arg)
    if value != Constant(None, value.type):  # a dump's placeholder for a view has such NULLs
        check_collation(node)
    if not (value.type.element if value.type.is_array else value.type).is_string:
        message = f"collations are not supported by type {value.type.kind}"
        raise SqlError(SqlState.DATATYPE_MISMATCH, message)
    return value


def check_collation(node: pg.CollateClause) -> None:
    name = builtin_name(node.collname)
    if name not in ("C", "POSIX", "default", "ucs_basic"):
        raise unsupported(f'collation "{name}"')


def keyword_of(node: pg.SQLValueFunction) -> str:
    """Such as current_timestamp. The parser's name for it ends in _N if it has a precision."""
    return pg.SQLValueFunctionOp.Name(node.op).removeprefix("SVFOP_").removesuffix("_N").lower()


def bind_value_keyword(node: pg.SQLValueFunction, scope: Scope) -> Expression:
    keyword = keyword_of(node)
    if keyword in _CLOCKS:
        now = scope.context.call(keyword)
        digits = node.typmod if 0 <= node.typmod < FULL_TIME_PRECISION else None
        return scope.context.coerce(now, t.SqlType(now.type.kind, digits), "explicit")
    if keyword in _USERS:
        return Constant(USER, t.TEXT)
    if keyword == "current_catalog":
        return Constant(DATABASE, t.TEXT)
    if keyword == "current_schema":
        return Constant(scope.context.names.current_schema(), t.TEXT)
    raise unsupported(keyword.upper())


def refuse_default(node: pg.SetToDefault, scope: Scope) -> Expression:
    raise SqlError(SqlState.SYNTAX_ERROR, "DEFAULT is not allowed in this context")
