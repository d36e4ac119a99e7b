"""Numbering words that arrive in ascending order, as from a table stored in key order."""

import numpy as np

from mppsim.columns.rows import Rows
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import is_sorted
from mppsim.kernels.jit import kernel


class SortedRuns:
    """Needs no table: in sorted input, a word is new exactly if it differs from the one before."""

    def __init__(self) -> None:
        self._count = 0
        self._last: int | None = None

    def insert(self, column: Vector) -> tuple[Rows, Rows] | None:
        """Like a table's `insert`. None, and no change, if the order breaks or a NULL comes."""
        words, first = column.values, int(column.values[0])
        continues = self._last is None or self._last <= first
        if column.nulls is not None or not continues or not is_sorted(words):
            return None
        numbers, new_rows = np.empty(len(words), np.uint32), np.empty(len(words), np.uint32)
        before = ~first if self._last is None else self._last
        added = _number_runs(words, before, self._count, numbers, new_rows)
        self._count, self._last = self._count + added, int(words[-1])
        return numbers, new_rows[:added]


@kernel
def _number_runs(words: np.ndarray, before: int, count: int, numbers: Rows, new_rows: Rows) -> int:
    added = 0
    for i in range(len(words)):
        word = int(np.int64(words[i]))
        new_rows[np.uint64(added)] = i
        added += word != before
        numbers[i] = count + added - 1
        before = word
    return added
