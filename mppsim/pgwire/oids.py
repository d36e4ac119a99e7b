"""The numbers by which clients know SQL types."""

from typing import NamedTuple

from mppsim.columns.types import NAME_KINDS, Kind, SqlType
from mppsim.errors import unsupported

BYTEA_OID = 17


class PostgresType(NamedTuple):
    oid: int
    name: str  # in pg_type
    size: int = -1  # in bytes, unless that varies


TYPES = {
    Kind.BOOLEAN: PostgresType(16, "bool", 1),
    Kind.BIGINT: PostgresType(20, "int8", 8),
    Kind.SMALLINT: PostgresType(21, "int2", 2),
    Kind.INT2VECTOR: PostgresType(22, "int2vector"),
    Kind.INTEGER: PostgresType(23, "int4", 4),
    Kind.TEXT: PostgresType(25, "text"),
    Kind.JSON: PostgresType(114, "json"),
    Kind.REAL: PostgresType(700, "float4", 4),
    Kind.DOUBLE: PostgresType(701, "float8", 8),
    Kind.BOOLEAN_ARRAY: PostgresType(1000, "_bool"),
    Kind.SMALLINT_ARRAY: PostgresType(1005, "_int2"),
    Kind.INTEGER_ARRAY: PostgresType(1007, "_int4"),
    Kind.TEXT_ARRAY: PostgresType(1009, "_text"),
    Kind.VARCHAR_ARRAY: PostgresType(1015, "_varchar"),
    Kind.BIGINT_ARRAY: PostgresType(1016, "_int8"),
    Kind.REAL_ARRAY: PostgresType(1021, "_float4"),
    Kind.DOUBLE_ARRAY: PostgresType(1022, "_float8"),
    Kind.CHAR: PostgresType(1042, "bpchar"),
    Kind.VARCHAR: PostgresType(1043, "varchar"),
    Kind.DATE: PostgresType(1082, "date", 4),
    Kind.TIME: PostgresType(1083, "time", 8),
    Kind.TIMESTAMP: PostgresType(1114, "timestamp", 8),
    Kind.TIMESTAMP_ARRAY: PostgresType(1115, "_timestamp"),
    Kind.DATE_ARRAY: PostgresType(1182, "_date"),
    Kind.TIMESTAMPTZ: PostgresType(1184, "timestamptz", 8),
    Kind.INTERVAL: PostgresType(1186, "interval", 16),
    Kind.NUMERIC_ARRAY: PostgresType(1231, "_numeric"),
    Kind.NUMERIC: PostgresType(1700, "numeric"),
}
_KINDS = {type.oid: kind for kind, type in TYPES.items()}
_SYNONYMS = {18: Kind.TEXT, 19: Kind.TEXT, 26: Kind.INTEGER}  # "char", name and oid
_SENT_AS_TEXT = NAME_KINDS | {Kind.UNKNOWN}
_UNSPECIFIED_OIDS = (0, 705)
_MODIFIER_BIAS = 4  # PostgreSQL counts the length word of a value in its type modifier


def describe_type(type: SqlType) -> tuple[int, int, int]:
    """The oid, size and type modifier."""
    oid, _, size = TYPES[Kind.TEXT if type.kind in _SENT_AS_TEXT else type.kind]
    if type.length is None:
        return oid, size, -1
    if type.kind is Kind.NUMERIC:
        return oid, size, (type.length << 16 | (type.scale or 0) & 0x7FF) + _MODIFIER_BIAS
    return oid, size, type.length + _MODIFIER_BIAS * type.is_text


def type_name(oid: int, modifier: int) -> str:
    """How PostgreSQL writes the type that `describe_type` describes."""
    if oid not in _KINDS:
        return "???"
    kind, size = _KINDS[oid], modifier - _MODIFIER_BIAS
    if modifier < 0:
        return kind.value
    if kind is Kind.NUMERIC:
        return str(SqlType(kind, size >> 16, size & 0x7FF))
    if SqlType(kind).is_text:
        return str(SqlType(kind, size))
    return kind.value.replace(" ", f"({modifier}) ", 1)


def parameter_type(oid: int) -> SqlType | None:
    """The type that a client declares for a parameter; None leaves it to the binder."""
    if oid in _UNSPECIFIED_OIDS:
        return None
    kind = _KINDS.get(oid) or _SYNONYMS.get(oid)
    if kind is None:
        raise unsupported(f"a parameter of the type with OID {oid}")
    return SqlType(kind)
