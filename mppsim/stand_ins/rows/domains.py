"""Which columns share their keys, and which tables refer to which."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mppsim.columns.types import Kind
from mppsim.stand_ins.profiles import Join, TableProfile

Tables = Mapping[str, TableProfile]

# A column is taken to refer to a key whose range it has, within this share at both ends.
_RANGE_TOLERANCE = 0.01
_FEWEST_GUESSED_KEYS = 1000
_SPARSE = 100  # possible keys for each row, at which hardly any key repeats
_SAME_COUNT = 1.15  # estimates of one number of distinct values differ by up to this factor


class ColumnName(NamedTuple):
    table: str
    column: str


class Domain(NamedTuple):
    columns: Sequence[ColumnName]  # the owner first
    is_joined: bool

    @property
    def owner(self) -> ColumnName:
        return self.columns[0]


def find_domains(tables: Tables, joins: Sequence[Join]) -> dict[ColumnName, Domain]:
    """The domain of every column."""
    names = [ColumnName(t.name, column.name) for t in tables.values() for column in t.columns]
    groups = {name: [name] for name in names}
    joined: set[ColumnName] = set()

    def merge(one: ColumnName, other: ColumnName) -> None:
        if _family(tables, one) == _family(tables, other):
            joined.update((one, other))
            if groups[one] is not groups[other]:
                groups[one] += groups[other]
                groups.update(dict.fromkeys(groups[other], groups[one]))

    for join in joins:
        for column, other in zip(join.columns, join.other_columns, strict=True):
            merge(ColumnName(join.table, column), ColumnName(join.other_table, other))
    for name, key in list(_guessed_references(tables, names)):
        if not any(tables[table].is_unique(column) for table, column in groups[name]):
            merge(name, key)

    def claim_to_own(name: ColumnName) -> tuple[float, ColumnName]:
        table = tables[name.table]  # a key's count is exact, and the others' may be too high
        return -table.distinct(name.column) * (1 + table.is_unique(name.column)), name

    domains: dict[ColumnName, Domain] = {}
    for name in names:
        if name not in domains:
            domain = Domain(sorted(groups[name], key=claim_to_own), name in joined)
            domains |= dict.fromkeys(domain.columns, domain)
    return domains


def composite_references(
    tables: Tables, joins: Sequence[Join], domains: Mapping[ColumnName, Domain]
) -> list[Join]:
    """The joins on several columns in which `table` refers to the rows of `other_table`.

    No column is in two of them, and they form no cycle.
    """
    found: list[Join] = []
    ancestors = {name: {name} for name in tables}
    oriented = [_oriented(tables, join, domains) for join in joins if len(join.columns) > 1]
    for join in sorted(filter(None, oriented), key=lambda join: (-len(join.columns), join)):
        taken = {column for other in found if other.table == join.table for column in other.columns}
        if taken.isdisjoint(join.columns) and join.table not in ancestors[join.other_table]:
            found.append(join)
            for names in ancestors.values():
                if join.table in names:
                    names |= ancestors[join.other_table]
    return sorted(found, key=lambda join: len(ancestors[join.table]))


def _oriented(tables: Tables, join: Join, domains: Mapping[ColumnName, Domain]) -> Join | None:
    """The join with the referring table first, or None if neither side identifies a row."""
    pairs = list(zip(join.columns, join.other_columns, strict=True))
    if any(
        domains[ColumnName(join.table, one)] != domains[ColumnName(join.other_table, other)]
        for one, other in pairs
    ):
        return None

    def refers_to_a_key(table: str, column: str) -> bool:
        owner = domains[ColumnName(table, column)].owner
        return owner.table != table and tables[owner.table].is_unique(owner.column)

    def claim_to_be_parent(way: Join) -> tuple[bool, bool, bool, int]:
        child, parent, key = tables[way.table], tables[way.other_table], way.other_columns
        is_unique = any(map(parent.is_unique, key)) or any(
            set(declared) <= set(key) for declared in parent.unique_keys
        )
        # As with sales and their returns: both have a ticket, and hardly repeat a key.
        has_all_rows = (
            parent.rows > child.rows
            and not all(refers_to_a_key(parent.name, column) for column in key)
            and math.prod(map(parent.distinct, key)) > _SPARSE * parent.rows
        )
        has_more_keys = any(
            parent.distinct(other) > _SAME_COUNT * child.distinct(one)
            for one, other in zip(way.columns, key, strict=True)
        )
        return is_unique, has_all_rows, has_more_keys, -parent.rows

    join = max(join, join.reversed(), key=claim_to_be_parent)
    parent = tables[join.other_table]
    if claim_to_be_parent(join)[0]:
        return join
    if parent.unique_keys:
        return None
    # With no key declared, the columns identify a row if one is the table's own number (a ticket),
    # or if they are all its references (a bridge table). Two fact tables that merely share
    # dimensions do not refer to each other.
    references = {c.name for c in parent.columns if refers_to_a_key(parent.name, c.name)}
    return None if set(join.other_columns) < references else join


def _guessed_references(
    tables: Tables, names: Sequence[ColumnName]
) -> Iterator[tuple[ColumnName, ColumnName]]:
    """Integer columns that span the range of another table's key.

    Without this, queries that the import was not given would join unrelated samples of the keys.
    """
    ranges = {}
    for name in names:
        column = tables[name.table].column(name.column)
        if column.type.is_integer and column.histogram:
            values = [*column.histogram, *column.common]
            ranges[name] = min(values), max(values), tables[name.table].distinct(name.column)
    keys = [
        name
        for name, (_, _, count) in ranges.items()
        if count >= _FEWEST_GUESSED_KEYS and tables[name.table].is_unique(name.column)
    ]
    for name, (low, high, count) in ranges.items():
        errors = {
            key: max(abs(low - first), abs(high - last)) / max(last - first, 1)
            for key in keys
            for first, last, key_count in [ranges[key]]
            if key.table != name.table and count <= _SAME_COUNT * key_count
        }
        if errors and min(errors.values()) <= _RANGE_TOLERANCE:
            yield name, min(errors, key=errors.__getitem__)


def _family(tables: Tables, name: ColumnName) -> object:
    """Columns of one family can share an axis."""
    column = tables[name.table].column(name.column)
    type = column.type
    if type.is_string:
        return Kind.TEXT
    if type.kind is not Kind.NUMERIC:
        return Kind.BIGINT if type.is_integer else type
    has_fraction = type.scale or any("." in value for value in column.known_values())
    return (type.kind, type.scale) if has_fraction else Kind.BIGINT
