"""Type names as they are written."""

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import NAME_KINDS, UNSTORED_KINDS, Kind, SqlType, array_of
from mppsim.errors import SqlState
from mppsim.pgwire.oids import TYPES
from mppsim.sql.syntax import builtin_name, error_at, unsupported_at

# The grammar has already turned the standard's spellings into the names in pg_type.
KINDS = {type.name: kind for kind, type in TYPES.items() if kind not in UNSTORED_KINDS}
_VALUE_KINDS = {
    "oid": Kind.INTEGER,
    "name": Kind.TEXT,
    "char": Kind.TEXT,
    **{kind.value: kind for kind in (*NAME_KINDS, Kind.INT2VECTOR)},
}
_OTHER_POSTGRES_TYPES = {
    "bigserial", "bit", "box", "bytea", "char", "cidr", "circle", "daterange", "inet", "int4range",
    "int8range", "json", "jsonb", "line", "lseg", "macaddr", "money", "name", "numrange", "oid",
    "path", "point", "polygon", "regclass", "regtype", "serial", "serial2", "serial4", "serial8",
    "smallserial", "timetz", "tsquery", "tsrange", "tstzrange", "tsvector", "uuid", "varbit", "xml",
}  # fmt: skip
_MAX_LENGTH = 10 * 2**20
_MAX_PRECISION = 1000
_FULL_TIME_PRECISION = 6


def kind_named(name: pg.TypeName) -> Kind:
    spelling = builtin_name(name.names)
    if name.array_bounds:
        raise unsupported_at(name.location, "an array type")
    if spelling in _OTHER_POSTGRES_TYPES:
        raise unsupported_at(name.location, f"type {spelling}")
    if spelling not in KINDS:
        message = f'type "{spelling}" does not exist'
        raise error_at(name.location, SqlState.UNDEFINED_OBJECT, message)
    return KINDS[spelling]


def value_type_named(name: pg.TypeName) -> SqlType:
    """The type of a cast or a parameter, which may be one that no column can have."""
    kind = _VALUE_KINDS.get(builtin_name(name.names))
    if not name.array_bounds:
        return SqlType(kind) if kind else type_named(name)
    if name.typmods:
        raise unsupported_at(name.location, "an array of a type with a modifier")
    return array_of(value_type_named(pg.TypeName(names=name.names, location=name.location)))


def modifiers_of(name: pg.TypeName) -> list[int]:
    if not all(modifier.a_const.HasField("ival") for modifier in name.typmods):
        message = "type modifiers must be simple constants or identifiers"
        raise error_at(name.location, SqlState.SYNTAX_ERROR, message)
    return [modifier.a_const.ival.ival for modifier in name.typmods]


def type_named(name: pg.TypeName) -> SqlType:
    kind, modifiers = kind_named(name), modifiers_of(name)
    if not modifiers:
        return SqlType(kind)
    if kind is Kind.NUMERIC:
        return _numeric(modifiers, name.location)
    if kind in (Kind.VARCHAR, Kind.CHAR):
        if len(modifiers) > 1 or not 1 <= modifiers[0] <= _MAX_LENGTH:
            message = f"length for type {kind} must be between 1 and {_MAX_LENGTH}"
            raise error_at(name.location, SqlState.INVALID_PARAMETER_VALUE, message)
        return SqlType(kind, modifiers[0])
    if kind is Kind.INTERVAL:
        raise unsupported_at(name.location, "an interval type with fields or a precision")
    if kind in (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
        return SqlType(kind, modifiers[0] if modifiers[0] < _FULL_TIME_PRECISION else None)
    message = f'type modifier is not allowed for type "{builtin_name(name.names)}"'
    raise error_at(name.location, SqlState.SYNTAX_ERROR, message)


def _numeric(modifiers: list[int], location: int) -> SqlType:
    precision, scale = (*modifiers, 0)[:2]
    if len(modifiers) > 2:
        message = "invalid NUMERIC type modifier"
        raise error_at(location, SqlState.INVALID_PARAMETER_VALUE, message)
    if not 1 <= precision <= _MAX_PRECISION:
        message = f"NUMERIC precision {precision} must be between 1 and {_MAX_PRECISION}"
        raise error_at(location, SqlState.INVALID_PARAMETER_VALUE, message)
    if not 0 <= scale <= precision:
        raise unsupported_at(location, "a NUMERIC scale outside 0 to the precision")
    return SqlType(Kind.NUMERIC, precision, scale)
