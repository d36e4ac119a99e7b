"""The schemas, relations and keys that a session sees, and how their definitions read."""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from mppsim.columns.types import Kind, SqlType
from mppsim.dispatcher.catalog.database import Database
from mppsim.dispatcher.system_catalog.registry import SYSTEM_TABLES
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.plan.tables import TEMPORARY_SCHEMA, Policy, Relation, Table, TableColumn, UniqueKey
from mppsim.sql.names import INFORMATION_SCHEMA, SYSTEM_SCHEMA
from mppsim.values.identifiers import qualified, quote_identifier

# PostgreSQL's numbers for what is always there.
USER_OID = 10
DATABASE_OID = 5
TABLESPACE_OID = 1663
COLLATION_OID = 100
HEAP_OID = 2
BTREE_OID = 403
UTF8 = 6
_SCHEMA_OIDS = {SYSTEM_SCHEMA: 11, "public": 2200}

# Schemas and keys are stored without oids, so theirs are derived, above those of relations.
_DERIVED = 2**30
_KEYS_PER_TABLE = 256


class Key(NamedTuple):
    """A unique key, which clients see as a constraint and as the index behind it."""

    oid: int
    table: Table
    key: UniqueKey

    @property
    def kind(self) -> str:
        return "PRIMARY KEY" if self.key.primary else "UNIQUE"

    @property
    def column_list(self) -> str:
        return column_list(self.table, self.key.columns)

    def index_definition(self, names_schema: bool = True) -> str:
        table = qualified(*[self.table.schema] * names_schema, self.table.name)
        name = quote_identifier(self.key.name)
        return f"CREATE UNIQUE INDEX {name} ON {table} USING btree {self.column_list}"


def schemas(database: Database) -> list[str]:
    return [SYSTEM_SCHEMA, INFORMATION_SCHEMA, TEMPORARY_SCHEMA, *sorted(database.schemas)]


def schema_oid(name: str) -> int:
    return _SCHEMA_OIDS.get(name) or derived_oid(name)


def derived_oid(name: str) -> int:
    return _DERIVED + zlib.crc32(name.encode()) % _DERIVED


def relations(seen: Viewpoint) -> list[Relation]:
    own = (entry.relation for entry in seen.database.visible_to(seen.session_id))
    return [*SYSTEM_TABLES.values(), *own]


def user_tables(seen: Viewpoint) -> list[Table]:
    found = (entry.relation for entry in seen.database.visible_to(seen.session_id))
    return [relation for relation in found if isinstance(relation, Table)]


def keys(seen: Viewpoint) -> list[Key]:
    return [
        Key(_DERIVED + (table.oid * _KEYS_PER_TABLE + number) % _DERIVED, table, key)
        for table in user_tables(seen)
        for number, key in enumerate(table.unique_keys)
    ]


def collation(type: SqlType) -> int:
    element = type.element if type.is_array else type
    return COLLATION_OID if element.is_string and not element.named else 0


def column_list(table: Table, positions: Iterable[int]) -> str:
    return f"({', '.join(quote_identifier(table.columns[at].name) for at in positions)})"


def column_numbers(positions: Iterable[int], separator: str = " ") -> str:
    return separator.join(str(position + 1) for position in positions)


def default_text(column: TableColumn) -> str | None:
    """PostgreSQL shows the type that it gave a quoted literal."""
    if column.default is None or not re.fullmatch(r"'(?:[^']|'')*'", column.default):
        return column.default
    return f"{column.default}::{'bpchar' if column.type.kind is Kind.CHAR else column.type.kind}"


def distribution_clause(table: Table) -> str:
    if table.distribution.policy is Policy.HASH:
        return f"DISTRIBUTED BY {column_list(table, table.distribution.columns)}"
    replicated = table.distribution.policy is Policy.REPLICATED
    return "DISTRIBUTED REPLICATED" if replicated else "DISTRIBUTED RANDOMLY"
