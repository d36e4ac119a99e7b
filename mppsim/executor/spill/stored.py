"""Rows on disk in a known order, which are read a block at a time or by their places."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.combine import concat
from mppsim.columns.sizes import BATCH_BYTES, split_by_bytes
from mppsim.columns.vector import Vector
from mppsim.executor.context import Batches, Context, consume
from mppsim.executor.ordering import order_keys, sort_rows
from mppsim.executor.spill.holding import in_full_batches, replay
from mppsim.executor.spill.tape import Tape
from mppsim.plan.nodes import Node, SortKey

# A sliding frame reads several blocks at once, and keeps some words for each of their rows.
BLOCK_ROWS, BLOCK_BYTES = 32768, BATCH_BYTES // 4


class StoredRows:
    def __init__(self, blocks: Sequence[Batch], context: Context) -> None:
        self.blocks, self._context = blocks, context
        # Block i has the places from edge i to edge i + 1.
        self.edges = np.cumsum([0, *[block.rows for block in blocks]])
        self.count = int(self.edges[-1])

    def read(self) -> Batches:
        return replay(self.blocks, self._context)

    def block_of(self, places: np.ndarray | int) -> np.ndarray:
        """The place after the last row is in the block after the last."""
        return np.asarray(self.edges.searchsorted(places, "right") - 1)

    def between(self, start: int, stop: int) -> "StoredRows":
        blocks = []
        for number in range(self.block_of(start), self.block_of(stop - 1) + 1):
            block, first = self.blocks[number], int(self.edges[number])
            rows = slice(max(start - first, 0), min(stop - first, block.rows))
            blocks.append(block.take(rows))
        return StoredRows(blocks, self._context)

    def values_at(self, column: int, places: np.ndarray) -> Vector:
        distinct, rows = np.unique(places, return_inverse=True)
        numbers, starts = np.unique(self.block_of(distinct), return_index=True)
        pieces = [
            self.blocks[number][column].take((chosen - self.edges[number]).astype(np.uint32))
            for number, chosen in zip(numbers, np.split(distinct, starts[1:]), strict=True)
        ]
        return concat(pieces).take(rows.astype(np.uint32))

    def run_starts(self, keys: Sequence[SortKey]) -> Iterator[np.ndarray]:
        """For each block: the places at which `keys`, which order the rows, change. 0 is one."""
        if not keys:
            yield np.zeros(1, np.int64)
            return
        columns, previous = [key.column.id for key in keys], None
        for first, block in zip(self.edges, self.read(), strict=False):
            batch = block if previous is None else concat_batches([previous, block], columns)
            differs = sort_rows(order_keys(batch, keys), self._context.check_interrupt).differs
            yield first + np.flatnonzero(differs[-block.rows :])
            previous = block.take(slice(block.rows - 1, block.rows))


def store(
    node: Node, source: Batches, columns: Sequence[int], context: Context
) -> Generator[Batch, None, StoredRows]:
    """Use with `yield from`."""
    tape = Tape(node, columns, context)

    def write(batch: Batch) -> None:
        for piece in batch.split(BLOCK_ROWS):
            for block in split_by_bytes(piece, columns, BLOCK_BYTES):
                tape.write(block)

    yield from consume(in_full_batches(source, columns), write)
    return StoredRows(tape.finish(), context)


def store_now(node: Node, source: Batches, columns: Sequence[int], context: Context) -> StoredRows:
    """For rows that come from disk, and so never wait."""
    try:
        next(store(node, source, columns, context))
    except StopIteration as end:
        rows: StoredRows = end.value
        return rows
    raise AssertionError("rows from disk waited for the network")
