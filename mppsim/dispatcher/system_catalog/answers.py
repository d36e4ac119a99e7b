"""Everything that each catalog function can return, by its argument."""

from collections.abc import Mapping, Sequence
from typing import Any

from mppsim.columns.types import Scalar
from mppsim.dispatcher.catalog.database import Entry
from mppsim.dispatcher.system_catalog import objects
from mppsim.dispatcher.system_catalog.types import functions_of, types
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.plan.tables import View
from mppsim.sql.names import DATABASE, SYSTEM_SCHEMA, USER, search_path_of, searched_schemas
from mppsim.sql.stored import definition
from mppsim.values.identifiers import qualified, respelled

Answers = Mapping[Any, Scalar]

_TYPE_SYNONYMS = {"int": "int4", "decimal": "numeric", "float": "float8", "char": "bpchar"}


def view_definitions(seen: Viewpoint) -> dict[int, str]:
    return CatalogFunctions(seen, search_path_of(seen.settings)).view_definitions()


class CatalogFunctions:
    """Each public method is a function that `sql.objects.look_up` can name."""

    def __init__(self, seen: Viewpoint, search_path: Sequence[str]) -> None:
        self._seen = seen
        self._searched = searched_schemas(search_path)
        self._keys = objects.keys(seen)
        self._relations = objects.relations(seen)
        self._names = {key.oid: (key.table.schema, key.key.name) for key in self._keys} | {
            relation.oid: (relation.schema, relation.name) for relation in self._relations
        }

    def pg_table_is_visible(self) -> Answers:
        existing = set(self._names.values())
        return {
            oid: schema == next((s for s in self._searched if (s, name) in existing), None)
            for oid, (schema, name) in self._names.items()
        }

    def relation_name(self) -> Answers:
        visible = self.pg_table_is_visible()
        return {
            oid: qualified(name) if visible[oid] else qualified(schema, name)
            for oid, (schema, name) in self._names.items()
        }

    def relation_oid(self) -> Answers:
        shown = {name: oid for oid, name in self.relation_name().items()}
        return shown | {qualified(*name): oid for oid, name in self._names.items()}

    def schema_name(self) -> Answers:
        return {oid: name for name, oid in self.schema_oid().items()}

    def schema_oid(self) -> Answers:
        return {qualified(s): objects.schema_oid(s) for s in objects.schemas(self._seen.database)}

    def type_name(self) -> Answers:
        return {type.oid: type.shown for type in types(self._seen)}

    def type_oid(self) -> Answers:
        oids = {name: type.oid for type in types(self._seen) for name in (type.name, type.shown)}
        oids |= {synonym: oids[name] for synonym, name in _TYPE_SYNONYMS.items()}
        prefixes = ("", f"{SYSTEM_SCHEMA}.")
        return {respelled(prefix + name): oid for name, oid in oids.items() for prefix in prefixes}

    def pg_type_is_visible(self) -> Answers:
        return {type.oid: True for type in types(self._seen)}

    def function_name(self) -> Answers:
        """The catalog names only the functions that read and write types."""
        names = {name for type in types(self._seen) for name in functions_of(type).values()}
        return {objects.derived_oid(name): name for name in names}

    def function_oid(self) -> Answers:
        prefixes = ("", f"{SYSTEM_SCHEMA}.")
        return {
            at + str(name): oid for oid, name in self.function_name().items() for at in prefixes
        }

    def pg_collation_is_visible(self) -> Answers:
        return {objects.COLLATION_OID: True}

    def pg_get_userbyid(self) -> Answers:
        return {objects.USER_OID: USER}

    def pg_encoding_to_char(self) -> Answers:
        return {objects.UTF8: "UTF8"}

    def pg_get_constraintdef(self) -> Answers:
        return {key.oid: f"{key.kind} {key.column_list}" for key in self._keys}

    def pg_get_indexdef(self) -> Answers:
        """By "oid column pretty", where column 0 is the whole index."""
        visible, answers = self.pg_table_is_visible(), {}
        for key in self._keys:
            names = [qualified(key.table.columns[at].name) for at in key.key.columns]
            for pretty in "tf":
                whole = key.index_definition(pretty == "f" or not visible[key.table.oid])
                for number, text in enumerate([whole, *names]):
                    answers[f"{key.oid} {number} {pretty}"] = text
        return answers

    def pg_get_viewdef(self) -> Answers:
        return {oid: f" {sql};" for oid, sql in self.view_definitions().items()}

    def view_definitions(self) -> dict[int, str]:
        by_oid = {relation.oid: relation for relation in self._relations}
        visible = {oid for oid, is_visible in self.pg_table_is_visible().items() if is_visible}
        views = [relation for relation in self._relations if isinstance(relation, View)]
        return {view.oid: definition(view, by_oid, visible) for view in views}

    def pg_get_table_distributedby(self) -> Answers:
        tables = objects.user_tables(self._seen)
        return {table.oid: objects.distribution_clause(table) for table in tables}

    def pg_table_size(self) -> Answers:
        entries = self._seen.database.visible_to(self._seen.session_id)
        return dict.fromkeys(self._names, 0) | {e.relation.oid: self._size(e) for e in entries}

    pg_relation_size = pg_total_relation_size = pg_table_size

    def pg_database_size(self) -> Answers:
        size = sum(map(self._size, self._seen.database.entries.values()))
        return {DATABASE: size, objects.DATABASE_OID: size}

    def _size(self, entry: Entry) -> int:
        segments = self._seen.cluster.segments
        return sum(
            segments.file_bytes(segment, (file.name for file in files))
            for segment, files in enumerate(entry.files)
            if files
        )
