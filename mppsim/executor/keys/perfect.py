"""A perfect hash table (hash and displace): every lookup compares exactly one slot.

A word's hash picks a bucket of a few words, and the bucket's own multiplier picks the slot. Finding
multipliers under which no two words collide costs about as much as twenty lookups per word.
"""

import numpy as np

from mppsim.columns.hashing import mix
from mppsim.columns.rows import Rows
from mppsim.executor.arrays import cluster_rows
from mppsim.kernels.jit import inline, kernel

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_HIGHEST_LOAD_FACTOR = 0.7
_FEWEST_BITS = 8
_BUCKET_BITS = 2  # there are four slots for each bucket
_ATTEMPTS = 1000  # for one bucket; words that need more are in a pattern that defeats the hash


class PerfectTable:
    """Of at least one word. Unusable unless `is_complete`: the search for multipliers can fail."""

    def __init__(self, words: np.ndarray, numbers: Rows) -> None:
        bits = max(int(len(words) / _HIGHEST_LOAD_FACTOR).bit_length(), _FEWEST_BITS)
        self._shift = 64 - bits
        # Free slots hold a copy of the first word. Only that word could match one, and it always
        # hashes to its own slot. A filler such as 0 would be found although it was never added.
        self._words, self._numbers = np.full(1 << bits, words[0]), np.zeros(1 << bits, np.uint32)
        self._multipliers = np.ones(1 << (bits - _BUCKET_BITS), np.uint32)
        hashes = words.view(np.uint64) * _GOLDEN_RATIO
        buckets = (hashes >> (self._shift + _BUCKET_BITS)).astype(np.uint32)
        starts, rows = cluster_rows(buckets, len(self._multipliers))
        largest_first = np.argsort(~np.diff(starts).astype(np.uint8), kind="stable")
        words, slots = words[rows], np.empty(len(words), np.uint32)
        taken = np.zeros(1 << bits, np.bool_)
        self.is_complete = _find_multipliers(
            words, starts, largest_first, self._shift, self._multipliers, slots, taken
        )
        if self.is_complete:
            self._words[slots], self._numbers[slots] = words, numbers[rows]

    def match(self, words: np.ndarray) -> tuple[Rows, Rows]:
        rows, numbers = np.empty(len(words), np.uint32), np.empty(len(words), np.uint32)
        table = self._multipliers, self._shift, self._words, self._numbers
        found = _match(words.astype(np.int64, copy=False), *table, rows, numbers)
        return rows[:found], numbers[:found]

    def count_matches(self, words: np.ndarray) -> int:
        words = words.astype(np.int64, copy=False)
        return int(_count(words, self._multipliers, self._shift, self._words))


@inline
def _slot(word: int, multipliers: np.ndarray, shift: int) -> np.uint64:
    hash = np.uint64(word) * _GOLDEN_RATIO
    multiplier = np.uint64(multipliers[hash >> np.uint64(shift + _BUCKET_BITS)])
    return (hash * multiplier) >> np.uint64(shift)


@kernel
def _find_multipliers(
    words: np.ndarray,
    starts: Rows,
    buckets: np.ndarray,
    shift: int,
    multipliers: np.ndarray,
    slots: Rows,
    taken: np.ndarray,
) -> bool:
    for bucket in buckets:
        first, end = np.int64(starts[bucket]), np.int64(starts[bucket + 1])
        at, attempt = first, 0
        while at < end:
            slot = _slot(words[at], multipliers, shift)
            if not taken[slot]:
                taken[slot], slots[at] = True, slot
                at += 1
                continue
            for placed in range(first, at):
                taken[slots[placed]] = False
            at, attempt = first, attempt + 1
            if attempt == _ATTEMPTS:
                return False
            multipliers[bucket] = mix(attempt, _GOLDEN_RATIO) | np.uint64(1)
    return True


@kernel
def _match(
    words: np.ndarray,
    multipliers: np.ndarray,
    shift: int,
    slot_words: np.ndarray,
    slot_numbers: Rows,
    rows: Rows,
    numbers: Rows,
) -> int:
    found = np.uint64(0)
    for i in range(len(words)):
        word = words[i]
        slot = _slot(word, multipliers, shift)
        rows[found], numbers[found] = i, slot_numbers[slot]
        found += np.uint64(slot_words[slot] == word)
    return int(found)


@kernel
def _count(words: np.ndarray, multipliers: np.ndarray, shift: int, slot_words: np.ndarray) -> int:
    found = 0
    for i in range(len(words)):
        found += slot_words[_slot(words[i], multipliers, shift)] == words[i]
    return found
