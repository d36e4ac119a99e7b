"""What all accumulators have in common."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from mppsim.columns.combine import concat
from mppsim.columns.pool import SHORT_STRING
from mppsim.columns.rows import Rows, gather, rows_where
from mppsim.columns.sizes import BATCH_BYTES
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import scatter, with_room
from mppsim.kernels.intrinsics import prefetch
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.machine import CACHE_BYTES

# Neighbouring rows of one group would each wait for the last one's store. With few groups, rows
# take turns among several copies of the state instead.
LANES = 4
FEW_GROUPS = 256

_AHEAD = 32
_WORTH_REDUCING = 4096  # rows
_CACHED_GROUPS = CACHE_BYTES // 16  # their 8-byte states fill half the cache


class Groups:
    """Which of `count` groups each of `rows` rows belongs to."""

    def __init__(
        self, rows: int, count: int = 1, numbers: Rows | None = None, used: np.ndarray | None = None
    ) -> None:
        self.used = used  # which groups had rows in earlier batches; None if all that there were
        self.rows, self.count = rows, count
        self._numbers = numbers if count > 1 else None
        self.are_few = count <= FEW_GROUPS and rows >= LANES * FEW_GROUPS

    @property
    def numbers(self) -> Rows:
        if self._numbers is None:
            self._numbers = np.zeros(self.rows, np.uint32)
        return self._numbers

    @cached_property
    def lanes(self) -> Rows:
        """For few groups: each row's place among the copies of their states."""
        places = np.empty(self.rows, np.uint32)
        _take_turns(self.numbers, places)
        return places

    @cached_property
    def sizes(self) -> np.ndarray:
        """Rows in each group."""
        if self.count == 1:
            return np.array([self.rows])
        if not self.are_few:
            sizes = np.zeros(self.count, np.int64)
            count_rows(self.numbers, sizes)
            return sizes
        lanes = np.zeros((self.count, LANES), np.int64)
        _count_in_lanes(self.numbers, lanes.reshape(-1))
        return lanes.sum(axis=1)

    def mark(self, flags: np.ndarray, skipped: np.ndarray | None = None) -> np.ndarray:
        """`flags`, lengthened if need be, and set for each group that has a row here.

        Rows that are `skipped`, which not all may be, do not count.
        """
        flags = with_room(flags, self.count)
        if self.count == 1:
            flags[0] = True
        elif self.count > self.rows or not flags[: self.count].all():
            if skipped is None:
                scatter(flags, self.numbers, True)
            else:
                _mark_unless(skipped, self.numbers, flags)
        return flags

    def take(self, rows: Rows) -> "Groups":
        numbers = gather(self.numbers, rows) if self.count > 1 else None
        return Groups(len(rows), self.count, numbers, self.used)


class Accumulator(Protocol):
    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        """Take in at least one row. None has a NULL that the function skips."""

    def result(self, count: int) -> Vector:
        """A value for each group; any value for one without rows. Some group has had a row."""


class Backlog:
    """Values with their groups, for results that no fixed-size state can hold.

    `reduce(values, groups, count)` gives each group's value. It is applied whenever that at least
    halves the backlog, so it must accept its own results.
    """

    def __init__(self, reduce: Callable[[Vector, Rows, int], Vector]) -> None:
        self._reduce = reduce
        self._values: list[Vector] = []
        self._numbers: list[Rows] = []
        self.rows = 0
        self.text_bytes, self._most_text_bytes = 0, BATCH_BYTES

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        values, numbers = args[0], groups.numbers
        if groups.rows >= max(2 * groups.count, _WORTH_REDUCING):
            values, numbers = self._reduced(values, numbers, groups.count)
        self._values.append(values.detached())
        self.text_bytes += _text_bytes(values)
        self._numbers.append(numbers)
        self.rows += len(numbers)
        is_large = self.text_bytes > self._most_text_bytes
        if is_large or self.rows >= max(4 * groups.count, _WORTH_REDUCING):
            values, numbers = self._reduced(*self._whole(), groups.count)
            self._values, self._numbers, self.rows = [values], [numbers], len(numbers)
            self.text_bytes = _text_bytes(values)
            self._most_text_bytes = max(2 * self.text_bytes, BATCH_BYTES)

    def result(self, count: int) -> Vector:
        return self._reduce(*self._whole(), count)

    def _whole(self) -> tuple[Vector, Rows]:
        return concat(self._values), np.concatenate(self._numbers)

    def _reduced(self, values: Vector, numbers: Rows, count: int) -> tuple[Vector, Rows]:
        kept = rows_where(Groups(len(numbers), count, numbers).mark(np.zeros(count, np.bool_)))
        return self._reduce(values, numbers, count).take(kept).with_nulls(None).compact(), kept


def _text_bytes(vector: Vector) -> int:
    """Of long strings; a bound on the rows is enough for others."""
    pool = vector.pool
    return pool.bytes_at(vector.values) if pool and pool.longest > SHORT_STRING else 0


@inline
def fetch_ahead(state: np.ndarray, numbers: Rows, row: int) -> None:
    if len(state) > _CACHED_GROUPS:
        prefetch(state, numbers[np.uint64(min(row + _AHEAD, len(numbers) - 1))])


@kernel
def count_rows(numbers: Rows, counts: np.ndarray) -> None:
    for i in range(len(numbers)):
        fetch_ahead(counts, numbers, i)
        counts[numbers[i]] += 1


@kernel
def _mark_unless(skipped: np.ndarray, numbers: Rows, flags: np.ndarray) -> None:
    for i in range(len(numbers)):
        if not skipped[i]:
            flags[numbers[i]] = True


@inline
def lane_of(group: int, lane: int) -> np.uint64:
    return np.uint64(group) * np.uint64(LANES) + np.uint64(lane)


@kernel
def _take_turns(numbers: Rows, places: Rows) -> None:
    for i in range(len(numbers)):
        places[i] = lane_of(numbers[i], i & (LANES - 1))


@kernel
def _count_in_lanes(numbers: Rows, lanes: np.ndarray) -> None:
    whole = len(numbers) // LANES
    for turn in range(whole):
        for lane in range(LANES):
            lanes[lane_of(numbers[np.uint64(turn * LANES + lane)], lane)] += 1
    for i in range(whole * LANES, len(numbers)):
        lanes[lane_of(numbers[i], 0)] += 1
