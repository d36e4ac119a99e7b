"""Matching a dump's statistics with the tables, and reading their values by type."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

import numpy as np

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import TEXT, Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.definitions import Definitions
from mppsim.plan.tables import Relation, Table, UniqueKey
from mppsim.stand_ins.dump import SYSTEM_SCHEMAS, ColumnRow, Dump, TableName
from mppsim.stand_ins.profiles import ColumnProfile, TableProfile, Value
from mppsim.values.parsing import from_text

_ENDS_OF_TIME = {"infinity": "9999-12-31", "-infinity": "0001-01-01"}
_NOT_FINITE = {"NaN", "Infinity", "-Infinity"}
_MERGED_VALUES = 100  # common values and buckets, as ANALYZE keeps by default


def name_of(relation: Relation) -> TableName:
    return TableName(relation.schema, relation.name)


def is_plain(key: UniqueKey, table: Table) -> bool:
    """Whether the generator can keep it unique."""
    is_computed = key.expressions or any(table.columns[at].generated for at in key.columns)
    return key.nulls_are_distinct and not (is_computed or key.where)


class Statistics:
    """A partition's statistics count for its root, which gets all the rows."""

    def __init__(self, dump: Dump, definitions: Definitions) -> None:
        self._tables = {name_of(table): table for table in definitions.tables}
        self._parents = dump.parents | {
            name: name_of(definitions.get(table.parent, Table))
            for name, table in self._tables.items()
            if table.parent
        }
        self._inner = set(self._parents.values())
        self._by_name, self._members = defaultdict(list), defaultdict(list)
        for name in sorted({*self._tables, *self._parents}):
            self._by_name[name.name].append(name)
            self._members[self._root(name)].append(name)
        self._counts = {self._find(name): rows for name, rows in dump.row_counts.items()}
        self._rows: dict[tuple[TableName, str], ColumnRow] = {}
        self.unmatched: set[TableName] = set()
        # A parent has two rows for a column. That with its children wins if they hold its rows.
        for row in sorted(dump.columns, key=self._covers_partitions):
            self._add(row)

    def rows(self, table: Table) -> int:
        """0 if the dump does not say. A parent's own count is often 0 or out of date."""
        leaves = [name for name in self._members[name_of(table)] if name not in self._inner]
        rows = sum(self._counts.get(name, 0) for name in leaves)
        return round(rows or self._counts.get(name_of(table), 0))

    def describes(self, table: Table) -> bool:
        members = self._members[name_of(table)]
        return any((member, c.name) in self._rows for member in members for c in table.columns)

    def profile(self, table: Table) -> TableProfile:
        members = [self._tables[n] for n in self._members[name_of(table)] if n in self._tables]
        not_null = {c.name for each in members for c in each.columns if c.not_null}
        columns = [self._column(table, c.name, c.type) for c in table.columns if not c.generated]
        columns = [replace(c, null_share=0.0) if c.name in not_null else c for c in columns]
        keys = dict.fromkeys(
            tuple(each.columns[at].name for at in key.columns)
            for each in members
            for key in each.unique_keys
            if is_plain(key, each)
        )
        return TableProfile(str(name_of(table)), self.rows(table), columns, list(keys))

    def _column(self, table: Table, name: str, type: SqlType) -> ColumnProfile:
        own = self._rows.get((name_of(table), name))
        parts = [
            (_typed(row, name, type), self._counts[member])
            for member in ([] if own and own.inherited else self._members[name_of(table)])
            if (row := self._rows.get((member, name))) and not row.inherited
            if self._counts.get(member)
        ]
        if parts:
            return _merged(parts) if len(parts) > 1 else parts[0][0]
        return _typed(own, name, type) if own else ColumnProfile(name, type)

    def _root(self, name: TableName) -> TableName:
        return self._root(self._parents[name]) if name in self._parents else name

    def _covers_partitions(self, row: ColumnRow) -> bool:
        return row.inherited == (self._find(row.table) in self._inner)

    def _find(self, name: TableName) -> TableName:
        if name.schema is not None:
            return name
        found = self._by_name[name.name]
        if len(found) > 1:
            message = f'the statistics do not say in which schema their table "{name}" is'
            raise SqlError(SqlState.AMBIGUOUS_ALIAS, message, hint="Export schemaname with them.")
        return found[0] if found else name

    def _add(self, row: ColumnRow) -> None:
        name = self._find(row.table)
        table = self._tables.get(name) or self._tables.get(self._root(name))
        if table is None:
            if not (name.schema or "").startswith(("pg_", *SYSTEM_SCHEMAS)):
                self.unmatched.add(name)
            return
        names = [table.columns[at].name for at in table.declared_positions]
        by_number = dict(enumerate(names, 1))
        column = by_number.get(row.column) if isinstance(row.column, int) else row.column
        if column in names:
            self._rows[name, column] = row
        elif name in self._tables:
            message = f'table "{name}" has no column "{row.column}"'
            raise row.place.malformed(message, "Export the schema and the statistics together.")


def _typed(row: ColumnRow, name: str, type: SqlType) -> ColumnProfile:
    try:
        common: dict[Value, float] = defaultdict(float)
        for value, share in zip(_values(row.common, type), row.common.values(), strict=True):
            if value is not None:
                common[value] += share
        finite = [text for text in row.histogram if type.is_text or text not in _NOT_FINITE]
        histogram = _values(finite, type)
    except SqlError:
        message = f'the statistics of column "{name}" have a value that is not of type {type}'
        raise row.place.malformed(message) from None
    return ColumnProfile(
        name, type, row.distinct, row.null_share, row.width, common, histogram, row.correlation
    )


def _values(texts: Iterable[str], type: SqlType) -> list[Value]:
    """None for a numeric that is not finite, which mppsim cannot hold."""
    items: list[str | None] = list(texts)
    if type.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
        items = [_ENDS_OF_TIME.get(text or "", text) for text in items]
    elif type.kind is Kind.NUMERIC:
        items = [None if text in _NOT_FINITE else text for text in items]
    return to_scalars(from_text(from_scalars(items, TEXT), type, "UTC"), type)


def _merged(parts: Sequence[tuple[ColumnProfile, float]]) -> ColumnProfile:
    """One column's statistics from its partitions', each with its number of rows."""
    first, total = parts[0][0], sum(rows for _, rows in parts)
    key = Decimal if first.type.kind is Kind.NUMERIC else lambda value: value
    shares: dict[Value, float] = defaultdict(float)
    weights: dict[Value, float] = defaultdict(float)  # of what goes into the new histogram
    ranges = []
    for column, rows in parts:
        for value, share in column.common.items():
            shares[value] += share * rows / total
        rest = max(1 - column.null_share - sum(column.common.values()), 0) * rows / total
        for bucket in pairwise(column.histogram):
            for bound in bucket:
                weights[bound] += rest / (len(column.histogram) - 1) / 2
        if values := [key(value) for value in (*column.common, *column.histogram)]:
            ranges.append((min(values), max(values)))

    common = dict(Counter(shares).most_common(_MERGED_VALUES))
    for value in shares.keys() - common.keys():
        weights[value] += shares[value]
    values = sorted(weights, key=key)
    running = np.cumsum([weights[value] for value in values])
    depths = np.linspace(0, sum(weights.values()), min(len(values), _MERGED_VALUES + 1))
    histogram = [values[at] for at in running.searchsorted(depths).clip(0, len(values) - 1)]

    # Partitions have the same values, unless their ranges lie apart or the values hardly repeat.
    is_apart = len(ranges) > 1 and all(a[1] < b[0] for a, b in pairwise(sorted(ranges)))
    counts = [max(column.distinct, -column.distinct * rows) for column, rows in parts]
    distinct = max(*counts, len(shares))
    if is_apart or sum(counts) > 0.9 * total:
        distinct = -min(sum(counts) / total, 1) if first.distinct < 0 else sum(counts)

    def mean(field: str) -> float:
        return math.fsum(getattr(column, field) * rows for column, rows in parts) / total

    correlation = 1.0 if is_apart else 0.0
    fields = distinct, mean("null_share"), round(mean("width")), common, histogram, correlation
    return ColumnProfile(first.name, first.type, *fields)
