"""What every kind of filter has in common."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from mppsim.columns.dense_set import Members

LOWEST, HIGHEST = -(2**63), 2**63 - 1
WORD_BYTES = 8


class DamagedFilter(ValueError):
    """Bytes from another process do not describe a filter. Its consumers run unfiltered."""


class Census(NamedTuple):
    """Statistics of some keys: their count, duplicates included, and their minimum and maximum."""

    keys: int
    low: int = LOWEST
    high: int = HIGHEST

    @property
    def span(self) -> int:
        return self.high - self.low + 1

    def plus(self, other: "Census") -> "Census":
        if not (self.keys and other.keys):
            return self if self.keys else other
        return Census(self.keys + other.keys, min(self.low, other.low), max(self.high, other.high))

    def times(self, producers: int) -> "Census":
        return Census(self.keys * producers, self.low, self.high)


class Shape(NamedTuple):
    """A filter's header: everything but its data."""

    kind: str
    census: Census  # of the keys that it is made for
    size: int = 0  # bytes of data, in whole words
    hashes: int = 0  # bits that a key sets in a bloom filter
    parts: int = 0  # how many, in a partitioned filter
    budget: float = 0.0  # bits per key for a static filter that is yet to be built; never sent

    @property
    def bits_per_key(self) -> float:
        return 8 * self.size / max(self.census.keys, 1)


class Filter:
    """A set of words that may have false positives, but never false negatives.

    Words are arrays of int32 or int64; see `kernel_words`.
    """

    kind: ClassVar[str]
    exact: ClassVar[bool] = False  # `words` can list what was added

    def __init__(self, shape: Shape, data: np.ndarray) -> None:
        """Raises DamagedFilter rather than let a kernel read outside `data`."""
        self.shape = shape
        self.data = data
        if data.nbytes != shape.size or not self.is_sound():
            raise DamagedFilter(f"impossible {self.kind} filter")

    @classmethod
    def build(cls, shape: Shape, chunks: Iterable[np.ndarray]) -> "Filter":
        """A filter of words that all lie within the shape's bounds."""
        made = cls(shape, np.zeros(shape.size // WORD_BYTES, np.uint64))
        for words in chunks:
            made.add(words)
        return made

    def is_sound(self) -> bool:
        """Whether shape and data agree. Kernels check no bounds, and rely on this."""
        return True

    def add(self, words: np.ndarray) -> None:
        """Set the bits of more words; a kind without bits has nothing to do."""

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        """A new boolean array. False: the word was never added. True proves nothing."""
        raise NotImplementedError

    @cached_property
    def members(self) -> Members | None:
        """The words that pass, if they can be had as a range or a bitmap, the quickest to probe.

        Never for a bloom filter: the cost of probing one is among the things under study.
        """
        return None

    def may_contain_placed(self, words: np.ndarray, segments: np.ndarray) -> np.ndarray:
        """For a partitioned filter, given the segment on which each key's build rows would lie."""
        raise NotImplementedError

    def may_overlap(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """Which of the int64 ranges, such as blocks' min/max, may hold a word that was added."""
        census = self.shape.census
        return (highs >= census.low) & (lows <= census.high)

    def contains_all(self, low: int, high: int) -> bool:
        """Whether every word from `low` to `high` is known to pass."""
        return False

    def words(self) -> np.ndarray:
        raise NotImplementedError

    def density(self) -> float | None:
        """The share of its bits that are set, for a kind that has bits."""
        return None

    def false_positive_rate(self) -> float:
        """An estimate, for words within the bounds; 0 where a fuller filter is no worse."""
        return 0.0

    def simplified(self) -> "Filter":
        """A cheaper filter that passes the same words, or this one."""
        return self


def kernel_words(words: np.ndarray) -> np.ndarray:
    """Widen 8- and 16-bit words, so that each kernel is compiled for two widths only."""
    return words if words.itemsize >= 4 else words.astype(np.int32)
