"""Which types convert to which, and the type in which several values meet."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import ARRAY_KINDS, DOUBLE, TEXT, Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import Call, Constant, Expression, Parameter
from mppsim.plan.interrupts import check_interrupt
from mppsim.values.literals import parse_literal
from mppsim.values.parsing import from_text

CastContext = Literal["implicit", "assignment", "explicit"]

# Along each ladder a cast upwards is implicit, and a cast downwards needs an assignment.
NUMBERS = (Kind.SMALLINT, Kind.INTEGER, Kind.BIGINT, Kind.NUMERIC, Kind.REAL, Kind.DOUBLE)
_MOMENTS = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
_STRINGS = (Kind.TEXT, Kind.VARCHAR, Kind.CHAR)

_UPWARDS = {
    (low, high)
    for ladder in (NUMBERS, _MOMENTS, (Kind.TIME, Kind.INTERVAL))
    for step, low in enumerate(ladder)
    for high in ladder[step:]
}
_IMPLICIT = {
    *_UPWARDS,
    *[(source, target) for source in _STRINGS for target in _STRINGS],
    *[(source, kind) for kind in Kind for source in (kind, Kind.UNKNOWN)],
    (Kind.INT2VECTOR, Kind.SMALLINT_ARRAY),
}
_ASSIGNMENT = {
    *_IMPLICIT,
    *[(high, low) for low, high in _UPWARDS],
    *[(kind, string) for kind in Kind for string in _STRINGS],
    (Kind.TIMESTAMP, Kind.TIME),
    (Kind.TIMESTAMPTZ, Kind.TIME),
    (Kind.JSON, Kind.JSONB),
    (Kind.JSONB, Kind.JSON),
}
_EXPLICIT = {
    *_ASSIGNMENT,
    *[(string, kind) for kind in Kind for string in _STRINGS],
    *[(Kind.JSONB, kind) for kind in (*NUMBERS, Kind.BOOLEAN)],
    (Kind.INTEGER, Kind.BOOLEAN),
    (Kind.BOOLEAN, Kind.INTEGER),
}
for _casts in (_IMPLICIT, _ASSIGNMENT, _EXPLICIT):  # arrays convert as their elements do
    _casts |= {(ARRAY_KINDS[a], ARRAY_KINDS[b]) for a, b in _casts if {a, b} <= ARRAY_KINDS.keys()}
_CASTS = {"implicit": _IMPLICIT, "assignment": _ASSIGNMENT, "explicit": _EXPLICIT}


class WatchedLiteral(str):
    """The text of a quoted literal, which notes each type that it is read as."""

    types: list[SqlType]


def note_type(literal: Expression, type: SqlType) -> None:
    is_untyped = literal.type.kind is Kind.UNKNOWN
    if is_untyped and isinstance(literal, Constant) and isinstance(literal.value, WatchedLiteral):
        literal.value.types.append(type)


def can_coerce(source: SqlType, target: SqlType, context: CastContext = "implicit") -> bool:
    one, other = source.named, target.named
    # An enum is known by its labels, so that one of an attached database equals its copy here.
    if one and other and (one.labels or one.oid) != (other.labels or other.oid):
        return False
    return (source.kind, target.kind) in _CASTS[context]


def coerce(expression: Expression, type: SqlType, context: CastContext = "implicit") -> Expression:
    """`expression` as a value of `type`. Asked for plain numeric, it keeps a scale it knows."""
    check_interrupt()
    expression = with_known_scale(expression)
    source = expression.type
    if source == type:
        return expression
    if not can_coerce(source, type, context):
        state = SqlState.CANNOT_COERCE if context == "explicit" else SqlState.DATATYPE_MISMATCH
        raise SqlError(state, f"cannot cast type {source.name} to {type.name}")
    if source.kind is Kind.UNKNOWN and not isinstance(expression, Call):
        return coerce(_give_type(expression, type.plain), type, context)
    if type == type.plain:
        if source.kind is type.kind:
            return expression
        if source.is_integer and type.kind is Kind.NUMERIC:
            type = SqlType(Kind.NUMERIC, None, 0)
    if isinstance(expression, Constant) and (constant := _widen_constant(expression, type)):
        return constant
    checks_length = context != "explicit" and type.is_text and type != type.plain
    return Call("assign" if checks_length else "cast", (expression,), type)


def with_known_scale(expression: Expression) -> Expression:
    """Give a numeric constant the scale that it is written with."""
    type = expression.type
    if type.kind is Kind.NUMERIC and type.scale is None and isinstance(expression, Constant):
        if expression.value is None:
            return expression
        text = f"{Decimal(str(expression.value)):f}"
        return Constant(text, SqlType(Kind.NUMERIC, None, len(text.partition(".")[2])))
    return expression


def common_type(types: Sequence[SqlType], construct: str) -> SqlType:
    """The type of a CASE, a UNION or the like, which `construct` names in errors."""
    known = [type for type in types if type.kind is not Kind.UNKNOWN]
    if not known:
        return TEXT
    common = known[0]
    for other in known:
        if not can_coerce(other, common):
            if not can_coerce(common, other):
                message = f"{construct} types {common.name} and {other.name} cannot be matched"
                raise SqlError(SqlState.DATATYPE_MISMATCH, message)
            common = other
    if all(type == known[0] for type in types):
        return known[0]
    if common.kind is Kind.NUMERIC:
        scales = [0 if type.is_integer else type.scale for type in known]
        return SqlType(Kind.NUMERIC, None, None if None in scales else max(s or 0 for s in scales))
    if common.named and not all(type.named for type in known):  # such as oid and integer
        return SqlType(common.kind)
    return common.plain


def unify(expressions: Sequence[Expression], construct: str) -> tuple[list[Expression], SqlType]:
    """The branches of a CASE or the like, each cast to the type of the whole; and that type."""
    type = common_type([with_known_scale(part).type for part in expressions], construct)
    if type.kind is Kind.NUMERIC:
        # A quoted literal may bring more digits than the other branches have.
        typed = [
            part if part == Constant(None, part.type) else coerce(part, SqlType(Kind.NUMERIC))
            for part in expressions
        ]
        type = common_type([part.type for part in typed], construct)
    return [coerce(part, type) for part in expressions], type


def comparable(left: Expression, right: Expression, by: str = "=") -> tuple[Expression, Expression]:
    """Both sides of a comparison, cast to one kind, to two integer kinds or to two text kinds."""
    kinds = {left.type.kind, right.type.kind} - {Kind.UNKNOWN}
    if left.type.is_integer and right.type.is_integer:
        return left, right
    if Kind.TEXT in kinds or kinds <= {Kind.VARCHAR}:
        if left.type.is_string and right.type.is_string:
            return as_text(left), as_text(right)
    elif kinds == {Kind.CHAR, Kind.VARCHAR}:
        return coerce(left, SqlType(Kind.CHAR)), coerce(right, SqlType(Kind.CHAR))
    for type in (side.type.plain for side in (left, right) if side.type.kind in kinds):
        if can_coerce(left.type, type) and can_coerce(right.type, type):
            require_comparable(type, "comparison")
            type = DOUBLE if type.is_float and len(kinds) > 1 else type
            return coerce(left, type), coerce(right, type)
    raise no_such_operator(by, [left, right])


def require_comparable(type: SqlType, operation: str) -> None:
    if type.is_comparable:
        return
    hint = "Cast it to text to compare it as it is written."
    if type.kind in (Kind.JSON, Kind.JSON_ARRAY):  # as in PostgreSQL
        message = f"could not identify an operator for {operation} of type {type.name}"
        raise SqlError(SqlState.UNDEFINED_FUNCTION, message, hint="Cast it to jsonb or to text.")
    message = f"{operation} is not supported for type {type.name}"
    raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message, hint=hint)


def as_text(expression: Expression) -> Expression:
    """Any value as text. The three text kinds are held alike, so they need no cast."""
    return expression if expression.type.kind in _STRINGS else coerce(expression, TEXT, "explicit")


def no_such_operator(operator: str, args: Sequence[Expression]) -> SqlError:
    words = [*[arg.type.name for arg in args[:-1]], operator, args[-1].type.name]
    return SqlError(
        SqlState.UNDEFINED_FUNCTION,
        f"operator does not exist: {' '.join(words)}",
        hint="No operator matches the given name and argument types. "
        "You might need to add explicit type casts.",
    )


def _give_type(untyped: Expression, type: SqlType) -> Expression:
    if isinstance(untyped, Parameter):
        return Parameter(untyped.id, type)
    if not isinstance(untyped, Constant):
        return Call("cast", (untyped,), type)
    if untyped.value is None:
        return Constant(None, type)
    note_type(untyped, type)
    if type.is_array or type.kind is Kind.ENUM:
        (value,) = to_scalars(from_text(from_scalars([untyped.value], TEXT), type, "UTC"), type)
    else:
        value = parse_literal(str(untyped.value), type.kind, "UTC")
    if type.kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_ARRAY):  # these need the session's zone
        return Call("cast", (Constant(untyped.value, TEXT),), type)
    return Constant(value, type)


def _widen_constant(constant: Constant, type: SqlType) -> Constant | None:
    """The casts that nearly every query has, done at once."""
    value, source = constant.value, constant.type
    if value is None:
        return Constant(None, type)
    if source.is_integer and type.is_integer:
        fits = int(str(value)).bit_length() < 8 * type.dtype.itemsize
        return Constant(value, type) if fits else None
    if (source.is_integer or source.kind is Kind.NUMERIC) and type.is_float:
        return Constant(parse_literal(str(value), type.kind, "UTC"), type)
    if source.is_integer and type.kind is Kind.NUMERIC and type.length is None:
        return Constant(f"{Decimal(str(value)):.{type.scale}f}", type)
    return None
