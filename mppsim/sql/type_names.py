"""Type names as they are written."""

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import (
    BIGINT,
    NAME_KINDS,
    TEXT,
    Kind,
    NamedType,
    SqlType,
    array_of,
)
from mppsim.errors import SqlState
from mppsim.pgwire.oids import ALIASES, OPAQUE_TYPES, OTHER_TYPES, TYPES
from mppsim.plan.objects import UserType
from mppsim.sql.names import Names
from mppsim.sql.syntax import error_at, strings, unsupported_at

# The grammar has already turned the standard's spellings into the names in pg_type.
KINDS = {type.name: kind for kind, type in TYPES.items() if kind is not Kind.INT2VECTOR}
_COLUMN_TYPES = (
    {name: SqlType(kind) for name, kind in KINDS.items()}
    | OPAQUE_TYPES
    | {"oid": BIGINT, "name": TEXT, "char": TEXT}
)
# The system catalog's own types, which a cast or a parameter may ask for.
_VALUE_TYPES = ALIASES | {kind.value: SqlType(kind) for kind in (*NAME_KINDS, Kind.INT2VECTOR)}
# Its elements are separated by semicolons, so it is kept whole.
_BOX_ARRAY = SqlType(Kind.OPAQUE, named=NamedType("box[]", OTHER_TYPES["box"][1]))
_MAX_LENGTH = 10 * 2**20
_MAX_PRECISION = 1000
FULL_TIME_PRECISION = 6


def type_named(name: pg.TypeName, names: Names) -> SqlType:
    """The type of a column."""
    parts = strings(name.names)
    type = _COLUMN_TYPES.get(built_in_type_name(name)) or names.find_type(parts)
    if type is None:
        message = f'type "{".".join(parts)}" does not exist'
        raise error_at(name.location, SqlState.UNDEFINED_OBJECT, message)
    if name.typmods and type.kind is not Kind.OPAQUE:
        type = _with_modifiers(type.kind, name)
    if not name.array_bounds or type.is_array:
        return type
    return _BOX_ARRAY if type == OPAQUE_TYPES["box"] else array_of(type)


def value_type_named(name: pg.TypeName, names: Names) -> SqlType:
    """The type of a cast or a parameter, which may be one that no column can have."""
    type = _VALUE_TYPES.get(built_in_type_name(name))
    if type is None:
        return type_named(name, names)
    return array_of(type) if name.array_bounds else type


def user_type_named(name: pg.TypeName, names: Names) -> UserType | None:
    if built_in_type_name(name) in _COLUMN_TYPES:
        return None
    found = names.find_object("type", strings(name.names))
    return found if isinstance(found, UserType) else None


def built_in_type_name(name: pg.TypeName) -> str:
    """Empty if it is in a user's schema."""
    *schema, last = strings(name.names)
    return last if schema in ([], ["pg_catalog"]) else ""


def modifiers_of(name: pg.TypeName) -> list[int]:
    if not all(modifier.a_const.HasField("ival") for modifier in name.typmods):
        message = "type modifiers must be simple constants or identifiers"
        raise error_at(name.location, SqlState.SYNTAX_ERROR, message)
    return [modifier.a_const.ival.ival for modifier in name.typmods]


def _with_modifiers(kind: Kind, name: pg.TypeName) -> SqlType:
    modifiers = modifiers_of(name)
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
        return SqlType(kind, modifiers[0] if modifiers[0] < FULL_TIME_PRECISION else None)
    message = f'type modifier is not allowed for type "{strings(name.names)[-1]}"'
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
