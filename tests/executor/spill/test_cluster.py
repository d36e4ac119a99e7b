"""A real cluster with little memory gives PostgreSQL's answers, and leaves no file behind."""

import re
import resource
import time
from pathlib import Path

import psutil
import psycopg
import pytest

from mppsim.runtime.machine_memory import memory_limit

_TEXT = Path(__file__).with_name("queries.sql").read_text()
CASES = {name: rest for name, *rest in re.findall(r"^-- (.+): (.+)\n([^;]+);", _TEXT, re.M)}
_TABLE = """
CREATE TABLE {name} AS
SELECT i AS id, (i::bigint * {step} % 400009)::int AS u,
       CASE WHEN i % 31 = 0 THEN NULL WHEN i % 4 = 0 THEN 7 ELSE i * 7 % 90001 END AS k,
       CASE WHEN i % 29 > 0 THEN 'text ' || i % 120011 END AS t,
       CASE WHEN i % 23 > 0 THEN i % 11 / 4.0 END::numeric(6, 2) AS n
FROM generate_series(1, {rows}) i
"""
TABLES = (
    _TABLE.format(name="a", rows=300_000, step=7919),
    _TABLE.format(name="b", rows=100_000, step=613),
)


@pytest.fixture(scope="module")
def ours(cluster, postgres):
    with psycopg.connect(cluster(2).dsn, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA spill; SET search_path = spill")
        for table in TABLES:
            connection.execute(table)
            postgres.execute(table)
        postgres.execute("CREATE INDEX ON b (u); CREATE INDEX ON b (k, id); ANALYZE; SET jit = off")
        connection.execute("SET statement_mem = '16kB'")
        yield connection
        connection.execute("DROP SCHEMA spill CASCADE")


def _spilling_nodes(connection, sql):
    plan = "\n".join(line for (line,) in connection.execute(f"EXPLAIN ANALYZE {sql}"))
    nodes = re.split(r"\n(?=.*\(cost=)", plan)
    return [node.splitlines()[0] for node in nodes if re.search(r"Disk Usage: \d+kB", node)]


def _processes(cluster):
    state = cluster.state
    return [psutil.Process(process.pid) for process in (state.coordinator, *state.segments)]


def _assert_no_spill_files(cluster):
    unnamed = re.compile(rf"{re.escape(str(cluster.data_dir))}/\w+/[^/]+ \(deleted\)")
    deadline = time.monotonic() + 3
    for process in _processes(cluster):
        descriptors = Path(f"/proc/{process.pid}/fd")
        while any(unnamed.match(str(link.resolve())) for link in descriptors.iterdir()):
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.parametrize("name", CASES)
def test_spilling_gives_the_same_rows(ours, postgres, name):
    node, sql = CASES[name]
    assert ours.execute(sql).fetchall() == postgres.execute(sql).fetchall()
    spilling = _spilling_nodes(ours, sql)
    assert any(re.search(node, title) for title in spilling), spilling


def test_a_filter_is_built_from_keys_on_disk(ours, postgres):
    sql = """SELECT count(*), sum(p) FROM generate_series(1, 2000000) p
             JOIN a ON p * 1000003::bigint = a.id * 3000009::bigint"""
    with ours.transaction():
        ours.execute("SET LOCAL anser.cost_gate = off; SET LOCAL anser.lazy_build = off")
        assert ours.execute(sql).fetchall() == postgres.execute(sql).fetchall()
        assert any("Producer" in title for title in _spilling_nodes(ours, sql))
        (pruned,) = ours.execute("SELECT sum(rows_pruned) FROM anser_last_query").fetchone()
    assert pruned > 1_000_000


def test_the_default_suits_the_machine_and_does_not_spill(ours, cluster):
    with psycopg.connect(cluster(2).dsn, options="-c search_path=spill") as fresh:
        (kilobytes,) = fresh.execute("SHOW statement_mem").fetchone()
        assert memory_limit() / 8 < 1024 * int(kilobytes) < memory_limit() / 3
        assert not _spilling_nodes(fresh, CASES["full join"][1])


def test_files_go_after_success_an_early_end_and_an_error(ours, cluster):
    for name in ("full join", "shared CTE", "distinct"):
        ours.execute(CASES[name][1])
    ours.execute("SELECT a.id, b.t FROM a JOIN b ON a.u = b.u LIMIT 1")
    _assert_no_spill_files(cluster(2))
    with pytest.raises(psycopg.errors.CardinalityViolation):
        ours.execute("SELECT sum((SELECT b.id FROM b WHERE b.k = a.u)) FROM a")
    _assert_no_spill_files(cluster(2))


def test_a_failed_write_is_a_clear_error(ours, cluster):
    coordinator, sql = _processes(cluster(2))[0], CASES["sort"][1]
    before = coordinator.rlimit(resource.RLIMIT_FSIZE)
    coordinator.rlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))
    try:
        with pytest.raises(psycopg.errors.IoError, match="could not write a spill file in"):
            ours.execute(sql)
    finally:
        coordinator.rlimit(resource.RLIMIT_FSIZE, before)
    _assert_no_spill_files(cluster(2))
    assert ours.execute(CASES["sort with a large limit"][1]).rowcount == 5000


def test_the_rows_that_survive_a_transfer_pass_go_to_disk(ours, postgres):
    sql = """SELECT count(*), sum(a.id) FROM a JOIN b ON a.u = b.u JOIN b c ON a.id = c.u
             WHERE a.id % 3 > 0 AND b.id % 2 = 0 AND c.id % 5 > 0"""
    with ours.transaction():
        ours.execute("SET LOCAL anser.cost_gate = off; SET LOCAL anser.abandon = never")
        assert ours.execute(sql).fetchall() == postgres.execute(sql).fetchall()
        assert any("Scan" in title for title in _spilling_nodes(ours, sql))
