"""How many rows and distinct values the stand-ins have.

Large tables that are joined all shrink by one factor, and their keys with them, so that a key has
as many rows as on the target, and as many of the keys find a partner.
"""

from collections.abc import Iterable, Mapping, Sequence

from mppsim.errors import SqlError, SqlState
from mppsim.stand_ins.profiles import Join, TableProfile
from mppsim.stand_ins.rows.domains import ColumnName, Domain, Tables

DEFAULT_ROWS = 1_000_000
_DEFAULT_BYTES = 2**30  # of one table
_MOST_BYTES = 4 * 2**30
_USUAL_WIDTH = 8

# Shares of the largest table's rows. A small table keeps its size, since a selective condition
# needs many rows to choose from, and a dimension that must shrink keeps some.
_SMALL_TABLE = 1 / 10
_SMALLEST_DIMENSION = 1 / 100
_SMALLEST_TABLE = 1 / 1000
_ALL_SMALL_TABLES = 5  # the tables that keep their size, together
_ROWS_PER_KEY = 4  # that every referring table needs, for a larger dimension to keep its size
_FEWEST_KEYS = 1000


def default_rows(tables: Tables) -> int:
    """A million for the largest table, or fewer if some table's rows are very wide."""
    sizes = [table.rows * _row_bytes(table) for table in tables.values()]
    largest = max([1, *[table.rows for table in tables.values()]])
    return max(1, min(DEFAULT_ROWS, largest * _DEFAULT_BYTES // max([1, *sizes])))


def _row_bytes(table: TableProfile) -> int:
    return sum(column.width or _USUAL_WIDTH for column in table.columns)


def table_sizes(
    tables: Tables, domains: Mapping[ColumnName, Domain], references: Sequence[Join], max_rows: int
) -> dict[str, int]:
    def factor_for(names: Iterable[str]) -> float:
        return min(1, max_rows / max([1, *[tables[name].rows for name in names]]))

    # A huge table that nothing joins, such as a log, must not shrink those that matter.
    joined = {name.table for name, domain in domains.items() if domain.is_joined}
    factors = dict.fromkeys(tables, factor_for(tables)) | dict.fromkeys(joined, factor_for(joined))
    parents: dict[str, set[str]] = {name: set() for name in tables}
    # For each column that refers to a table: whether it has enough rows for all of its keys.
    referrers: dict[str, list[bool]] = {name: [] for name in tables}
    for name, domain in domains.items():
        table, owner = tables[name.table], domain.owner
        if owner.table != name.table and tables[owner.table].is_unique(owner.column):
            parents[name.table].add(owner.table)
            enough = table.rows * factors[name.table] >= _ROWS_PER_KEY * table.distinct(name.column)
            referrers[owner.table].append(enough or table.rows <= max_rows * _SMALL_TABLE)
    for join in references:
        parents[join.table].add(join.other_table)

    kept, budget = set(), _ALL_SMALL_TABLES * max_rows
    for table in sorted(tables.values(), key=lambda table: table.rows):
        have_enough = referrers[table.name]
        is_affordable = table.rows <= max_rows and have_enough and all(have_enough)
        budget -= table.rows
        if budget >= 0 and (table.rows <= max_rows * _SMALL_TABLE or is_affordable):
            kept.add(table.name)
    # A table whose parent shrinks would refer to too many of the keys that are left.
    while shrinking := {
        name
        for name in kept
        if tables[name].rows > max_rows * _SMALLEST_TABLE and not parents[name] <= kept
    }:
        kept -= shrinking

    def size(name: str) -> int:
        is_dimension = referrers[name] and parents[name] <= kept
        least = max_rows * (_SMALLEST_DIMENSION if is_dimension else _SMALLEST_TABLE)
        rows = tables[name].rows
        return rows if name in kept else min(rows, max(1, round(max(rows * factors[name], least))))

    for table in tables.values():
        if size(table.name) * _row_bytes(table) > _MOST_BYTES:
            message = f'the stand-ins for table "{table.name}" would take more than 4 GB'
            raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, hint="Lower --max-rows.")
    return {name: size(name) for name in tables}


def key_share(tables: Tables, domain: Domain, sizes: Mapping[str, int]) -> float:
    """The part of a domain's values that the stand-ins have."""
    table, column = tables[domain.owner.table], domain.owner.column
    share = sizes[table.name] / max(table.rows, 1)
    if table.is_unique(column) or table.column(column).distinct < 0:
        return share
    if not domain.is_joined:
        return 1.0
    return min(1.0, max(share, _FEWEST_KEYS / max(table.distinct(column), 1)))
