"""A fixed set of words from a range that they fill reasonably well."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mppsim.columns.dense_set import count_bits
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, gather, rows_where
from mppsim.executor.arrays import scatter
from mppsim.executor.keys.tables import never_falls, places_from
from mppsim.kernels.intrinsics import count_ones
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.regions import REACH, Route, plan_route

_UNROLLED = 8
_BYTES_A_WORD = 8  # the most flags that a batch of words repays, and that stay in the cache


class Bitmap:
    """One bit for each word of the range. A word's number is how many smaller ones there are."""

    def __init__(self, pieces: Sequence[np.ndarray], low: int, size: int) -> None:
        self._low, self._size = low, size
        self._bits = np.zeros(size // 64 + 1, np.uint64)  # bit `size` stays clear
        for words in pieces:
            route = self._route(words)
            _set_bits(*((route.places.view(np.int32), 0) if route else (words, low)), self._bits)
        self.count = int(count_bits(self._bits))
        self.nbytes = self._bits.nbytes

    def select(self, words: np.ndarray) -> Rows:
        """The rows whose word is in the set."""
        if self.count == self._size and self._spans(words):
            return first_rows(len(words))
        route = self._route(words)
        if route is None:
            return self._select(words, self._low)
        present = np.zeros(len(words), np.bool_)
        scatter(present, self._select(route.places.view(np.int32), 0), True)
        return rows_where(route.back(present))

    def count_matches(self, words: np.ndarray) -> int:
        if self.count == self._size:
            low, high = self._low, self._low + self._size - 1
            return int(np.count_nonzero((words >= low) & (words <= high)))
        if self._size <= _BYTES_A_WORD * min(len(words), 2 * BATCH_ROWS):
            return int(_count_flagged(words, self._low, self._size, self._flags))
        route = self._route(words)
        words, low = (route.places.view(np.int32), 0) if route else (words, self._low)
        return len(self._select(words, low))

    def match(self, words: np.ndarray) -> tuple[Rows, Rows]:
        """The rows whose word is in the set, and the numbers of those words."""
        rows = self.select(words)
        return rows, self.numbers(words if len(rows) == len(words) else gather(words, rows))

    def numbers(self, words: np.ndarray) -> Rows:
        """Of words that are in the set."""
        if self.count == self._size:
            return places_from(words, self._low)
        numbers, route = np.empty(len(words), np.uint32), self._route(words)
        words, low = (route.places.view(np.int32), 0) if route else (words, self._low)
        _rank(words, low, self._bits, self._ones_before, numbers)
        return route.back(numbers) if route else numbers

    def _select(self, words: np.ndarray, low: int) -> Rows:
        rows = np.empty(len(words), np.uint32)
        return rows[: _select_set(words, low, self._size, self._bits, rows)]

    def _route(self, words: np.ndarray) -> Route | None:
        nbytes = self._bits.nbytes
        if nbytes <= REACH or self._size >= 2**31 or never_falls(words[:64]):
            return None
        places = np.empty(len(words), np.uint32)
        _clamp(words, self._low, self._size, places)
        return plan_route(places, self._size + 1, nbytes)

    def _spans(self, words: np.ndarray) -> bool:
        low, high = self._low, self._low + self._size - 1
        return low <= int(words[-1]) <= high and low <= int(words.min()) <= int(words.max()) <= high

    @cached_property
    def _flags(self) -> np.ndarray:
        """A byte for each bit, which takes half the time to look up."""
        return np.unpackbits(self._bits.view(np.uint8), bitorder="little")

    @cached_property
    def _ones_before(self) -> Rows:
        before = np.empty(len(self._bits), np.uint32)
        _count_before(self._bits, before)
        return before


@kernel
def _set_bits(words: np.ndarray, low: int, bits: np.ndarray) -> None:
    for i in range(len(words)):
        place = np.uint64(words[i] - low)
        bits[place >> np.uint64(6)] |= np.uint64(1) << (place & np.uint64(63))


@inline
def _place(word: int, low: int, size: int) -> np.uint64:
    """`size` for any word outside the range."""
    return min(np.uint64(np.int64(word)) - np.uint64(low), np.uint64(size))


@inline
def _bit(bits: np.ndarray, place: np.uint64) -> np.uint64:
    return (bits[place >> np.uint64(6)] >> (place & np.uint64(63))) & np.uint64(1)


@kernel
def _clamp(words: np.ndarray, low: int, size: int, places: Rows) -> None:
    for i in range(len(words)):
        places[i] = _place(words[i], low, size)


@kernel
def _select_set(words: np.ndarray, low: int, size: int, bits: np.ndarray, rows: Rows) -> int:
    found = np.uint64(0)
    whole = len(words) // _UNROLLED * _UNROLLED
    for start in range(0, whole, _UNROLLED):
        for step in range(_UNROLLED):
            rows[found] = start + step
            found += _bit(bits, _place(words[np.uint64(start + step)], low, size))
    for i in range(whole, len(words)):
        rows[found] = i
        found += _bit(bits, _place(words[i], low, size))
    return int(found)


@kernel
def _count_flagged(words: np.ndarray, low: int, size: int, flags: np.ndarray) -> int:
    found = np.uint64(0)
    whole = len(words) // _UNROLLED * _UNROLLED
    for start in range(0, whole, _UNROLLED):
        for step in range(_UNROLLED):
            found += flags[_place(words[np.uint64(start + step)], low, size)]
    for i in range(whole, len(words)):
        found += flags[_place(words[i], low, size)]
    return int(found)


@kernel
def _count_before(bits: np.ndarray, before: Rows) -> None:
    total = np.uint64(0)
    for i in range(len(bits)):
        before[i] = total
        total += count_ones(bits[i])


@kernel
def _rank(words: np.ndarray, low: int, bits: np.ndarray, before: Rows, numbers: Rows) -> None:
    for i in range(len(words)):
        place = np.uint64(words[i] - low)
        lower = (np.uint64(1) << (place & np.uint64(63))) - np.uint64(1)
        at = place >> np.uint64(6)
        numbers[i] = before[at] + count_ones(bits[at] & lower)
