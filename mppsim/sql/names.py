"""Finding tables and views by name, along the search path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.definitions import FullCatalog
from mppsim.plan.objects import NumberSequence, ObjectName, SchemaObject, UserType
from mppsim.plan.remote import RemoteTable
from mppsim.plan.tables import TEMPORARY_SCHEMA, Policy, Relation, Table, View
from mppsim.settings import Settings
from mppsim.sql.syntax import NOWHERE, error_at, unsupported_at
from mppsim.values.identifiers import identifier

DATABASE = "mppsim"
USER = "mppsim"
SYSTEM_SCHEMA = "pg_catalog"
INFORMATION_SCHEMA = "information_schema"
SYSTEM_SCHEMAS = (SYSTEM_SCHEMA, INFORMATION_SCHEMA)
BUILT_IN_SCHEMAS = (TEMPORARY_SCHEMA, *SYSTEM_SCHEMAS)


@lru_cache(maxsize=64)
def _schemas(search_path: str) -> tuple[str, ...]:
    names = map(identifier, re.findall(r'"(?:[^"]|"")*"|[^\s,]+', search_path))
    return tuple(USER if name == "$user" else name for name in names)


def search_path_of(settings: Settings) -> tuple[str, ...]:
    return _schemas(settings.search_path)


def searched_schemas(search_path: Sequence[str]) -> list[str]:
    return [*(s for s in (TEMPORARY_SCHEMA, SYSTEM_SCHEMA) if s not in search_path), *search_path]


def written(name: pg.RangeVar) -> str:
    return f"{name.schemaname}.{name.relname}" if name.schemaname else name.relname


def written_name(text: str) -> pg.RangeVar:
    """The relation's name that a string such as 'shop."Sale"' holds."""
    *_, schema, name = "", "", *map(identifier, re.findall(r'"(?:[^"]|"")*"|[^\s.]+', text))
    return pg.RangeVar(schemaname=schema, relname=name, location=NOWHERE)


def no_such_schema(schema: str, location: int) -> SqlError:
    return error_at(location, SqlState.INVALID_SCHEMA_NAME, f'schema "{schema}" does not exist')


@dataclass(frozen=True)
class Names:
    catalog: FullCatalog
    search_path: tuple[str, ...]
    view: View | None = None  # whose text is being bound; it has its own way to find relations
    drafted: dict[ObjectName, SchemaObject] = field(default_factory=dict)  # by this statement

    @classmethod
    def of(cls, catalog: FullCatalog, settings: Settings) -> "Names":
        return cls(catalog, search_path_of(settings))

    def inside(self, view: View) -> "Names":
        return replace(self, view=view)

    def schemas_for(self, written: str) -> list[str]:
        """Where to look for a name that is written with this schema, or with none."""
        path = self.view.search_path if self.view else self.search_path
        return [written] if written else searched_schemas(path)

    def find(self, name: pg.RangeVar) -> Relation | None:
        attached = self.catalog.attached
        if name.catalogname in attached:
            return attached[name.catalogname].table(name.schemaname, name.relname)
        _check_database(name)
        view = self.view
        for schema in self.schemas_for(name.schemaname):
            found = self.catalog.relation(schema, name.relname)
            is_built_in = schema in SYSTEM_SCHEMAS  # these oids may change
            # Nothing made later can capture a view's names.
            if found is not None and (view is None or found.oid in view.depends_on or is_built_in):
                return found
        if name.schemaname in attached and not name.catalogname:
            return attached[name.schemaname].table("", name.relname)
        return None

    def find_type(self, parts: Sequence[str]) -> SqlType | None:
        """A type that a user has defined."""
        found = self.find_object("type", parts)
        return found.type if isinstance(found, UserType) else None

    def find_object(self, kind: str, parts: Sequence[str]) -> SchemaObject | None:
        known = self.catalog.definitions.objects_by_name
        for schema in parts[-2:-1] or self.schemas_for(""):
            name = ObjectName(kind, self.session_for(schema), schema, parts[-1])
            if found := self.drafted.get(name) or known.get(name):
                return found
        return None

    def session_for(self, schema: str) -> int | None:
        """The session that owns the objects of this schema; None unless it is the temporary one."""
        return self.catalog.session_id if schema == TEMPORARY_SCHEMA else None

    def find_extension(self, name: str) -> SchemaObject | None:
        return self.find_object("extension", ["", name])

    def find_sequence(self, name: pg.RangeVar) -> NumberSequence | None:
        found = self.find_object("sequence", [*filter(None, [name.schemaname]), name.relname])
        return found if isinstance(found, NumberSequence) else None

    def sequence(self, name: pg.RangeVar) -> NumberSequence:
        if found := self.find_sequence(name):
            return found
        message = f'"{self.relation(name).name}" is not a sequence'
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)

    def is_taken(self, schema: str, name: str) -> bool:
        """Tables, views and sequences share their names."""
        return bool(
            self.catalog.relation(schema, name) or self.find_object("sequence", [schema, name])
        )

    def relation(self, name: pg.RangeVar) -> Relation:
        found = self.find(name)
        if found is None:
            message = f'relation "{written(name)}" does not exist'
            raise error_at(name.location, SqlState.UNDEFINED_TABLE, message)
        return found

    def user_table(self, name: pg.RangeVar) -> Table:
        """A table that may be changed."""
        found = self.relation(name)
        if isinstance(found, View):
            found.check_is_readable()
            raise SqlError(SqlState.WRONG_OBJECT_TYPE, f'"{found.name}" is not a table')
        check_not_system(found)
        return found

    def current_schema(self) -> str | None:
        return next((s for s in self.search_path if self.has_schema(s)), None)

    def has_schema(self, schema: str) -> bool:
        return schema in BUILT_IN_SCHEMAS or self.catalog.has_schema(schema)

    def creation_schema(self, name: pg.RangeVar) -> str:
        _check_database(name)
        if name.schemaname and not self.has_schema(name.schemaname):
            raise no_such_schema(name.schemaname, name.location)
        if name.relpersistence == "t":
            if name.schemaname not in ("", TEMPORARY_SCHEMA):
                message = "cannot create temporary relation in non-temporary schema"
                raise error_at(name.location, SqlState.INVALID_TABLE_DEFINITION, message)
            return TEMPORARY_SCHEMA
        schema = name.schemaname or self.current_schema()
        if schema is None:
            message = "no schema has been selected to create in"
            raise error_at(name.location, SqlState.INVALID_SCHEMA_NAME, message)
        if schema in SYSTEM_SCHEMAS:
            message = f'permission denied to create "{schema}.{name.relname}"'
            raise SqlError(SqlState.INSUFFICIENT_PRIVILEGE, message)
        return schema


def check_not_system(relation: Relation) -> None:
    if isinstance(relation, RemoteTable):
        message = f'attached database "{relation.schema}" is read-only'
        raise SqlError(SqlState.READ_ONLY_SQL_TRANSACTION, message)
    if isinstance(relation, Table) and relation.distribution.policy is Policy.COORDINATOR:
        message = f'permission denied: "{relation.name}" is a system catalog'
        raise SqlError(SqlState.INSUFFICIENT_PRIVILEGE, message)


def _check_database(name: pg.RangeVar) -> None:
    if name.catalogname not in ("", DATABASE):
        raise unsupported_at(name.location, "a reference to another database")


def column_position(table: Relation, name: str, location: int = NOWHERE) -> int:
    for position, column in enumerate(table.columns):
        if column.name == name:
            return position
    message = f'column "{name}" of relation "{table.name}" does not exist'
    raise error_at(location, SqlState.UNDEFINED_COLUMN, message)


def column_positions(table: Table, names: list[tuple[str, int]]) -> tuple[int, ...]:
    """The positions of a list of columns, each given with its location; all if it is empty."""
    positions: list[int] = []
    for name, location in names:
        position = column_position(table, name, location)
        if position in positions:
            raise duplicate_column(name, location)
        positions.append(position)
    return tuple(positions or table.declared_positions)


def duplicate_column(name: str, location: int) -> SqlError:
    message = f'column "{name}" specified more than once'
    return error_at(location, SqlState.DUPLICATE_COLUMN, message)
