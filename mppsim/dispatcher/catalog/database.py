"""A snapshot of everything in the database. Changing one makes another."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import TEMPORARY_SCHEMA, FileEntry, Policy, Relation, Table, View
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

    @staticmethod
    def of(schemas: frozenset[str], entries: Collection[Entry]) -> "Database":
        by_oid = {entry.relation.oid: entry for entry in entries}
        return Database(schemas, by_oid, {entry.name: oid for oid, entry in by_oid.items()})

    def find(self, session: int | None, schema: str, name: str) -> Entry | None:
        oid = self.oids.get((session if schema == TEMPORARY_SCHEMA else None, schema, name))
        return None if oid is None else self.entries[oid]

    def visible_to(self, session: int) -> Iterator[Entry]:
        return (entry for entry in self.entries.values() if entry.session in (None, session))

    def views_on(self, oids: Collection[int]) -> list[View]:
        """The other views that read any of the given relations."""
        return [
            view
            for view in (entry.relation for entry in self.entries.values())
            if isinstance(view, View)
            and view.oid not in oids
            and any(oid in oids for oid in view.depends_on)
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
        entries, oids = dict(self.entries), dict(self.oids)
        for oid in changes.keys() & entries.keys():
            del oids[entries[oid].name]
        for oid, entry in changes.items():
            if entry is None:
                entries.pop(oid, None)
                continue
            session, schema, name = entry.name
            if session is None and schema not in self.schemas:
                raise SqlError(SqlState.INVALID_SCHEMA_NAME, f'schema "{schema}" does not exist')
            if oids.setdefault(entry.name, oid) != oid:
                raise SqlError(SqlState.DUPLICATE_TABLE, f'relation "{name}" already exists')
            entries[oid] = entry
        return Database(self.schemas, entries, oids)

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
        database = self
        for oid in oids:
            database = database.updated(
                oid, files=[()] * len(self.entries[oid].files), summary=None
            )
        return database

    def without(self, oids: Collection[int]) -> "Database":
        self.check_not_needed(oids, self)
        return self.with_entries(dict.fromkeys(oids))

    def check_not_needed(self, oids: Collection[int], before: "Database") -> None:
        """Refuse the loss of relations that a view reads. `before` still has them."""
        for view in self.views_on(oids):
            needed = before.entries[next(oid for oid in view.depends_on if oid in oids)].relation
            what = f"{type(needed).__name__.lower()} {needed.name}"
            raise SqlError(
                SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
                f"cannot drop {what} because other objects depend on it",
                detail=f"view {view.name} depends on {what}",
                hint="Use DROP ... CASCADE to drop the dependent objects too.",
            )

    def with_schema(self, name: str) -> "Database":
        if name in self.schemas:
            raise SqlError(SqlState.DUPLICATE_SCHEMA, f'schema "{name}" already exists')
        return replace(self, schemas=self.schemas | {name})

    def without_schemas(self, names: Collection[str]) -> "Database":
        for relation in (entry.relation for entry in self.entries.values()):
            if relation.schema in names:
                raise SqlError(
                    SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
                    f"cannot drop schema {relation.schema} because other objects depend on it",
                    detail=f"{relation.name} is in that schema",
                    hint="Use DROP ... CASCADE to drop the dependent objects too.",
                )
        return replace(self, schemas=self.schemas.difference(names))
