"""From table profiles and joins to Arrow rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.types import Kind
from mppsim.stand_ins.profiles import ColumnProfile, Join, TableProfile
from mppsim.stand_ins.rows import composite_keys
from mppsim.stand_ins.rows.axes import Axis, SerialAxis, number_axis
from mppsim.stand_ins.rows.domains import ColumnName, Domain, composite_references, find_domains
from mppsim.stand_ins.rows.frequencies import Frequencies, StandInColumn
from mppsim.stand_ins.rows.sizes import default_rows, key_share, table_sizes
from mppsim.stand_ins.rows.sorted_sets import union
from mppsim.stand_ins.rows.text_axis import TextAxis, UuidAxis, with_patterns

_BATCH_ROWS = 2**16
_UNKNOWN_WIDTH = 12
_LONGEST_TEXT = 2**20
_NOISE = 0.03  # ANALYZE finds correlations of up to this size in shuffled rows


@dataclass
class StandIn:
    profile: TableProfile
    rows: int
    reader: pa.RecordBatchReader  # some types, such as uuid, come as their text


def stand_ins(
    tables: Sequence[TableProfile],
    joins: Sequence[Join] = (),
    max_rows: int | None = None,
    seed: int = 0,
) -> Iterator[StandIn]:
    """Rows for one table after another. The largest has `max_rows`, by default a million."""
    generator = _Generator(tables, joins, max_rows, seed)
    return map(generator.stand_in, tables)


class _Values(NamedTuple):
    """A column before its rows are in order."""

    dictionary: pa.Array  # all the values of its domain
    codes: np.ndarray  # the entries that it has, in order
    counts: np.ndarray


class _Generator:
    def __init__(
        self, tables: Sequence[TableProfile], joins: Sequence[Join], max_rows: int | None, seed: int
    ) -> None:
        self._tables = {table.name: table for table in tables}
        self._seed = seed
        self._domains = find_domains(self._tables, joins)
        self._references = [
            self._most_distinct_first(join)
            for join in composite_references(self._tables, joins, self._domains)
        ]
        max_rows = max_rows or default_rows(self._tables)
        self._sizes = table_sizes(self._tables, self._domains, self._references, max_rows)
        self._values: dict[ColumnName, _Values] = {}  # of the domains begun, until they are used
        self._busiest: dict[ColumnName, dict[int, int]] = {}  # of the joined columns
        self._parents: dict[str, tuple[dict[str, np.ndarray], dict[str, _Values]]] = {}

    def stand_in(self, table: TableProfile) -> StandIn:
        codes, values = self._columns(table)
        schema = pa.schema([(name, each.dictionary.type) for name, each in values.items()])
        rows = len(next(iter(codes.values()), ()))

        def batches() -> Iterator[pa.RecordBatch]:
            for start in range(0, rows, _BATCH_ROWS):
                parts = {name: each[start : start + _BATCH_ROWS] for name, each in codes.items()}
                arrays = [
                    values[n].dictionary.take(pa.array(p, mask=p < 0)) for n, p in parts.items()
                ]
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)

        return StandIn(table, rows, pa.RecordBatchReader.from_batches(schema, batches()))

    def _random(self, *names: str) -> np.random.Generator:
        return np.random.default_rng([self._seed, *[crc32(name.encode()) for name in names]])

    def _most_distinct_first(self, join: Join) -> Join:
        pairs = zip(join.columns, join.other_columns, strict=True)
        ordered = sorted(pairs, key=lambda pair: -self._tables[join.table].distinct(pair[0]))
        ours, theirs = zip(*ordered, strict=True)
        return Join(join.table, ours, join.other_table, theirs)

    def _columns(self, table: TableProfile) -> tuple[dict[str, np.ndarray], dict[str, _Values]]:
        if table.name in self._parents:
            return self._parents[table.name]
        rows, random = self._sizes[table.name], self._random(table.name)
        codes: dict[str, np.ndarray] = {}
        values: dict[str, _Values] = {}
        for column in table.columns:
            name = ColumnName(table.name, column.name)
            if name not in self._values:
                self._values |= self._domain_values(self._domains[name])
            values[column.name] = self._values.pop(name)
            codes[column.name] = _in_row_order(column, values[column.name], rows, codes, random)
        copied: set[str] = set()
        for join in self._references:
            if join.table == table.name:
                parent, _ = self._columns(self._tables[join.other_table])
                is_unique = any(set(key) <= set(join.columns) for key in table.unique_keys)
                ours = [codes[name] for name in join.columns]
                theirs = [parent[name] for name in join.other_columns]
                composite_keys.refer(ours, theirs, is_unique, random)
                copied.update(join.columns)
        for key in table.unique_keys:
            if not any(map(table.is_unique, key)):
                _make_unique(table, key, codes, values, copied, random)
            copied.update(key)
        children = [join for join in self._references if join.other_table == table.name]
        for join in children:
            busy = [self._busiest[ColumnName(join.table, name)] for name in join.columns]
            first, *others = (codes[name] for name in join.other_columns)
            for other, counts in zip(others, busy[1:], strict=True):
                composite_keys.pair_busy_values((first, other), (busy[0], counts), random)
        codes = _without_duplicates(table, codes, values)
        if children:
            self._parents[table.name] = codes, values
        return codes, values

    def _domain_values(self, domain: Domain) -> dict[ColumnName, _Values]:
        profiles = [self._tables[table].column(column) for table, column in domain.columns]
        share = key_share(self._tables, domain, self._sizes)
        counts = [self._counts(name, share) for name in domain.columns]
        longest = min(profile.type.length or _LONGEST_TEXT for profile in profiles)
        axis = _axis(profiles, max(distinct for _, distinct in counts), longest)
        columns = {
            name: StandInColumn(
                self._tables[name.table], name.column, axis, *sizes, self._random(*name)
            )
            for name, sizes in zip(domain.columns, counts, strict=True)
        }
        owner, *members = columns.values()
        chosen = {domain.owner: owner.as_owner(members)}
        sources = {
            ColumnName(join.table, join.columns[0]): ColumnName(
                join.other_table, join.other_columns[0]
            )
            for join in self._references
        }

        def frequencies(name: ColumnName) -> Frequencies:
            if name not in chosen:
                keys = frequencies(sources.get(name, domain.owner))
                chosen[name] = columns[name].as_member(owner, keys)
            return chosen[name]

        used = union(*[frequencies(name).values for name in columns])
        dictionary = axis.render(used)
        if isinstance(axis, TextAxis) and any(profile.patterns for profile in profiles):
            random = self._random(*domain.owner, "patterns")
            dictionary = with_patterns(dictionary, axis.is_made_up(used), profiles, longest, random)
        values = {
            name: _Values(dictionary, used.searchsorted(each.values).astype(np.int32), each.counts)
            for name, each in chosen.items()
        }
        if domain.is_joined:
            self._busiest |= {
                n: composite_keys.busiest(v.codes, v.counts) for n, v in values.items()
            }
        return values

    def _counts(self, name: ColumnName, key_share: float) -> tuple[int, int]:
        """A column's rows that are not NULL, and its distinct values."""
        table = self._tables[name.table]
        rows = round(self._sizes[name.table] * (1 - table.column(name.column).null_share))
        if table.is_unique(name.column):
            return rows, rows
        if table.column(name.column).distinct < 0:  # a share of the rows, however many keys stay
            key_share = min(key_share, self._sizes[name.table] / max(table.rows, 1))
        return rows, min(rows, max(round(table.distinct(name.column) * key_share), 1))


def _axis(profiles: Sequence[ColumnProfile], distinct: int, longest: int) -> Axis:
    known = [value for profile in profiles for value in profile.known_values()]
    types = [profile.type for profile in profiles]
    # The widest type holds every value; a numeric with no precision is the widest of all.
    type = max(types, key=lambda t: (t.kind is Kind.NUMERIC, t.dtype.itemsize, t.length or 1000))
    width = profiles[0].width
    width -= 1 if width < 128 else 4  # the length header
    if type.kind is Kind.UUID:
        return UuidAxis(known, distinct)
    if type.is_string:
        if width < 0 or type.kind is Kind.CHAR:  # whose width counts the padding
            width = round(fmean(map(len, known))) if known else _UNKNOWN_WIDTH
        return TextAxis(known, distinct, width, longest)
    if type.is_text and type.kind is not Kind.ENUM:
        return SerialAxis(type, set(known), width)
    return number_axis(type, known)


def _in_row_order(
    column: ColumnProfile,
    values: _Values,
    rows: int,
    earlier: dict[str, np.ndarray],
    random: np.random.Generator,
) -> np.ndarray:
    """Sorted, but for a random part of the rows that is as large as the correlation allows."""
    present = np.repeat(values.codes, values.counts)
    # ANALYZE ranks equal values by their place, so even shuffled rows of few values correlate.
    shares = values.counts / max(len(present), 1)
    chance = float((shares**2).sum()) if column.follows is None else 0.0
    excess = column.correlation - chance
    sorted_share = abs(excess) / max(1 - chance, 1e-9) if abs(excess) > _NOISE else 0.0
    if excess < 0:
        present = present[::-1].copy()
    if sorted_share:
        moved = np.flatnonzero(random.random(len(present)) >= sorted_share)
        present[moved] = random.permutation(present[moved])
    else:
        random.shuffle(present)
    codes = present
    if len(present) < rows:
        is_present = np.ones(rows, bool)
        is_present[random.choice(rows, rows - len(present), replace=False)] = False
        codes = np.full(rows, -1, np.int32)
        codes[is_present] = present
    if column.follows is not None:
        codes[np.argsort(earlier[column.follows], kind="stable")] = codes.copy()
    return codes


def _make_unique(
    table: TableProfile,
    key: Sequence[str],
    codes: dict[str, np.ndarray],
    values: dict[str, _Values],
    settled: set[str],
    random: np.random.Generator,
) -> None:
    """Reorder the key's columns so that few rows repeat it. `settled` columns keep their order;
    if there are none, a clustered column does, or else the one with the most values."""

    def precedence(name: str) -> tuple[bool, bool, int]:
        return name in settled, abs(table.column(name).correlation) > 0.9, len(values[name].codes)

    names = sorted(key, key=precedence, reverse=True)
    free = [name for name in names if name not in settled and len(values[name].codes)]
    columns = [codes[name] for name in names]

    def redraw(rows: np.ndarray) -> None:
        for name in free:
            codes[name][rows] = random.choice(values[name].codes, len(rows))

    if free:
        composite_keys.deal(columns, max(1, len(settled.intersection(key))), random)
        composite_keys.redraw_duplicates(columns, redraw)


def _without_duplicates(
    table: TableProfile, codes: dict[str, np.ndarray], values: dict[str, _Values]
) -> dict[str, np.ndarray]:
    """Drop the rows that break a unique key, as they must where the statistics contradict it."""

    def by_value(name: str) -> np.ndarray:  # two entries of a dictionary may be equal
        entries = pc.dictionary_encode(values[name].dictionary).indices.to_numpy()
        return np.append(entries, -1)[codes[name]]

    for key in table.unique_keys:
        is_duplicate = composite_keys.duplicates([by_value(name) for name in key])
        if is_duplicate.any():
            codes = {name: each[~is_duplicate] for name, each in codes.items()}
    return codes
