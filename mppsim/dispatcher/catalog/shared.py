"""The committed database. One SQLite transaction is the commit point of every change."""

import itertools
import sqlite3
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from mppsim.dispatcher.catalog.claims import Claims
from mppsim.dispatcher.catalog.counters import Counters
from mppsim.dispatcher.catalog.database import Database, Entry
from mppsim.dispatcher.catalog.garbage import FileName, Garbage, Pin, names_of
from mppsim.dispatcher.catalog.reserve import Reserve
from mppsim.errors import SqlError, SqlState
from mppsim.plan.definitions import FIRST_USER_OID, Definition
from mppsim.plan.objects import Counter, NumberSequence, SchemaObject
from mppsim.plan.tables import FileEntry, Relation
from mppsim.storage.summary import Summary

_NOT_DAMAGE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)

# `relations` has a row for every definition. That of a sequence holds its counter in `files`.
_LAYOUT = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
BEGIN;
CREATE TABLE schemas (name TEXT PRIMARY KEY);
CREATE TABLE relations (oid INTEGER PRIMARY KEY, definition BLOB, files BLOB, summary BLOB);
INSERT INTO schemas VALUES ('public');
COMMIT;
"""


class CommitInDoubt(SqlError):
    """The commit was written but not confirmed, so recovery after a crash might find it."""


class SharedCatalog:
    def __init__(self, path: Path, segments: int) -> None:
        self._path = path
        self.segments = segments
        try:
            self._store = sqlite3.connect(path, check_same_thread=False)
            # Overwriting what is deleted would make DROP TABLE need room for all of it in the log.
            self._store.execute("PRAGMA secure_delete = OFF")
            self.latest, self.counters = self._load()
        except (sqlite3.Error, msgspec.DecodeError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
                raise SqlError(SqlState.IO_ERROR, f'could not open "{path}": {error}') from None
            raise SqlError(SqlState.DATA_CORRUPTED, f'"{path}" is damaged: {error}') from None
        self.oids = self.latest.definitions.unused_oids
        self.garbage = Garbage()
        self.claims = Claims(self.garbage)
        self._committing = threading.RLock()
        self._reserve = Reserve(path.with_suffix(".reserve"))
        self.refill_reserve()

    def commit(self, change: Callable[[Database], Database]) -> None:
        with self._committing:
            old = self.latest
            new = change(old)
            dead: set[FileName] = set()
            frees_table = False
            for oid, entry in old.entries.items():
                if (now := new.entries.get(oid)) is not entry:
                    dead |= names_of(entry.files) - names_of(now.files if now else ())
                    frees_table |= now is None or (any(entry.files) and not any(now.files))
            try:
                self._save(old, new)
            except SqlError as error:
                if error.state is not SqlState.DISK_FULL or not frees_table:
                    raise
                self._reserve.give_up()
                self._save(old, new)
            finally:
                self.refill_reserve()
            self.latest = new
            self.garbage.retire(dead)

    def refill_reserve(self) -> None:
        with self._committing:
            self._reserve.refill(len(self.latest.entries))

    def pin_latest(self, pin: Pin) -> Database:
        while True:
            latest = self.latest
            pin.hold(latest.entries.values())
            if latest is self.latest:  # no commit came between, so none of its files was retired
                return latest

    def _load(self) -> tuple[Database, Counters]:
        if not self._store.execute("SELECT 1 FROM sqlite_master").fetchone():
            # An empty catalog would make every table file garbage.
            if any(self._path.parent.glob("*/tables/*")):
                raise sqlite3.DatabaseError("it is missing or empty, but there are table files")
            self._store.executescript(_LAYOUT)
        entries, objects, counters = [], {}, {}
        for oid, definition, files, summary in self._store.execute("SELECT * FROM relations"):
            each = msgspec.json.decode(definition, type=Definition)
            if isinstance(each, Relation):
                files = msgspec.json.decode(files, type=list[list[FileEntry]])
                entries.append(
                    Entry(each, files, msgspec.msgpack.decode(summary, type=Summary | None))
                )
            else:
                objects[oid] = each
            if isinstance(each, NumberSequence):
                counters[each.counter] = msgspec.json.decode(files, type=Counter)
        schemas = frozenset(name for (name,) in self._store.execute("SELECT name FROM schemas"))
        database = Database.of(schemas, entries)
        oids = itertools.count(
            max([FIRST_USER_OID - 1, *database.entries, *objects, *counters]) + 1
        )
        definitions = replace(database.definitions, objects=objects, unused_oids=oids)
        return replace(database, definitions=definitions), Counters(counters)

    def _encoded_counter(self, each: SchemaObject) -> bytes:
        counter = self.counters.read(each) if isinstance(each, NumberSequence) else None
        return msgspec.json.encode(counter)

    def _save(self, old: Database, new: Database) -> None:
        changed = [
            (
                oid,
                msgspec.json.encode(entry.relation),
                msgspec.json.encode(entry.files),
                msgspec.msgpack.encode(entry.summary),
            )
            for oid, entry in new.entries.items()
            if entry.session is None and entry is not old.entries.get(oid)
        ]
        before, after = old.definitions.objects, new.definitions.objects
        counted = self.counters.take_unsaved()
        changed += [
            (oid, msgspec.json.encode(each), self._encoded_counter(each), b"")
            for oid, each in (after.items() if counted or after is not before else ())
            if each.session is None
            and (each is not before.get(oid) or getattr(each, "counter", 0) in counted)
        ]
        statements: dict[str, Sequence[Sequence[object]]] = {
            "REPLACE INTO relations VALUES (?, ?, ?, ?)": changed,
            "DELETE FROM relations WHERE oid = ?": [
                [oid]
                for oid in (*old.entries, *before)
                if oid not in new.entries and oid not in after
            ],
            "INSERT INTO schemas VALUES (?)": [[name] for name in new.schemas - old.schemas],
            "DELETE FROM schemas WHERE name = ?": [[name] for name in old.schemas - new.schemas],
        }
        try:
            with self._store:
                for statement, rows in statements.items():
                    self._store.executemany(statement, rows)
        except sqlite3.Error as error:
            self.counters.mark_unsaved(counted)
            code = error.sqlite_errorcode
            is_full = code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
            state = SqlState.DISK_FULL if is_full else SqlState.IO_ERROR
            unwritten = code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
            message = f'could not write "{self._path}": {error}'
            raise (SqlError if unwritten else CommitInDoubt)(state, message) from None
