"""Other engines, as rivals and oracles. Each runs with its defaults, on its own kind of table."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import postgast
import pyarrow as pa
from postgast.pg_query_pb2 import NO_KEYWORD, UNRESERVED_KEYWORD

from mppsim.bench.harness.trials import Contender
from mppsim.cluster.driver import quote_name
from mppsim.errors import SqlError, SqlState, missing_extra

# DuckDB divides decimals as floats. With integer_division, it reads / as //.
_DECIMAL_MACROS = {
    '"//"': "(a, b) AS cast_to_type(divide(a, b)::DECIMAL(38, 14), divide(a, b))",
    "round": "(x, places := 0) AS system.main.round(x::DECIMAL(38, 14), places)",
}


def _import_extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise missing_extra(name, "bench") from None


class Peer(ABC):
    @abstractmethod
    def load(self, name: str, rows: pa.RecordBatchReader) -> None:
        """Create or replace a table."""

    @abstractmethod
    def sql(self, text: str) -> pa.Table: ...

    def contender(self) -> Contender:
        return Contender(type(self).__name__, partial(_run, self.sql), is_peer=True)


def _run(sql: Callable[[str], pa.Table], text: str) -> pa.Table:
    try:
        return sql(text)
    except Exception as error:  # each engine has exceptions of its own
        raise SqlError(SqlState.DATA_EXCEPTION, str(error).partition("\n")[0]) from None


class DuckDB(Peer):
    def __init__(self, file: Path | None = None, read_only: bool = False) -> None:
        self.file_bytes = file.stat().st_size if file and read_only else None
        self._connection = _import_extra("duckdb").connect(file or ":memory:", read_only)
        # With these it gives PostgreSQL's answers.
        self._connection.execute("SET integer_division = true")
        self._connection.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
        self._connection.execute("SET enable_progress_bar = false")
        keywords = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN $1"
        rows = self._connection.execute(keywords, [["reserved", "type_function"]]).fetchall()
        self._reserved = frozenset(word for (word,) in rows)

    def load(self, name: str, rows: pa.RecordBatchReader) -> None:
        self._connection.execute(f"DROP TABLE IF EXISTS {quote_name(name)}")
        self._connection.from_arrow(rows).create(quote_name(name))

    def load_file(self, name: str, file: Path) -> int:
        """Create a table from a Parquet or CSV file, and return its row count."""
        reader = "read_parquet" if file.suffix == ".parquet" else "read_csv"
        statement = f"CREATE TABLE {quote_name(name)} AS FROM {reader}($1)"
        return self._connection.execute(statement, [str(file)]).fetchone()[0]

    def compress(self) -> None:
        """Makes the join benchmark's tables smaller but no faster, and is itself slow."""
        self._connection.execute("CHECKPOINT")

    def sql(self, text: str) -> pa.Table:
        return self._connection.sql(_quote_reserved(text, self._reserved)).to_arrow_table()

    def contender(self) -> Contender:
        return replace(super().contender(), second_opinion=partial(_run, self._sql_in_decimals))

    def _sql_in_decimals(self, text: str) -> pa.Table:
        """Quotients tie and round as PostgreSQL's do, but tiny ones lose digits."""
        for name, definition in _DECIMAL_MACROS.items():
            self._connection.execute(f"CREATE TEMP MACRO {name}{definition}")
        try:
            return self.sql(text)
        finally:
            for name in _DECIMAL_MACROS:
                self._connection.execute(f"DROP MACRO temp.{name}")

    def close(self) -> None:
        self._connection.close()


def tpc_queries(suite: str) -> dict[str, str]:
    """The texts of "tpch" or "tpcds", from DuckDB's extension, which it downloads once."""
    duckdb = _import_extra("duckdb")
    try:
        with duckdb.connect() as connection:
            connection.install_extension(suite)
            connection.load_extension(suite)
            rows = connection.execute(f"SELECT query_nr, query FROM {suite}_queries()").fetchall()
    except duckdb.Error as error:
        raise SqlError(
            SqlState.UNDEFINED_FILE,
            f"could not get the queries from DuckDB's {suite} extension",
            detail=str(error).partition("\n")[0],
            hint="DuckDB downloads it, which needs the internet. Or name a directory of queries.",
        ) from None
    return {f"q{number:02}": text for number, text in rows}


@cache  # so that it takes no time in the runs that count
def _quote_reserved(sql: str, reserved: frozenset[str]) -> str:
    """Quote the aliases that PostgreSQL allows and DuckDB reserves, as in `aka_title AS at`."""
    source = bytearray(sql.encode())
    tokens = postgast.scan(sql).tokens
    words = ["", *(source[token.start : token.end].decode().lower() for token in tokens), ""]
    for token, before, word, after in reversed(
        list(zip(tokens, words, words[1:], words[2:], strict=False))
    ):
        is_name = token.keyword_kind in (NO_KEYWORD, UNRESERVED_KEYWORD)
        if is_name and word in reserved and (before == "as" or after == "."):
            source[token.start : token.end] = quote_name(word).encode()
    return source.decode()


class DataFusion(Peer):
    _BATCH_ROWS = 8192  # the size that its own scans make

    def __init__(self) -> None:
        self._context = _import_extra("datafusion").SessionContext()

    def load(self, name: str, rows: pa.RecordBatchReader) -> None:
        self._context.deregister_table(quote_name(name))
        schema = pa.schema(
            field.with_type(pa.string_view()) if field.type == pa.string() else field
            for field in rows.schema
        )
        batches = rows.cast(schema).read_all().to_batches(self._BATCH_ROWS)
        batches = batches or [pa.RecordBatch.from_pylist([], schema)]
        count = min(os.cpu_count() or 1, len(batches))
        partitions = [batches[first::count] for first in range(count)]
        self._context.register_record_batches(quote_name(name), partitions)

    def sql(self, text: str) -> pa.Table:
        return self._context.sql(text).to_arrow_table()


class Polars(Peer):
    def __init__(self) -> None:
        self._polars = _import_extra("polars")
        self._context = self._polars.SQLContext()

    def load(self, name: str, rows: pa.RecordBatchReader) -> None:
        self._context.unregister(name)
        self._context.register(name, self._polars.from_arrow(rows.read_all()).rechunk())

    def sql(self, text: str) -> pa.Table:
        return self._context.execute(text).collect().to_arrow()


PEERS: dict[str, type[Peer]] = {"duckdb": DuckDB, "datafusion": DataFusion, "polars": Polars}
