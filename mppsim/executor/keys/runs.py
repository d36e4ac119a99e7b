"""Numbering keys that come clustered, which needs no table of all of them."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.combine import concat
from mppsim.columns.rows import BATCH_ROWS, Rows
from mppsim.columns.vector import Vector
from mppsim.executor.keys.packing import Packing, Span
from mppsim.executor.keys.tables import HashTable, never_falls
from mppsim.kernels.jit import kernel

_SAMPLE = 64
_FEW_ROWS = 4096  # for several columns: a table for each smaller batch costs more than it saves


class Runs:
    """While one column never falls, only the keys with its latest value can come again."""

    def __init__(self) -> None:
        self._count = 0
        self._lead: int | None = None  # the column that never falls
        self._open: list[Vector] = []  # the keys that can come again; they have the last numbers

    def insert(self, columns: Sequence[Vector]) -> tuple[Rows, Rows] | None:
        """As for a table, or None once the keys turn out not to be clustered."""
        if self._lead is None:
            self._lead = _choose_lead(columns)
        if self._lead is None or not self._continues(columns[self._lead], self._lead):
            return None
        if len(columns) > 1:
            return self._insert_several(columns, self._lead)
        words = columns[0].values
        numbers, fresh = np.empty(len(words), np.uint32), np.empty(len(words), np.uint32)
        before = int(self._open[0].values[0]) if self._open else ~int(words[0])
        added = _insert_runs(words, before, self._count, numbers, fresh)
        self._count += added
        self._open = [Vector(words[-1:])]
        return numbers, fresh[:added]

    def _continues(self, column: Vector, lead: int) -> bool:
        if self._open and int(column.values[0]) < int(self._open[lead].values[0]):
            return False
        return column.nulls is None and never_falls(column.values)

    def _insert_several(self, columns: Sequence[Vector], lead: int) -> tuple[Rows, Rows] | None:
        """Through a table of this batch alone, which stays in the cache."""
        held = len(self._open[0]) if self._open else 0
        if held:
            columns = [concat(pair) for pair in zip(self._open, columns, strict=True)]
        packing = Packing([Span.of(column) for column in columns])
        if not packing.is_single_word or held > BATCH_ROWS // 16:
            return None
        words = packing.word(columns)
        numbers, fresh = HashTable(len(words) * 3 // 4).insert(words, in_order=True)
        numbers += np.uint32(self._count - held)
        self._count += len(fresh) - held
        leads = columns[lead].values
        last_run = np.uint32(leads.searchsorted(leads[-1]))
        self._open = [column.take(fresh[fresh.searchsorted(last_run) :]) for column in columns]
        return numbers[held:], fresh[held:] - np.uint32(held)


def _choose_lead(columns: Sequence[Vector]) -> int | None:
    if len(columns) == 1:
        return 0
    if len(columns[0]) >= _FEW_ROWS:
        for at, column in enumerate(columns):
            sample = column.values[:_SAMPLE]
            if sample[0] < sample[-1] and never_falls(sample):
                return at
    return None


@kernel
def _insert_runs(words: np.ndarray, before: int, count: int, numbers: Rows, fresh: Rows) -> int:
    added = 0
    for i in range(len(words)):
        word = int(np.int64(words[i]))
        fresh[np.uint64(added)] = i
        added += word != before
        numbers[i] = count + added - 1
        before = word
    return added
