"""Choosing the form in which a column is stored, and its min/max by block."""

import msgspec
import numpy as np

from mppsim.columns.dense_set import Members
from mppsim.columns.masks import Mask
from mppsim.columns.pool import SHORT_STRING, Pool
from mppsim.columns.rows import Rows
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.kernels.jit import kernel
from mppsim.storage.arrays import Plain, RowNumbers, Runs, StoredArray, store_integers
from mppsim.storage.bit_packing import Packed
from mppsim.storage.words import Words
from mppsim.values.text import as_dictionary, pool_of

# Small enough to skip most of a clustered column, large enough to test a file's blocks at once.
BLOCK_ROWS = 8192

# Below this many rows a string, a dictionary saves too little to pay for building it.
_ROWS_PER_DICTIONARY_ENTRY = 4

# The least and the greatest value in each block. A block of only NULLs has its low above its high.
Zones = tuple[np.ndarray, np.ndarray]


class StoredVector(msgspec.Struct, tag="vector"):
    """A vector whose arrays are in stored forms. If they are integers, it is a `StoredIntegers`."""

    values: StoredArray
    nulls: Packed | None
    scale: int = 0
    pool: Pool | None = None
    bounds: tuple[int, int] | None = None
    width: int = 1

    @property
    def longest(self) -> int:
        return 0 if self.pool is None else self.pool.longest

    def take(self, rows: Rows | slice) -> Vector:
        nulls = self.nulls.take(rows) if self.nulls else None
        return Vector(self.values.take(rows), nulls, self.scale, self.pool, self.bounds)

    def mask(self, members: Members, rows: slice) -> Mask:
        if isinstance(self.values, Runs):
            mask = self.values.mask(lambda values: members.mask(values, self.bounds), rows)
        else:
            mask = members.mask(self.values.take(rows), self.bounds)
        if self.nulls:
            nulls = self.nulls.data.view(np.uint64)[rows.start // 64 :][: len(mask)]
            mask[: len(nulls)] &= ~nulls
        return mask


StoredColumn = StoredVector | Words


def encode(vector: Vector, type: SqlType, distinct: float) -> tuple[StoredColumn, Zones | None]:
    """`vector` in its stored form, given an estimate of its distinct values."""
    if vector.nulls is not None and not vector.nulls.any():
        vector = vector.with_nulls(None)
    nulls = None if vector.nulls is None else Packed.of(vector.nulls, 0, 1)
    if type.is_text:
        if distinct * _ROWS_PER_DICTIONARY_ENTRY <= len(vector) or _repeats_long_strings(vector):
            vector = as_dictionary(vector)
            last = len(pool_of(vector)) - 1
            codes = store_integers(vector.values.astype(narrowest_dtype(0, last)), 0, last)
            return StoredVector(codes, nulls, pool=vector.pool), None
        pool = pool_of(vector).take(vector.values)
        return Words.of(pool, nulls) or StoredVector(RowNumbers(), nulls, pool=pool), None
    if type.is_ordinal or (type.kind is Kind.NUMERIC and vector.values.ndim == 1):
        values, bounds, zones = _narrowed(vector)
        stored = store_integers(values, *bounds)
        return StoredVector(stored, nulls, vector.scale, bounds=bounds), zones
    return StoredVector(Plain(vector.values), nulls, vector.scale, width=vector.width), None


def _repeats_long_strings(vector: Vector) -> bool:
    """Whether a copy for each row would take far more room than the strings do now."""
    pool = pool_of(vector)
    return pool.bytes_at(vector.values) > 2 * pool.nbytes + SHORT_STRING * len(vector)


def _narrowed(vector: Vector) -> tuple[np.ndarray, tuple[int, int], Zones]:
    values, nulls = vector.values, vector.nulls
    starts = np.arange(0, len(values), BLOCK_ROWS)
    if nulls is None:
        lows, highs = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        lows, highs = lows.astype(np.int64), highs.astype(np.int64)
    else:
        values = values.astype(np.int64)
        lows, highs = np.empty((2, len(starts)), np.int64)
        _fill_nulls(values, nulls, lows, highs)
    low, high = int(lows.min()), int(highs.max())
    if low > high:
        low = high = int(values[0])
    return values.astype(narrowest_dtype(low, high), copy=False), (low, high), (lows, highs)


@kernel
def _fill_nulls(values: np.ndarray, nulls: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> None:
    """Put the value before it under each NULL, which keeps runs whole, and find the zones."""
    latest = 0
    for row in range(len(values)):
        if not nulls[row]:
            latest = values[row]
            break
    for block in range(len(lows)):
        low, high = np.iinfo(np.int64).max, np.iinfo(np.int64).min
        for row in range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, len(values))):
            value, null = values[np.uint64(row)], nulls[np.uint64(row)]
            low = low if null else min(low, value)
            high = high if null else max(high, value)
            latest = values[np.uint64(row)] = latest if null else value
        lows[block], highs[block] = low, high
