"""A table file of format 1, which is read until `Store.migrate` has replaced it.

It is an Arrow IPC file of one record batch. Column i is the field "i", and its NULL flags, a byte
each, the field "i nulls". The schema's metadata describes each column and holds its checksum.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import google_crc32c
import msgspec
import numpy as np
import pyarrow as pa

from mppsim.columns.packing import arrays_of
from mppsim.columns.vector import Vector
from mppsim.plan.tables import FileEntry
from mppsim.storage.table_file import MappedFile
from mppsim.values.text import buffer_values, strings_pool

SUFFIX = ".arrow"


class _Field(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    has_nulls: bool
    scale: int
    bounds: tuple[int, int] | None
    checksum: int


class Format1File(MappedFile):
    def column(self, position: int) -> Vector:
        if position not in self._columns:
            self._verify(position)
            self._columns[position] = self._vector(position)
        return self._columns[position].take(slice(0, self.rows))

    def zones(self, position: int) -> None:
        return None

    def read_ahead(self, positions: Iterable[int]) -> None:
        """Left to the system: the file does not say where its columns lie."""

    def _read_footer(self, entry: FileEntry) -> None:
        with self._decoding():
            self._batch = pa.ipc.open_file(pa.py_buffer(self._bytes)).get_batch(0)
            self._batch.validate()
            metadata = self._batch.schema.metadata[b"mppsim"]
        if google_crc32c.value(metadata) != entry.checksum:
            raise self._damaged()
        self._fields = msgspec.json.decode(metadata, type=list[_Field])
        self.decoded_bytes = len(self._bytes)

    def _vector(self, position: int) -> Vector:
        info, field, nulls, pool = self._fields[position], self._batch[str(position)], None, None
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

    def _verify(self, position: int) -> None:
        checksum = 0
        with self._decoding():
            for array in arrays_of(self._vector(position)):
                checksum = google_crc32c.extend(checksum, array.reshape(-1).view(np.uint8))
        if checksum != self._fields[position].checksum:
            raise self._damaged()

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        """No checksum covers Arrow's own headers, so damage there shows as any of these errors."""
        try:
            yield
        except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
            raise self._damaged() from error
