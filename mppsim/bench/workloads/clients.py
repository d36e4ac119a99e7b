"""What a client waits for: a whole table's rows, and one row by its key. The peer is PostgreSQL."""

import random
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import psycopg

from mppsim.bench.harness.testbed import Testbed
from mppsim.bench.harness.trials import Contender, race, require_success
from mppsim.bench.report.text_table import TextTable
from mppsim.cluster.driver import open_connection, sql_errors
from mppsim.errors import SqlError, SqlState

_LOOKUPS_PER_RUN = 500
_STEP = 2_654_435_761  # a prime: its multiples visit every key, in an order that min/max cannot use


def run_clients(testbed: Testbed, postgres_dsn: str, rows: int) -> None:
    table, runs = f"bench_clients_{secrets.token_hex(4)}", testbed.setup.runs
    arrow = testbed.connect({})
    with sql_errors(), ExitStack() as cleanup:
        servers = {
            f"{name}, psycopg": cleanup.enter_context(open_connection(dsn))
            for name, dsn in (("PostgreSQL", postgres_dsn), ("mppsim", arrow.dsn))
        }
        for server in servers.values():
            cleanup.callback(server.execute, f"DROP TABLE IF EXISTS {table}")
            _load(server, table, rows)
        print(f"{testbed.describe()}\nMedians of {runs} runs, in turns. Baseline: PostgreSQL.")
        query = f"SELECT * FROM {table}"
        fetches = [Contender(name, partial(_fetch, server)) for name, server in servers.items()]
        fetches.append(Contender("mppsim, Cluster.sql", lambda sql: arrow.sql(sql).num_rows))
        _compare(f"Fetching {rows:,} rows", fetches, query, runs, rows)
        keys = random.Random(0).choices(range(rows), k=_LOOKUPS_PER_RUN)
        lookups = [Contender(name, partial(_look_up, one, keys)) for name, one in servers.items()]
        _compare(
            "One prepared lookup", lookups, f"{query} WHERE id = $1", runs, len(keys), len(keys)
        )


def _load(server: psycopg.Connection, table: str, rows: int) -> None:
    """The primary key is PostgreSQL's index and our distribution key."""
    server.execute(
        f"CREATE TABLE {table} (id integer, amount bigint, share double precision, label text)"
    )
    server.execute(
        f"INSERT INTO {table} SELECT i * {_STEP} % {rows}, i * 37, i / 8.0, 'label ' || i "
        f"FROM generate_series(1::bigint, {rows}) i"
    )
    server.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    server.execute(f"VACUUM ANALYZE {table}")


def _fetch(server: psycopg.Connection, query: str) -> int:
    return len(server.execute(query).fetchall())


def _look_up(server: psycopg.Connection, keys: list[int], query: str) -> int:
    server.prepare_threshold = 0
    cursor = server.cursor()
    return sum(len(cursor.execute(query, [key]).fetchall()) for key in keys)


def _compare(
    title: str, contenders: Sequence[Contender], sql: str, runs: int, rows: int, queries: int = 1
) -> None:
    """A run of each contender sends so many `queries`, and gives the count of their `rows`."""
    trials = race(contenders, sql, runs)
    require_success(trials)
    for trial in trials:
        if set(trial.answers) != {rows}:
            message = f"{trial.contender.name}: returned {trial.answers[-1]} rows instead of {rows}"
            raise SqlError(SqlState.INTERNAL_ERROR, message)
    times = {trial.contender.name: trial.median_ms for trial in trials}
    TextTable([title, "time", "ratio"]).print(
        [f"  {name}", f"{ms / queries:.3f} ms", f"{ms / trials[0].median_ms:.2f}x"]
        for name, ms in times.items()
    )
