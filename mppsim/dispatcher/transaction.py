"""One transaction: changes that others cannot see yet, laid over what they have committed."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from mppsim import faults
from mppsim.dispatcher.catalog import CommitInDoubt, SharedCatalog
from mppsim.dispatcher.database import Database, Files
from mppsim.errors import SqlError, SqlState
from mppsim.settings import Settings

Change = Callable[[Database], Database]


class _Savepoint(NamedTuple):
    name: str
    changes: int
    settings: Settings
    lasting_settings: Settings


class Transaction:
    def __init__(self, catalog: SharedCatalog, settings: Settings) -> None:
        self.now = time.time_ns() // 1000
        self.explicit = False  # begun by BEGIN
        self.read_only = False
        self.failed = False
        self.settings = settings
        self.lasting_settings = settings  # without SET LOCAL
        self.written_tables: set[int] = set()
        self._catalog = catalog
        self._changes: list[Change] = []
        self._savepoints: list[_Savepoint] = []
        self._written: dict[int, set[str]] = defaultdict(set)  # by segment
        self._base: Database | None = None
        self._snapshot = catalog.latest

    def snapshot(self) -> Database:
        """Everything committed so far, and this transaction's own changes."""
        return self._on_top_of(self._catalog.latest)

    def change(self, change: Change) -> None:
        self._snapshot = change(self.snapshot())
        self._changes.append(change)

    def wrote(self, oid: int, files: Files) -> None:
        """Note new files, which are garbage unless they are committed."""
        self.written_tables.add(oid)
        for segment, entries in enumerate(files):
            self._written[segment].update(entry.name for entry in entries)

    def save(self, name: str) -> None:
        point = _Savepoint(name, len(self._changes), self.settings, self.lasting_settings)
        self._savepoints.append(point)

    def release(self, name: str) -> None:
        del self._savepoints[self._find(name) :]

    def roll_back_to(self, name: str) -> None:
        del self._savepoints[self._find(name) + 1 :]
        _, changes, self.settings, self.lasting_settings = self._savepoints[-1]
        del self._changes[changes:]
        self._base, self.failed = None, False

    def end(self, commit: bool) -> None:
        committed = Database()
        try:
            if commit and self._changes:
                faults.reach(faults.Point.BEFORE_COMMIT)
                self._catalog.commit(self._on_top_of)
                committed = self._snapshot
                faults.reach(faults.Point.AFTER_COMMIT)
        except CommitInDoubt:
            self._written.clear()  # the next start keeps them or not, as the catalog then says
            raise
        finally:
            if self._written:
                live = committed.file_names(len(self._written))
                self._catalog.retire([new - live[at] for at, new in self._written.items()])

    def _on_top_of(self, base: Database) -> Database:
        if base is not self._base:
            snapshot = base
            for change in self._changes:
                snapshot = change(snapshot)
            self._base, self._snapshot = base, snapshot
        return self._snapshot

    def _find(self, name: str) -> int:
        for index in reversed(range(len(self._savepoints))):
            if self._savepoints[index].name == name:
                return index
        message = f'savepoint "{name}" does not exist'
        raise SqlError(SqlState.INVALID_SAVEPOINT_SPECIFICATION, message)
