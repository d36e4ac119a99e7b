"""A set of integers from a narrow range, tested by position instead of by hash.

Joins, runtime filters and IN lists all probe one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import int64

from mppsim.columns.batch import Fetchable
from mppsim.columns.masks import Mask, empty_mask, mask_of_range, rows_in
from mppsim.columns.rows import Rows, length_of
from mppsim.columns.vector import Vector
from mppsim.kernels.intrinsics import ARRAY, ELEMENT, count_ones, instruction
from mppsim.kernels.jit import Kernel, inline, kernel
from mppsim.kernels.machine import CACHE_BYTES, L1_CACHE_BYTES

# At 128 bits a key, a bitmap with its ranks is as large as a hash table, and still faster.
_BITS_PER_KEY = 128
# A sparser one takes 5 ns to set up for every 64 bits, and saves about 3 ns on every lookup.
_BITS_PER_LOOKUP = 32
_ALWAYS_CHEAP_BITS, _MOST_SPARSE_BITS = 1 << 20, 1 << 28

# A byte is tested in two thirds of the time of a bit, as long as the bytes stay in the cache.
# Selecting gains only within the first-level cache.
_MOST_BYTES, _MOST_BYTES_TO_SELECT = CACHE_BYTES // 2, L1_CACHE_BYTES
_BYTES_PER_ROW = 8  # unpacking or copying a table larger than this costs more than a batch gains

_ONE, _SIX, _LAST_BIT = np.uint64(1), np.uint64(6), np.uint64(63)

Bounds = tuple[int, int] | None  # of the values that are tested, where known


def is_dense(span: float, keys: float, lookups: float) -> bool:
    """Whether a bitmap over `span` values beats a hash table of the `keys` among them."""
    repaid = min(max(_BITS_PER_LOOKUP * lookups, _ALWAYS_CHEAP_BITS), _MOST_SPARSE_BITS)
    return span <= max(_BITS_PER_KEY * keys, repaid)


class Members(ABC):
    """Integers that a column can be tested against in any of its stored forms."""

    @abstractmethod
    def mask(self, values: np.ndarray, bounds: Bounds) -> Mask: ...

    def mask_of(self, column: "Vector | StoredIntegers", rows: Rows | slice) -> Mask:
        """Which of those rows are members and not NULL."""
        if not isinstance(column, Vector) and isinstance(rows, slice) and not rows.start % 64:
            return column.mask(self, rows)
        vector = column.take(rows)
        mask = self.mask(vector.values, vector.bounds)
        if vector.nulls is not None:
            mask &= mask_of_range(vector.nulls.view(np.int8), 0, 0)
        return mask

    def select(self, column: "Vector | StoredIntegers", rows: Rows | slice) -> Rows:
        return rows_in(self.mask_of(column, rows), length_of(rows))


class StoredIntegers(Fetchable, Protocol):
    """A column that can be tested without expanding its runs or NULL flags."""

    scale: int
    bounds: Bounds
    nulls: object | None

    def mask(self, members: Members, rows: slice) -> Mask:
        """As `Members.mask_of`, for rows that start at a multiple of 64."""


class Span(Members):
    """All integers from `low` to `high`. Comparing many at once beats any lookup."""

    def __init__(self, low: int, high: int) -> None:
        self._low, self._high = low, high

    def mask(self, values: np.ndarray, bounds: Bounds) -> Mask:
        return mask_of_range(values, self._low, self._high)


class DenseSet(Members):
    """Bit i stands for the value `low + i`. The bits must not change once it has been probed."""

    def __init__(self, bits: np.ndarray, low: int) -> None:
        # A value outside the range is tested against the last bit, which saves a branch. So that
        # bit must be clear, or all such values would count as members.
        self.bits = np.append(bits, np.uint64(0)) if bits[-1] >> _LAST_BIT else bits
        self.low = low
        self._widened = self

    @classmethod
    def of(cls, chunks: Iterable[np.ndarray], low: int, span: int) -> "DenseSet":
        """Of values that all lie in `range(low, low + span)`."""
        bits = np.zeros(span // 64 + 1, np.uint64)
        for values in chunks:
            set_bits(bits, low, values)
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

    def mask(self, values: np.ndarray, bounds: Bounds) -> Mask:
        mask, covering = empty_mask(len(values)), bounds and self._covering(*bounds, len(values))
        members = covering or self
        kernels, table = members._table(len(values), _MOST_BYTES_TO_SELECT)
        (kernels.mask_within if covering else kernels.mask)(table, members.low, values, mask)
        return mask

    def offsets(self, values: np.ndarray) -> Rows:
        """The bit that each value is tested against, if there are fewer than 2**32."""
        offsets = np.empty(len(values), np.uint32)
        _offsets(values, self.low, 64 * len(self.bits), offsets)
        return offsets

    def _covering(self, low: int, high: int, rows: int) -> "DenseSet | None":
        """The same set with a bit for each value from `low` to `high`, so that none needs a check
        of its range. None if so many rows would not repay making it."""
        known = self._widened
        before = max(-((low - known.low) // 64), 0)
        after = max((high - known.low) // 64 + 1 - len(known.bits), 0)
        if self.low % 64:
            return None
        if before or after:
            words = before + len(known.bits) + after
            if 8 * words > _BYTES_PER_ROW * rows:
                return None
            bits = np.zeros(words + 1, np.uint64)
            bits[before : before + len(known.bits)] = known.bits
            known = self._widened = DenseSet(bits, known.low - 64 * before)
        return known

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


@instruction(ELEMENT, ARRAY, int64, int64)
def _entry(builder: Any, table: Any, first: Any, index: Any) -> Any:
    """Of a table whose entries are numbered from `first`. Its address is shifted once a loop."""
    shifted = builder.gep(table, [builder.neg(first)])
    return builder.load(builder.gep(shifted, [index]))


@inline
def _byte_within(table: np.ndarray, low: int, value: int) -> np.uint64:
    return np.uint64(_entry(table, low, value))


@inline
def _bit_within(table: np.ndarray, low: int, value: int) -> np.uint64:
    """`low` is a multiple of 64."""
    return (_entry(table, low >> 6, np.int64(value) >> 6) >> (np.uint64(value) & _LAST_BIT)) & _ONE


class _Kernels(NamedTuple):
    test: Kernel
    count_members: Kernel
    mask: Kernel
    mask_within: Kernel  # for values that all lie within the table


def _mask_kernel(is_member: Kernel) -> Kernel:
    def mask_members(table: np.ndarray, low: int, values: np.ndarray, mask: Mask) -> None:
        whole = len(values) // 64
        for word in range(whole):
            bits = np.uint64(0)
            for group in range(8):
                byte = np.uint64(0)
                for step in range(8):  # unrolled by the compiler
                    value = values[np.uint64(64 * word + 8 * group + step)]
                    byte |= is_member(table, low, value) << np.uint64(step)
                bits |= byte << np.uint64(8 * group)
            mask[word] = bits
        mask[whole] = 0
        for row in range(64 * whole, len(values)):
            mask[whole] |= is_member(table, low, values[row]) << np.uint64(row & 63)

    return kernel(mask_members)


def _kernels(is_member: Kernel, is_member_within: Kernel) -> _Kernels:
    """The loops, for a table of bits or of bytes."""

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

    masks = _mask_kernel(is_member), _mask_kernel(is_member_within)
    return _Kernels(kernel(test), kernel(count_members), *masks)


_BYTE_KERNELS, _BIT_KERNELS = _kernels(_byte, _byte_within), _kernels(_bit, _bit_within)
