"""Everything that each catalog function can return, by its argument."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from mppsim.columns.types import Scalar
from mppsim.dispatcher.catalog.database import Entry
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog import parts
from mppsim.dispatcher.system_catalog.comments import comments
from mppsim.dispatcher.system_catalog.partitions import partition_condition
from mppsim.dispatcher.system_catalog.types import Types
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.plan.tables import Policy, Table
from mppsim.sql.names import DATABASE, SYSTEM_SCHEMA, USER
from mppsim.values.identifiers import qualified, respelled

Answers = Mapping[Any, Scalar]

_TYPE_SYNONYMS = {"int": "int4", "decimal": "numeric", "float": "float8", "char": "bpchar"}


class CatalogFunctions:
    """Each public method is a function that `sql.objects.look_up` can name.

    The key of a function of several arguments has them with a blank between.
    """

    def __init__(self, seen: Viewpoint, search_path: Sequence[str]) -> None:
        self._seen = seen
        self._objects = o.Objects(seen, search_path)

    @cached_property
    def _types(self) -> Types:
        return Types(self._objects)

    def pg_table_is_visible(self) -> Answers:
        """An attached table counts unless another hides it, so that psql's \\dt lists it."""
        visible = self._objects.found_first(self._objects.names, self._seen.attached)
        return {oid: oid in visible for oid in self._objects.names}

    def relation_name(self) -> Answers:
        return {oid: self._objects.shown(oid) for oid in self._objects.names}

    def relation_oid(self) -> Answers:
        shown = {name: oid for oid, name in self.relation_name().items()}
        return shown | {qualified(*name): oid for oid, name in self._objects.names.items()}

    def schema_name(self) -> Answers:
        return {oid: name for name, oid in self.schema_oid().items()}

    def schema_oid(self) -> Answers:
        return {qualified(schema): o.schema_oid(schema) for schema in self._objects.schemas}

    def type_name(self) -> Answers:
        return {oid: self._types.shown(oid) for oid in self._types.by_oid}

    def user_type_name(self) -> Answers:
        own = [oid for oid, type in self._types.by_oid.items() if type.schema != SYSTEM_SCHEMA]
        return {oid: self._types.shown(oid) for oid in own}

    def type_oid(self) -> Answers:
        oids: dict[str, int] = {}
        for oid, type in self._types.by_oid.items():
            names = [type.name, *(word for word, it in _TYPE_SYNONYMS.items() if it == type.name)]
            paths = [[type.schema], []] if oid in self._types.visible else [[type.schema]]
            spell = ".".join if type.schema == SYSTEM_SCHEMA else lambda words: qualified(*words)
            for spelling in (spell([*path, name]) for path in paths for name in names):
                oids |= {spelling: oid, f"{spelling}[]": type.array or oid}
        oids |= {str(name): oid for oid, name in self.type_name().items()}
        oids["char"] = oids["bpchar"]  # in quotes it is another type
        return {respelled(name): oid for name, oid in oids.items()} | oids

    def pg_type_is_visible(self) -> Answers:
        return {oid: oid in self._types.visible for oid in self._types.by_oid}

    def function_name(self) -> Answers:
        """The catalog names only the functions that read and write types."""
        names = {name for type in self._types.by_oid.values() for name in type.functions.values()}
        return {o.derived_oid(name): name for name in names}

    def function_oid(self) -> Answers:
        names, prefixes = self.function_name(), ("", f"{SYSTEM_SCHEMA}.")
        return {f"{prefix}{name}": oid for oid, name in names.items() for prefix in prefixes}

    def pg_collation_is_visible(self) -> Answers:
        return {o.COLLATION_OID: True}

    def pg_get_userbyid(self) -> Answers:
        return {o.USER_OID: USER}

    def pg_encoding_to_char(self) -> Answers:
        return {o.UTF8: "UTF8"}

    def obj_description(self) -> Answers:
        found = [each for each in comments(self._objects) if not each.column]
        return {key: c.text for c in found for key in (c.oid, f"{c.oid} {c.catalog}")}

    def col_description(self) -> Answers:
        return {f"{each.oid} {each.column}": each.text for each in comments(self._objects)}

    def pg_get_constraintdef(self) -> Answers:
        return {it.oid: it.definition(self._objects.shown) for it in self._objects.constraints}

    def pg_get_indexdef(self) -> Answers:
        """By the oid, the column, and whether it is pretty. Column 0 is the whole index."""
        answers = {}
        for index in self._objects.indexes:
            table = index.table
            forms = {"t": self._objects.shown(table.oid), "f": qualified(table.schema, table.name)}
            for pretty, name in forms.items():
                for number, text in enumerate([index.definition(name), *index.elements]):
                    answers[f"{index.oid} {number} {pretty}"] = text
        return answers

    def pg_get_triggerdef(self) -> Answers:
        return {
            oid: f"{qualified(it.name)} (a skipped {it.kind} on {' or '.join(it.events)})"
            for table in self._objects.tables
            for oid, it in parts.triggers_of(table)
        }

    def pg_get_viewdef(self) -> Answers:
        return {oid: f" {sql};" for oid, sql in self._objects.view_definitions().items()}

    def pg_get_serial_sequence(self) -> Answers:
        return {
            f"{table.oid} {column.name}": qualified(*self._objects.names[column.sequence])
            for table in self._objects.tables
            for column in table.columns
            if column.sequence
        }

    def pg_get_table_distributedby(self) -> Answers:
        return {table.oid: _distribution_clause(table) for table in self._objects.tables}

    def pg_get_partkeydef(self) -> Answers:
        found = {table.oid: table.partitioning for table in self._objects.tables}
        return {oid: f"{by.strategy} ({', '.join(by.keys)})" for oid, by in found.items() if by}

    def pg_get_partition_constraintdef(self) -> Answers:
        definitions = self._objects.definitions
        return {table.oid: partition_condition(table, definitions) for table in self._partitioned()}

    def pg_partition_ancestors(self) -> Answers:
        """An array for each table."""
        lines = {t.oid: self._objects.definitions.ancestry(t) for t in self._partitioned()}
        return {oid: "{" + ",".join(str(t.oid) for t in line) + "}" for oid, line in lines.items()}

    def pg_partition_tree(self) -> Answers:
        """An array of records for each table."""
        return {t.oid: "{" + ",".join(self._tree(t, 0)) + "}" for t in self._partitioned()}

    def _tree(self, table: Table, level: int) -> Iterator[str]:
        yield f'"({table.oid},{table.parent or ""},{table.partitioning is None},{level})"'
        for child in self._objects.definitions.children(table):
            yield from self._tree(child, level + 1)

    def _partitioned(self) -> list[Table]:
        return [table for table in self._objects.tables if table.parent or table.partitioning]

    def pg_table_size(self) -> Answers:
        """As in PostgreSQL, the rows of a partitioned table count only in its partitions."""
        stored = [table.oid for table in self._objects.tables if not table.partitioning]
        sizes = {oid: self._size(self._seen.database.contents(oid)) for oid in stored}
        return dict.fromkeys(self._objects.names, 0) | sizes

    pg_relation_size = pg_total_relation_size = pg_table_size

    def pg_database_size(self) -> Answers:
        size = sum(map(self._size, self._seen.database.entries.values()))
        return {DATABASE: size, o.DATABASE_OID: size}

    def _size(self, entry: Entry) -> int:
        segments = self._seen.cluster.segments
        return sum(
            segments.file_bytes(segment, (file.name for file in files))
            for segment, files in enumerate(entry.files)
            if files
        )


def _distribution_clause(table: Table) -> str:
    if table.distribution.policy is Policy.HASH:
        names = (table.columns[at].name for at in table.distribution.columns)
        return f"DISTRIBUTED BY {parts.name_list(names)}"
    replicated = table.distribution.policy is Policy.REPLICATED
    return "DISTRIBUTED REPLICATED" if replicated else "DISTRIBUTED RANDOMLY"
