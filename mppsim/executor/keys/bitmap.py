"""Numbering a fixed set of dense words by their rank in a bitmap."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mppsim.columns.dense_set import DenseSet, count_bits, set_bits
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import is_sorted
from mppsim.executor.keys.tables import offsets_from
from mppsim.kernels.intrinsics import count_ones
from mppsim.kernels.jit import kernel
from mppsim.kernels.machine import CACHE_BYTES
from mppsim.kernels.regions import TLB_REACH, Reordering, plan_reordering

_MOST_PRECOMPUTED_RANKS = CACHE_BYTES // 16  # at 4 bytes each, a quarter of the cache


class RankedBitmap:
    """A word's number is its rank: how many smaller words the set has."""

    def __init__(self, pieces: Sequence[np.ndarray], low: int, size: int) -> None:
        self._low, self._high = low, low + size - 1
        self._size, self._matches = size, 0
        self._bits = np.zeros(size // 64 + 1, np.uint64)
        self.nbytes = self._bits.nbytes
        # The same bits, to be probed with a word or with its offset from `low`.
        self._by_word, self._by_offset = DenseSet(self._bits, low), DenseSet(self._bits, 0)
        for words in pieces:
            members, words, _ = self._by_region(words)
            set_bits(self._bits, members.low, words)
        self.count = int(count_bits(self._bits))
        self._is_full = self.count == size  # as for a whole dimension table; no bit need be read

    def select(self, words: np.ndarray) -> Rows:
        """The rows whose word is in the set."""
        if self._is_full and self._all_in_range(words):
            return first_rows(len(words))
        members, words, reordering = self._by_region(words)
        if reordering:
            return rows_where(reordering.undo(members.contains(words)))
        return members.select(Vector(words), slice(0, len(words)))

    def count_matches(self, words: np.ndarray) -> int:
        if self._is_full:
            return int(np.count_nonzero((words >= self._low) & (words <= self._high)))
        members, words, _ = self._by_region(words)
        return members.count(words)

    def match(self, words: np.ndarray) -> tuple[Rows, Rows]:
        """The rows whose word is in the set, and the numbers of those words."""
        rows = self.select(words)
        self._matches += len(rows)
        # Precomputing the ranks pays once there have been as many matches as ranks to compute.
        if self._is_full or self._size > min(self._matches, _MOST_PRECOMPUTED_RANKS):
            return rows, self.numbers(words if len(rows) == len(words) else gather(words, rows))
        numbers = np.empty(len(rows), np.uint32)
        _look_up(words, rows, self._low, self._ranks, numbers)
        return rows, numbers

    def numbers(self, words: np.ndarray) -> Rows:
        """The words must all be in the set: nothing checks their range."""
        if self._is_full:
            return offsets_from(words, self._low)
        numbers = np.empty(len(words), np.uint32)
        members, words, reordering = self._by_region(words)
        _rank(words, members.low, self._bits, self._ones_before, numbers)
        return reordering.undo(numbers) if reordering else numbers

    def _by_region(self, words: np.ndarray) -> tuple[DenseSet, np.ndarray, Reordering | None]:
        """The set to probe and what to probe it with: the words, or in a bitmap too large for the
        TLB their offsets, sorted by region of memory."""
        size = 64 * len(self._bits)
        if self.nbytes > TLB_REACH and size < 2**31 and not is_sorted(words[:64]):
            reordering = plan_reordering(self._by_word.offsets(words), size, self.nbytes)
            if reordering:
                return self._by_offset, reordering.indexes.view(np.int32), reordering
        return self._by_word, words, None

    def _all_in_range(self, words: np.ndarray) -> bool:
        low, high = self._low, self._high
        return low <= int(words[-1]) <= high and low <= int(words.min()) <= int(words.max()) <= high

    @cached_property
    def _ranks(self) -> Rows:
        """The rank of every word in the range. Reading it is three times as fast as counting."""
        ranks = np.empty(self._size, np.uint32)
        _rank(first_rows(self._size).view(np.int32), 0, self._bits, self._ones_before, ranks)
        return ranks

    @cached_property
    def _ones_before(self) -> Rows:
        """For each 64 bits, how many of all earlier bits are set."""
        before = np.empty(len(self._bits), np.uint32)
        _count_before(self._bits, before)
        return before


@kernel
def _count_before(bits: np.ndarray, before: Rows) -> None:
    total = np.uint64(0)
    for i in range(len(bits)):
        before[i] = total
        total += count_ones(bits[i])


@kernel
def _rank(words: np.ndarray, low: int, bits: np.ndarray, before: Rows, numbers: Rows) -> None:
    for i in range(len(words)):
        offset = np.uint64(words[i] - low)
        lower = (np.uint64(1) << (offset & np.uint64(63))) - np.uint64(1)
        at = offset >> np.uint64(6)
        numbers[i] = before[at] + count_ones(bits[at] & lower)


@kernel
def _look_up(words: np.ndarray, rows: Rows, low: int, ranks: Rows, numbers: Rows) -> None:
    for i in range(len(rows)):
        numbers[i] = ranks[np.uint64(words[rows[i]] - low)]
