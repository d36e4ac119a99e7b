"""A stand-in for the Join Order Benchmark's movie database, with the values that queries ask for.

Joined columns have the same popular keys, so a film with a large cast also has many keywords.
"""

import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mppsim.bench.workloads.job_tables import ROWS, SHAPES, UNLISTED, Shape
from mppsim.errors import SqlError, invalid_parameter
from mppsim.plan.tables import Table
from mppsim.sql.parse import parse
from mppsim.stand_ins.binding import Script, definitions_of
from mppsim.stand_ins.dump import Dump
from mppsim.stand_ins.profiles import ColumnProfile, Join, TableProfile, Value
from mppsim.stand_ins.queries import note_query
from mppsim.stand_ins.rows.generate import stand_ins
from mppsim.stand_ins.statistics import Statistics

CAVEAT = "The rows are made up to fit the queries. They are not IMDB."
_LOOKUP_ROWS = 200  # a table that is no larger keeps its size at every scale
_CORRELATION = 0.5
_MOST_PAIRS = 20  # of one query's patterns for one column
_TEXT_BOUNDS = string.digits + string.ascii_uppercase

# For a table and a column, how many queries ask for each value.
_Asked = defaultdict[tuple[str, str], Counter[Value]]


def write_tables(ddl: str, queries: Iterable[str], scale: float, directory: Path) -> None:
    script = Script(definitions_of([]), "public")
    for statement in parse(ddl):
        script.query_of(statement.text)
    statistics = Statistics(Dump(), script.definitions)
    profiles = {t.oid: _profile(t, statistics, scale) for t in script.definitions.tables}
    joins, asked = _read_queries(queries, script, profiles)
    # Largest first, so that a table is written after those that refer to it.
    tables = sorted(profiles.values(), key=lambda table: -ROWS[table.name])
    for table in tables:
        for column in table.columns:
            _make_common(column, _shape(table.name, column.name), asked[table.name, column.name])
    for stand_in in stand_ins(tables, joins, max([1, *[table.rows for table in tables]])):
        rows = _with_popular_names(
            stand_in.profile, stand_in.reader.read_all(), joins, asked, directory
        )
        pq.write_table(rows, directory / f"{stand_in.profile.name}.parquet")


def _shape(table: str, column: str) -> Shape:
    return SHAPES[table].get(column, UNLISTED)


def _profile(table: Table, statistics: Statistics, scale: float) -> TableProfile:
    if table.name not in ROWS:
        message = f'cannot generate table "{table.name}", which the Join Order Benchmark lacks'
        raise invalid_parameter(message, "Give its rows with --data.")
    profile, rows = statistics.profile(table), ROWS[table.name]
    not_null = {column.name for column in table.columns if column.not_null}
    earlier: set[str] = set()
    for column in profile.columns:
        shape = _shape(table.name, column.name)
        column.distinct, column.width, column.skew = shape.distinct, shape.width, shape.skew
        column.null_share = 0.0 if column.name in not_null else shape.null_share
        if column.type.is_string and rows > _LOOKUP_ROWS:
            column.histogram = [str(bound) for bound in shape.bounds or _TEXT_BOUNDS]
        elif column.type.is_integer:
            column.histogram = [bound for bound in shape.bounds if isinstance(bound, int)]
        if shape.follows in earlier:
            column.follows, column.correlation = shape.follows, _CORRELATION
        elif column.name == "id":
            column.correlation = 1.0
        earlier.add(column.name)
    return replace(profile, name=table.name, rows=max(round(rows * scale), min(rows, _LOOKUP_ROWS)))


def _read_queries(
    queries: Iterable[str], script: Script, profiles: Mapping[int, TableProfile]
) -> tuple[list[Join], _Asked]:
    """Also adds the queries' constants to `profiles`."""
    joins: set[Join] = set()
    asked: _Asked = defaultdict(Counter)
    for sql in queries:
        noted = {
            oid: replace(table, columns=[ColumnProfile(c.name, c.type) for c in table.columns])
            for oid, table in profiles.items()
        }
        with suppress(SqlError):  # the benchmark reports the error, when it runs the query
            for statement in parse(sql):
                if query := script.query_of(statement.text):
                    joins.update(note_query(query, script, script.settings, noted))
        for oid, table in profiles.items():
            for column, own in zip(table.columns, noted[oid].columns, strict=True):
                column.constants |= own.constants
                column.limits |= own.limits
                column.patterns |= own.patterns
                asked[table.name, column.name].update(_asked_values(own))
    return sorted(joins), asked


def _asked_values(column: ColumnProfile) -> list[Value]:
    """One query's constants, and texts that match one or two of its patterns."""
    texts = sorted(pattern.like.replace("%", "") for pattern in column.patterns)
    texts += [" ".join(pair) for pair in islice(combinations(texts, 2), _MOST_PAIRS)]
    fitting = [text for text in texts if len(text) <= (column.type.length or len(text))]
    return [*sorted(column.constants), *fitting]


def _make_common(column: ColumnProfile, shape: Shape, asked: Counter[Value]) -> None:
    """The more queries ask for a value, the more rows have it."""
    if shape.asked_share:
        column.common = {value: shape.asked_share * n / asked.total() for value, n in asked.items()}
    elif shape.distinct == -1:
        column.constants |= asked.keys()


def _with_popular_names(
    table: TableProfile, rows: pa.Table, joins: Sequence[Join], asked: _Asked, directory: Path
) -> pa.Table:
    """Move the names that queries ask for to the rows that are most referred to.

    People ask about well-known films and keywords, and a planner that assumes an average one is
    far off. That is much of what makes this benchmark hard.
    """
    written = {path.stem: path for path in directory.iterdir()}
    referrers = [
        join
        for either in joins
        for join in (either, either.reversed())
        if join.table in written and (join.other_table, join.other_columns) == (table.name, ("id",))
    ]
    names = [c.name for c in table.columns if table.is_unique(c.name) and asked[table.name, c.name]]
    if not (referrers and names):
        return rows
    largest = max(referrers, key=lambda join: ROWS[join.table])
    keys = pq.read_table(written[largest.table], columns=list(largest.columns))[0]
    places = pc.index_in(keys, rows["id"].combine_chunks()).drop_null().to_numpy()
    by_popularity = np.argsort(-np.bincount(places, minlength=len(rows)), kind="stable")
    for name in names:
        wanted = pa.array([value for value, _ in asked[table.name, name].most_common()])
        rank = pc.index_in(rows[name], wanted).fill_null(len(wanted)).to_numpy()
        sources = np.empty(len(rows), np.int64)
        sources[by_popularity] = np.lexsort((np.random.default_rng(0).random(len(rows)), rank))
        rows = rows.set_column(rows.column_names.index(name), name, rows[name].take(sources))
    return rows
