"""Finding one value in a stored column of integers without reading all of it."""

import threading
import time
import weakref
from typing import ClassVar

import numpy as np

from mppsim.columns.rows import Rows
from mppsim.columns.vector import Vector

# Sorting a column costs about as much as comparing it this many times.
_SCANS_PER_SORT = 128

# With more matches than this, scanning for them is hardly slower than fetching them.
_MOST_MATCHES = 1024


class ValueIndex:
    """The column's rows in the order of their values: 8 bytes a row, in memory only.

    It is built once the scans that it would have saved have cost as much as building it. A
    process's indexes together keep within `room`: those that were used longest ago are dropped.
    """

    room = 2**60  # bytes
    _built: ClassVar["weakref.WeakSet[ValueIndex]"] = weakref.WeakSet()
    _lock = threading.Lock()

    def __init__(self, column: Vector) -> None:
        self._values = column.values
        self._low, self._high = column.known_bounds()
        self._rows_scanned = 0
        self._order: np.ndarray | None = None
        self._last_use = 0.0

    def find(self, value: int, rows_to_scan: int) -> Rows | None:
        """The rows that hold `value`, and perhaps some NULLs; None if they must be scanned for."""
        values = self._values
        if len(values) > (self._high - self._low + 1) * _MOST_MATCHES:
            return None
        order, self._last_use = self._order, time.monotonic()
        if order is None:
            self._rows_scanned += rows_to_scan
            if self._rows_scanned < _SCANS_PER_SORT * len(values) or self._bytes > self.room:
                return None
            order = self._build()
        if not self._low <= value <= self._high:
            return np.empty(0, np.uint32)
        key = values.dtype.type(value)  # a wider key would convert the column
        start, stop = (
            values.searchsorted(key, "left", order),
            values.searchsorted(key, "right", order),
        )
        return (
            np.sort(order[start:stop]).astype(np.uint32) if stop - start <= _MOST_MATCHES else None
        )

    @property
    def _bytes(self) -> int:
        return 8 * len(self._values)

    def _build(self) -> np.ndarray:
        with self._lock:
            kept = self._bytes
            for other in sorted(self._built, key=lambda index: -index._last_use):
                kept += other._bytes
                if kept > self.room:
                    other._order, other._rows_scanned = None, 0
                    self._built.remove(other)
            order = self._order = self._values.argsort()
            self._built.add(self)
        return order
