"""Finding one value in a stored column of integers without reading all of it."""

import numpy as np

from mppsim.columns.rows import Rows
from mppsim.columns.vector import Vector

# Sorting a column costs about as much as comparing it this many times.
_SCANS_PER_SORT = 128

# With more matches than this, scanning for them is hardly slower than fetching them.
_MOST_MATCHES = 1024


class ValueIndex:
    """The column's rows in the order of their values: 8 bytes a row, in memory only.

    It is built once the scans that it would have saved have cost as much as building it.
    """

    def __init__(self, column: Vector) -> None:
        self._values = column.values
        self._low, self._high = column.known_bounds()
        self._rows_scanned = 0
        self._order: np.ndarray | None = None

    def find(self, value: int, rows_to_scan: int) -> Rows | None:
        """The rows that hold `value`, and perhaps some NULLs; None if they must be scanned for."""
        values = self._values
        if len(values) > (self._high - self._low + 1) * _MOST_MATCHES:
            return None
        if self._order is None:
            self._rows_scanned += rows_to_scan
            if self._rows_scanned < _SCANS_PER_SORT * len(values):
                return None
            self._order = values.argsort()
        if not self._low <= value <= self._high:
            return np.empty(0, np.uint32)
        key, order = values.dtype.type(value), self._order  # a wider key would convert the column
        start, stop = (
            values.searchsorted(key, "left", order),
            values.searchsorted(key, "right", order),
        )
        return (
            np.sort(order[start:stop]).astype(np.uint32) if stop - start <= _MOST_MATCHES else None
        )
