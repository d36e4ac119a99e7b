"""This database's statistics, as they would be with the target's table sizes."""

import dataclasses
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.exchange.port import ClusterShape
from mppsim.plan.tables import Catalog, ColumnStatistics, Table, TableColumn, TableStatistics
from mppsim.prediction.occupancy import draws_behind, groups_among, possible_groups

_UNIQUE = 0.9  # distinct values for each row; a sketch may count 5% too few
_GROWING = 0.1  # with more, PostgreSQL too takes the distinct values to grow with the table
_GROWING_SERIAL = 0.01  # the same for a serial number, such as that of each item's order
_FEW_VALUES, _MANY_VALUES = 50, 2000
_LEAST_REFERENCED, _MOSTLY_REFERENCED = 0.05, 0.45  # shares of a key's values in a foreign key
_LEAST_REACH = 0.8  # of the key's range; serial numbers all start alike, so less proves nothing


class ScaledCatalog:
    """A `Catalog` for planning. All but the sizes comes from the real one."""

    def __init__(
        self, real: Catalog, tables: Collection[Table], scale: float, cluster: ClusterShape
    ) -> None:
        """`tables`: the users' own, which are the ones that have another size on the target."""
        self.real, self.cluster, self.segments = real, cluster, cluster.segments
        self._scaled = {
            table.oid: _Scaled(self, table, real.statistics(table.oid), self._scale(table, scale))
            for table in tables
        }
        self.is_scaled = any(each.rows != each.real.rows for each in self._scaled.values())

    def _scale(self, table: Table, scale: float) -> float:
        """A partition grows as the nearest table above it that has a size of its own."""
        while table.parent is not None:
            table = self.real.table(table.parent)
            if table.target_rows is not None:
                return table.target_rows / max(self.real.statistics(table.oid).rows, 1)
        return scale

    def statistics(self, oid: int) -> TableStatistics:
        scaled = self._scaled.get(oid)
        return scaled if scaled and self.is_scaled else self.real.statistics(oid)

    def keys(self, schema: str) -> Iterator["_Key"]:
        whole = (t for t in self._scaled.values() if t.table.parent is None)
        return (t.key for t in whole if t.table.schema == schema and t.key)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)


class _Key(NamedTuple):
    """A table's first column of unique integers, which others may refer to."""

    values: ColumnStatistics
    growth: float
    names: tuple[str, str]  # that a foreign key's name might contain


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
    def key(self) -> _Key | None:
        for at, column in enumerate(self.table.columns):
            values = self.real.column(at) if column.type.is_integer else None
            if values and values.distinct >= _UNIQUE * self.real.rows > 0:
                # s_nationkey refers to n_nationkey, and shop_id to shops.id.
                table = self.table.name.removesuffix("s")
                own = column.name.partition("_")[2]
                return _Key(values, self.growth, (table, own if len(own) > 3 else table))
        return None

    def column(self, position: int) -> ColumnStatistics:
        if position not in self._columns:
            real = self.real.column(position)
            distinct, stretch = self._distinct(position, real)
            distinct = min(distinct, self.rows * (1 - real.null_share))
            stretch = stretch or max(distinct, 1) / max(real.distinct, 1)
            # A stand-in's keys are drawn from the target's whole range already.
            stretch = 1.0 if self.table.stand_in else stretch
            self._columns[position] = dataclasses.replace(real, distinct=distinct, stretch=stretch)
        return self._columns[position]

    def _distinct(self, position: int, real: ColumnStatistics) -> tuple[float, float | None]:
        """A key grows with its table, a foreign key with the one that it refers to.

        Also returns how many times wider the range is, unless it grows as the values do.
        """
        if position < 0:
            return self.rows, None
        column = self.table.columns[position]
        if column.target_distinct is not None:
            return column.target_distinct, None
        if column.type.is_integer and not (self.key and real is self.key.values):
            keys = self._catalog.keys(self.table.schema)
            referred = [(k.values.distinct, k.growth) for k in keys if _refers_to(column, real, k)]
            if referred:
                return self._referring(real.distinct, *min(referred))
        share = real.distinct / max(self.real.rows * (1 - real.null_share), 1)
        if share < _UNIQUE and real.distinct < _FEW_VALUES:  # picked from a list, such as a state
            possible = possible_groups(self.real.rows, max(real.distinct, 1))
            return max(groups_among(self.rows, possible), 1), None
        is_serial = column.type.is_integer and real.distinct >= _MANY_VALUES > abs(real.low or 0)
        grows = share > (_GROWING_SERIAL if is_serial else _GROWING)
        return real.distinct * (self.growth if grows else 1), None

    def _referring(self, used: float, keys: float, growth: float) -> tuple[float, float]:
        """A foreign key that uses few of the keys here uses more of them with more rows."""
        if used >= _MOSTLY_REFERENCED * keys:
            return used * growth, growth
        return groups_among(draws_behind(used, keys) * self.growth, keys * growth), growth


def _refers_to(named: TableColumn, column: ColumnStatistics, referred: _Key) -> bool:
    """Whether the column holds only the key's values, and its name or its range fits."""
    key, is_named = referred.values, any(name in named.name for name in referred.names)
    if not is_named and key.distinct < _MANY_VALUES:  # months do not refer to twelve shops
        return False
    if not _LEAST_REFERENCED * key.distinct <= column.distinct <= key.distinct / _UNIQUE:
        return False
    if column.low is None or column.high is None or key.low is None or key.high is None:
        return False
    if not is_named and column.high - column.low < _LEAST_REACH * (key.high - key.low):
        return False
    comparable = column.sketch[column.sketch <= key.sketch[-1]]
    return len(comparable) > 0 and np.isin(comparable, key.sketch).mean() > 0.95
