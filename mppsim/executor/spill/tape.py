"""Batches on disk.

A tape's file has no name, so nothing outlives its process, however that ends. It is read through a
mapping, as tables are, and its space is freed with the last vector that points into it.
"""

import mmap
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.packing import pack, unpack
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, write_failure
from mppsim.executor.context import Context
from mppsim.plan.nodes import Node


class Tape:
    """Written, then read. What is written counts as spilled by `node`."""

    def __init__(self, node: Node, columns: Sequence[int], context: Context) -> None:
        self._node, self._columns, self._context = node, columns, context
        self._ends = [0]
        with self._reporting():
            directory = context.workspace.directory
            self._file = tempfile.TemporaryFile(buffering=0, dir=directory)  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)

    def write(self, batch: Batch) -> None:
        pieces = pack(batch.rows, [batch[column] for column in self._columns])
        with self._reporting():
            for piece in pieces:
                while piece:
                    piece = piece[self._file.write(piece) :]
        self._ends.append(self._file.tell())
        self._context.measure(self._node, "Disk Usage", self._ends[-1] - self._ends[-2])

    def finish(self) -> list[Batch]:
        """The batches as they were written."""
        with self._reporting():
            # Writable, since kernels would be compiled anew for read-only arrays.
            data = memoryview(mmap.mmap(self._file.fileno(), 0) if self._ends[-1] else b"")
        self._close()
        unpacked = (unpack(data[start:end]) for start, end in pairwise(self._ends))
        return [Batch(rows, dict(zip(self._columns, it, strict=True))) for rows, it in unpacked]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = self._context.workspace.directory
            hint = "Free some disk space, or raise statement_mem."
            message = f'could not write a spill file in "{place}": {error.strerror}'
            raise SqlError(write_failure(error), message, hint=hint) from None


def to_disk(node: Node, context: Context, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Copies that take none of the process's own memory."""
    tape = Tape(node, [0], context)
    for array in arrays:
        tape.write(Batch(len(array), {0: Vector(array)}))
    return [batch[0].values for batch in tape.finish()]
