"""Rows on disk, divided by their key.

Each batch is written whole, ordered by partition, so one file serves any number of them. Within a
partition the rows keep their order.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.hashing import key_words, mix
from mppsim.columns.rows import Rows, first_rows
from mppsim.columns.sizes import BATCH_BYTES
from mppsim.executor.arrays import cluster_rows, is_sorted
from mppsim.executor.context import Batches, Context, consume, rows_here
from mppsim.executor.spill.holding import Footprint, Held, in_full_batches, replay
from mppsim.executor.spill.tape import Tape
from mppsim.executor.workspace import Claim
from mppsim.kernels.jit import kernel
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import Node

# Fewer would often need a second pass after a low estimate; more make each batch's pieces tiny.
_FEWEST, _MOST = 16, 256
_HEADROOM = 1.3
FEW_ROWS = 4096  # a partition this small is never divided further: a batch in flight is larger


def partition_count(cost: float, claim: Claim) -> int:
    """Enough for each share of `cost` bytes to fit."""
    return min(max(int(_HEADROOM * cost / claim.allowance) + 1, _FEWEST), _MOST)


class Division(NamedTuple):
    """Which partition each key goes to: by hash, or by ranges of one column."""

    parts: int
    depth: int = 0  # how often the rows have been divided before; each time has its own hash
    by_range: tuple[int, int] | None = None  # the column's position in the key; log2 of the width

    def numbers(self, batch: Batch, keys: Sequence[Column]) -> Rows:
        if not keys:
            return np.zeros(batch.rows, np.uint32)
        if self.by_range:
            keys = [keys[self.by_range[0]]]
        words = key_words([batch[key.id] for key in keys], [key.type for key in keys])
        numbers = np.empty(batch.rows, np.uint32)
        if self.by_range:
            ranges = words.astype(np.int64) >> self.by_range[1]
            np.bitwise_and(ranges, _MOST - 1, numbers, casting="unsafe")
        else:
            _by_hash(words.astype(np.int64, copy=False), self.depth, self.parts, numbers)
        return numbers


def plan_division(
    held: Held, keys: Sequence[Expression], source: Node, claim: Claim, context: Context
) -> Division:
    """For the whole of `source`, judging by its start.

    A key that comes in order goes by ranges: then no row need move, and a partition's keys are as
    dense as the input's, which keeps their index small and fast.
    """
    for position, key in enumerate(keys):
        if isinstance(key, Column) and key.type.is_ordinal:
            pieces = [batch[key.id].values for batch in held.batches]
            span = sum(int(values[-1]) - int(values[0]) for values in pieces)
            width = int(span * claim.allowance / held.cost / _HEADROOM)
            if width >= FEW_ROWS and all(map(is_sorted, pieces)):
                return Division(_MOST, by_range=(position, min(width.bit_length() - 1, 62)))
    cost = held.cost * max(rows_here(source, context) / held.rows, 1)
    return Division(partition_count(cost, claim) if keys else 1)


class Partitions:
    """Equal keys meet in the partitions of one `Division`."""

    def __init__(
        self,
        node: Node,
        columns: Sequence[int],
        keys: Sequence[Column],
        division: Division,
        context: Context,
    ) -> None:
        self._node, self._columns, self.keys, self._context = node, columns, keys, context
        self._division = division
        self._tape = Tape(node, columns, context)
        self._starts: list[Rows] = []  # of each partition in each batch
        self.sizes = np.zeros(division.parts, np.int64)

    def fill(self, batches: Batches) -> Batches:
        """Use with `yield from`."""
        return consume(in_full_batches(batches, self._columns), self._write)

    def read(self, number: int) -> Batches:
        batches = map(self._tape.request, self._slices(number))
        return replay(in_full_batches(batches, self._columns), self._context)

    def cost(self, number: int, footprint: Footprint) -> int:
        return sum(map(footprint.cost, self._slices(number)))

    def is_divisible(self, number: int) -> bool:
        """Not if it has most of the rows after a second hash, which shows one frequent key."""
        size = int(self.sizes[number])
        is_one_key = self._division.depth > 0 and 2 * size > self.sizes.sum()
        return bool(self.keys) and size > FEW_ROWS and not is_one_key

    def divide(self, number: int, count: int) -> "Partitions":
        """One partition, written again under another hash."""
        division = Division(count, self._division.depth + 1)
        finer = Partitions(self._node, self._columns, self.keys, division, self._context)
        for batch in self.read(number):
            finer._write(batch)
        return finer

    def _write(self, batch: Batch) -> None:
        count, numbers = self._division.parts, self._division.numbers(batch, self.keys)
        if is_sorted(numbers):
            starts = numbers.searchsorted(first_rows(count + 1)).astype(np.uint32)
        else:
            starts, rows = cluster_rows(numbers, count)
            batch = batch.fetch(self._columns).take(rows)
        self._tape.write(batch)
        self._starts.append(starts)
        self.sizes += np.diff(starts)

    @cached_property
    def _batches(self) -> list[Batch]:
        return self._tape.finish()

    def _slices(self, number: int) -> Iterator[Batch]:
        for batch, starts in zip(self._batches, self._starts, strict=True):
            start, stop = starts[number : number + 2].tolist()
            if start < stop:
                rows = slice(start, stop)
                yield Batch(stop - start, {id: v.take(rows) for id, v in batch.vectors.items()})


def pieces(
    partitions: Partitions, footprint: Footprint, claim: Claim
) -> Iterator[tuple[Batches, int, bool]]:
    """Each partition, its row count and whether it fits, in which case its memory is claimed.

    One that does not is divided further, unless it has most of the rows and so a frequent key.
    """
    for number in np.flatnonzero(partitions.sizes).tolist():
        cost, rows = partitions.cost(number, footprint), int(partitions.sizes[number])
        if claim.resize(cost) or (rows <= FEW_ROWS and cost <= BATCH_BYTES):
            yield partitions.read(number), rows, True
            continue
        claim.resize(0)
        if 2 * rows > partitions.sizes.sum():
            yield partitions.read(number), rows, False
        else:
            finer = partitions.divide(number, partition_count(cost, claim))
            yield from pieces(finer, footprint, claim)


@kernel
def _by_hash(words: np.ndarray, depth: int, count: int, numbers: Rows) -> None:
    seed = mix(depth, np.uint64(0x452821E638D01377))
    for i in range(len(words)):
        numbers[i] = ((mix(words[i], seed) >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)
