"""Estimates for a remote table. The source counts over its first rows and sends only the counts."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars
from mppsim.federation.dialects.base import Dialect
from mppsim.federation.relations import read_column, table_reference
from mppsim.plan.remote import RemoteTable
from mppsim.plan.tables import ColumnStatistics

_ROWS_COUNTED = 10_000
_UNKNOWN_ROWS = 1_000_000
_TEXT_BYTES = 16
_MOST_COLUMNS = 500  # sources limit the length of a select list


def counted_positions(table: RemoteTable) -> list[int]:
    return [at for at, reading in enumerate(table.readings) if reading.comparable][:_MOST_COLUMNS]


def statistics_query(table: RemoteTable, positions: Sequence[int], dialect: Dialect) -> exp.Select:
    """Returns the rows counted, then each column's values and distinct values."""
    columns = [read_column(table, at, "t", dialect).as_(f"c{at}") for at in positions]
    columns = columns or [exp.convert(1).as_("c")]
    first_rows = exp.select(*columns).from_(table_reference(table, "t")).limit(_ROWS_COUNTED)
    counts = [f"COUNT({distinct}c{at})" for at in positions for distinct in ("", "DISTINCT ")]
    named = [f"{count} AS n{at}" for at, count in enumerate(["COUNT(*)", *counts])]
    return exp.select(*named).from_(first_rows.subquery("s"))


class RemoteStatistics:
    """A `plan.tables.TableStatistics` with an empty sample."""

    def __init__(self, table: RemoteTable, positions: Sequence[int], counts: Sequence[int]) -> None:
        self._types = [column.type for column in table.columns]
        self._counted = counts[0]
        self._columns = {at: counts[1 + 2 * n : 3 + 2 * n] for n, at in enumerate(positions)}
        self.sample = Batch(0, {at: from_scalars([], type) for at, type in enumerate(self._types)})
        self.rows = self._counted
        if self._counted == _ROWS_COUNTED:
            self.rows = max(self._counted, int(table.rows) if table.rows > 0 else _UNKNOWN_ROWS)

    def column(self, position: int) -> ColumnStatistics:
        values, distinct = self._columns.get(position, (self._counted, self._counted))
        share, type = values / max(self._counted, 1), self._types[position]
        if self.rows > self._counted:
            distinct = _domain_size(values, distinct, int(self.rows * share))
        width = _TEXT_BYTES if type.is_text else type.dtype.itemsize
        return ColumnStatistics(1 - share, distinct, None, None, width, np.empty(0, np.uint64))


def _domain_size(draws: int, distinct: int, most: int) -> int:
    """How many equally likely values it takes for so many draws to show so many."""
    sizes = range(max(distinct, 1), most)
    return sizes.start + bisect_left(
        sizes, distinct, key=lambda size: round(-size * math.expm1(-draws / size))
    )
