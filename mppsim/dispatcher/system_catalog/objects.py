"""The schemas and relations that a session sees, their oids, and how their names are shown."""

import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property

from mppsim.columns.types import SqlType
from mppsim.dispatcher.system_catalog import parts
from mppsim.dispatcher.system_catalog.parts import DERIVED_OIDS
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.plan.objects import NumberSequence, SchemaObject, UserType
from mppsim.plan.tables import TEMPORARY_SCHEMA, Relation, Table, View
from mppsim.sql.names import INFORMATION_SCHEMA, SYSTEM_SCHEMA, search_path_of, searched_schemas
from mppsim.sql.stored import definition
from mppsim.values.identifiers import qualified

# PostgreSQL's numbers for what is always there.
USER_OID = 10
DATABASE_OID = 5
TABLESPACE_OID = 1663
COLLATION_OID = 100
HEAP_OID = 2
UTF8 = 6
INDEX_METHODS = {"btree": 403, "hash": 405, "gist": 783, "gin": 2742, "brin": 3580, "spgist": 4000}
_SCHEMA_OIDS = {SYSTEM_SCHEMA: 11, "public": 2200}

Name = tuple[str, str]  # a schema, and a name in it

SYSTEM_TABLES: dict[Name, Table] = {}  # filled by `registry`


class Objects:
    """Each list is made when it is first needed."""

    def __init__(self, seen: Viewpoint, search_path: Sequence[str] | None = None) -> None:
        self.seen, self.definitions = seen, seen.database.definitions
        path = search_path_of(seen.settings) if search_path is None else search_path
        self._searched = searched_schemas(path)

    @cached_property
    def schemas(self) -> list[str]:
        own = sorted({*self.seen.database.schemas, *self.seen.attached})
        return [SYSTEM_SCHEMA, INFORMATION_SCHEMA, TEMPORARY_SCHEMA, *own]

    @cached_property
    def own(self) -> list[Relation]:
        """The tables and views that users have made."""
        return [entry.relation for entry in self.seen.database.visible_to(self.seen.session_id)]

    @cached_property
    def tables(self) -> list[Table]:
        return [relation for relation in self.own if isinstance(relation, Table)]

    @cached_property
    def relations(self) -> list[Relation]:
        attached = [table for each in self.seen.attached.values() for table in each.listed()]
        return [*SYSTEM_TABLES.values(), *self.own, *attached]

    @cached_property
    def others(self) -> list[SchemaObject]:
        sessions = (None, self.seen.session_id)
        return [each for each in self.definitions.objects.values() if each.session in sessions]

    @cached_property
    def sequences(self) -> list[NumberSequence]:
        return [each for each in self.others if isinstance(each, NumberSequence)]

    @cached_property
    def user_types(self) -> list[UserType]:
        return [each for each in self.others if isinstance(each, UserType)]

    @cached_property
    def indexes(self) -> list[parts.Index]:
        return [index for table in self.tables for index in parts.indexes_of(table)]

    @cached_property
    def constraints(self) -> list[parts.Constraint]:
        of_tables = [each for table in self.tables for each in parts.constraints_of(table)]
        return of_tables + [each for type in self.user_types for each in parts.checks_of(type)]

    @cached_property
    def names(self) -> dict[int, Name]:
        """Of all that pg_class lists."""
        named: list[Relation | NumberSequence | parts.Index]
        named = [*self.indexes, *self.sequences, *self.relations]
        return {each.oid: (each.schema, each.name) for each in named}

    @cached_property
    def visible(self) -> set[int]:
        """The oids in pg_class that need no schema."""
        return self.found_first(self.names)

    def found_first(self, names: dict[int, Name], later_schemas: Iterable[str] = ()) -> set[int]:
        """Those that a name without a schema finds, along the search path."""
        path = [*self._searched, *later_schemas]
        found = [(path.index(s), name, oid) for oid, (s, name) in names.items() if s in path]
        return set({name: oid for _, name, oid in sorted(found, reverse=True)}.values())

    def shown(self, oid: int) -> str:
        """As a regclass."""
        schema, name = self.names[oid]
        return qualified(name) if oid in self.visible else qualified(schema, name)

    def view_definitions(self) -> dict[int, str]:
        """Of materialized views too."""
        by_oid = {relation.oid: relation for relation in self.relations}
        views = {each.oid: each if isinstance(each, View) else each.query for each in self.own}
        return {oid: definition(view, by_oid, self.visible) for oid, view in views.items() if view}


def schema_oid(name: str) -> int:
    return _SCHEMA_OIDS.get(name) or derived_oid(name)


def method_oid(name: str) -> int:
    return INDEX_METHODS.get(name) or derived_oid(name)


def derived_oid(name: str) -> int:
    return DERIVED_OIDS + zlib.crc32(name.encode()) % DERIVED_OIDS


def catalog_oid(name: str) -> int:
    return SYSTEM_TABLES[SYSTEM_SCHEMA, name].oid


def collation(type: SqlType) -> int:
    element = type.element if type.is_array else type
    return COLLATION_OID if element.is_string and not element.named else 0
