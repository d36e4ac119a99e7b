"""What a table's sample says about one scan."""

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.hashing import key_words
from mppsim.columns.rows import Rows, first_rows, rows_where
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError
from mppsim.executor.context import Environment
from mppsim.executor.expressions import compile_condition
from mppsim.plan.expressions import (
    Call,
    Column,
    Expression,
    Parameter,
    conjunction,
    conjuncts,
    walk,
)
from mppsim.plan.functions import VOLATILE
from mppsim.plan.nodes import Scan
from mppsim.plan.tables import ColumnStatistics, TableStatistics

# The start of a sample is a sample too. The rest is read only if it leaves too few rows.
_FIRST_LOOK_ROWS = 2048
_ENOUGH_SURVIVORS = 32  # good to about a sixth

# Counting sorts the sample, so the count is kept for as long as the statistics are current.
_TUPLE_COUNTS = WeakKeyDictionary[TableStatistics, dict[frozenset[int], float]]()


class ScanSample:
    def __init__(self, scan: Scan, statistics: TableStatistics, env: Environment) -> None:
        self.table = scan.table
        self.statistics = statistics
        self.positions: dict[int, int] = {}  # these two by column id
        self.stored: dict[int, ColumnStatistics] = {}
        for column, position in zip(scan.columns, scan.positions, strict=True):
            self.positions[column.id] = position
            self.stored[column.id] = statistics.column(position)
        self.tested: list[Expression] = []  # the conditions that `survivors` meet
        self.untested: list[Expression] = []
        self.survivors: Rows | None = None  # None if nothing was tested
        self.rows_tested = 0
        for condition in conjuncts(scan.condition):
            (self.tested if self._can_test(condition, env) else self.untested).append(condition)
        if self.tested:
            try:
                self._test(env)
            except SqlError:  # it is for the scan to raise, if it ever reaches that row
                self.tested, self.untested = [], conjuncts(scan.condition)

    @property
    def is_whole_table(self) -> bool:
        return self.rows_tested >= self.statistics.rows

    def surviving_values(self, column: Column) -> Vector:
        """Without the NULLs."""
        first = slice(0, min(_FIRST_LOOK_ROWS, self._batch.rows))
        vector = self._batch[column.id].take(
            first if self.survivors is None else self.survivors[first]
        )
        return vector if vector.nulls is None else vector.take(rows_where(~vector.nulls))

    def distinct_tuples(self, columns: Sequence[Column]) -> float:
        """In the whole table."""
        known = _TUPLE_COUNTS.setdefault(self.statistics, {})
        positions = frozenset([self.positions[column.id] for column in columns])
        if positions not in known:
            known[positions] = self._count_tuples(columns)
        return known[positions]

    def _count_tuples(self, columns: Sequence[Column]) -> float:
        """Judged by how often a tuple recurs in the sample."""
        rows = self.statistics.rows
        if rows < 2 or any(self.positions[column.id] < 0 for column in columns):
            return max(rows, 1)
        vectors = [self._batch[column.id] for column in columns]
        words = np.sort(key_words(vectors, [column.type for column in columns]))
        repeats = int(np.count_nonzero(words[1:] == words[:-1]))
        if len(words) >= rows:
            return len(words) - repeats
        return rows / (1 + 2 * repeats * rows / max(len(words), 1) ** 2)

    @cached_property
    def _batch(self) -> Batch:
        sample = self.statistics.sample
        vectors = {column: sample[at] for column, at in self.positions.items() if at >= 0}
        return Batch(sample.rows, vectors)

    def _can_test(self, condition: Expression, env: Environment) -> bool:
        for part in walk(condition):
            if type(part) is Call and part.function in VOLATILE:
                return False
            if type(part) is Column and self.positions.get(part.id, -1) < 0:
                return False
            if type(part) is Parameter and part.id not in env.parameters:
                return False
        return self.statistics.rows > 0 and self._batch.rows > 0

    def _test(self, env: Environment) -> None:
        select = compile_condition(conjunction(self.tested), env)
        for rows in sorted({min(_FIRST_LOOK_ROWS, self._batch.rows), self._batch.rows}):
            chosen = select(self._batch.take(slice(0, rows)))
            survivors = first_rows(rows) if chosen is None else chosen
            if len(survivors) >= _ENOUGH_SURVIVORS:
                break
        self.survivors, self.rows_tested = survivors, rows
