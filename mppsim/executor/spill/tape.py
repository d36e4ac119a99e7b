"""Batches and arrays on disk.

A spill file has no name, so nothing outlives its process, however that ends. It is read through a
mapping, as tables are, and its space is freed with the last vector that points into it.
"""

import mmap
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.packing import pack, unpack
from mppsim.columns.pool import SHORT_STRING
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, write_failure
from mppsim.executor.context import Context
from mppsim.plan.nodes import Node


class SpillFile:
    """Written, then read."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._ends = [0]
        self._mapping: mmap.mmap | None = None
        self._address = 0  # of the mapping, once `request` has been called
        with self._reporting():
            self._file = tempfile.TemporaryFile(buffering=0, dir=directory)  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)

    def append(self, pieces: Iterable[memoryview]) -> int:
        """Add one record, and return its size."""
        with self._reporting():
            for piece in pieces:
                while piece:
                    piece = piece[self._file.write(piece) :]
        self._ends.append(self._file.tell())
        return self._ends[-1] - self._ends[-2]

    def contents(self) -> memoryview:
        with self._reporting():
            # Writable, since kernels would be compiled anew for read-only arrays.
            self._mapping = mmap.mmap(self._file.fileno(), 0) if self._ends[-1] else None
        self._close()
        return memoryview(self._mapping or bytearray())

    def request(self, array: np.ndarray) -> None:
        """Start reading one array of the contents. From now on, nothing else is read ahead.

        For a reader that skips: the kernel would read megabytes around each page that it misses.
        """
        mapping = self._mapping
        assert mapping is not None
        if not self._address:
            mapping.madvise(mmap.MADV_RANDOM)
            self._address = np.frombuffer(mapping, np.uint8).ctypes.data
        if array.nbytes > mmap.PAGESIZE:
            page, within = divmod(array.ctypes.data - self._address, mmap.PAGESIZE)
            mapping.madvise(mmap.MADV_WILLNEED, page * mmap.PAGESIZE, within + array.nbytes)

    def records(self) -> list[memoryview]:
        data = self.contents()
        return [data[start:end] for start, end in pairwise(self._ends)]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            hint = "Free some disk space, or raise statement_mem."
            message = f'could not write a spill file in "{self._directory}": {error.strerror}'
            raise SqlError(write_failure(error), message, hint=hint) from None


class _NodeFile:
    """What is written counts as spilled by `node`."""

    def __init__(self, node: Node, context: Context) -> None:
        self._node, self._context = node, context
        self._file = SpillFile(context.workspace.directory)

    def _append(self, pieces: Iterable[memoryview]) -> None:
        self._context.measure(self._node, "Disk Usage", self._file.append(pieces))


class Tape(_NodeFile):
    def __init__(self, node: Node, columns: Sequence[int], context: Context) -> None:
        super().__init__(node, context)
        self._columns = columns

    def write(self, batch: Batch) -> None:
        self._append(pack(batch.rows, [_in_row_order(batch[id]) for id in self._columns]))

    def finish(self) -> list[Batch]:
        """The batches as they were written."""
        unpacked = map(unpack, self._file.records())
        return [Batch(rows, dict(zip(self._columns, it, strict=True))) for rows, it in unpacked]

    def request(self, batch: Batch) -> Batch:
        """Start reading a slice of one of the batches, and return it."""
        for vector in batch.vectors.values():
            arrays = [vector.values] if vector.nulls is None else [vector.values, vector.nulls]
            if (pool := vector.pool) is not None:
                low, high = int(vector.values.min()), int(vector.values.max())
                offsets = pool.offsets[low : high + 2]
                arrays += [offsets, pool.data[offsets[0] : offsets[-1]]]
            for array in arrays:
                self._file.request(array)
        return batch


def _in_row_order(vector: Vector) -> Vector:
    """Unless rows share them, strings lie as their rows do. Reading a few then reads few pages."""
    pool, codes = vector.pool, vector.values
    if pool is None or 2 * len(pool) < len(codes) or (codes[:-1] <= codes[1:]).all():
        return vector
    if pool.longest > SHORT_STRING and pool.bytes_at(codes) > 2 * pool.nbytes:
        return vector
    return Vector.of_pool(pool.take(codes), len(codes), vector.nulls)


class DiskArray(_NodeFile):
    """One array, written in pieces."""

    def __init__(self, node: Node, dtype: type, context: Context) -> None:
        super().__init__(node, context)
        self._dtype: np.dtype = np.dtype(dtype)

    def extend(self, values: np.ndarray | Sequence[int]) -> None:
        self._append([np.ascontiguousarray(values, self._dtype).view(np.uint8).data])

    def finish(self) -> np.ndarray:
        return np.frombuffer(self._file.contents(), self._dtype)


def to_disk(node: Node, context: Context, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Copies that take none of the process's own memory."""
    tape = Tape(node, [0], context)
    for array in arrays:
        tape.write(Batch(len(array), {0: Vector(array)}))
    return [batch[0].values for batch in tape.finish()]
