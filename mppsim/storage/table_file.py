"""One immutable file of a table, which is mapped and never copied.

The file is each column's arrays, then a footer in MessagePack, then the footer's size in 8 bytes.
The footer describes each column and holds its checksum; the catalog holds the footer's checksum.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import google_crc32c
import msgspec
import numpy as np
import pyarrow as pa

from mppsim.columns.batch import Fetchable
from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import FileEntry
from mppsim.storage.arrays import Plain
from mppsim.storage.encoding import StoredColumn, StoredVector, Zones
from mppsim.storage.value_index import ValueIndex
from mppsim.values.text import buffer_values

SUFFIX = ".table"

_ALIGNMENT = 64  # of each array: a cache line
_SIZE_BYTES = 8
_ADVICE_BYTES = 1 << 19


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
    start: int
    stop: int
    checksum: int
    zones: bytearray | None
    layout: msgspec.Raw  # a `StoredColumn`, with each array's place in the file


class _Footer(msgspec.Struct):
    decoded_bytes: int
    columns: list[_ColumnInfo]


def write_file(
    path: Path, rows: int, decoded_bytes: int, columns: Iterable[tuple[StoredColumn, Zones | None]]
) -> FileEntry:
    """Write columns that are in their stored form, and wait until they are on the disk."""
    with open(path, "xb") as file:
        infos = [_write_column(file, *column) for column in columns]
        footer = msgspec.msgpack.encode(_Footer(decoded_bytes, infos))
        file.write(footer + len(footer).to_bytes(_SIZE_BYTES, "little"))
        file.flush()
        os.fsync(file.fileno())
    return FileEntry(path.name, rows, google_crc32c.value(footer))


def _write_column(file: BinaryIO, column: StoredColumn, zones: Zones | None) -> _ColumnInfo:
    start, checksum = file.tell(), 0

    def write(part: np.ndarray | Pool) -> tuple[Any, ...]:
        nonlocal checksum
        if isinstance(part, Pool):
            first, last = part.offsets[[0, -1]]
            return part.offsets - first, part.data[first:last], part.distinct
        place = file.tell(), part.dtype.name, part.shape
        for data in part.reshape(-1).view(np.uint8), np.zeros(-part.nbytes % _ALIGNMENT, np.uint8):
            file.write(data.data)
            checksum = google_crc32c.extend(checksum, data)
        return place

    layout = msgspec.Raw(msgspec.msgpack.encode(column, enc_hook=write))
    packed_zones = None if zones is None else bytearray(np.concatenate(zones).data)
    return _ColumnInfo(start, file.tell(), checksum, packed_zones, layout)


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
        self._columns: dict[int, Fetchable] = {}
        self._indexes: dict[int, ValueIndex] = {}
        try:
            with pa.memory_map(self._path) as source:
                self._bytes = buffer_values(source.read_buffer(), np.uint8)
        except OSError as error:
            raise self._damaged() from error
        self._read_footer(entry)

    def _read_footer(self, entry: FileEntry) -> None:
        size = int.from_bytes(self._bytes[-_SIZE_BYTES:].data, "little")
        encoded = self._bytes[:-_SIZE_BYTES][-size:]
        if not 0 < size == len(encoded) or google_crc32c.extend(0, encoded) != entry.checksum:
            raise self._damaged()
        footer = msgspec.msgpack.decode(encoded.tobytes(), type=_Footer)
        self.decoded_bytes, self._infos = footer.decoded_bytes, footer.columns

    def is_current(self) -> bool:
        return self._current_version() == self._version

    def check_unchanged(self) -> None:
        if self._current_version().content != self._version.content:
            raise self._damaged("It changed while it was being read.")

    def verify_again(self) -> None:
        for position in self._columns:
            self._verify(position)

    def column(self, position: int) -> Fetchable:
        if position not in self._columns:
            self._verify(position)
            layout = self._infos[position].layout
            column: Fetchable
            column = msgspec.msgpack.decode(layout, type=StoredColumn, dec_hook=self._read)
            is_plain = isinstance(column, StoredVector) and isinstance(column.values, Plain)
            if is_plain and column.nulls is None:
                column = column.take(slice(0, self.rows))  # operators can read this in place
            self._columns[position] = column
        return self._columns[position]

    def zones(self, position: int) -> Zones | None:
        packed = self._infos[position].zones
        if packed is None:
            return None
        both = np.frombuffer(packed, np.int64)
        return both[: len(both) // 2], both[len(both) // 2 :]

    def index(self, position: int) -> ValueIndex | None:
        if position not in self._indexes:
            self._indexes[position] = ValueIndex(self.column(position), self.rows)
        return self._indexes[position]

    def read_ahead(self, positions: Iterable[int]) -> None:
        """Have the system start reading these columns from the disk, without waiting for it."""
        with suppress(OSError), open(self._path, "rb", buffering=0) as file:
            for info in (self._infos[position] for position in positions):
                # Linux reads only so much for each piece of advice.
                for start in range(info.start, info.stop, _ADVICE_BYTES):
                    size = min(_ADVICE_BYTES, info.stop - start)
                    os.posix_fadvise(file.fileno(), start, size, os.POSIX_FADV_WILLNEED)

    def _read(self, type: type, place: Any) -> np.ndarray | Pool:
        if type is Pool:
            offsets, data, distinct = place
            return Pool(self._array(*offsets), self._array(*data), distinct)
        return self._array(*place)

    def _array(self, start: int, dtype: str, shape: list[int]) -> np.ndarray:
        return np.ndarray(shape, dtype, self._bytes, start)

    def _verify(self, position: int) -> None:
        info = self._infos[position]
        if google_crc32c.extend(0, self._bytes[info.start : info.stop]) != info.checksum:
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
