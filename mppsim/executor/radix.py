"""Sorting unsigned words, most significant digit first."""

import numpy as np

from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.machine import CACHE_BYTES

_FEW_WORDS = 4096  # numpy sorts so many as fast, and needs no compiling
_LEAF = 24  # words that are left to insertion
_CACHED_WORDS = CACHE_BYTES // 16  # they and their spare copy fill the cache
# The width of a digit. For words in the cache, its 4-byte counters may take an eighth of that.
_UNCACHED_BITS, _CACHED_BITS = 8, (CACHE_BYTES // 32).bit_length() - 1


def sort_words(words: np.ndarray, sorted_bits: int) -> None:
    """In place. Words that differ only in their low `sorted_bits` are in order already."""
    if len(words) <= _FEW_WORDS:
        words.sort()
        return
    pending = np.empty((len(words) // _LEAF + 1, 2), np.int64)
    _sort(words, sorted_bits, np.empty_like(words), np.empty(1 << _CACHED_BITS, "u4"), pending)


@inline
def _bit_length(word: np.uint64) -> int:
    length = 0
    while word:
        word, length = word >> np.uint64(1), length + 1
    return length


@inline
def _distribute(words: np.ndarray, shift: int, spare: np.ndarray, ends: np.ndarray) -> None:
    """A stable counting sort by one digit, which leaves where each digit's words end."""
    mask = np.uint64(len(ends) - 1)
    for digit in range(len(ends)):
        ends[digit] = 0
    for i in range(len(words)):
        spare[i] = words[i]
        ends[(words[i] >> np.uint64(shift)) & mask] += 1
    total = 0
    for digit in range(len(ends)):
        ends[digit], total = total, total + ends[digit]
    for i in range(len(words)):
        word = spare[i]
        at = ends[(word >> np.uint64(shift)) & mask]
        ends[(word >> np.uint64(shift)) & mask] = at + 1
        words[at] = word


@inline
def _insertion_sort(words: np.ndarray) -> None:
    """The last two words stay in registers, since few have further to go."""
    second, top = np.uint64(0), words[0]
    for i in range(1, len(words)):
        word, at = words[np.uint64(i)], np.uint64(i)
        lower = min(word, top)
        top = max(word, top)
        words[at], words[at - np.uint64(1)] = top, max(lower, second)
        if lower < second:
            at -= np.uint64(2)
            while at > 0 and words[at - np.uint64(1)] > lower:
                words[at] = words[at - np.uint64(1)]
                at -= np.uint64(1)
            words[at] = lower
        second = max(lower, second)


@kernel
def _sort(
    words: np.ndarray, sorted_bits: int, spare: np.ndarray, counts: np.ndarray, pending: np.ndarray
) -> None:
    pending[0, 0], pending[0, 1], waiting = 0, len(words), 1
    while waiting:
        waiting -= 1
        first = pending[waiting, 0]
        part = words[first : pending[waiting, 1]]
        differing = np.uint64(0)
        for i in range(len(part)):
            differing |= part[i] ^ part[0]
        top = _bit_length(differing)
        if top <= sorted_bits:
            continue
        most = _UNCACHED_BITS if len(part) > _CACHED_WORDS else _CACHED_BITS
        bits = min(most, top - sorted_bits, _bit_length(np.uint64(len(part))) + 1)
        _distribute(part, top - bits, spare, counts[: 1 << bits])
        start = np.int64(0)
        for digit in range(1 << bits):
            end = np.int64(counts[digit])
            if end - start > _LEAF:
                pending[waiting, 0], pending[waiting, 1] = first + start, first + end
                waiting += 1
            start = end
    _insertion_sort(words)
