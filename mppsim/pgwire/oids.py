"""The numbers by which clients know SQL types."""

from mppsim.columns.types import Kind, SqlType
from mppsim.errors import unsupported

BYTEA_OID = 17

# Each kind's oid, and its size in bytes or -1 if that varies.
_TYPES = {
    Kind.BOOLEAN: (16, 1),
    Kind.BIGINT: (20, 8),
    Kind.SMALLINT: (21, 2),
    Kind.INTEGER: (23, 4),
    Kind.TEXT: (25, -1),
    Kind.REAL: (700, 4),
    Kind.DOUBLE: (701, 8),
    Kind.CHAR: (1042, -1),
    Kind.VARCHAR: (1043, -1),
    Kind.DATE: (1082, 4),
    Kind.TIME: (1083, 8),
    Kind.TIMESTAMP: (1114, 8),
    Kind.TIMESTAMPTZ: (1184, 8),
    Kind.INTERVAL: (1186, 16),
    Kind.NUMERIC: (1700, -1),
}
_KINDS = {oid: kind for kind, (oid, _) in _TYPES.items()}
_UNSPECIFIED_OIDS = (0, 705)
_MODIFIER_BIAS = 4  # PostgreSQL counts the length word of a value in its type modifier


def describe_type(type: SqlType) -> tuple[int, int, int]:
    """The oid, size and type modifier."""
    oid, size = _TYPES[Kind.TEXT if type.kind is Kind.UNKNOWN else type.kind]
    if type.length is None:
        return oid, size, -1
    if type.kind is Kind.NUMERIC:
        return oid, size, (type.length << 16 | (type.scale or 0) & 0x7FF) + _MODIFIER_BIAS
    return oid, size, type.length + _MODIFIER_BIAS * type.is_text


def parameter_type(oid: int) -> SqlType | None:
    """The type that a client declares for a parameter; None leaves it to the binder."""
    if oid in _UNSPECIFIED_OIDS:
        return None
    if oid not in _KINDS:
        raise unsupported(f"a parameter of the type with OID {oid}")
    return SqlType(_KINDS[oid])
