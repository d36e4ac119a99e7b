"""Running SQL on a cluster and loading it, with rows travelling as Arrow."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

import msgspec
import psycopg
import pyarrow as pa
from psycopg.errors import Diagnostic

from mppsim.cluster.driver import open_connection, quote_name, sql_errors
from mppsim.cluster.sources import FilePath, Source, read_arrow
from mppsim.columns.arrow_types import sql_type_of
from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.files.blocks import column_type
from mppsim.files.names import expand, simple_name
from mppsim.passwords import libpq_options
from mppsim.pgwire import ARROW_RESULTS_OPTION
from mppsim.plan.manifest import PROGRESS_NOTICE, Manifest, Recipe

Progress = Callable[[int], object]

_BAD_DATA = ("22", "23")  # classes of SQLSTATE


class Connection:
    """One session. Each statement commits by itself unless it follows a BEGIN."""

    def __init__(self, dsn: str) -> None:
        self.dsn = dsn
        notices: list[str] = []
        self.notices = notices  # the messages of the latest call
        self._connection = self._open()
        self._connection.add_notice_handler(lambda it: notices.append(it.message_primary or ""))

    def _open(self) -> psycopg.Connection[Any]:
        """A subclass for a server that sends no Arrow overrides this and `_read_table`."""
        try:
            options = f"{libpq_options(self.dsn).get('options', '')} -c {ARROW_RESULTS_OPTION}=on"
        except ValueError:  # libpq's own message may quote the password
            raise invalid_parameter("not a valid connection URL") from None
        return open_connection(self.dsn, options=options, client_encoding="UTF8")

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
            return self._read_table(cursor)

    def _read_table(self, cursor: psycopg.Cursor[Any]) -> pa.Table:
        result = cursor.pgresult
        assert result is not None
        streams = (result.get_value(row, 0) for row in range(result.ntuples))
        parts = [pa.ipc.open_stream(stream).read_all() for stream in streams]
        if len(parts) <= 1:
            return parts[0] if parts else pa.table({})
        # Numerics may differ in scale from part to part, and Arrow unifies only distinct names.
        names = parts[0].column_names
        numbered = [part.rename_columns([str(n) for n in range(len(names))]) for part in parts]
        return pa.concat_tables(numbered, promote_options="permissive").rename_columns(names)

    def load(
        self,
        table: str,
        source: Source,
        distributed_by: str | Sequence[str] | None = None,
        *,
        progress: Progress = lambda rows: None,
        **options: Any,
    ) -> int:
        """Append all of `source` to `table`, or nothing if there is an error; return the row count.

        `source` is an Arrow table or reader, a DataFrame, or the paths, folders or patterns of
        Parquet or text files; `options` are those of `files.layout.TextOptions`. Columns are
        matched by name, and "schema.table" names a schema too. A missing table is created, hashed
        on `distributed_by` or else on its first column. `progress` is called with the number of
        rows in each batch loaded, or undone. What was assumed about a file ends up in `notices`.
        """
        keys = [distributed_by] if isinstance(distributed_by, str) else distributed_by or ()
        if isinstance(source, str | os.PathLike):
            source = [source]
        with _explained_errors(), sql_errors(), self._connection.transaction():
            if isinstance(source, Sequence):
                return self._load_files(table, source, keys, progress, options)
            if options:
                raise TypeError(f"only text files take the option {next(iter(options))}")
            return self._load_arrow(table, read_arrow(source), keys, progress)

    def generate(self, table: str, recipe: Recipe, progress: Progress = lambda rows: None) -> int:
        """Have each segment make its part of a benchmark's table, which must exist."""
        columns = self.sql(f"SELECT * FROM {_quote_table(table)} LIMIT 0").column_names
        with sql_errors():
            return self._send_manifest(table, columns, [recipe], progress)

    def _load_arrow(
        self, table: str, reader: pa.RecordBatchReader, keys: Sequence[str], progress: Progress
    ) -> int:
        self._create(table, [(f.name, column_type(f, None)) for f in reader.schema], keys)
        with (
            self._copy_into(table, reader.schema.names, "arrow") as copy,
            pa.ipc.new_stream(_CopySink(copy), reader.schema) as writer,
        ):
            for batch in reader:
                writer.write_batch(batch)
                progress(batch.num_rows)
        return copy.cursor.rowcount

    def _load_files(
        self,
        table: str,
        patterns: Sequence[FilePath],
        keys: Sequence[str],
        progress: Progress,
        options: dict[str, Any],
    ) -> int:
        from mppsim.files.plan import TextOptions, plans_to_try  # slow to import

        existing = self._columns_of(table)
        plans = plans_to_try(expand(patterns), existing, TextOptions(**options))
        while True:
            plan = next(plans)
            try:
                with sql_errors(), self._connection.transaction():
                    if existing is None:
                        names = [key if key in plan.columns else simple_name(key) for key in keys]
                        self._create(table, list(plan.columns.items()), names)
                    try:
                        return self._send_manifest(table, plan.columns, plan.manifest, progress)
                    finally:
                        self.notices[:] = plan.notes
            except SqlError as error:
                if not (plan.is_guess and error.state.startswith(_BAD_DATA)):
                    raise

    def _send_manifest(
        self, table: str, columns: Iterable[str], manifest: Manifest, progress: Progress
    ) -> int:
        counts = []

        def count_rows(notice: Diagnostic) -> None:
            message = notice.message_primary or ""
            if message.startswith(PROGRESS_NOTICE):
                counts.append(int(message.removeprefix(PROGRESS_NOTICE)))
                progress(counts[-1])

        self._connection.add_notice_handler(count_rows)
        try:
            with self._copy_into(table, columns, "manifest") as copy:
                copy.write(msgspec.msgpack.encode(manifest))
            return copy.cursor.rowcount
        except psycopg.Error:
            progress(-sum(counts))
            raise
        finally:
            self._connection.remove_notice_handler(count_rows)

    def _copy_into(
        self, table: str, columns: Iterable[str], format: str
    ) -> AbstractContextManager[psycopg.Copy]:
        names = ", ".join(map(quote_name, columns))
        statement = f"COPY {_quote_table(table)} ({names}) FROM STDIN (FORMAT {format})"
        return self._connection.cursor().copy(statement)

    def _columns_of(self, table: str) -> dict[str, SqlType] | None:
        target = _quote_table(table)
        query = "SELECT attname, atttypmod FROM pg_attribute WHERE attrelid = to_regclass($1)"
        modifiers = dict(zip(*self.sql(query, [target]).to_pydict().values(), strict=True))
        if not modifiers:
            return None
        fields = self.sql(f"SELECT * FROM {target} LIMIT 0").schema
        types = {field.name: sql_type_of(field.type) for field in fields}
        # Arrow gives every decimal a scale.
        return {name: SqlType(t.kind) if modifiers[name] < 0 else t for name, t in types.items()}

    def _create(
        self, table: str, columns: Sequence[tuple[str, SqlType]], keys: Sequence[str]
    ) -> None:
        definitions = ", ".join(f"{quote_name(name)} {type}" for name, type in columns)
        distribution = f"DISTRIBUTED BY ({', '.join(map(quote_name, keys))})" if keys else ""
        self.sql(f"CREATE TABLE IF NOT EXISTS {_quote_table(table)} ({definitions}) {distribution}")
        self.notices.clear()


def connect(dsn: str) -> Connection:
    """Connect to a running cluster, at the URL that `mppsim dsn` prints."""
    return Connection(dsn)


@contextmanager
def _explained_errors() -> Iterator[None]:
    """Let a traceback show where in a file the fault is."""
    try:
        yield
    except SqlError as error:
        for note in filter(None, (error.detail, error.hint)):
            error.add_note(note)
        raise


def _quote_table(table: str) -> str:
    return ".".join(map(quote_name, table.split(".", 1)))


class _CopySink(io.RawIOBase):
    def __init__(self, copy: psycopg.Copy) -> None:
        self._copy = copy

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._copy.write(memoryview(data).cast("B"))
        return len(data)
