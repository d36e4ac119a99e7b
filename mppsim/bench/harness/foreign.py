"""A session on Cloudberry, Greenplum or PostgreSQL, which neither send nor load Arrow."""

import io
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from psycopg.pq import TransactionStatus
from psycopg.types.numeric import FloatLoader

from mppsim.bench.harness.ddl import create_table, for_postgres
from mppsim.cluster.connection import Connection, Progress
from mppsim.cluster.driver import open_connection, quote_name, sql_errors
from mppsim.cluster.sources import Source, read_arrow

# The types of results. Any other is inferred from its values.
_ARROW_TYPES = {
    **dict.fromkeys(("int2", "int4", "int8"), pa.int64()),
    **dict.fromkeys(("float4", "float8", "numeric"), pa.float64()),
    **dict.fromkeys(("text", "varchar", "bpchar", "name"), pa.string()),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


class ForeignConnection(Connection):
    """As much of a `Connection` as benchmarks need."""

    def __init__(self, dsn: str, is_distributed: bool) -> None:
        self._is_distributed = is_distributed
        super().__init__(dsn)

    def _open(self) -> psycopg.Connection[Any]:
        connection = open_connection(self.dsn, client_encoding="UTF8")
        connection.adapters.register_loader("numeric", FloatLoader)  # as answers are compared
        return connection

    def adapt(self, ddl: str) -> str:
        return ddl if self._is_distributed else for_postgres(ddl)

    def close(self) -> None:
        # A statement that was left running would keep its locks, and hold up the clearing away.
        if self._connection.info.transaction_status is TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                self._connection.cancel_safe()
        super().close()

    def _read_table(self, cursor: psycopg.Cursor[Any]) -> pa.Table:
        if not cursor.description:
            return pa.table({})
        columns = list(zip(*cursor.fetchall(), strict=True)) or [()] * len(cursor.description)
        arrays = map(_array, columns, cursor.description)
        return pa.table(list(arrays), names=[column.name for column in cursor.description])

    def load(
        self,
        table: str,
        source: Source,
        distributed_by: str | Sequence[str] | None = None,
        *,
        progress: Progress = lambda rows: None,
        **options: Any,
    ) -> int:
        """From Arrow or from Parquet files. A missing table is hashed on its first column."""
        assert not (distributed_by or options or isinstance(source, str | os.PathLike))
        if isinstance(source, Sequence):
            reader = read_parquet([Path(path) for path in source])
        else:
            reader = read_arrow(source)
        target = quote_name(table)
        if not self.sql("SELECT to_regclass($1)::text", [target])[0][0].is_valid:
            self.sql(create_table(table, reader.schema, self._is_distributed))
        with sql_errors(), self._copy_into(table, reader.schema.names, "csv") as copy:
            for batch in reader:
                copy.write(_csv(batch))
                progress(batch.num_rows)
        self.sql(f"ANALYZE {target}")  # mppsim does that while it loads
        return copy.cursor.rowcount


def _csv(batch: pa.RecordBatch) -> bytes:
    # Arrow cannot write string views.
    columns = [c.cast(pa.string()) if c.type == pa.string_view() else c for c in batch.columns]
    text = io.BytesIO()
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.record_batch(columns, batch.schema.names), text, options)
    return text.getvalue()


def _array(values: Sequence[Any], column: psycopg.Column) -> pa.Array:
    known = psycopg.adapters.types.get(column.type_code)
    name = known.name if known and known.oid == column.type_code else ""
    array = pa.array(values, _ARROW_TYPES.get(name))
    return pc.ascii_rtrim(array, " ") if name == "bpchar" else array


def read_parquet(paths: Iterable[Path]) -> pa.RecordBatchReader:
    """Each file is read to its end before the next is asked for."""
    files = (pq.ParquetFile(path, pre_buffer=False) for path in paths)
    first = next(files)
    batches = (batch for file in chain([first], files) for batch in file.iter_batches())
    return pa.RecordBatchReader.from_batches(first.schema_arrow, batches)
