"""The form in which a column is stored: narrow integers, dictionaries, and min/max by block."""

import numpy as np

from mppsim.columns.pool import SHORT_STRING
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.kernels.jit import kernel
from mppsim.values.text import as_dictionary, pool_of

# Small enough to skip most of a clustered column, large enough to test a file's blocks at once.
BLOCK_ROWS = 8192

# Below this many rows a string, a dictionary saves too little to pay for building it.
_ROWS_PER_DICTIONARY_ENTRY = 4

# The least and the greatest value in each block. A block of only NULLs has its low above its high.
Zones = tuple[np.ndarray, np.ndarray]


def encode(vector: Vector, type: SqlType, distinct: float) -> tuple[Vector, Zones | None]:
    """`vector` in its stored form, given an estimate of its distinct values."""
    if vector.nulls is not None and not vector.nulls.any():
        vector = vector.with_nulls(None)
    if type.is_text:
        if distinct * _ROWS_PER_DICTIONARY_ENTRY <= len(vector) or _repeats_long_strings(vector):
            return _with_dictionary(vector), None
        return Vector.of_pool(pool_of(vector).take(vector.values), len(vector), vector.nulls), None
    if type.is_ordinal or (type.kind is Kind.NUMERIC and vector.values.ndim == 1):
        return _narrowed(vector)
    return vector, None


def _repeats_long_strings(vector: Vector) -> bool:
    """Whether a copy for each row would take far more room than the strings do now."""
    pool = pool_of(vector)
    return pool.bytes_at(vector.values) > 2 * pool.nbytes + SHORT_STRING * len(vector)


def _with_dictionary(vector: Vector) -> Vector:
    vector = as_dictionary(vector)
    codes = vector.values.astype(narrowest_dtype(0, len(pool_of(vector)) - 1))
    return Vector(codes, vector.nulls, pool=vector.pool)


def _narrowed(vector: Vector) -> tuple[Vector, Zones]:
    values, nulls = vector.values.astype(np.int64, copy=False), vector.nulls
    lows, highs = np.empty((2, -(-len(values) // BLOCK_ROWS)), np.int64)
    _block_ranges(values, np.zeros(len(values), np.bool_) if nulls is None else nulls, lows, highs)
    low, high = int(lows.min()), int(highs.max())
    if low > high:
        low = high = 0
    if nulls is not None:
        values = np.where(nulls, low, values)
    narrow = values.astype(narrowest_dtype(low, high), copy=False)
    return Vector(narrow, nulls, vector.scale, bounds=(low, high)), (lows, highs)


@kernel
def _block_ranges(
    values: np.ndarray, nulls: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> None:
    for block in range(len(lows)):
        low, high = np.iinfo(np.int64).max, np.iinfo(np.int64).min
        for row in range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, len(values))):
            value, null = values[np.uint64(row)], nulls[np.uint64(row)]
            low = low if null else min(low, value)
            high = high if null else max(high, value)
        lows[block], highs[block] = low, high
