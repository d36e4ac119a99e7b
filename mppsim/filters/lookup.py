"""Probing by table: a byte for each value that a column can hold, or else the bits of a bitmap.

One pass reads the column where it lies, looks each value up, leaves out NULLs and lists the rows.
"""

import numpy as np

from mppsim.columns.rows import Rows, append_eight, eight_flags
from mppsim.columns.vector import Vector
from mppsim.filters.base import HIGHEST, LOWEST, Filter
from mppsim.filters.exact import Bitmap
from mppsim.kernels.jit import Kernel, inline, kernel

# A byte a value is read in two thirds of the time of a bit, while the table stays in the cache.
MOST_VALUES = 2**16

_NO_NULLS = np.empty(0, np.uint8)


class Lookup:
    """Of a filter on one ordinal column, for values from `low` to `high`."""

    def __init__(self, filter: Filter, low: int = LOWEST, high: int = HIGHEST) -> None:
        """Only a bitmap serves for more than `MOST_VALUES`."""
        self.filter = filter
        self.low, self.high = low, high
        if high - low < MOST_VALUES:
            self._first, self._kernels = low, _BYTE_KERNELS
            self._table = filter.may_contain(np.arange(high - low + 1) + low).view(np.uint8)
        else:
            assert isinstance(filter, Bitmap)
            self._first, self._kernels = filter.shape.census.low & ~63, _BIT_KERNELS
            bits = filter.data
            self._table = np.append(bits, np.uint64(0)) if bits[-1] >> np.uint64(63) else bits

    def select(self, column: Vector, chosen: Rows | slice) -> Rows:
        """Which of the column's `chosen` rows, counted from 0, pass and are not NULL."""
        values, (of_all, of_some) = column.values, self._kernels
        nulls = _NO_NULLS if column.nulls is None else column.nulls.view(np.uint8)
        if isinstance(chosen, slice):
            rows = np.empty(chosen.stop - chosen.start + 1, np.uint32)
            return rows[: of_all(self._table, self._first, values[chosen], nulls[chosen], rows)]
        rows = np.empty(len(chosen) + 1, np.uint32)
        return rows[: of_some(self._table, self._first, values, nulls, chosen, rows)]


@inline
def _byte(table: np.ndarray, offset: int) -> np.uint64:
    return np.uint64(table[np.uint64(offset)])


@inline
def _bit(table: np.ndarray, offset: int) -> np.uint64:
    """The last bit is clear, and answers for every value outside the table."""
    place = min(np.uint64(offset), np.uint64(64 * len(table) - 1))
    return (table[place >> np.uint64(6)] >> (place & np.uint64(63))) & np.uint64(1)


def _selecting(answer: Kernel) -> tuple[Kernel, Kernel]:
    """Kernels that fill `rows` and return their count. `nulls` may be empty."""

    @kernel
    def look_up_all(
        table: np.ndarray, first: int, values: np.ndarray, nulls: np.ndarray, rows: Rows
    ) -> int:
        count, whole = np.uint64(0), len(values) // 8
        for group in range(whole):
            byte = np.uint64(0)
            for step in range(8):
                value = values[np.uint64(8 * group + step)]
                byte |= answer(table, value - first) << np.uint64(step)
            if len(nulls):
                byte &= ~eight_flags(nulls, group)
            count = append_eight(rows, count, byte, group)
        for row in range(8 * whole, len(values)):
            rows[count] = row
            if not (len(nulls) and nulls[row]):
                count += answer(table, values[row] - first)
        return int(count)

    @kernel
    def look_up_some(
        table: np.ndarray,
        first: int,
        values: np.ndarray,
        nulls: np.ndarray,
        chosen: Rows,
        rows: Rows,
    ) -> int:
        count = np.uint64(0)
        for at in range(len(chosen)):
            rows[count] = at
            count += answer(table, values[chosen[at]] - first)
        if not len(nulls):
            return int(count)
        kept = np.uint64(0)
        for at in range(count):
            rows[kept] = row = rows[at]
            kept += np.uint64(nulls[chosen[row]] == 0)
        return int(kept)

    return look_up_all, look_up_some


_BYTE_KERNELS, _BIT_KERNELS = _selecting(_byte), _selecting(_bit)
