"""Who waits for whom, and what comes of it: `schedules.txt`, on PostgreSQL and on mppsim."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from tests.faults.harness import PATIENCE_SECONDS, wait_until

_TEXT = Path(__file__).with_name("schedules.txt").read_text()
SCHEDULES = dict(block.strip().split("\n", 1) for block in _TEXT.split("\n== ")[1:])
_STEP = re.compile(r"(\w): ?(.*?)(?: \*(\d+))?(?: ?=> (.*))?")
_TABLES = """
CREATE TABLE t (k int PRIMARY KEY, v int); CREATE TABLE u (k int PRIMARY KEY, v int);
INSERT INTO t VALUES (1, 0), (2, 0)
"""
_schemas = (f"schedule{number}" for number in itertools.count())


def perform(connection, sql, times):
    try:
        if sql.startswith("COPY"):
            command, key = sql.split("; ")
            with connection.cursor().copy(command) as copy:
                copy.write_row((key, 0))
            return ""
        for _ in range(times):
            cursor = connection.execute(sql)
    except psycopg.Error as error:
        return error.sqlstate
    return " ".join(str(value) for (value,) in cursor) if cursor.description else ""


def play(schedule, clients, observer, pool, pause):
    def is_waiting(name):
        pid = clients[name].info.backend_pid
        query = f"SELECT wait_event_type FROM pg_stat_activity WHERE pid = {pid}"
        return observer.execute(query).fetchone() == ("Lock",)

    running = {}
    for line in schedule.splitlines():
        name, sql, times, expected = _STEP.fullmatch(line).groups()
        if sql:
            running[name] = pool.submit(perform, clients[name], sql, int(times or 1))
        if expected == "waits":
            wait_until(lambda name=name: running[name].done() or is_waiting(name), line)
            time.sleep(pause)
            assert not running[name].done(), line
        else:
            assert running.pop(name).result(PATIENCE_SECONDS) == (expected or ""), line


@pytest.mark.parametrize("title", SCHEDULES)
@pytest.mark.parametrize("server", ["postgres", "mppsim"])
def test_schedule(request, connect, server, title):
    dsn = request.getfixturevalue("postgres_dsn") if server == "postgres" else None
    schema, observer = next(_schemas), connect(dsn)
    observer.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}; {_TABLES}")
    clients = {name: connect(dsn) for name in "abc"}
    for client in clients.values():
        client.execute(f"SET search_path = {schema}")
        if dsn:
            client.execute("SET deadlock_timeout = 10")
    # PostgreSQL's victim is the one who closes the cycle only once the other has looked for it.
    pause = 0.3 if dsn and "40P01" in SCHEDULES[title] else 0.0
    with ThreadPoolExecutor() as pool:
        try:
            play(SCHEDULES[title], clients, observer, pool, pause)
        finally:
            for client in clients.values():
                client.cancel()
    for client in clients.values():
        client.close()
    observer.execute(f"DROP SCHEMA {schema} CASCADE")
