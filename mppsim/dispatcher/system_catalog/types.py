"""The types that the catalog lists, and the tables that describe them."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from mppsim.columns.types import Kind, SqlType, array_of
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog.registry import Row, Rows, system_table
from mppsim.pgwire.oids import (
    ALIASES,
    OPAQUE_TYPES,
    TYPES,
    USER_ARRAY_OFFSET,
    describe_type,
    type_oid,
)
from mppsim.plan.objects import UserType
from mppsim.plan.tables import TableColumn
from mppsim.sql.names import SYSTEM_SCHEMA
from mppsim.values.identifiers import qualified

# PostgreSQL joins these names to "recv" and the like directly, and the others with an underscore.
_OLD_NAMES = re.compile(r"bool|bytea|name|text|oid|(int|float)\d|(bp|var)?char")
_FUNCTIONS = {"typinput": "in", "typoutput": "out", "typreceive": "recv", "typsend": "send"}
_SIZES = {"char": 1, "name": 64, "oid": 4}
_ENUM_SIZE = 4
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
    held: SqlType  # for an array, as its elements are
    family: str  # how the names of its input and output functions begin
    size: int = -1
    element: int = 0
    array: int = 0
    domain: UserType | None = None

    @property
    def functions(self) -> dict[str, str]:
        prefix = self.family if _OLD_NAMES.fullmatch(self.family) else f"{self.family}_"
        return {column: prefix + suffix for column, suffix in _FUNCTIONS.items()}


class Types:
    def __init__(self, objects: o.Objects) -> None:
        self._objects = objects
        own = [each for type in objects.user_types for each in _with_array(_defined(type))]
        self.by_oid = {type.oid: type for type in (*_built_in(), *own)}

    @cached_property
    def visible(self) -> set[int]:
        return self._objects.found_first({o: (t.schema, t.name) for o, t in self.by_oid.items()})

    def shown(self, oid: int) -> str:
        """As a regtype."""
        type = self.by_oid[oid]
        if type.element:
            return f"{self.shown(type.element)}[]"
        if type.schema == SYSTEM_SCHEMA:
            return type.held.name
        return qualified(type.name) if oid in self.visible else qualified(type.schema, type.name)

    def of(self, column: TableColumn) -> Type:
        if column.domain is None:
            return self.by_oid[type_oid(column.type)]
        domain = self.by_oid[column.domain]
        return self.by_oid[domain.array] if column.type.is_array > domain.held.is_array else domain

    def default_text(self, default: str | None, type: Type) -> str | None:
        """PostgreSQL shows the type that it gave a literal, and a sequence by its shortest name."""
        if default is None:
            return None
        if re.fullmatch(r"'(?:[^']|'')*'", default):
            base = self.by_oid[type_oid(type.held)] if type.domain else type
            return f"{default}::{'bpchar' if base.name == 'bpchar' else self.shown(base.oid)}"
        return self._shorter_defaults.get(default, default)

    @cached_property
    def _shorter_defaults(self) -> dict[str, str]:
        def drawing(*name: str) -> str:
            return "nextval('{}'::regclass)".format(qualified(*name).replace("'", "''"))

        visible = [each for each in self._objects.sequences if each.oid in self._objects.visible]
        return {drawing(each.schema, each.name): drawing(each.name) for each in visible}


@cache
def _built_in() -> list[Type]:
    plain = {it.name: SqlType(kind) for kind, it in TYPES.items() if not SqlType(kind).is_array}
    listed: list[Type] = []
    for name, held in (plain | OPAQUE_TYPES | ALIASES).items():
        size = _SIZES.get(name, -1) if held.named else TYPES[held.kind].size
        family = "text" if held.kind is Kind.OPAQUE else name  # as which clients get it
        oid, array = type_oid(held), type_oid(array_of(held))
        listed += _with_array(Type(oid, SYSTEM_SCHEMA, name, held, family, size, array=array))
    return listed


def _defined(own: UserType) -> Type:
    type = Type(own.oid, own.schema, own.name, own.type, "text", array=own.oid + USER_ARRAY_OFFSET)
    if own.base:
        return type._replace(family="domain", size=describe_type(own.base)[1], domain=own)
    return type if own.labels is None else type._replace(family="enum", size=_ENUM_SIZE)


def _with_array(type: Type) -> Iterator[Type]:
    yield type
    yield Type(type.array, type.schema, f"_{type.name}", type.held, "array", element=type.oid)


@system_table(
    "oid oid, typname text, typnamespace typowner oid, typlen smallint,"
    "typtype typcategory char, typisdefined boolean, typdelim char, typrelid typelem typarray oid,"
    "typinput typoutput typreceive typsend regproc, typnotnull boolean, typbasetype oid,"
    "typtypmod typndims integer, typcollation oid, typdefault text, typacl text[], tableoid oid"
)
def pg_type(objects: o.Objects) -> Rows:
    types = Types(objects)
    for type in types.by_oid.values():
        yield _row(type) if type.domain is None else dict(_row(type), **_domain(type, types))


def _row(type: Type) -> Row:
    kind = type.held.kind
    category = next((letter for letter, kinds in _CATEGORIES.items() if kind in kinds), "U")
    return {
        "oid": type.oid,
        "typname": type.name,
        "typnamespace": o.schema_oid(type.schema),
        "typowner": o.USER_OID,
        "typlen": type.size,
        "typtype": "e" if type.family == "enum" else "b",
        "typcategory": "A" if type.element or type.held.is_array else category,
        "typisdefined": True,
        "typdelim": ",",
        "typelem": type.element,
        "typarray": type.array,
        "typtypmod": -1,
        "typcollation": o.collation(type.held),
        "tableoid": o.catalog_oid("pg_type"),
        **type.functions,
    }


def _domain(type: Type, types: Types) -> Row:
    assert type.domain
    return {
        "typtype": "d",
        "typnotnull": type.domain.not_null,
        "typbasetype": type.domain.base_domain or type_oid(type.held),
        "typtypmod": -1 if type.domain.base_domain else describe_type(type.held)[2],
        "typdefault": types.default_text(type.domain.default, type),
    }


@system_table("oid enumtypid oid, enumsortorder real, enumlabel text")
def pg_enum(objects: o.Objects) -> Rows:
    for type in objects.user_types:
        for number, label in enumerate(type.labels or (), 1):
            yield {
                "oid": o.derived_oid(f"{type.oid} {label}"),
                "enumtypid": type.oid,
                "enumsortorder": number,
                "enumlabel": label,
            }
