"""What users load, as a stream of Arrow batches of bounded size."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from mppsim.errors import SqlError, SqlState

_BATCH_ROWS = 2**17
_TEXT = (pa.string(), pa.string_view())
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())


class ArrowStream(Protocol):
    """An Arrow table or reader, or a pandas or Polars DataFrame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


FilePath = str | os.PathLike[str]
Source = ArrowStream | FilePath | Sequence[FilePath]


def read_source(source: Source) -> pa.RecordBatchReader:
    if isinstance(source, str | os.PathLike):
        return _read_parquet([source])
    if isinstance(source, Sequence):
        return _read_parquet(source)
    reader = source
    if not isinstance(reader, pa.RecordBatchReader):
        with _reading("the data"):
            reader = pa.RecordBatchReader.from_stream(source)
    schema = _without_row_labels(reader.schema)
    batches = (
        batch.slice(start, _BATCH_ROWS).select(schema.names)
        for batch in reader
        for start in range(0, batch.num_rows, _BATCH_ROWS)
    )
    return pa.RecordBatchReader.from_batches(schema, batches)


def _without_row_labels(schema: pa.Schema) -> pa.Schema:
    """pandas saves an index that has no name as a column, but it is not data."""
    return pa.schema(field for field in schema if not field.name.startswith("__index_level_"))


def _read_parquet(paths: Sequence[FilePath]) -> pa.RecordBatchReader:
    if not paths:
        raise SqlError(SqlState.INVALID_PARAMETER_VALUE, "there are no files to load")
    schema, *others = map(_parquet_schema, paths)
    for path, other in zip(paths[1:], others, strict=True):
        if {(f.name, f.type) for f in other} != {(f.name, f.type) for f in schema}:
            raise SqlError(
                SqlState.DATATYPE_MISMATCH,
                f'"{path}" does not have the same columns as "{paths[0]}"',
                hint="Load the files one at a time.",
            )
    coded = _repetitive_text_columns(paths[0])
    schema = pa.schema(
        (field.name, _CODED_TEXT if field.name in coded and field.type in _TEXT else field.type)
        for field in schema
    )
    batches = (batch for path in paths for batch in _parquet_batches(path, schema))
    return pa.RecordBatchReader.from_batches(schema, batches)


def _parquet_schema(path: FilePath) -> pa.Schema:
    with _reading(f'"{path}"'), pa.OSFile(os.fspath(path)) as file:
        return _without_row_labels(pq.read_schema(file))


def _repetitive_text_columns(path: FilePath) -> set[str]:
    """Those that the file holds as short codes. They load much faster if they stay codes."""
    with _reading(f'"{path}"'), pa.OSFile(os.fspath(path)) as file:
        metadata = pq.read_metadata(file)
    if not metadata.num_row_groups:
        return set()
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
    return {c.path_in_schema for c in chunks if c.total_uncompressed_size < 2 * c.num_values}


def _parquet_batches(path: FilePath, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    with _reading(f'"{path}"'), pa.OSFile(os.fspath(path)) as file:
        coded = [field.name for field in schema if field.type == _CODED_TEXT]
        parquet = pq.ParquetFile(file, read_dictionary=coded, pre_buffer=False)
        for batch in parquet.iter_batches(_BATCH_ROWS):
            yield pa.RecordBatch.from_arrays(batch.select(schema.names).columns, schema=schema)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise SqlError(SqlState.UNDEFINED_FILE, f"could not read {what}: no such file") from None
    except (OSError, pa.ArrowException) as error:
        raise SqlError(SqlState.DATA_EXCEPTION, f"could not read {what}: {error}") from None
