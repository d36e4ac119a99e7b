"""What users load: Arrow data, which is sent to the cluster, or files, which it reads itself."""

import os
from collections.abc import Iterator, Sequence, Sized
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.errors import SqlError, SqlState
from mppsim.files.blocks import Place
from mppsim.files.indexes import range_column, range_indexes, stored_columns
from mppsim.files.parquet import BATCH_BYTES, BATCH_ROWS
from mppsim.files.streams import reading


class ArrowStream(Protocol):
    """An Arrow table or reader, or a pandas or Polars DataFrame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


FilePath = str | os.PathLike[str]
Source = ArrowStream | FilePath | Sequence[FilePath]


def read_arrow(source: ArrowStream) -> pa.RecordBatchReader:
    """In batches of bounded size."""
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # a pandas DataFrame
        _check_objects(source)
    reader = source
    if not isinstance(reader, pa.RecordBatchReader):
        with reading("the data"):
            reader = pa.RecordBatchReader.from_stream(source)
    stored = stored_columns(reader.schema)
    ranges = range_indexes(reader.schema, len(source)) if isinstance(source, Sized) else {}
    # A slice of string views would be sent with the strings of all the rows.
    fields = [(n, pa.large_string() if f.type == pa.string_view() else f.type) for n, f in stored]
    schema = pa.schema(fields + [(name, pa.int64()) for name in ranges])

    def batches() -> Iterator[pa.RecordBatch]:
        before = 0
        for whole in reader:
            for batch in _slices(whole.select([field.name for _, field in stored])):
                indexes = [range_column(index, before, len(batch)) for index in ranges.values()]
                yield pa.RecordBatch.from_arrays(batch.columns + indexes, schema=schema)
                before += len(batch)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _slices(whole: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(whole), BATCH_ROWS):
        batch = whole.slice(start, BATCH_ROWS)
        sizes = np.zeros(len(batch), np.int64)
        for column in batch.columns:
            sizes += _value_bytes(column)
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // BATCH_BYTES)) + 1
        for first, stop in pairwise([0, *cuts.tolist(), len(batch)]):
            yield batch[first:stop]


def _value_bytes(column: pa.Array) -> np.ndarray | int:
    if column.type == pa.string_view():  # each view is four words, of which the first is a length
        views = np.frombuffer(column.buffers()[1], np.int32, 4 * len(column), 16 * column.offset)
        return views[::4]
    if column.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return np.asarray(pc.binary_length(column).fill_null(0))
    return column.nbytes // len(column) if pa.types.is_nested(column.type) else 8


def _check_objects(frame: Any) -> None:
    """Arrow converts the Python objects of a pandas column to the type of the first ones, and may
    drop a time of day, a zone or nanoseconds on the way."""
    for name, column in frame.items():
        if column.dtype != object:
            continue
        values = column.tolist()
        classes = set(map(type, values)) - {type(None)}
        if any(classes <= safe for safe in ({str, float}, {date}, {Decimal}, {bool})):
            continue
        try:
            converted = pa.array(column, from_pandas=True).to_pylist()
        except (pa.ArrowException, OverflowError) as error:
            problem = SqlError(SqlState.DATA_EXCEPTION, f"could not read the data: {error}")
            raise Place(column=str(name)).blame(problem) from None
        for row, (value, after) in enumerate(zip(values, converted, strict=True), 1):
            if after is not None and not isinstance(after, list | dict) and value != after:
                message = "cannot load a Python object without changing it"
                hint = "Give the column one type, with astype or pandas.to_datetime."
                place = Place(row=row, column=str(name), value=str(value))
                raise place.blame(SqlError(SqlState.DATA_EXCEPTION, message, hint=hint))
