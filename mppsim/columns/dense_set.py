"""A set of integers from a narrow range, tested by position instead of by hash.

Joins, runtime filters and IN lists all probe one.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mppsim.columns.rows import Rows, append_eight, eight_flags
from mppsim.columns.vector import Vector
from mppsim.kernels.intrinsics import count_ones
from mppsim.kernels.jit import Kernel, inline, kernel
from mppsim.kernels.machine import CACHE_BYTES

# At 128 bits a key, a bitmap with its ranks is as large as a hash table, and still faster.
_BITS_PER_KEY = 128
# A sparser one takes 5 ns to set up for every 64 bits, and saves about 3 ns on every lookup.
_BITS_PER_LOOKUP = 32
_ALWAYS_CHEAP_BITS, _MOST_SPARSE_BITS = 1 << 20, 1 << 28

# A byte is tested in two thirds of the time of a bit, as long as the bytes stay in the cache.
# Selecting also writes its rows, and gains only within the first-level cache.
_MOST_BYTES, MOST_BYTES_TO_SELECT = CACHE_BYTES // 2, 1 << 16
_BYTES_PER_ROW = 8  # the most that one batch repays unpacking

_ONE, _SIX, _LAST_BIT = np.uint64(1), np.uint64(6), np.uint64(63)
_NO_NULLS = np.empty(0, np.uint8)


def is_dense(span: float, keys: float, lookups: float) -> bool:
    """Whether a bitmap over `span` values beats a hash table of the `keys` among them."""
    repaid = min(max(_BITS_PER_LOOKUP * lookups, _ALWAYS_CHEAP_BITS), _MOST_SPARSE_BITS)
    return span <= max(_BITS_PER_KEY * keys, repaid)


class DenseSet:
    """Bit i stands for the value `low + i`. The bits must not change once it has been probed."""

    def __init__(self, bits: np.ndarray, low: int) -> None:
        # A value outside the range is tested against the last bit, which saves a branch. So that
        # bit must be clear, or all such values would count as members.
        self.bits = np.append(bits, np.uint64(0)) if bits[-1] >> _LAST_BIT else bits
        self.low = low

    @classmethod
    def of(cls, chunks: Iterable[np.ndarray], low: int, span: int) -> "DenseSet":
        """Of values that all lie in `range(low, low + span)`."""
        bits = np.zeros(span // 64 + 1, np.uint64)
        for values in chunks:
            set_bits(bits, low, values)
        return cls(bits, low)

    @classmethod
    def full(cls, low: int, span: int) -> "DenseSet":
        bits = np.full(span // 64 + 1, ~np.uint64(0))
        bits[-1] = (1 << span % 64) - 1
        return cls(bits, low)

    def contains(self, values: np.ndarray) -> np.ndarray:
        kernels, table = self._table(len(values), _MOST_BYTES)
        mask = np.empty(len(values), np.bool_)
        kernels.test(table, self.low, values, mask)
        return mask

    def count(self, values: np.ndarray) -> int:
        """How many of the values are members."""
        kernels, table = self._table(len(values), _MOST_BYTES)
        return int(kernels.count_members(table, self.low, values))

    def select(self, column: Vector, chosen: Rows | slice = slice(None)) -> Rows:
        """Which of the column's `chosen` rows, counted from 0, are members and not NULL.

        One pass reads the column where it is stored and writes the selection vector.
        """
        values = column.values
        nulls = _NO_NULLS if column.nulls is None else column.nulls.view(np.uint8)
        if isinstance(chosen, slice):
            values, nulls = values[chosen], nulls[chosen]
            kernels, table = self._table(len(values), MOST_BYTES_TO_SELECT)
            rows = np.empty(len(values) + 1, np.uint32)
            return rows[: kernels.select(table, self.low, values, nulls, rows)]
        kernels, table = self._table(len(chosen), MOST_BYTES_TO_SELECT)
        rows = np.empty(len(chosen) + 1, np.uint32)
        return rows[: kernels.select_among(table, self.low, values, nulls, chosen, rows)]

    def offsets(self, values: np.ndarray) -> Rows:
        """The bit that each value is tested against, if there are fewer than 2**32."""
        offsets = np.empty(len(values), np.uint32)
        _offsets(values, self.low, 64 * len(self.bits), offsets)
        return offsets

    def _table(self, rows: int, most_bytes: int) -> tuple["_Kernels", np.ndarray]:
        if 64 * (len(self.bits) - 1) <= min(most_bytes, _BYTES_PER_ROW * rows):
            return _BYTE_KERNELS, self._bytes
        return _BIT_KERNELS, self.bits

    @cached_property
    def _bytes(self) -> np.ndarray:
        return np.unpackbits(self.bits.view(np.uint8), bitorder="little")


def flagged(values: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """`flags[values]`. A value outside the table gets its last flag."""
    mask = np.empty(len(values), np.bool_)
    _BYTE_KERNELS.test(flags.view(np.uint8), 0, values, mask)
    return mask


@kernel
def set_bits(bits: np.ndarray, low: int, values: np.ndarray) -> None:
    for i in range(len(values)):
        offset = np.uint64(np.int64(values[i]) - low)
        bits[offset >> _SIX] |= _ONE << (offset & _LAST_BIT)


@kernel
def count_bits(bits: np.ndarray) -> int:
    ones = np.uint64(0)
    for i in range(len(bits)):
        ones += count_ones(bits[i])
    return int(ones)


@inline
def _offset(value: int, low: int, size: int) -> np.uint64:
    """A value below `low` wraps around, so one comparison clamps both ends to the last entry."""
    return min(np.uint64(np.int64(value)) - np.uint64(low), np.uint64(size - 1))


@kernel
def _offsets(values: np.ndarray, low: int, size: int, offsets: Rows) -> None:
    for i in range(len(values)):
        offsets[i] = _offset(values[i], low, size)


@inline
def _byte(table: np.ndarray, low: int, value: int) -> np.uint64:
    return np.uint64(table[_offset(value, low, len(table))])


@inline
def _bit(table: np.ndarray, low: int, value: int) -> np.uint64:
    offset = _offset(value, low, 64 * len(table))
    return (table[offset >> _SIX] >> (offset & _LAST_BIT)) & _ONE


class _Kernels(NamedTuple):
    test: Kernel
    count_members: Kernel
    select: Kernel
    select_among: Kernel


def _kernels(is_member: Kernel) -> _Kernels:
    """The loops, for a table of bits or of bytes. Empty `nulls` mean that no row is NULL."""

    def test(table: np.ndarray, low: int, values: np.ndarray, mask: np.ndarray) -> None:
        for row in range(len(values)):
            mask[row] = is_member(table, low, values[row])

    def count_members(table: np.ndarray, low: int, values: np.ndarray) -> int:
        found, groups = np.uint64(0), len(values) // 8
        for group in range(groups):
            for step in range(8):  # unrolled by the compiler
                found += is_member(table, low, values[np.uint64(8 * group + step)])
        for row in range(8 * groups, len(values)):
            found += is_member(table, low, values[row])
        return int(found)

    def select(
        table: np.ndarray, low: int, values: np.ndarray, nulls: np.ndarray, rows: Rows
    ) -> int:
        found, groups = np.uint64(0), len(values) // 8
        for group in range(groups):
            passing = np.uint64(0)  # a bit for each of eight rows
            for step in range(8):
                value = values[np.uint64(8 * group + step)]
                passing |= is_member(table, low, value) << np.uint64(step)
            if len(nulls):
                passing &= ~eight_flags(nulls, group)
            found = append_eight(rows, found, passing, group)
        for row in range(8 * groups, len(values)):
            rows[found] = row
            if not (len(nulls) and nulls[row]):
                found += is_member(table, low, values[row])
        return int(found)

    def select_among(
        table: np.ndarray, low: int, values: np.ndarray, nulls: np.ndarray, chosen: Rows, rows: Rows
    ) -> int:
        found = np.uint64(0)
        for at in range(len(chosen)):
            rows[found] = at
            found += is_member(table, low, values[chosen[at]])
        if not len(nulls):
            return int(found)
        kept = np.uint64(0)
        for at in range(found):
            rows[kept] = row = rows[at]
            kept += np.uint64(nulls[chosen[row]] == 0)
        return int(kept)

    return _Kernels(kernel(test), kernel(count_members), kernel(select), kernel(select_among))


_BYTE_KERNELS, _BIT_KERNELS = _kernels(_byte), _kernels(_bit)
