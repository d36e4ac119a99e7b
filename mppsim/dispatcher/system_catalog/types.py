"""The types that pg_type lists, with the names of their input and output functions."""

from collections.abc import Iterator
from typing import NamedTuple

from mppsim.columns.types import Kind, SqlType, array_of
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog.registry import Row, Rows, system_table
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.pgwire.oids import ALIASES, OPAQUE_TYPES, TYPES, type_oid
from mppsim.sql.names import SYSTEM_SCHEMA

# PostgreSQL joins these names to "recv" and the like directly, and the others with an underscore.
_OLD_NAMES = "bool bytea char name int2 int4 int8 text oid float4 float8 bpchar varchar".split()  # noqa: SIM905
_FUNCTIONS = {"typinput": "in", "typoutput": "out", "typreceive": "recv", "typsend": "send"}
_SIZES = {"char": 1, "name": 64, "oid": 4}
_CATEGORIES = {
    "B": [Kind.BOOLEAN],
    "D": [Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ],
    "E": [Kind.ENUM],
    "N": [Kind.SMALLINT, Kind.INTEGER, Kind.BIGINT, Kind.REAL, Kind.DOUBLE, Kind.NUMERIC],
    "S": [Kind.TEXT, Kind.VARCHAR, Kind.CHAR],
    "T": [Kind.INTERVAL],
}


class Type(NamedTuple):
    """A row of pg_type. Each type that is not an array has one for its array too."""

    oid: int
    schema: str
    name: str
    shown: str  # by format_type, where it is on the search path
    held: SqlType
    family: str  # how the names of its functions begin
    size: int = -1
    element: int = 0
    array: int = 0


def types(seen: Viewpoint) -> Iterator[Type]:
    for type in _built_in():
        yield type
        name, shown = f"_{type.name}", f"{type.shown}[]"
        yield Type(type.array, type.schema, name, shown, type.held, "array", element=type.oid)


def _built_in() -> Iterator[Type]:
    plain = {it.name: SqlType(kind) for kind, it in TYPES.items() if not SqlType(kind).is_array}
    for name, type in (plain | OPAQUE_TYPES | ALIASES).items():
        is_opaque = type.kind is Kind.OPAQUE  # and so is sent and received as text
        size = _SIZES.get(name, -1) if type.named else TYPES[type.kind].size
        family, array = "text" if is_opaque else name, type_oid(array_of(type))
        yield Type(type_oid(type), SYSTEM_SCHEMA, name, type.name, type, family, size, array=array)


def functions_of(type: Type) -> dict[str, str]:
    prefix = type.family if type.family in _OLD_NAMES else f"{type.family}_"
    return {column: prefix + suffix for column, suffix in _FUNCTIONS.items()}


@system_table(
    "oid oid, typname text, typnamespace typowner oid, typlen smallint,"
    "typtype typcategory char, typisdefined boolean, typdelim char, typrelid typelem typarray oid,"
    "typinput typoutput typreceive typsend regproc, typnotnull boolean, typbasetype oid,"
    "typtypmod typndims integer, typcollation oid, typdefault text, typacl text[]"
)
def pg_type(seen: Viewpoint) -> Rows:
    return map(_row, types(seen))


def _row(type: Type) -> Row:
    kind = type.held.kind
    category = next((letter for letter, kinds in _CATEGORIES.items() if kind in kinds), "U")
    return {
        "oid": type.oid,
        "typname": type.name,
        "typnamespace": o.schema_oid(type.schema),
        "typowner": o.USER_OID,
        "typlen": type.size,
        "typtype": "b",
        "typcategory": "A" if type.element else category,
        "typisdefined": True,
        "typdelim": ",",
        "typelem": type.element,
        "typarray": type.array,
        "typtypmod": -1,
        "typcollation": o.collation(type.held),
        **functions_of(type),
    }
