"""Probing a bitmap. Where sorted rows meet few keys, the keys are looked for among the rows."""

import numpy as np

from mppsim.kernels.intrinsics import count_ones
from mppsim.kernels.jit import inline, kernel

_ONE, _SIX, _LAST_BIT = np.uint64(1), np.uint64(6), np.uint64(63)
_STRETCH = 1024  # rows that are judged together
_GLANCE = 8  # rows that show most unsorted stretches for what they are
# A binary search costs as much as probing so many rows.
_ROWS_A_SEARCH = 24


@kernel
def probe_bits(bits: np.ndarray, first: int, words: np.ndarray, passes: np.ndarray) -> None:
    """Set `passes` to whether each word's bit is set; bit 0 stands for the value `first`."""
    for start in range(0, len(words), _STRETCH):
        stretch, answers = words[start : start + _STRETCH], passes[start : start + _STRETCH]
        low, high = _offset(stretch[0], first) >> _SIX, _offset(stretch[-1], first) >> _SIX
        if (
            low <= high < min(np.uint64(len(bits)), low + np.uint64(_STRETCH // 2))
            and _is_sorted(stretch[:_GLANCE])
            and _ROWS_A_SEARCH * _ones(bits[low : high + _ONE]) < len(stretch)
            and _is_sorted(stretch)
        ):
            _search_rows(bits[low : high + _ONE], first + np.int64(low << _SIX), stretch, answers)
        else:
            _probe_rows(bits, first, stretch, answers)


@inline
def _offset(word: int, first: int) -> np.uint64:
    return np.uint64(np.int64(word)) - np.uint64(first)


@inline
def _is_sorted(words: np.ndarray) -> bool:
    falls = False
    for i in range(len(words) - 1):
        falls |= words[np.uint64(i + 1)] < words[np.uint64(i)]
    return not falls


@inline
def _ones(bits: np.ndarray) -> int:
    ones = np.uint64(0)
    for i in range(len(bits)):
        ones += count_ones(bits[i])
    return int(ones)


@inline
def _probe_rows(bits: np.ndarray, first: int, words: np.ndarray, passes: np.ndarray) -> None:
    count = np.uint64(len(bits))
    for i in range(len(words)):
        offset = _offset(words[i], first)
        index = offset >> _SIX
        inside = np.uint64(index < count)
        passes[i] = (bits[index * inside] >> (offset & _LAST_BIT)) & inside


@inline
def _search_rows(bits: np.ndarray, first: int, words: np.ndarray, passes: np.ndarray) -> None:
    for i in range(len(passes)):
        passes[i] = False
    for index in range(len(bits)):
        remaining = bits[index]
        while remaining:
            key = first + 64 * index + np.int64(count_ones(~remaining & (remaining - _ONE)))
            remaining &= remaining - _ONE
            row, size = np.uint64(0), np.uint64(len(words))
            while size > _ONE:
                half = size >> _ONE
                row += half * np.uint64(words[row + half - _ONE] < key)
                size -= half
            while row < np.uint64(len(words)) and words[row] == key:
                passes[row] = True
                row += _ONE
