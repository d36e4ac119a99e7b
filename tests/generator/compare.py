"""Running statements on mppsim and on PostgreSQL, and comparing what comes back."""

import itertools
import json
import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Context, Decimal
from random import Random
from typing import NamedTuple

import psycopg
from psycopg.adapt import Loader

from tests.generator.statements import SETTINGS, Statement, make_settings, make_statement
from tests.generator.tables import Table, enlarged, make_tables
from tests.generator.views import through_view

SEGMENT_COUNTS = (1, 2, 3, 5)
SEEDS_PER_COUNT = 10  # in a row, so that a short run starts only one cluster
FIRST_LARGE_SEED = 1_000_000  # from here on, two tables are large
_STATEMENTS_PER_SETTINGS = 5


class Answer(NamedTuple):
    types: list[int]
    rows: list[tuple]
    count: int  # of rows returned or changed


class Outcome(NamedTuple):
    seed: int
    number: int
    sql: str
    settings: dict[str, str]
    difference: str | None

    def __str__(self) -> str:
        changed = {
            name: value for name, value in self.settings.items() if value != SETTINGS[name][0]
        }
        place = f"seed {self.seed}, statement {self.number}, {segments_of(self.seed)} segments"
        return f"-- {place}: {self.difference}\n{set_all(changed)}\n{self.sql};"


def set_all(settings: dict[str, str]) -> str:
    return " ".join(f"SET {name} = '{value}';" for name, value in settings.items())


def segments_of(seed: int) -> int:
    return SEGMENT_COUNTS[seed // SEEDS_PER_COUNT % len(SEGMENT_COUNTS)]


def tables_of(seed: int) -> list[Table]:
    tables = make_tables(Random(seed))
    if seed >= FIRST_LARGE_SEED:
        tables[-2:] = enlarged(tables[-2], 20_000), enlarged(tables[-1], 150_000)
    return tables


def run_world(seed: int, ours_dsn: str, postgres_dsn: str) -> Iterator[Outcome]:
    """An outcome for each statement that PostgreSQL answers, without end."""
    tables = tables_of(seed)
    with connect(ours_dsn) as ours, connect(postgres_dsn) as postgres:
        ours.execute("SET statement_timeout = '60s'")
        with scratch_schema(ours) as home, scratch_schema(postgres, home):
            for table in tables:
                ours.execute(";".join(table.statements(distributed=True)))
                postgres.execute(
                    ";".join([*table.statements(distributed=False), f"ANALYZE {table.name}"])
                )
            postgres.execute("SET statement_timeout = '500ms'")
            for number in itertools.count():
                random = Random(f"{seed}.{number}")
                statement = make_statement(random, tables)
                if number % _STATEMENTS_PER_SETTINGS == 0:
                    settings = make_settings(random)
                    ours.execute(set_all(settings))
                if statement.changes is None and Random(f"{seed}.{number}.view").random() < 0.15:
                    statement = through_view(random, statement, tables, home)
                try:
                    expected = answer(postgres, statement)
                except psycopg.Error:
                    continue
                # Half of all statements find no rows, and those prove the least.
                if not expected.count and random.random() < 0.8:
                    continue
                found = difference(ours, statement, expected)
                if settings["target.engine"] and not found:
                    found = _fault_in_prediction(ours)
                sql = ";\n".join(filter(None, [statement.setup, statement.sql]))
                yield Outcome(seed, number, sql, settings, found)


def connect(dsn: str) -> psycopg.Connection:
    connection = psycopg.connect(dsn, autocommit=True, prepare_threshold=None)
    connection.adapters.register_loader("bpchar", _Unpadded)
    connection.adapters.register_loader("jsonb", _Document)
    return connection


class _Unpadded(Loader):
    """mppsim pads a char only where its length is declared, as doc/sql.md says."""

    def load(self, data: bytes) -> str:
        return bytes(data).decode().rstrip(" ")


class _Document(Loader):
    """As text in which 1 and 1.0 are alike, since either may stand for a group of both."""

    def load(self, data: bytes) -> str:
        def number(text: str) -> list[str]:
            return ["number", f"{Decimal(text).normalize(Context(prec=99)):f}"]

        return repr(json.loads(bytes(data), parse_float=number, parse_int=number))


@contextmanager
def scratch_schema(connection: psycopg.Connection, name: str = "") -> Iterator[str]:
    name = name or f"generated_{uuid.uuid4().hex}"
    connection.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
    try:
        yield name
    finally:
        connection.execute(f"DROP SCHEMA {name} CASCADE")


def answer(connection: psycopg.Connection, statement: Statement) -> Answer:
    """The rows of a query, or of the table after a change, which is then undone."""
    if statement.setup:
        with connection.transaction(force_rollback=True):
            connection.execute(statement.setup)
            return answer(connection, statement._replace(setup=""))
    if statement.changes is None:
        cursor = connection.execute(statement.sql)
        return Answer(
            [each.type_code for each in cursor.description], cursor.fetchall(), cursor.rowcount
        )
    with connection.transaction(force_rollback=True):
        count = connection.execute(statement.sql).rowcount
        return answer(connection, Statement(f"SELECT * FROM {statement.changes}"))._replace(
            count=count
        )


def difference(ours: psycopg.Connection, statement: Statement, expected: Answer) -> str | None:
    try:
        actual = answer(ours, statement)
    except psycopg.Error as error:
        return f"error {error.sqlstate}: {error}"
    if actual.types != expected.types:
        return f"types {actual.types}, expected {expected.types}"
    if (actual.count, len(actual.rows)) != (expected.count, len(expected.rows)):
        return f"{actual.count} rows, expected {expected.count}"
    arrange = list if statement.ordered else _sorted
    for got, wanted in zip(arrange(actual.rows), arrange(expected.rows), strict=True):
        if got != wanted and not all(map(_same, got, wanted)):
            return f"row {got}, expected {wanted}"
    return None


def _fault_in_prediction(ours: psycopg.Connection) -> str | None:
    """A plan that reads no table leaves the view as it was."""
    try:
        faulty = ours.execute(
            """SELECT predicted_low_ms, predicted_ms, predicted_high_ms FROM mppsim_last_statement
            WHERE NOT (0 < predicted_low_ms AND predicted_low_ms < predicted_ms
                AND predicted_ms < predicted_high_ms AND predicted_high_ms < 'infinity')"""
        ).fetchone()
    except psycopg.Error as error:
        return f"error {error.sqlstate} in the prediction: {error}"
    return faulty and f"predicted {faulty}"


def _sorted(rows: Sequence[tuple]) -> list[tuple]:
    def key(value: object) -> tuple:
        if isinstance(value, float):
            return (
                (1,)
                if math.isnan(value)
                else (2, float(f"{value:.7g}") if abs(value) > 1e-9 else 0)
            )
        if isinstance(value, list):
            return 2, [key(item) for item in value]
        return (0,) if value is None else (2, value)

    return sorted(rows, key=lambda row: [key(value) for value in row])


def _same(one: object, other: object) -> bool:
    """Floats depend on the order of addition, and a quotient's digits on 1.0 against 1.00."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9) or (
            math.isnan(one) and math.isnan(other)
        )
    if isinstance(one, Decimal) and isinstance(other, Decimal):
        places = min(-int(number.as_tuple().exponent) for number in (one, other))
        return one == other or (places >= 12 and abs(one - other) <= Decimal(10) ** -places)
    return one == other
