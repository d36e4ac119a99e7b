"""The tables of a suite: generated or found as Parquet, and loaded once."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mppsim.bench.harness.ddl import table_names
from mppsim.bench.harness.foreign import read_parquet
from mppsim.bench.harness.peers import DuckDB, Peer
from mppsim.cluster.connection import Connection, Progress
from mppsim.cluster.driver import quote_name
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState
from mppsim.files.generated import tpc_files, write_tpc
from mppsim.plan.manifest import TpcSuite, TpcTable

# A table with the fingerprint of what its schema is loaded from, and the tables still to be loaded.
MARKER = "loaded_from"


def generate_once(directory: Path, write: Callable[[Path], None]) -> Path:
    """Have `write` fill `directory`, unless an earlier run did."""
    if not directory.exists():
        draft = directory.with_name(directory.name + ".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        with activity(f"Generating {directory.name}"):
            write(draft)
        draft.rename(directory)
    return directory


def parquet_files(directory: Path) -> dict[str, list[Path]]:
    """Each table's files: TABLE.parquet, or any in TABLE/."""
    files = {path.stem: [path] for path in sorted(directory.glob("*.parquet"))}
    for path in sorted(directory.glob("*/*.parquet")):
        files.setdefault(path.parent.name, []).append(path)
    if not files:
        raise SqlError(SqlState.UNDEFINED_FILE, f'there are no Parquet files in "{directory}"')
    return files


@dataclass(frozen=True)
class TpcData:
    suite: TpcSuite
    scale: float
    directory: Path  # for a whole copy on this machine, if one is needed
    on_segments: bool = False  # each segment generates its own share

    def files(self) -> dict[str, list[Path]]:
        write = partial(write_tpc, self.suite, self.scale)
        return parquet_files(generate_once(self.directory, write))

    def parts(self, table: str) -> Iterable[Path]:
        """The table's files, of which only one is on the disk at a time."""
        scratch = self.directory.with_name(self.directory.name + ".part")
        shutil.rmtree(scratch, ignore_errors=True)  # a killed run leaves its part
        return tpc_files(TpcTable(self.suite, self.scale, table), 0, 1, scratch)


@dataclass(frozen=True)
class Dataset:
    schema: str  # where its tables go in the cluster
    ddl: str | None  # None takes the columns from the files, and the first as the key
    files: dict[str, list[Path]]
    generated: TpcData | None = None  # in parts, in place of the files

    def fingerprint(self) -> str:
        paths = [path.resolve() for paths in self.files.values() for path in paths]
        facts = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        made = self.generated and (self.generated.suite, self.generated.scale)
        return hashlib.sha256(repr((self.ddl, made or facts)).encode()).hexdigest()[:16]

    def load(self, connection: Connection) -> None:
        """Load the tables that are not there, each in a transaction of its own.

        The connection's path is the schema.
        """
        marks = self._marks(connection)
        if self.fingerprint() not in marks:
            marks = self._create(connection, replaces=bool(marks))
        for table in sorted(set(marks) - {self.fingerprint()}):
            connection.sql("BEGIN")
            with activity(f"Loading {table}") as advance:
                self._fill(connection, table, advance)
            connection.sql(f"DELETE FROM {MARKER} WHERE fingerprint = $1", [table])
            connection.sql("COMMIT")

    def load_peer(self, peer: Peer) -> None:
        for table in self.files if self.ddl is None else table_names(self.ddl):
            with activity(f"Loading {table} into {type(peer).__name__}"):
                peer.load(table, read_parquet(self._files_of(table)))

    def duckdb(self, directory: Path) -> DuckDB:
        """The same tables in a database file, which is kept for later runs."""
        file = directory / f"{self.schema}_{self.fingerprint()}.duckdb"
        if not file.exists():
            directory.mkdir(exist_ok=True)
            for old in directory.glob(f"{self.schema}_{'?' * 16}.*"):
                old.unlink()
            draft = DuckDB(file.with_suffix(".new"))
            self.load_peer(draft)
            draft.close()
            file.with_suffix(".new").rename(file)
        return DuckDB(file, read_only=True)

    def row_counts(self, connection: Connection) -> dict[str, int]:
        if not self.generated:
            return {
                table: sum(pq.read_metadata(path).num_rows for path in paths)
                for table, paths in self.files.items()
            }
        return {
            table: connection.sql(f"SELECT count(*) FROM {quote_name(table)}")[0][0].as_py()
            for table in self._all_tables(connection)
            if table != MARKER
        }

    def _marks(self, connection: Connection) -> list[str]:
        is_there = MARKER in self._all_tables(connection)
        return connection.sql(f"TABLE {MARKER}")[0].to_pylist() if is_there else []

    def _create(self, connection: Connection, replaces: bool) -> list[str]:
        """Make the schema with no rows in its tables, and return its marks."""
        connection.sql("BEGIN")
        if replaces:
            connection.sql(f"DROP SCHEMA {self.schema} CASCADE")
        connection.sql(f"CREATE SCHEMA {self.schema}")
        if self.ddl is not None:
            connection.sql(self.ddl)
        tables = self.files if self.ddl is None else self._all_tables(connection)
        marks = [self.fingerprint(), *tables]
        connection.load(MARKER, pa.table({"fingerprint": marks}))
        connection.sql("COMMIT")
        return marks

    def _fill(self, connection: Connection, table: str, progress: Progress) -> None:
        if not (made := self.generated):
            connection.load(table, list(self._files_of(table)), progress=progress)
        elif made.on_segments:
            connection.generate(table, TpcTable(made.suite, made.scale, table), progress)
        else:
            for part in made.parts(table):
                connection.load(table, [part], progress=progress)

    def _files_of(self, table: str) -> Iterable[Path]:
        if self.generated:
            return self.generated.parts(table)
        if table not in self.files:
            raise SqlError(SqlState.UNDEFINED_FILE, f'there is no Parquet file for table "{table}"')
        return self.files[table]

    def _all_tables(self, connection: Connection) -> list[str]:
        """But for partitions, which are loaded through their parents."""
        query = """SELECT relname AS name FROM pg_class c
            JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relkind IN ('r', 'p')
            AND c.oid NOT IN (SELECT inhrelid FROM pg_inherits) ORDER BY 1"""
        return connection.sql(query, [self.schema])["name"].to_pylist()
