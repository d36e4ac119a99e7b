"""One immutable file of a table: an Arrow IPC file of one record batch, mapped and never copied.

Column i is the field "i", and its NULL flags, a byte each, the field "i nulls". The schema's
metadata describes each column and holds its checksum; the catalog holds the metadata's checksum.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import google_crc32c
import msgspec
import numpy as np
import pyarrow as pa

from mppsim.columns.packing import arrays_of
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import FileEntry
from mppsim.storage.encoding import Zones
from mppsim.storage.value_index import ValueIndex
from mppsim.values.text import buffer_values, pool_strings, strings_pool

_METADATA_KEY = b"mppsim"


class MemoryFile:
    """Rows that a scan reads from memory: a system table, or a batch being loaded."""

    partition = 0

    def __init__(self, vectors: Sequence[Vector]) -> None:
        self.rows = len(vectors[0])
        self._vectors = vectors

    def column(self, position: int) -> Vector:
        return self._vectors[position]

    def zones(self, position: int) -> Zones | None:
        return None

    def index(self, position: int) -> ValueIndex | None:
        return None


class _ColumnInfo(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    has_nulls: bool
    scale: int
    bounds: tuple[int, int] | None
    zones: bytearray | None
    checksum: int


def _checksum(vector: Vector) -> int:
    checksum = 0
    for array in arrays_of(vector):
        checksum = google_crc32c.extend(checksum, array.reshape(-1).view(np.uint8))
    return checksum


def _to_field(vector: Vector) -> pa.Array:
    values = vector.values
    if vector.pool is not None:
        strings = pool_strings(vector.pool)
        if vector.pool.distinct:
            return pa.DictionaryArray.from_arrays(values, strings, safe=False)
        return strings
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(values.reshape(-1), values.shape[1])
    return pa.array(values.view(np.uint8) if values.dtype == np.bool_ else values)


def write_file(path: Path, columns: Sequence[tuple[Vector, Zones | None]]) -> FileEntry:
    """Write columns that are in their stored form, and wait until they are on the disk."""
    fields, infos = {}, []
    for position, (vector, zones) in enumerate(columns):
        fields[str(position)] = _to_field(vector)
        if vector.nulls is not None:
            fields[f"{position} nulls"] = pa.array(vector.nulls.view(np.uint8))
        infos.append(
            _ColumnInfo(
                vector.values.dtype.name,
                vector.values.shape,
                vector.nulls is not None,
                vector.scale,
                vector.bounds,
                None if zones is None else bytearray(np.concatenate(zones).data),
                _checksum(vector),
            )
        )
    metadata = msgspec.json.encode(infos)
    batch = pa.record_batch(fields, metadata={_METADATA_KEY: metadata})
    with open(path, "xb") as file:
        with pa.ipc.new_file(file, batch.schema) as writer:
            writer.write_batch(batch)
        file.flush()
        os.fsync(file.fileno())
    return FileEntry(path.name, batch.num_rows, google_crc32c.value(metadata))


class _Version(NamedTuple):
    """What the file system knows of a file's last change."""

    content: tuple[int, int, int]  # inode, size and mtime
    ctime: int  # also moved by chmod or a new link, but unlike mtime it cannot be set back


class MappedFile:
    """A stored file. Each column is checked against its checksum when it is first read."""

    def __init__(self, path: Path, entry: FileEntry, on_damage: Callable[[], object]) -> None:
        self.rows, self.partition = entry.rows, entry.partition
        self._path = str(path)
        self._on_damage = on_damage
        self._version = self._current_version()
        self._vectors: dict[int, Vector] = {}
        self._indexes: dict[int, ValueIndex] = {}
        try:
            with pa.memory_map(self._path) as source:
                self._batch = pa.ipc.open_file(source).get_batch(0)
            self._batch.validate()
            metadata = self._batch.schema.metadata[_METADATA_KEY]
        except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
            raise self._damaged() from error
        if google_crc32c.value(metadata) != entry.checksum:
            raise self._damaged()
        self._infos = msgspec.json.decode(metadata, type=list[_ColumnInfo])

    @property
    def size(self) -> int:
        return self._version.content[1]

    def is_current(self) -> bool:
        return self._current_version() == self._version

    def check_unchanged(self) -> None:
        if self._current_version().content != self._version.content:
            raise self._damaged("It changed while it was being read.")

    def verify_again(self) -> None:
        for position, vector in self._vectors.items():
            self._verify(position, vector)

    def column(self, position: int) -> Vector:
        if position not in self._vectors:
            try:
                vector = self._read(position)
            except (ValueError, LookupError, TypeError) as error:
                raise self._damaged() from error
            self._verify(position, vector)
            self._vectors[position] = vector
        return self._vectors[position]

    def zones(self, position: int) -> Zones | None:
        packed = self._infos[position].zones
        if packed is None:
            return None
        both = np.frombuffer(packed, np.int64)
        return both[: len(both) // 2], both[len(both) // 2 :]

    def index(self, position: int) -> ValueIndex | None:
        if position not in self._indexes:
            self._indexes[position] = ValueIndex(self.column(position))
        return self._indexes[position]

    def _read(self, position: int) -> Vector:
        info, field = self._infos[position], self._batch[str(position)]
        nulls = pool = None
        if info.has_nulls:
            flags = self._batch[f"{position} nulls"].buffers()[-1]
            nulls = buffer_values(flags, np.bool_)[: self.rows]
        if pa.types.is_large_string(field.type):
            return Vector.of_pool(strings_pool(field), self.rows, nulls)
        if pa.types.is_dictionary(field.type):
            pool = strings_pool(field.dictionary, distinct=True)
        values = buffer_values(field.buffers()[-1], np.dtype(info.dtype).type)
        values = values[: np.prod(info.shape)].reshape(info.shape)
        return Vector(values, nulls, info.scale, pool, info.bounds)

    def _verify(self, position: int, vector: Vector) -> None:
        if _checksum(vector) != self._infos[position].checksum:
            raise self._damaged()

    def _current_version(self) -> _Version:
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            message = f'table file "{self._path}" is missing'
            raise SqlError(SqlState.UNDEFINED_FILE, message) from None
        except OSError as error:
            raise self._damaged(error.strerror) from None
        return _Version((status.st_ino, status.st_size, status.st_mtime_ns), status.st_ctime_ns)

    def _damaged(self, detail: str | None = None) -> SqlError:
        self._on_damage()
        message = f'table file "{self._path}" is damaged'
        return SqlError(SqlState.DATA_CORRUPTED, message, detail=detail)


TableFile = MappedFile | MemoryFile  # what a scan reads
