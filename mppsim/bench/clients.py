"""What a client waits for: a whole table's rows, and one row by its key. The peer is PostgreSQL."""

import random
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from statistics import median

import psycopg

from mppsim.bench.testbed import Testbed
from mppsim.cluster.driver import open_connection, sql_errors
from mppsim.errors import SqlError, SqlState

_LOOKUPS_A_RUN = 500
_STEP = 2_654_435_761  # a prime: its multiples visit every key, in an order that min/max cannot use

# Each returns a row count.
Runs = Mapping[str, Callable[[], int]]


def run_clients(testbed: Testbed, postgres_dsn: str, rows: int) -> None:
    table, runs = f"bench_clients_{secrets.token_hex(4)}", testbed.setup.runs
    arrow = testbed.connect({})
    with sql_errors(), ExitStack() as cleanup:
        servers = {
            name: cleanup.enter_context(open_connection(dsn))
            for name, dsn in (("PostgreSQL", postgres_dsn), ("mppsim", arrow.dsn))
        }
        for server in servers.values():
            cleanup.callback(server.execute, f"DROP TABLE IF EXISTS {table}")
            _load(server, table, rows)
        print(f"Medians of {runs} runs, taken in turns. Ratios are to PostgreSQL.")
        query = f"SELECT * FROM {table}"
        fetches: dict[str, Callable[[], int]] = {
            f"{name}, psycopg": partial(_fetch, server, query) for name, server in servers.items()
        }
        fetches["mppsim, Cluster.sql"] = lambda: arrow.sql(query).num_rows
        _show(f"Fetching {rows:,} rows", _medians(fetches, runs, rows))
        keys = random.Random(0).choices(range(rows), k=_LOOKUPS_A_RUN)
        lookups = {
            f"{name}, psycopg": partial(_look_up, server, f"{query} WHERE id = $1", keys)
            for name, server in servers.items()
        }
        times = _medians(lookups, runs, len(keys))
        _show("One prepared lookup", {name: ms / len(keys) for name, ms in times.items()})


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


def _look_up(server: psycopg.Connection, query: str, keys: list[int]) -> int:
    server.prepare_threshold = 0
    cursor = server.cursor()
    return sum(len(cursor.execute(query, [key]).fetchall()) for key in keys)


def _medians(contenders: Runs, runs: int, expected_rows: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(runs + 1):
        for name, run in contenders.items():
            started = time.perf_counter()
            rows = run()
            times[name].append((time.perf_counter() - started) * 1000)
            if rows != expected_rows:
                message = f"{name} returned {rows} rows instead of {expected_rows}"
                raise SqlError(SqlState.INTERNAL_ERROR, message)
    return {name: median(each[1:]) for name, each in times.items()}


def _show(title: str, times: Mapping[str, float]) -> None:
    print(title)
    first = next(iter(times.values()))
    for name, ms in times.items():
        print(f"  {name:<20}{ms:>10.3f} ms{ms / first:>8.2f}x", flush=True)
