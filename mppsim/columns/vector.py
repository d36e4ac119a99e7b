"""One column of some rows."""

from collections.abc import Callable

import numpy as np

from mppsim.columns.pool import SHORT_STRING, Pool
from mppsim.columns.rows import Rows, first_rows, gather
from mppsim.kernels.jit import kernel

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1

_SMALL_POOL_BYTES = 1 << 20


class Vector:
    """Values with their NULL flags. The arrays are contiguous and never written once shared.

    - Integers, times and numerics are signed integers of any width that holds them.
    - A numeric is `values / 10**scale`. A wide one has five words a row; see `numeric`.
    - An interval has three words a row.
    - Text is signed codes into `pool`, so that moving rows never copies strings.

    What lies under a NULL means nothing, but is a valid code and within `bounds`.
    """

    __slots__ = ("bounds", "nulls", "pool", "scale", "values")

    def __init__(
        self,
        values: np.ndarray,
        nulls: np.ndarray | None = None,
        scale: int = 0,
        pool: Pool | None = None,
        bounds: tuple[int, int] | None = None,
    ) -> None:
        self.values = values
        self.nulls = nulls  # True where NULL; None if there is none
        self.scale = scale
        self.pool = pool
        self.bounds = bounds  # no integer in `values` lies outside these, where known

    @classmethod
    def of_pool(cls, pool: Pool, count: int, nulls: np.ndarray | None = None) -> "Vector":
        """Text whose row i is the pool's string i."""
        return cls(first_rows(count).view(np.int32), nulls, 0, pool)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return 1 if self.values.ndim == 1 else int(self.values.shape[1])

    @property
    def longest(self) -> int:
        return 0 if self.pool is None else self.pool.longest

    def take(self, rows: Rows | slice) -> "Vector":
        nulls = self.nulls
        if isinstance(rows, slice):
            values = self.values[rows]
            nulls = None if nulls is None else nulls[rows]
        else:
            values = gather(self.values, rows)
            nulls = None if nulls is None else gather(nulls, rows)
        return Vector(values, nulls, self.scale, self.pool, self.bounds)

    def with_nulls(self, nulls: np.ndarray | None) -> "Vector":
        return Vector(self.values, nulls, self.scale, self.pool, self.bounds)

    def rearranged(self, move: Callable[[np.ndarray], np.ndarray]) -> "Vector":
        """With `move`, which only reorders or repeats rows, applied to values and NULL flags."""
        nulls = None if self.nulls is None else move(self.nulls)
        return Vector(move(self.values), nulls, self.scale, self.pool, self.bounds)

    def known_bounds(self) -> tuple[int, int]:
        """Bounds of an integer vector, measured if they are not known."""
        if self.bounds is None:
            self.bounds = extremes(self.values) if len(self.values) else (0, 0)
        return self.bounds

    def compact(self) -> "Vector":
        """The same values, holding on to no more strings, or bytes, than the rows have.

        Rows that share a long string go on sharing it.
        """
        pool, rows = self.pool, len(self.values)
        if pool is None:
            return self
        size = pool.bytes_at(self.values)
        if size > SHORT_STRING * rows:
            used, codes = np.unique(self.values, return_inverse=True)
            if len(used) == len(pool):
                return self
            return Vector(codes.astype(np.int32), self.nulls, 0, pool.take(used))
        if len(pool) <= rows and pool.nbytes <= size:
            return self
        return Vector.of_pool(pool.take(self.values), rows, self.nulls)

    def detached(self) -> "Vector":
        """For keeping: a few rows must not keep a large pool of long strings in memory."""
        pool = self.pool
        if pool is None or pool.nbytes < max(SHORT_STRING // 2 * len(pool), _SMALL_POOL_BYTES):
            return self
        return self.compact() if 4 * pool.bytes_at(self.values) < pool.nbytes else self


def either_null(left: np.ndarray | None, right: np.ndarray | None) -> np.ndarray | None:
    if left is None or right is None:
        return right if left is None else left
    return left | right


def narrowest_dtype(low: int, high: int) -> np.dtype:
    """The smallest signed integer type that holds both bounds."""
    bits = max(high, ~low).bit_length()
    return np.dtype("i1" if bits < 8 else "i2" if bits < 16 else "i4" if bits < 32 else "i8")


@kernel
def extremes(values: np.ndarray) -> tuple[int, int]:
    """The least and the greatest of at least one integer."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    return low, high
