"""One transaction: its locks, and changes that others cannot see yet, laid over their commits."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from mppsim import faults
from mppsim.dispatcher.catalog.claims import Claim
from mppsim.dispatcher.catalog.database import Database, Files
from mppsim.dispatcher.catalog.garbage import Pin, names_of
from mppsim.dispatcher.catalog.locks import Locks
from mppsim.dispatcher.catalog.rebase import rebase
from mppsim.dispatcher.catalog.shared import CommitInDoubt, SharedCatalog
from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import FileEntry
from mppsim.settings import Settings
from mppsim.storage.summary import Summary, merge


class _State(NamedTuple):
    base: Database  # as committed
    snapshot: Database  # with this transaction's changes
    new_rows: Mapping[int, Summary]  # by oid


class _Savepoint(NamedTuple):
    name: str | None  # None for the start of the transaction
    number: int
    state: _State
    locks: int  # how many were held
    settings: Settings
    lasting_settings: Settings


class _NewFiles:
    """The uncommitted files of one table. Times are the number of savepoints made until then."""

    def __init__(self, segments: int) -> None:
        self.written_at: list[dict[FileEntry, int]] = [{} for _ in range(segments)]
        self.changed_at = 0

    @property
    def files(self) -> Files:
        return [list(files) for files in self.written_at]


class Transaction:
    def __init__(
        self, catalog: SharedCatalog, locks: Locks, session: int, settings: Settings
    ) -> None:
        self.now = time.time_ns() // 1000
        self.explicit = False  # begun by BEGIN
        self.failed = False
        self.has_counted = False  # it has moved a sequence's counter, which its commit must save
        self.settings = settings
        self.lasting_settings = settings  # without SET LOCAL
        if settings.default_transaction_read_only:
            self.set("transaction_read_only", "on")
        self.pin = Pin(catalog.garbage)  # the snapshot's files, until it is known which are read
        self.catalog = catalog
        self.locks = locks
        self.session = session
        latest = catalog.latest
        self._state = _State(latest, latest, {})
        self._new_files: dict[int, _NewFiles] = {}  # by oid
        self._moment = 0
        self._savepoints = [_Savepoint(None, 0, self._state, 0, settings, settings)]

    @property
    def written_tables(self) -> Collection[int]:
        return self._new_files.keys()

    def set(self, name: str, value: str, is_local: bool = False) -> None:
        self.settings = self.settings.set(name, value)
        if not is_local and name.lower() != "transaction_read_only":
            self.lasting_settings = self.lasting_settings.set(name, value)

    def check_is_writable(self) -> None:
        if self.settings.transaction_read_only:
            message = "cannot change the database in a read-only transaction"
            raise SqlError(SqlState.READ_ONLY_SQL_TRANSACTION, message)

    def snapshot(self) -> Database:
        """What was committed at the last `refresh`, and this transaction's own changes."""
        return self._state.snapshot

    def refresh(self) -> Database:
        """Take in what others have committed. `pin` holds the new snapshot's files."""
        return self._on_top_of(self.catalog.pin_latest(self.pin))

    def change(self, change: Callable[[Database], Database]) -> None:
        self._state = self._state._replace(snapshot=change(self.snapshot()))

    def wrote(self, oid: int, files: Files) -> None:
        """Note new files, which are garbage unless they are committed."""
        oid = self.snapshot().definitions.root(oid)
        new = self._new_files.setdefault(oid, _NewFiles(len(files)))
        new.changed_at = self._moment
        for written_at, entries in zip(new.written_at, files, strict=True):
            written_at.update(dict.fromkeys(entries, self._moment))

    def replace_files(
        self, oid: int, added: Files, removed: Sequence[Collection[str]], summary: Summary | None
    ) -> None:
        """`summary` is of the rows that are new to the table."""
        base, snapshot, new_rows = self._state
        if summary is not None and oid in base.entries:
            so_far = merge([new_rows[oid], summary]) if oid in new_rows else summary
            new_rows = {**new_rows, oid: so_far}
        self._state = _State(base, snapshot.written(oid, added, removed, summary), new_rows)

    def own_files(self, oid: int) -> Files | None:
        """The table's files that only this transaction sees."""
        if oid not in self._new_files:
            return None
        pairs = zip(self._files(self.snapshot(), oid), self._new_files[oid].written_at, strict=True)
        return [[file for file in files if file in new] for files, new in pairs]

    def settle(self, oids: Iterable[int]) -> None:
        """After a change to these tables: tell other writers, and retire the uncommitted files
        that neither the snapshot nor a savepoint has."""
        last_savepoint = self._savepoints[-1].number
        for oid in oids:
            if (added := self.own_files(oid)) is None:
                continue
            new, dead = self._new_files[oid], []
            new.changed_at = self._moment
            for segment, written_at in enumerate(new.written_at):
                for file in written_at.keys() - added[segment]:
                    if written_at[file] >= last_savepoint:
                        del written_at[file]
                        dead.append((segment, file.name))
            base, snapshot, _ = self._state
            removed = names_of(self._files(base, oid)) - names_of(self._files(snapshot, oid))
            self.catalog.claims.add(oid, Claim(self.session, new.files, added, removed))
            self.catalog.garbage.retire(dead)

    def save(self, name: str) -> None:
        self._moment += 1
        locks = self.locks.count(self.session)
        self._savepoints.append(
            _Savepoint(name, self._moment, self._state, locks, self.settings, self.lasting_settings)
        )

    def release(self, name: str) -> None:
        index = self._find(name)
        number = self._savepoints[index].number
        del self._savepoints[index:]
        self._settle_since(number)

    def roll_back_to(self, name: str) -> None:
        del self._savepoints[self._find(name) + 1 :]
        self._undo()
        self.failed = False

    @property
    def has_savepoints(self) -> bool:
        return len(self._savepoints) > 1

    def fail(self) -> None:
        """Undo at once what can no longer be committed, so that nobody waits for it."""
        self.failed = True
        self._undo()

    def end(self, commit: bool) -> None:
        committed, is_in_doubt = Database(), False
        try:
            if commit and (self.has_counted or self.snapshot() is not self._state.base):
                faults.reach(faults.Point.BEFORE_COMMIT)
                self.catalog.commit(self._on_top_of)
                committed = self.snapshot()
                faults.reach(faults.Point.AFTER_COMMIT)
        except CommitInDoubt:
            is_in_doubt = True  # the next start keeps the files or not, as the catalog then says
            raise
        finally:
            for oid, new in self._new_files.items():
                self.catalog.claims.withdraw(oid, self.session)
                if not is_in_doubt:
                    live = names_of(self._files(committed, oid))
                    self.catalog.garbage.retire(names_of(new.files) - live)
            self.pin.release()
            self.locks.release_from(self.session, 0)

    def _undo(self) -> None:
        point = self._savepoints[-1]
        self._state = point.state
        self.settings, self.lasting_settings = point.settings, point.lasting_settings
        self._settle_since(point.number)
        self.pin.release()
        self.locks.release_from(self.session, point.locks)

    def _settle_since(self, moment: int) -> None:
        self.settle([oid for oid, new in self._new_files.items() if new.changed_at >= moment])

    def _on_top_of(self, latest: Database) -> Database:
        base, snapshot, new_rows = self._state
        if latest is not base:
            self._state = _State(latest, rebase(base, snapshot, latest, new_rows), new_rows)
        return self.snapshot()

    def _files(self, database: Database, oid: int) -> Files:
        entry = database.entries.get(oid)
        return entry.files if entry else [()] * self.catalog.segments

    def _find(self, name: str) -> int:
        for index in reversed(range(len(self._savepoints))):
            if self._savepoints[index].name == name:
                return index
        message = f'savepoint "{name}" does not exist'
        raise SqlError(SqlState.INVALID_SAVEPOINT_SPECIFICATION, message)
