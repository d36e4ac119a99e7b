"""Parquet's logical types that Arrow reads as bare bytes."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mppsim.columns.nested import map_leaves

_STORED_INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("milliseconds", "<u4")])


def stored_leaves(file: pq.ParquetFile) -> dict[str, list[int]]:
    """For each column, the numbers of the leaves that it is stored as."""
    found: dict[str, list[int]] = {}
    for number, path in enumerate(file.reader.column_paths):
        found.setdefault(path[0], []).append(number)
    return found


def annotated_columns(file: pq.ParquetFile) -> dict[str, list[str]]:
    """The logical types of the leaves, for each column that needs `as_annotated`."""
    annotations = {
        name: [file.schema.column(number).converted_type for number in numbers]
        for name, numbers in stored_leaves(file).items()
    }
    return {name: types for name, types in annotations.items() if _READERS.keys() & types}


def as_annotated(column: pa.Array, annotations: Sequence[str]) -> pa.Array:
    readers = (_READERS.get(annotation, lambda leaf: leaf) for annotation in annotations)
    return map_leaves(column, lambda leaf: next(readers)(leaf))


def _read_intervals(stored: pa.Array) -> pa.Array:
    data, count = stored.buffers()[1] or b"", stored.offset + len(stored)
    records = np.frombuffer(data, _STORED_INTERVAL, count)
    nanoseconds = records["milliseconds"].astype(np.int64) * 10**6
    fields = np.rec.fromarrays([records["months"], records["days"], nanoseconds])
    buffers = [stored.buffers()[0], pa.py_buffer(fields.tobytes())]
    type = pa.month_day_nano_interval()
    return pa.Array.from_buffers(type, len(stored), buffers, offset=stored.offset)


_READERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "INTERVAL": _read_intervals,
    "ENUM": lambda labels: labels.cast(pa.large_string()),
}
