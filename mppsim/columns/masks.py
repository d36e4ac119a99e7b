"""Masks with a bit for each row: bit i of word w is row `64 * w + i`."""

from typing import Any

import numpy as np
from numba import intp, uint64
from numpy.typing import NDArray

from mppsim.kernels.intrinsics import (
    ARRAY,
    ELEMENT,
    INT64,
    address,
    copy_eight_adding,
    count_ones,
    instruction,
    lowest_set_bit,
    splat,
)
from mppsim.kernels.jit import inline, kernel

Mask = NDArray[np.uint64]

# For each byte: where its bits are set, padded to eight places, and how many are.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_PLACES = np.argsort(1 - _BITS, kind="stable").astype(np.uint32).reshape(-1)
SET_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)

# Listing a word's rows may write this far past the last of them.
_SPARE_ROWS = 8

_ONE, _EIGHT, _BYTE = np.uint64(1), np.uint64(8), np.uint64(255)


def empty_mask(rows: int) -> Mask:
    """With two spare words, so that 64 bits can be read from any row on."""
    return np.empty(rows // 64 + 3, np.uint64)


def mask_of_range(values: np.ndarray, low: int, high: int) -> Mask:
    """The integers from `low` to `high`, both included."""
    limit = 1 << (8 * values.itemsize - 1)
    low, high, mask = max(low, -limit), min(high, limit - 1), empty_mask(len(values))
    if low > high:
        mask.fill(0)
    else:
        _mask_range(values, low, high, mask)
    return mask


def mask_of_flags(flags: np.ndarray) -> Mask:
    return mask_of_range(flags.view(np.int8), 1, 1)


@kernel
def intersect(mask: Mask, other: Mask, count: int) -> int:
    """Clear the bits of `mask` that `other` lacks. Returns how many of `count` rows are left."""
    ones, last = np.uint64(0), count // 64
    mask[last] &= (_ONE << np.uint64(count & 63)) - _ONE
    for word in range(last + 1):
        mask[word] &= other[word]
    for word in range(last + 1):
        ones += count_ones(mask[word])
    return int(ones)


def rows_in(mask: Mask, count: int) -> NDArray[np.uint32]:
    """Those of the first `count` rows whose bits are set."""
    rows = np.empty(count + _SPARE_ROWS, np.uint32)
    return rows[: _list_rows(mask, count, rows)]


@instruction(uint64, ARRAY, intp, ELEMENT, ELEMENT)
def _word_of_range(builder: Any, values: Any, at: Any, low: Any, high: Any) -> Any:
    """With SIMD: a bit for each of the 64 values from `at` on, set if it is in the range."""
    lows, widths = splat(builder, low, 64), splat(builder, builder.sub(high, low), 64)
    # Values below `low` wrap around to above the width, so one comparison tests both ends.
    offsets = builder.sub(builder.load(address(builder, values, at, lows.type), align=1), lows)
    return builder.bitcast(builder.icmp_unsigned("<=", offsets, widths), INT64)


@inline
def append_eight(rows: np.ndarray, count: np.uint64, byte: np.uint64, group: int) -> np.uint64:
    """Add the rows of a group whose bits are set, and return the new count. Writes eight."""
    copy_eight_adding(rows, count, _SET_PLACES, byte * _EIGHT, np.uint32(8 * group))
    return count + SET_COUNTS[byte]


@inline
def bits_from(mask: Mask, row: np.uint64) -> np.uint64:
    word, shift = row >> np.uint64(6), row & np.uint64(63)
    return (mask[word] >> shift) | (mask[word + _ONE] << _ONE << (np.uint64(63) - shift))


@kernel
def _mask_range(values: np.ndarray, low: int, high: int, mask: Mask) -> None:
    whole = len(values) // 64
    for word in range(whole):
        mask[word] = _word_of_range(values, 64 * word, low, high)
    mask[whole] = 0
    for row in range(64 * whole, len(values)):
        mask[whole] |= np.uint64(low <= values[row] <= high) << np.uint64(row & 63)


@kernel
def _list_rows(mask: Mask, count: int, rows: np.ndarray) -> int:
    found, words = np.uint64(0), count // 64 + 1
    mask[words - 1] &= (_ONE << np.uint64(count & 63)) - _ONE
    for first in range(0, words, 64):
        # The words that have rows are found first, as a branch for each would be mispredicted.
        filled = np.uint64(0)
        for step in range(min(64, words - first)):
            filled |= np.uint64(mask[np.uint64(first + step)] != 0) << np.uint64(step)
        while filled:
            word = np.uint64(first) + lowest_set_bit(filled)
            bits = mask[word]
            filled &= filled - _ONE
            for step in range(8):
                byte = (bits >> np.uint64(8 * step)) & _BYTE
                found = append_eight(rows, found, byte, 8 * np.int64(word) + step)
    return int(found)
