"""Reading a table file of format 1, for the migration.

It is an Arrow IPC file of one record batch. Column i is the field "i", and its NULL flags, a byte
each, the field "i nulls". The schema's metadata describes each column and holds its checksum.
"""

from pathlib import Path

import google_crc32c
import msgspec
import numpy as np
import pyarrow as pa

from mppsim.columns.packing import arrays_of
from mppsim.columns.vector import Vector
from mppsim.plan.tables import FileEntry
from mppsim.storage.table_file import damaged
from mppsim.values.text import buffer_values, strings_pool


class _ColumnInfo(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    has_nulls: bool
    scale: int
    bounds: tuple[int, int] | None
    checksum: int


def read_columns(path: Path, entry: FileEntry) -> list[Vector]:
    """All of them, mapped and checked against their checksums."""
    try:
        with pa.memory_map(str(path)) as source:
            batch = pa.ipc.open_file(source).get_batch(0)
        batch.validate()
        metadata = batch.schema.metadata[b"mppsim"]
        if google_crc32c.value(metadata) != entry.checksum:
            raise damaged(path)
        infos = msgspec.json.decode(metadata, type=list[_ColumnInfo])
        vectors = [_read(batch, position, info) for position, info in enumerate(infos)]
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise damaged(path) from error
    if list(map(_checksum, vectors)) != [info.checksum for info in infos]:
        raise damaged(path)
    return vectors


def _read(batch: pa.RecordBatch, position: int, info: _ColumnInfo) -> Vector:
    field, nulls, pool = batch[str(position)], None, None
    if info.has_nulls:
        nulls = buffer_values(batch[f"{position} nulls"].buffers()[-1], np.bool_)[: len(batch)]
    if pa.types.is_large_string(field.type):
        return Vector.of_pool(strings_pool(field), len(batch), nulls)
    if pa.types.is_dictionary(field.type):
        pool = strings_pool(field.dictionary, distinct=True)
    values = buffer_values(field.buffers()[-1], np.dtype(info.dtype).type)
    values = values[: np.prod(info.shape)].reshape(info.shape)
    return Vector(values, nulls, info.scale, pool, info.bounds)


def _checksum(vector: Vector) -> int:
    checksum = 0
    for array in arrays_of(vector):
        checksum = google_crc32c.extend(checksum, array.reshape(-1).view(np.uint8))
    return checksum
