"""Finding one value in a stored column of integers without reading all of it."""

import threading
import time
import weakref
from typing import ClassVar

import numpy as np

from mppsim.columns.batch import Fetchable
from mppsim.columns.rows import Rows

# Sorting a column costs about as much as comparing it this many times.
_SCANS_PER_SORT = 128

# With more matches than this, scanning for them is hardly slower than fetching them.
_MOST_MATCHES = 1024


class ValueIndex:
    """The column's values in order, and their rows: up to 12 bytes a row, in memory only.

    It is built once the scans that it would have saved have cost as much as building it. A
    process's indexes together keep within `room`: those that were used longest ago are dropped.
    """

    room = 2**60  # bytes
    _built: ClassVar["weakref.WeakSet[ValueIndex]"] = weakref.WeakSet()
    _lock = threading.Lock()

    def __init__(self, column: Fetchable, rows: int) -> None:
        self._column, self._rows = column, rows
        self._bounds = column.take(slice(0, 1)).bounds
        self._rows_scanned = 0
        self._sorted: tuple[np.ndarray, Rows] | None = None
        self._last_use = 0.0

    def find(self, value: int, rows_to_scan: int) -> Rows | None:
        """The rows that hold `value`, and perhaps some NULLs; None if they must be scanned for."""
        if self._bounds is None:
            return None
        low, high = self._bounds
        if self._rows > (high - low + 1) * _MOST_MATCHES:
            return None
        built, self._last_use = self._sorted, time.monotonic()
        if built is None:
            self._rows_scanned += rows_to_scan
            if self._rows_scanned < _SCANS_PER_SORT * self._rows or self._bytes > self.room:
                return None
            built = self._build()
        if not low <= value <= high:
            return np.empty(0, np.uint32)
        values, order = built
        key = values.dtype.type(value)  # a wider key would convert the column
        start, stop = values.searchsorted(key, "left"), values.searchsorted(key, "right")
        return np.sort(order[start:stop]) if stop - start <= _MOST_MATCHES else None

    @property
    def _bytes(self) -> int:
        return 12 * self._rows

    def _build(self) -> tuple[np.ndarray, Rows]:
        with self._lock:
            kept = self._bytes
            for other in sorted(self._built, key=lambda index: -index._last_use):
                kept += other._bytes
                if kept > self.room:
                    other._sorted, other._rows_scanned = None, 0
                    self._built.remove(other)
            values = self._column.take(slice(0, self._rows)).values
            order = values.argsort().astype(np.uint32)
            built = self._sorted = values[order], order
            self._built.add(self)
        return built
