"""The numbers by which clients know SQL types."""

from typing import NamedTuple

from mppsim.columns.types import ARRAY_KINDS, TEXT, Kind, NamedType, SqlType, array_of
from mppsim.errors import unsupported

USER_ARRAY_OFFSET = 2**29  # from the oid of a user's type to that of its array


class PostgresType(NamedTuple):
    oid: int
    name: str  # in pg_type
    size: int = -1  # in bytes, unless that varies


# For each kind: its oid, its name, its size, and the oid of its array.
_BUILT_IN = {
    Kind.BOOLEAN: (16, "bool", 1, 1000),
    Kind.BYTEA: (17, "bytea", -1, 1001),
    Kind.BIGINT: (20, "int8", 8, 1016),
    Kind.SMALLINT: (21, "int2", 2, 1005),
    Kind.INTEGER: (23, "int4", 4, 1007),
    Kind.TEXT: (25, "text", -1, 1009),
    Kind.JSON: (114, "json", -1, 199),
    Kind.REAL: (700, "float4", 4, 1021),
    Kind.DOUBLE: (701, "float8", 8, 1022),
    Kind.CHAR: (1042, "bpchar", -1, 1014),
    Kind.VARCHAR: (1043, "varchar", -1, 1015),
    Kind.DATE: (1082, "date", 4, 1182),
    Kind.TIME: (1083, "time", 8, 1183),
    Kind.TIMESTAMP: (1114, "timestamp", 8, 1115),
    Kind.TIMESTAMPTZ: (1184, "timestamptz", 8, 1185),
    Kind.INTERVAL: (1186, "interval", 16, 1187),
    Kind.NUMERIC: (1700, "numeric", -1, 1231),
    Kind.UUID: (2950, "uuid", 16, 2951),
    Kind.JSONB: (3802, "jsonb", -1, 3807),
}
TYPES = (
    {kind: PostgresType(*row[:3]) for kind, row in _BUILT_IN.items()}
    | {ARRAY_KINDS[kind]: PostgresType(row[3], f"_{row[1]}") for kind, row in _BUILT_IN.items()}
    | {Kind.INT2VECTOR: PostgresType(22, "int2vector")}
)

# PostgreSQL's other types, most of them opaque here, by their names in pg_type:
# the oid, and the array's.
OTHER_TYPES = {
    "tid": (27, 1010), "xid": (28, 1011), "cid": (29, 1012), "xml": (142, 143),
    "point": (600, 1017), "lseg": (601, 1018), "path": (602, 1019), "box": (603, 1020),
    "polygon": (604, 1027), "line": (628, 629), "cidr": (650, 651), "circle": (718, 719),
    "macaddr8": (774, 775), "money": (790, 791), "macaddr": (829, 1040), "inet": (869, 1041),
    "aclitem": (1033, 1034), "timetz": (1266, 1270), "bit": (1560, 1561), "varbit": (1562, 1563),
    "refcursor": (1790, 2201), "regproc": (24, 1008), "regprocedure": (2202, 2207),
    "regclass": (2205, 2210), "regtype": (2206, 2211), "regnamespace": (4089, 4090),
    "regrole": (4096, 4097), "regconfig": (3734, 3735), "txid_snapshot": (2970, 2949),
    "pg_lsn": (3220, 3221), "tsvector": (3614, 3643), "tsquery": (3615, 3645),
    "int4range": (3904, 3905), "numrange": (3906, 3907), "tsrange": (3908, 3909),
    "tstzrange": (3910, 3911), "daterange": (3912, 3913), "int8range": (3926, 3927),
    "jsonpath": (4072, 4073), "int4multirange": (4451, 6150), "nummultirange": (4532, 6151),
    "tsmultirange": (4533, 6152), "tstzmultirange": (4534, 6153), "datemultirange": (4535, 6155),
    "int8multirange": (4536, 6157), "pg_snapshot": (5038, 5039), "xid8": (5069, 271),
    "int2vector": (22, 1006), "oidvector": (30, 1013), "char": (18, 1002), "name": (19, 1003),
    "oid": (26, 1028),
}  # fmt: skip
_SHOWN_AS = {"timetz": "time with time zone", "varbit": "bit varying", "char": '"char"'}
OPAQUE_TYPES = {
    name: SqlType(Kind.OPAQUE, named=NamedType(_SHOWN_AS.get(name, name), oid))
    for name, (oid, _) in OTHER_TYPES.items()
}
# The catalog's own types. Drivers that read it rely on being told these oids.
ALIASES = {
    "oid": SqlType(Kind.INTEGER, named=OPAQUE_TYPES["oid"].named),
    "char": SqlType(Kind.TEXT, named=OPAQUE_TYPES["char"].named),
}
_ARRAY_OIDS = dict(OTHER_TYPES.values()) | {row[0]: row[3] for row in _BUILT_IN.values()}
_OPAQUE_NAMES = {
    oid: OPAQUE_TYPES[name].name + suffix
    for name, oids in OTHER_TYPES.items()
    for oid, suffix in zip(oids, ("", "[]"), strict=True)
}

_KINDS = {type.oid: kind for kind, type in TYPES.items()}
_PARAMETER_TYPES = (
    {oid: SqlType(kind) for oid, kind in _KINDS.items()}
    | dict(zip(OTHER_TYPES["name"], (TEXT, array_of(TEXT)), strict=True))
    | {OTHER_TYPES[name][0]: type for name, type in ALIASES.items()}
    | {OTHER_TYPES[name][1]: array_of(type) for name, type in ALIASES.items()}
)
_UNSPECIFIED_OIDS = (0, 705)
_MODIFIER_BIAS = 4  # PostgreSQL counts the length word of a value in its type modifier


def describe_type(type: SqlType) -> tuple[int, int, int]:
    """The oid, size and type modifier that a client is told.

    An opaque type, or the name of an object, goes as text: its own binary form is not known.
    """
    oid, _, size = TYPES.get(type.kind) or TYPES[Kind.TEXT_ARRAY if type.is_array else Kind.TEXT]
    if type.named and type.kind not in (Kind.OPAQUE, Kind.OPAQUE_ARRAY):
        return type_oid(type), size, -1
    if type.modified_element:
        return oid, size, describe_type(type.modified_element)[2]
    if type.length is None:
        return oid, size, -1
    if type.kind is Kind.NUMERIC:
        return oid, size, (type.length << 16 | (type.scale or 0) & 0x7FF) + _MODIFIER_BIAS
    return oid, size, type.length + _MODIFIER_BIAS * type.is_text


def type_oid(type: SqlType) -> int:
    """The oid in the catalog."""
    if type.named is None:
        return describe_type(type)[0]
    oid = type.named.oid
    return _ARRAY_OIDS.get(oid, oid + USER_ARRAY_OFFSET) if type.is_array else oid


def type_name(oid: int, modifier: int) -> str:
    """How PostgreSQL writes the type that `describe_type` describes."""
    if oid not in _KINDS:
        return _OPAQUE_NAMES.get(oid, "???")
    kind, size = _KINDS[oid], modifier - _MODIFIER_BIAS
    if modifier < 0:
        return kind.value
    if SqlType(kind).is_array:
        return type_name(TYPES[SqlType(kind).element.kind].oid, modifier) + "[]"
    if kind is Kind.NUMERIC:
        return str(SqlType(kind, size >> 16, size & 0x7FF))
    if SqlType(kind).is_text:
        return str(SqlType(kind, size))
    return kind.value.replace(" ", f"({modifier}) ", 1)


def parameter_type(oid: int) -> SqlType | None:
    """The type that a client declares for a parameter; None leaves it to the binder."""
    if oid in _UNSPECIFIED_OIDS:
        return None
    if oid not in _PARAMETER_TYPES:
        raise unsupported(f"a parameter of the type with OID {oid}")
    return _PARAMETER_TYPES[oid]
