"""The committed database. One SQLite transaction is the commit point of every change."""

import itertools
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mppsim.dispatcher.database import Database, Entry
from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import FileEntry, Relation
from mppsim.storage.summary import Summary

FIRST_USER_OID = 16384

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
        self._segments = segments
        try:
            self._store = sqlite3.connect(path, check_same_thread=False)
            self.latest = self._load()
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise SqlError(SqlState.DATA_CORRUPTED, f'"{path}" is damaged: {error}') from None
        self.oids = itertools.count(max(self.latest.entries, default=FIRST_USER_OID - 1) + 1)
        self._committing = threading.Lock()
        self._lock = threading.Lock()
        self._version = 0
        self._readers: Counter[int] = Counter()  # by the version that they began at
        self._retired: list[tuple[int, Sequence[set[str]]]] = []  # files unused from a version on

    def commit(self, change: Callable[[Database], Database]) -> None:
        with self._committing:
            old = self.latest
            new = change(old)
            self._save(old, new)
            with self._lock:
                self.latest = new
                self._version += 1
            before, after = old.file_names(self._segments), new.file_names(self._segments)
            self.retire([had - has for had, has in zip(before, after, strict=True)])

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keeps the files of the latest snapshot, and of later ones, from being removed."""
        with self._lock:
            version = self._version
            self._readers[version] += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= Counter([version])

    def retire(self, names: Sequence[set[str]]) -> None:
        if any(names):
            with self._lock:
                self._retired.append((self._version, names))

    def take_garbage(self) -> list[list[str]]:
        """For each segment, the files that nobody can read any more; empty if there are none."""
        with self._lock:
            oldest = min(self._readers, default=self._version)
            dead = [names for version, names in self._retired if version <= oldest]
            del self._retired[: len(dead)]
        return [list(itertools.chain(*sets)) for sets in zip(*dead, strict=True)]

    def _load(self) -> Database:
        if not self._store.execute("SELECT 1 FROM sqlite_master").fetchone():
            # An empty catalog would make every table file garbage.
            if any(self._path.parent.glob("*/tables/*.arrow")):
                raise sqlite3.DatabaseError("it is missing or empty, but there are table files")
            self._store.executescript(_LAYOUT)
        entries = {
            oid: Entry(
                msgspec.json.decode(definition, type=Relation),
                msgspec.json.decode(files, type=list[list[FileEntry]]),
                msgspec.msgpack.decode(summary, type=Summary | None),
            )
            for oid, definition, files, summary in self._store.execute("SELECT * FROM relations")
        }
        schemas = frozenset(name for (name,) in self._store.execute("SELECT name FROM schemas"))
        return Database(schemas, entries)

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
        statements: dict[str, Sequence[Sequence[object]]] = {
            "REPLACE INTO relations VALUES (?, ?, ?, ?)": changed,
            "DELETE FROM relations WHERE oid = ?": [
                [o] for o in old.entries if o not in new.entries
            ],
            "INSERT INTO schemas VALUES (?)": [[name] for name in new.schemas - old.schemas],
            "DELETE FROM schemas WHERE name = ?": [[name] for name in old.schemas - new.schemas],
        }
        try:
            with self._store:
                for statement, rows in statements.items():
                    self._store.executemany(statement, rows)
        except sqlite3.Error as error:
            code = error.sqlite_errorcode
            state = SqlState.DISK_FULL if code == sqlite3.SQLITE_FULL else SqlState.IO_ERROR
            unwritten = code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
            message = f'could not write "{self._path}": {error}'
            raise (SqlError if unwritten else CommitInDoubt)(state, message) from None
