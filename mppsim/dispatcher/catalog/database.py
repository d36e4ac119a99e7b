"""A snapshot of everything in the database. Changing one makes another."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from mppsim.errors import SqlError, SqlState
from mppsim.plan.definitions import Definitions, still_needed
from mppsim.plan.objects import NumberSequence, ObjectName, SchemaObject, name_of
from mppsim.plan.tables import TEMPORARY_SCHEMA, FileEntry, Policy, Relation, Table
from mppsim.storage.summary import Statistics, Summary, merge

Files = Sequence[Sequence[FileEntry]]  # by segment
_Name = tuple[int | None, str, str]  # a temporary relation's session, the schema and the name


@dataclass(frozen=True, eq=False)
class Entry:
    """A relation and what it holds."""

    relation: Relation
    files: Files
    summary: Summary | None = None
    session: int | None = None  # that owns it, if it is temporary

    @property
    def name(self) -> _Name:
        return self.session, self.relation.schema, self.relation.name

    @cached_property
    def rows(self) -> int:
        copies = self.files[:1] if is_replicated(self.relation) else self.files
        return sum(file.rows for files in copies for file in files)

    @cached_property
    def statistics(self) -> Statistics:
        types = [column.type for column in self.relation.columns]
        return Statistics(self.rows, self.summary, types)

    def standing_alone(self, oid: int) -> "Entry":
        """The same rows as a table with no parent, and no keys for the optimizer to rely on."""
        table = msgspec.structs.replace(
            self.relation, oid=oid, parent=None, partitioning=None, unique_keys=()
        )
        return Entry(table, self.files, self.summary)


def _already_exists(kind: str, name: str) -> SqlError:
    state = SqlState.DUPLICATE_TABLE if kind == "relation" else SqlState.DUPLICATE_OBJECT
    return SqlError(state, f'{kind} "{name}" already exists')


def is_replicated(relation: Relation) -> bool:
    return isinstance(relation, Table) and relation.distribution.policy is Policy.REPLICATED


def summary_after(files: Files, old: Summary | None, new_rows: Summary | None) -> Summary | None:
    """A table's summary after a write that leaves it with `files`."""
    parts = [part for part in (old, new_rows) if part is not None]
    return merge(parts) if parts and any(files) else None


@dataclass(frozen=True, eq=False)
class Database:
    schemas: frozenset[str] = frozenset({"public"})
    entries: Mapping[int, Entry] = field(default_factory=dict)  # by oid
    oids: Mapping[_Name, int] = field(default_factory=dict)
    definitions: Definitions = field(default_factory=Definitions)

    @staticmethod
    def of(schemas: frozenset[str], entries: Collection[Entry]) -> "Database":
        by_oid = {entry.relation.oid: entry for entry in entries}
        oids = {entry.name: oid for oid, entry in by_oid.items()}
        relations = {oid: entry.relation for oid, entry in by_oid.items()}
        return Database(schemas, by_oid, oids, Definitions(relations))

    def contents(self, oid: int) -> Entry:
        """A relation with the files that a scan of it reads. A partition's own entry has none:
        they are the root's, as are the statistics."""
        entry = self.entries[oid]
        if not (isinstance(entry.relation, Table) and entry.relation.parent):
            return entry
        if oid not in self._partitions:
            root = self.entries[self.definitions.root(oid)]
            files = self.files_in(entry.relation, root.files)
            self._partitions[oid] = replace(root, relation=entry.relation, files=files)
        return self._partitions[oid]

    @cached_property
    def _partitions(self) -> dict[int, Entry]:
        return {}

    def files_in(self, table: Table, files: Files) -> Files:
        """Those of its root's `files` that hold the table's rows."""
        if table.parent is None:
            return files
        leaves = {leaf.oid for leaf in self.definitions.leaves(table)}
        return [[file for file in each if file.partition in leaves] for each in files]

    def find(self, session: int | None, schema: str, name: str) -> Entry | None:
        oid = self.oids.get((session if schema == TEMPORARY_SCHEMA else None, schema, name))
        return None if oid is None else self.entries[oid]

    def visible_to(self, session: int) -> Iterator[Entry]:
        return (entry for entry in self.entries.values() if entry.session in (None, session))

    def owned_by(self, session: int) -> set[int]:
        """The oids of all that is temporary."""
        everything = (*self.entries.items(), *self.definitions.objects.items())
        return {oid for oid, each in everything if each.session == session}

    def views_on(self, oids: Collection[int]) -> list[Relation]:
        """The other views, materialized or not, that read any of the given relations."""
        return [
            view
            for view in self.definitions.relations.values()
            if view.oid not in oids and any(oid in oids for oid in view.depends_on)
        ]

    def file_names(self, segments: int) -> list[set[str]]:
        return [
            {file.name for entry in self.entries.values() for file in entry.files[segment]}
            for segment in range(segments)
        ]

    def with_entry(self, entry: Entry) -> "Database":
        return self.with_entries({entry.relation.oid: entry})

    def with_entries(self, changes: Mapping[int, Entry | None]) -> "Database":
        """Add and replace relations, and remove those whose oid maps to None."""
        entries, oids, definitions = dict(self.entries), dict(self.oids), self.definitions
        for oid in changes.keys() & entries.keys():
            del oids[entries[oid].name]
        for oid, entry in changes.items():
            if entry is None:
                entries.pop(oid, None)
                continue
            self._check_schema(entry.session, entry.relation.schema)
            is_sequence = ObjectName("sequence", *entry.name) in definitions.objects_by_name
            if oids.setdefault(entry.name, oid) != oid or is_sequence:
                raise _already_exists("relation", entry.relation.name)
            entries[oid] = entry
        if any(definitions.relations.get(o) is not (e and e.relation) for o, e in changes.items()):
            relations = {oid: entry.relation for oid, entry in entries.items()}
            definitions = replace(definitions, relations=relations)
        return Database(self.schemas, entries, oids, definitions)

    def with_objects(self, changes: Mapping[int, SchemaObject | None]) -> "Database":
        """As `with_entries`, for what is not a table or view."""
        if not changes:
            return self
        objects = {
            oid: each for oid, each in {**self.definitions.objects, **changes}.items() if each
        }
        names = {name_of(each) for oid, each in objects.items() if oid not in changes}
        for each in filter(None, changes.values()):
            self._check_schema(each.session, each.schema)
            name, is_sequence = name_of(each), isinstance(each, NumberSequence)
            if name in names or (is_sequence and name[1:] in self.oids):
                raise _already_exists("relation" if is_sequence else each.kind, each.name)
            names.add(name)
        return replace(self, definitions=replace(self.definitions, objects=objects))

    def _check_schema(self, session: int | None, schema: str) -> None:
        if session is None and schema not in ("", *self.schemas):
            raise SqlError(SqlState.INVALID_SCHEMA_NAME, f'schema "{schema}" does not exist')

    def updated(self, oid: int, **changes: object) -> "Database":
        return self.with_entry(replace(self.entries[oid], **changes))  # type: ignore[arg-type]

    def written(
        self, oid: int, added: Files, removed: Sequence[Collection[str]], summary: Summary | None
    ) -> "Database":
        entry = self.entries[oid]
        files = [
            [*(file for file in old if file.name not in gone), *new]
            for old, gone, new in zip(entry.files, removed, added, strict=True)
        ]
        return self.updated(oid, files=files, summary=summary_after(files, entry.summary, summary))

    def emptied(self, oids: Collection[int]) -> "Database":
        changes: dict[int, Entry] = {}
        for oid in oids:
            root = self.definitions.root(oid)
            entry = changes.get(root, self.entries[root])
            gone = self.files_in(self.definitions.get(oid, Table), entry.files)
            pairs = zip(entry.files, map(set, gone), strict=True)
            files = [[file for file in old if file not in lost] for old, lost in pairs]
            if any(gone):
                summary = entry.summary if any(files) else None
                changes[root] = replace(entry, files=files, summary=summary)
        return self.with_entries(changes)

    def without(self, oids: Collection[int]) -> "Database":
        self.check_not_needed(oids, self)
        relations = self.entries.keys() & oids
        partitions = [oid for oid in relations if self.definitions.root(oid) not in relations]
        database = self.emptied(partitions).with_entries(dict.fromkeys(relations))
        return database.with_objects(dict.fromkeys(self.definitions.objects.keys() & oids))

    def check_not_needed(self, oids: Collection[int], before: "Database") -> None:
        """Refuse the loss of what a view reads. `before` still has it."""
        for view in self.views_on(oids):
            needed = before.definitions[next(oid for oid in view.depends_on if oid in oids)]
            raise still_needed(f"{needed.kind} {needed.name}", f"{view.kind} {view.name}")

    def with_schema(self, name: str) -> "Database":
        if name in self.schemas:
            raise SqlError(SqlState.DUPLICATE_SCHEMA, f'schema "{name}" already exists')
        return replace(self, schemas=self.schemas | {name})

    def without_schemas(self, names: Collection[str]) -> "Database":
        for each in self.definitions.everything():
            if each.schema in names:
                raise still_needed(f"schema {each.schema}", f"{each.kind} {each.name}")
        return replace(self, schemas=self.schemas.difference(names))
