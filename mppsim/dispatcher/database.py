"""A snapshot of everything in the database. Changing one makes another."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import TEMPORARY_SCHEMA, FileEntry, Policy, Relation, Table, View
from mppsim.storage.summary import Statistics, Summary, merge

Files = Sequence[Sequence[FileEntry]]  # by segment


@dataclass(frozen=True, eq=False)
class Entry:
    """A relation and what it holds."""

    relation: Relation
    files: Files
    summary: Summary | None = None
    session: int | None = None  # that owns it, if it is temporary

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


@dataclass(frozen=True, eq=False)
class Database:
    """Each change checks its own conditions, because it is made again at commit, on whatever
    others have committed in the meantime."""

    schemas: frozenset[str] = frozenset({"public"})
    entries: Mapping[int, Entry] = field(default_factory=dict)  # by oid

    @cached_property
    def _by_name(self) -> dict[tuple[int | None, str, str], Entry]:
        return {(e.session, e.relation.schema, e.relation.name): e for e in self.entries.values()}

    def find(self, session: int | None, schema: str, name: str) -> Entry | None:
        return self._by_name.get((session if schema == TEMPORARY_SCHEMA else None, schema, name))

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
        relation = entry.relation
        if entry.session is None and relation.schema not in self.schemas:
            message = f'schema "{relation.schema}" does not exist'
            raise SqlError(SqlState.INVALID_SCHEMA_NAME, message)
        namesake = self.find(entry.session, relation.schema, relation.name)
        if namesake is not None and namesake.relation.oid != relation.oid:
            raise SqlError(SqlState.DUPLICATE_TABLE, f'relation "{relation.name}" already exists')
        return replace(self, entries={**self.entries, relation.oid: entry})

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
        summaries = [part for part in (entry.summary, summary) if part is not None]
        merged = merge(summaries) if summaries and any(files) else None
        return self.updated(oid, files=files, summary=merged)

    def emptied(self, oids: Collection[int]) -> "Database":
        database = self
        for oid in oids:
            database = database.updated(
                oid, files=[()] * len(self.entries[oid].files), summary=None
            )
        return database

    def without(self, oids: Collection[int]) -> "Database":
        for view in self.views_on(oids):
            needed = self.entries[next(oid for oid in view.depends_on if oid in oids)].relation
            what = f"{type(needed).__name__.lower()} {needed.name}"
            raise SqlError(
                SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
                f"cannot drop {what} because other objects depend on it",
                detail=f"view {view.name} depends on {what}",
                hint="Use DROP ... CASCADE to drop the dependent objects too.",
            )
        return replace(self, entries={k: e for k, e in self.entries.items() if k not in oids})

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
