"""The tables of a suite: generated or found as Parquet, and loaded once."""

import hashlib
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from mppsim.bench.foreign import read_parquet
from mppsim.bench.peers import DuckDB, Peer, missing_extra
from mppsim.cluster.connection import Connection
from mppsim.cluster.driver import quote_name
from mppsim.cluster.progress import activity
from mppsim.errors import SqlError, SqlState

_MARKER = "loaded_from"  # a table that holds the fingerprint of what its schema was loaded from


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


def write_tpc(suite: str, scale: float, directory: Path) -> None:
    generator = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
    if not generator.exists():
        raise missing_extra(generator.name)
    command = [str(generator), suite, "parquet", "-q", "-s", str(scale), "-o", str(directory)]
    outcome = subprocess.run(command, capture_output=True, text=True)
    if outcome.returncode:
        raise SqlError(SqlState.IO_ERROR, "tpcgen-cli failed", detail=outcome.stderr.strip())


def parquet_files(directory: Path) -> dict[str, list[Path]]:
    """Each table's files: TABLE.parquet, or any in TABLE/."""
    files = {path.stem: [path] for path in sorted(directory.glob("*.parquet"))}
    for path in sorted(directory.glob("*/*.parquet")):
        files.setdefault(path.parent.name, []).append(path)
    if not files:
        raise SqlError(SqlState.UNDEFINED_FILE, f'there are no Parquet files in "{directory}"')
    return files


@dataclass(frozen=True)
class Dataset:
    schema: str  # where its tables go in the cluster
    ddl: str | None  # None takes the columns from the files, and the first as the key
    files: dict[str, list[Path]]  # none at all leaves the tables empty

    def fingerprint(self) -> str:
        paths = [path.resolve() for paths in self.files.values() for path in paths]
        facts = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        return hashlib.sha256(repr((self.ddl, facts)).encode()).hexdigest()[:16]

    def load(self, connection: Connection) -> None:
        """Load it in one transaction, unless it is there. The connection's path is the schema."""
        stale = _MARKER in self._all_tables(connection)
        if stale and connection.sql(f"TABLE {_MARKER}")[0].to_pylist() == [self.fingerprint()]:
            return
        connection.sql("BEGIN")
        if stale:
            connection.sql(f"DROP SCHEMA {self.schema} CASCADE")
        connection.sql(f"CREATE SCHEMA {self.schema}")
        if self.ddl is not None:
            connection.sql(self.ddl)
        if self.files:
            for table in self.files if self.ddl is None else self._all_tables(connection):
                with activity(f"Loading {table}") as advance:
                    connection.load(table, self._files_of(table), progress=advance)
        connection.load(_MARKER, pa.table({"fingerprint": [self.fingerprint()]}))
        connection.sql("COMMIT")

    def load_peer(self, peer: Peer, connection: Connection) -> None:
        for table in self._all_tables(connection):
            if table != _MARKER:
                with activity(f"Loading {table} into {type(peer).__name__}"):
                    empty = connection.sql(f"SELECT * FROM {quote_name(table)} LIMIT 0")
                    rows = read_parquet(self._files_of(table)) if self.files else empty.to_reader()
                    peer.load(table, rows)

    def duckdb(self, directory: Path, connection: Connection) -> DuckDB:
        """The same tables in a database file, which is kept for later runs."""
        file = directory / f"{self.schema}_{self.fingerprint()}.duckdb"
        if not file.exists():
            directory.mkdir(exist_ok=True)
            for old in directory.glob(f"{self.schema}_{'?' * 16}.*"):
                old.unlink()
            draft = DuckDB(file.with_suffix(".new"))
            self.load_peer(draft, connection)
            draft.close()
            file.with_suffix(".new").rename(file)
        return DuckDB(file, read_only=True)

    def _files_of(self, table: str) -> list[Path]:
        if table not in self.files:
            raise SqlError(SqlState.UNDEFINED_FILE, f'there is no Parquet file for table "{table}"')
        return self.files[table]

    def _all_tables(self, connection: Connection) -> list[str]:
        query = "SELECT tablename AS name FROM pg_tables WHERE schemaname = $1 ORDER BY 1"
        return connection.sql(query, [self.schema])["name"].to_pylist()
