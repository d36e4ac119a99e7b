"""This database's statistics, as they would be with the target's table sizes."""

import dataclasses
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.exchange.port import ClusterShape
from mppsim.plan.tables import Catalog, ColumnStatistics, Table, TableStatistics

_UNIQUE = 0.9  # distinct values for each row; a sketch may count 5% too few
_GROWING = 0.1  # with more, PostgreSQL too takes the distinct values to grow with the table
_LEAST_REFERENCED = 0.45  # the share of a key's values that a foreign key must use


class ScaledCatalog:
    """A `Catalog` for planning. All but the sizes comes from the real one."""

    def __init__(
        self, real: Catalog, tables: Collection[Table], scale: float, cluster: ClusterShape
    ) -> None:
        """`tables`: the users' own, which are the ones that have another size on the target."""
        self.real, self.cluster, self.segments = real, cluster, cluster.segments
        self._scaled = {
            table.oid: _Scaled(self, table, real.statistics(table.oid), scale) for table in tables
        }

    def statistics(self, oid: int) -> TableStatistics:
        scaled = self._scaled.get(oid)
        return scaled if scaled and self.is_scaled else self.real.statistics(oid)

    @cached_property
    def is_scaled(self) -> bool:
        return any(each.rows != each.real.rows for each in self._scaled.values())

    def keys(self, schema: str) -> Iterator[tuple["_Scaled", ColumnStatistics]]:
        """Each table's first column of unique integers, which others may refer to."""
        return ((t, t.key) for t in self._scaled.values() if t.table.schema == schema and t.key)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


class _Scaled:
    def __init__(
        self, catalog: ScaledCatalog, table: Table, real: TableStatistics, scale: float
    ) -> None:
        self.table, self.real = table, real
        self.rows = round(real.rows * scale) if table.target_rows is None else table.target_rows
        self.growth = max(self.rows, 1) / max(real.rows, 1)
        self._catalog = catalog
        self._columns: dict[int, ColumnStatistics] = {}

    @property
    def sample(self) -> Batch:
        return self.real.sample

    @cached_property
    def key(self) -> ColumnStatistics | None:
        integers = (at for at, column in enumerate(self.table.columns) if column.type.is_integer)
        columns = map(self.real.column, integers)
        return next((c for c in columns if c.distinct >= _UNIQUE * self.real.rows > 0), None)

    def column(self, position: int) -> ColumnStatistics:
        if position not in self._columns:
            real = self.real.column(position)
            distinct = min(self._distinct(position, real), self.rows * (1 - real.null_share))
            # A stand-in's keys are drawn from the target's whole range already.
            stretch = 1.0 if self.table.stand_in else max(distinct, 1) / max(real.distinct, 1)
            self._columns[position] = dataclasses.replace(real, distinct=distinct, stretch=stretch)
        return self._columns[position]

    def _distinct(self, position: int, real: ColumnStatistics) -> float:
        """A key grows with its table, a foreign key with the one that it refers to."""
        if position < 0:
            return self.rows
        column = self.table.columns[position]
        if column.target_distinct is not None:
            return column.target_distinct
        if real is not self.key and column.type.is_integer:
            keys = self._catalog.keys(self.table.schema)
            referred = [(key.distinct, it.growth) for it, key in keys if _refers_to(real, key)]
            if referred:
                return real.distinct * min(referred)[1]
        share = real.distinct / max(self.real.rows * (1 - real.null_share), 1)
        return real.distinct * (self.growth if share > _GROWING else 1)


def _refers_to(column: ColumnStatistics, key: ColumnStatistics) -> bool:
    """Whether the column holds only the key's values, and a good part of them."""
    if not _LEAST_REFERENCED * key.distinct <= column.distinct <= key.distinct / _UNIQUE:
        return False
    comparable = column.sketch[column.sketch <= key.sketch[-1]]
    return len(comparable) > 0 and np.isin(comparable, key.sketch).mean() > 0.95
