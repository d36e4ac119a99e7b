"""Long strings and wide rows take little memory, and no single step holds a cancel up."""

import re
import time
from pathlib import Path

import psycopg
import pytest

_TEXT = Path(__file__).with_name("large_values.sql").read_text()
CASES = dict(re.findall(r"^-- (.+)\n(SELECT [^;]+);", _TEXT, re.M))
TABLES = """
CREATE TABLE one AS SELECT 1 AS k, repeat('x', 60000) AS s;
CREATE TABLE ids AS SELECT i AS id, 1 AS k FROM generate_series(1, 30000) i;
CREATE TABLE skewed AS
SELECT i AS k, CASE WHEN i = 1 THEN repeat('y', 60000) ELSE i::text END AS s
FROM generate_series(1, 90000) i
"""
MOST_GROWTH = 500 << 20  # of one process; it may have kernels to compile


@pytest.fixture(scope="module")
def ours(cluster, postgres):
    with psycopg.connect(cluster(2).dsn, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA large_values; SET search_path = large_values")
        connection.execute(TABLES)
        postgres.execute(f"{TABLES}; SET jit = off")
        connection.execute("SET statement_mem = '64MB'")
        yield connection
        connection.execute("DROP SCHEMA large_values CASCADE")


@pytest.fixture
def little_memory(ours, cluster):
    def peak(path):
        return int(re.search(r"VmHWM:\s*(\d+)", (path / "status").read_text())[1]) << 10

    state = cluster(2).state
    paths = [Path(f"/proc/{process.pid}") for process in (state.coordinator, *state.segments)]
    for path in paths:
        (path / "clear_refs").write_text("5")  # forget the peak so far
    before = list(map(peak, paths))
    yield
    assert max(peak(path) - old for path, old in zip(paths, before, strict=True)) < MOST_GROWTH


def _written_out(sql):
    def copies(match):
        return ", ".join(match[2].replace("#", str(i)) for i in range(int(match[1])))

    return re.sub(r"\{(\d+): ([^}]+)\}", copies, sql)


@pytest.mark.parametrize("name", CASES)
def test_right_rows_in_little_memory(ours, postgres, little_memory, name):
    sql = _written_out(CASES[name])
    assert ours.execute(sql).fetchall() == postgres.execute(sql).fetchall()


@pytest.mark.parametrize("value", ["s", "id::text::char(60000)"])
def test_long_results_are_sent_in_pieces(ours, little_memory, value):
    sql = f"SELECT {value} FROM one JOIN ids USING (k) WHERE id <= 10000"
    assert sum(len(text) for (text,) in ours.cursor().stream(sql)) == 10000 * 60000


@pytest.mark.parametrize("value", ["replace(s, 'x', s)", "regexp_replace(s, 'x', s, 'g')"])
def test_a_string_of_gigabytes_is_refused(ours, little_memory, value):
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        ours.execute(f"SELECT length({value}) FROM one")


def test_a_series_of_uneven_steps_streams(ours, postgres):
    sql = "SELECT generate_series(1e30, 2e30, 1) LIMIT 3"
    with ours.transaction():
        ours.execute("SET LOCAL statement_timeout = '30s'")
        assert ours.execute(sql).fetchall() == postgres.execute(sql).fetchall()


def test_a_long_like_pattern_on_a_long_string(ours, postgres):
    sql = """SELECT id, s || id LIKE repeat('%', 5000) || 'x_2%é',
                    s || id || 'aé' LIKE repeat('%', 5000) || 'x_2%é'
             FROM one JOIN ids USING (k) WHERE id = 2"""
    assert ours.execute(sql).fetchall() == postgres.execute(sql).fetchall() == [(2, False, True)]


@pytest.mark.parametrize(
    "condition",
    [
        "repeat(s, 20) || id LIKE '%' || repeat('x_', 20000) || 'z'",
        "repeat('x', 2000) || id || 'z' LIKE '%' || repeat('x_', 500) || 'z'",
        "s || id ~ 'x{900}y'",
        "id::text ~ (id || '(a|b){200}' || left(s, 1))",
    ],
)
def test_a_slow_match_can_be_cancelled(ours, condition):
    started = time.monotonic()
    with pytest.raises(psycopg.errors.QueryCanceled), ours.transaction():
        ours.execute("SET LOCAL statement_timeout = '200ms'")
        ours.execute(f"SELECT count(*) FROM one JOIN ids USING (k) WHERE {condition}")
    ours.execute("SELECT count(*) FROM ids")  # the segments have stopped too
    assert time.monotonic() - started < 5
