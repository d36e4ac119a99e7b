"""The kinds that need no hashing: always-false, min/max, equality, bitmap and list."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from mppsim.columns.dense_set import DenseSet, Members, Span, count_bits, set_bits
from mppsim.columns.rows import gather, rows_where
from mppsim.filters.base import WORD_BYTES, Census, Filter, Shape
from mppsim.filters.bloom import BlockedBloom
from mppsim.kernels.jit import kernel
from mppsim.kernels.machine import CACHE_BYTES

_ALL_BITS = ~np.uint64(0)

# A bitmap up to this size is made in a few microseconds and stays in the nearest caches.
_SMALL_BITMAP_BYTES = 128 * 2**10
# Clearing so many bytes costs about as much as the rest of what a join does with a build row.
CLEARED_BYTES_PER_KEY = 256


def cheap_bitmap_bytes(keys: int) -> int:
    """Up to this size, a bitmap for a process's own use is no dearer than a bloom filter."""
    return max(min(CLEARED_BYTES_PER_KEY * keys, CACHE_BYTES), _SMALL_BITMAP_BYTES)


class AlwaysFalse(Filter):
    kind = "always_false"
    exact = True

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        return np.zeros(len(words), np.bool_)

    def may_overlap(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        return self.may_contain(lows)

    def words(self) -> np.ndarray:
        return np.empty(0, np.int64)


class MinMax(Filter):
    kind = "minmax"

    @classmethod
    def of(cls, census: Census) -> Filter:
        kind = Equality if census.span == 1 else MinMax
        return kind.build(Shape(kind.kind, census), ())

    def is_sound(self) -> bool:
        return self.shape.census.span > 0

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        # In the words' own width, so that int32 keys fill twice as many vector lanes.
        limit = 1 << (8 * words.itemsize - 1)
        low, high = max(self.shape.census.low, -limit), min(self.shape.census.high, limit - 1)
        if low > high:
            return np.zeros(len(words), np.bool_)
        passes = np.empty(len(words), np.bool_)
        _test_range(words, np.array([low, high], words.dtype), passes)
        return passes

    @cached_property
    def members(self) -> Members:
        return Span(self.shape.census.low, self.shape.census.high)

    def contains_all(self, low: int, high: int) -> bool:
        return self.shape.census.low <= low and high <= self.shape.census.high


class Equality(MinMax):
    kind = "equality"


class Bitmap(Filter):
    """A bit for each value. It starts at a multiple of 64, so any two can be ORed unshifted."""

    kind = "bitmap"
    exact = True

    @classmethod
    def shape_for(cls, census: Census) -> Shape:
        return Shape(cls.kind, census, ((census.high >> 6) - (census.low >> 6) + 1) * WORD_BYTES)

    @property
    def _first(self) -> int:
        return self.shape.census.low & ~63

    def is_sound(self) -> bool:
        return self.shape.census.span > 0 and self.shape == self.shape_for(self.shape.census)

    def add(self, words: np.ndarray) -> None:
        set_bits(self.data, self._first, words)

    def add_bitmap(self, other: "Bitmap") -> None:
        """Add one whose bounds lie within ours."""
        start = (other._first - self._first) >> 6
        self.data[start : start + len(other.data)] |= other.data

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        return self.members.contains(words)

    @cached_property
    def members(self) -> DenseSet:
        return DenseSet(self.data, self._first)

    def may_overlap(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        overlaps = super().may_overlap(lows, highs)
        _drop_ranges_without_bits(self.data, self._first, lows, highs, overlaps)
        return overlaps

    def words(self) -> np.ndarray:
        bits = np.unpackbits(self.data.view(np.uint8), bitorder="little")
        return np.flatnonzero(bits) + self._first

    def density(self) -> float:
        return float(count_bits(self.data) / self.shape.census.span)

    def simplified(self) -> Filter:
        census = self.shape.census
        return MinMax.of(census) if census.keys >= census.span and self.density() == 1 else self


class KeyList(Filter):
    """The distinct words, in order."""

    kind = "list"
    exact = True

    @classmethod
    def shape_for(cls, census: Census) -> Shape:
        """An upper bound: building drops the duplicates."""
        return Shape(cls.kind, census, census.keys * WORD_BYTES)

    @classmethod
    def build(cls, shape: Shape, chunks: Iterable[np.ndarray]) -> Filter:
        words = np.concatenate(list(chunks), dtype=np.int64)
        words.sort()
        words = np.concatenate([words[:1], words[1:][words[1:] != words[:-1]]])
        return cls(cls.shape_for(shape.census._replace(keys=len(words))), words.view(np.uint64))

    def is_sound(self) -> bool:
        words, (keys, low, high) = self.words(), self.shape.census
        ordered = len(words) == keys > 0 and bool((words[1:] > words[:-1]).all())
        return ordered and low <= words[0] and words[-1] <= high

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        passes = self.index.may_contain(words)
        if not self.index.exact:  # search the list for the rows that pass the bloom filter
            suspects = rows_where(passes)
            found = gather(words, suspects).astype(np.int64, copy=False)
            passes[suspects] = self.may_overlap(found, found)
        return passes

    def may_overlap(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        words = self.words()
        following = words.take(words.searchsorted(lows), mode="clip")
        return (lows <= following) & (following <= highs)

    def words(self) -> np.ndarray:
        return self.data.view(np.int64)

    def simplified(self) -> Filter:
        census = self.shape.census
        return MinMax.of(census) if census.keys == census.span else self

    @cached_property
    def members(self) -> Members | None:
        return self.index.members

    @cached_property
    def index(self) -> Filter:
        """What rows are probed against: a binary search for each would be ten times slower."""
        census = self.shape.census
        shape = Bitmap.shape_for(census)
        if shape.size <= cheap_bitmap_bytes(census.keys):
            return Bitmap.build(shape, [self.words()])
        shape = Shape(BlockedBloom.kind, census, 4 * self.shape.size, hashes=4)
        return BlockedBloom.build(shape, [self.words()])


@kernel
def _test_range(words: np.ndarray, bounds: np.ndarray, passes: np.ndarray) -> None:
    low, high = bounds[0], bounds[1]
    for i in range(len(words)):
        passes[i] = (words[i] >= low) & (words[i] <= high)


@kernel
def _drop_ranges_without_bits(
    bits: np.ndarray, first: int, lows: np.ndarray, highs: np.ndarray, overlaps: np.ndarray
) -> None:
    last = first + (64 * len(bits) - 1)
    for i in range(len(overlaps)):
        if overlaps[i]:
            low, high = max(lows[i], first) - first, min(highs[i], last) - first
            at = low >> 6
            word = bits[at] & (_ALL_BITS << np.uint64(low & 63))
            while not word and at < high >> 6:
                at += 1
                word = bits[at]
            if at == high >> 6:
                word &= _ALL_BITS >> np.uint64(63 - (high & 63))
            overlaps[i] = word != 0
