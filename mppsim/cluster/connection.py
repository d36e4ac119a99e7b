"""Running SQL on a cluster and loading it, with rows travelling as Arrow."""

import io
from collections.abc import Callable, Sequence
from typing import Any, Self

import pyarrow as pa
from psycopg import Copy
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult

from mppsim.cluster.driver import open_connection, quote_name, sql_errors
from mppsim.cluster.sources import Source, read_source
from mppsim.columns.arrow_types import sql_type_of
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire import ARROW_RESULTS_OPTION


class Connection:
    """One session. Each statement commits by itself unless it follows a BEGIN."""

    def __init__(self, dsn: str) -> None:
        self.dsn = dsn
        notices: list[str] = []
        self.notices = notices  # the messages of the latest call
        with sql_errors():
            options = f"{conninfo_to_dict(dsn).get('options', '')} -c {ARROW_RESULTS_OPTION}=on"
        self._connection = open_connection(dsn, options=options, client_encoding="UTF8")
        self._connection.add_notice_handler(lambda it: notices.append(it.message_primary or ""))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def sql(self, text: str, parameters: Sequence[Any] = ()) -> pa.Table:
        """Run statements, with `parameters` for $1, $2, ..., and return the last one's rows.

        The table has no columns if that statement returns no rows by nature. Raises SqlError.
        """
        if "\0" in text:  # libpq would cut the text short there
            raise SqlError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, "SQL text cannot contain NUL")
        self.notices.clear()
        with sql_errors():
            cursor = self._connection.execute(text, parameters or None)
        while cursor.nextset():
            pass
        assert cursor.pgresult is not None
        return _read_table(cursor.pgresult)

    def load(
        self,
        table: str,
        source: Source,
        distributed_by: str | Sequence[str] | None = None,
        *,
        progress: Callable[[int], object] = lambda rows: None,
    ) -> int:
        """Append all of `source` to `table`, or nothing if there is an error; return the row count.

        `source` is an Arrow table or reader, a DataFrame, or the paths of Parquet files. Columns
        are matched by name, and names are taken as written; "schema.table" names a schema too.
        A missing table is created, hashed on `distributed_by` or else on its first column.
        `progress` is called with the number of rows in each batch sent.
        """
        reader = read_source(source)
        target = ".".join(map(quote_name, table.split(".", 1)))
        columns = ", ".join(map(quote_name, reader.schema.names))
        with sql_errors(), self._connection.transaction(), self._connection.cursor() as cursor:
            cursor.execute(_create_statement(target, reader.schema, distributed_by))
            self.notices.clear()
            with (
                cursor.copy(f"COPY {target} ({columns}) FROM STDIN (FORMAT arrow)") as copy,
                pa.ipc.new_stream(_CopySink(copy), reader.schema) as writer,
            ):
                for batch in reader:
                    writer.write_batch(batch)
                    progress(batch.num_rows)
            return cursor.rowcount


def connect(dsn: str) -> Connection:
    """Connect to a running cluster, at the URL that `mppsim dsn` prints."""
    return Connection(dsn)


def _read_table(result: PGresult) -> pa.Table:
    streams = (result.get_value(row, 0) for row in range(result.ntuples))
    parts = [pa.ipc.open_stream(stream).read_all() for stream in streams]
    if len(parts) <= 1:
        return parts[0] if parts else pa.table({})
    # Numerics may differ in scale from part to part, and Arrow unifies only distinct names.
    names = parts[0].column_names
    numbered = [part.rename_columns([str(n) for n in range(len(names))]) for part in parts]
    return pa.concat_tables(numbered, promote_options="permissive").rename_columns(names)


def _create_statement(target: str, schema: pa.Schema, keys: str | Sequence[str] | None) -> str:
    columns = ", ".join(f"{quote_name(field.name)} {sql_type_of(field.type)}" for field in schema)
    statement = f"CREATE TABLE IF NOT EXISTS {target} ({columns})"
    if not keys:
        return statement
    names = [keys] if isinstance(keys, str) else keys
    return f"{statement} DISTRIBUTED BY ({', '.join(map(quote_name, names))})"


class _CopySink(io.RawIOBase):
    def __init__(self, copy: Copy) -> None:
        self._copy = copy

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._copy.write(memoryview(data).cast("B"))
        return len(data)
