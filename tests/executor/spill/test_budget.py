"""Statements share the cluster's memory budget: they spill or wait, and give the right answers."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import psycopg
import pytest

import mppsim
from mppsim.columns.vector import Vector
from mppsim.dispatcher.hosting.budget import Budget, Machine, parse_budget
from mppsim.dispatcher.running.statement_queue import StatementQueue, Ticket
from mppsim.errors import SqlError, as_sql_error
from mppsim.runtime.machine_memory import anonymous_bytes, memory_limit
from mppsim.storage.value_index import ValueIndex
from tests.faults.harness import await_fault, inject, reset_faults, wait_until

MB = 2**20
ROWS = 200_000
PADDED = f"(SELECT g, lpad(g::text, 500, '.') AS pad FROM generate_series(1, {ROWS}) g)"  # 100 MB
JOIN = f"SELECT count(*), sum(ascii(b.pad)) FROM t a JOIN t b USING (pad) WHERE b.g <= {ROWS}"
JOINED = [(ROWS, ROWS * ord("."))]
LONG = "SELECT md5(g::text) FROM generate_series(1, 1e12::bigint) g ORDER BY 1 LIMIT 1"


@pytest.fixture(scope="module")
def small():
    """Each process has 64 MB for statements."""
    with mppsim.Cluster(2, memory="576MB") as cluster:
        cluster.sql(f"CREATE TABLE t AS SELECT * FROM {PADDED} s")
        yield cluster
        assert "Traceback" not in (cluster.data_dir / "server.log").read_text()


def _connect(cluster):
    return psycopg.connect(cluster.dsn, autocommit=True)


def _rows(cluster, sql):
    with _connect(cluster) as connection:
        return connection.execute(sql).fetchall()


def _queue(cluster, figure):
    return _rows(cluster, f"SELECT {figure} FROM mppsim_memory")[0][0]


@contextmanager
def _growing_by_less_than(cluster, most):
    """In each process."""
    pids = [each.pid for each in (cluster.state.coordinator, *cluster.state.segments)]
    samples, done = [list(map(anonymous_bytes, pids))], threading.Event()

    def sample():
        while not done.wait(0.005):
            samples.append(list(map(anonymous_bytes, pids)))

    with ThreadPoolExecutor() as pool:
        pool.submit(sample)
        try:
            yield
        finally:
            done.set()
    assert (np.array(samples) - samples[0]).max() < most


def test_the_budget_is_shown_and_fixed(small):
    assert _rows(small, "SHOW memory_budget") == [("576MB",)]
    assert _rows(small, "SHOW statement_mem") == [(str(48 * 1024),)]
    with pytest.raises(psycopg.errors.CantChangeRuntimeParam):
        _rows(small, "SET memory_budget = '1GB'")


def test_a_bad_budget_is_refused_before_the_directory_is_made(tmp_path):
    with pytest.raises(SqlError, match="invalid memory budget"):
        parse_budget("lots")
    with pytest.raises(SqlError, match="at least 408MB"):
        mppsim.Cluster(2, memory="4MB", data_dir=tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_concurrent_joins_keep_within_the_budget_whatever_statement_mem_says(small):
    def join(_):
        with _connect(small) as connection:
            connection.execute("SET statement_mem = '100GB'")
            return connection.execute(JOIN).fetchall()

    _rows(small, JOIN.replace(str(ROWS), "1000"))  # loads the kernels
    with _growing_by_less_than(small, 200 * MB), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(join, range(3))) == [JOINED] * 3
    assert _queue(small, "waits") > 0


def test_a_waiting_statement_can_be_stopped_and_small_ones_pass_it(small):
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor())
        running, *waiting = clients = [stack.enter_context(_connect(small)) for _ in range(4)]
        for client in clients:
            stack.callback(client.cancel_safe)
        pool.submit(running.execute, LONG)
        wait_until(lambda: _queue(small, "running") == 2, "the first to start")
        waiting[2].execute("SET statement_timeout = 500")
        results = [pool.submit(client.execute, LONG) for client in waiting]
        wait_until(lambda: _queue(small, "waiting") > 0, "the others to wait")
        assert _rows(small, "SELECT count(DISTINCT g) FROM generate_series(1, 90000) g") == [
            (90000,)
        ]
        for client in waiting[:2]:
            client.cancel_safe()
        for result, cause in zip(results, ["user request", "user request", "timeout"], strict=True):
            with pytest.raises(psycopg.errors.QueryCanceled, match=cause):
                result.result(30)
    wait_until(lambda: _queue(small, "running + waiting") == 1, "all to leave")


def test_no_statement_waits_for_an_idle_client_or_a_suspended_statement(small):
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor())
        idle, deaf, suspended, admin = [stack.enter_context(_connect(small)) for _ in range(4)]
        stack.callback(reset_faults, admin)
        idle.execute(f"BEGIN; DECLARE c CURSOR FOR SELECT * FROM {PADDED} s")
        deaf.pgconn.send_query(f"SELECT * FROM {PADDED} s".encode())
        stack.callback(deaf.close)
        wait_until(lambda: _queue(small, "running") == 3, "both to start")
        time.sleep(0.3)
        inject(admin, "exec_mpp_query_start", "suspend", 2)
        small_join = JOIN.replace(str(ROWS), "30000")
        held_up = pool.submit(suspended.execute, small_join)
        await_fault(admin, "exec_mpp_query_start", 2)
        assert _rows(small, small_join) == [(30000, 30000 * ord("."))]
        reset_faults(admin)
        assert held_up.result(60).fetchone()[0] == 30000
        assert idle.execute("MOVE ALL c").statusmessage == f"MOVE {ROWS}"


def test_the_rows_held_for_cursors_are_on_disk(small):
    query = f"SELECT g, repeat(pad, 3) FROM {PADDED} s"  # 300 MB
    with _connect(small) as client, _growing_by_less_than(small, 200 * MB):
        client.execute(f"BEGIN; DECLARE a CURSOR FOR {query}")
        first = client.execute("FETCH 5 a").fetchall()
        client.execute(f"DECLARE b SCROLL CURSOR WITH HOLD FOR {query}")
        assert client.execute("MOVE ALL a").statusmessage == f"MOVE {ROWS - len(first)}"
        client.execute("COMMIT")
        ((last, pad),) = client.execute("FETCH LAST b").fetchall()
        assert pad == 3 * str(last).rjust(500, ".")
        assert client.execute("MOVE BACKWARD ALL b").statusmessage == f"MOVE {ROWS - 1}"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "SELECT sum(r), max(s) FROM (SELECT rank() OVER w r, sum(g) OVER w s "
            "FROM generate_series(1, 4000000) g WINDOW w AS (ORDER BY -g)) ranked",
            (8_000_002_000_000, 8_000_002_000_000),
        ),
        (
            "SELECT percentile_disc(0.25) WITHIN GROUP (ORDER BY g), "
            "mode() WITHIN GROUP (ORDER BY g / 3) FROM generate_series(1, 4000000) g",
            (1_000_000, 1),
        ),
        (
            "SELECT sum(length(s)) FROM (SELECT string_agg('x', '') OVER (ORDER BY g) s "
            "FROM generate_series(1, 25000) g) running",
            (25_000 * 25_001 // 2,),
        ),
        (
            "SELECT length(s) FROM (SELECT repeat('x', 200000) || g s "
            "FROM generate_series(1, 2000) g ORDER BY 1 DESC LIMIT 1) first",
            (200_003,),
        ),
    ],
    ids=["window", "ordered group", "running string_agg", "top long strings"],
)
def test_one_large_partition_or_group_keeps_within_the_budget(small, sql, expected):
    with _growing_by_less_than(small, 200 * MB):
        assert _rows(small, sql) == [expected]


def test_one_value_that_cannot_fit_is_refused(small):
    with pytest.raises(psycopg.errors.OutOfMemory, match="too large for the memory budget"):
        _rows(small, f"SELECT string_agg(pad, ',') FROM {PADDED} s")


def test_a_huge_value_is_refused_before_it_is_made(small):
    with _growing_by_less_than(small, 200 * MB), pytest.raises(psycopg.errors.OutOfMemory):
        _rows(small, "SELECT md5(repeat('x', 900000000 + g)) FROM t WHERE g < 9")


def test_a_failed_allocation_is_out_of_memory():
    with pytest.raises(MemoryError) as error:
        np.empty(2**60, np.uint8)
    assert as_sql_error(error.value).state == "53200"


def test_over_the_budget_the_largest_statement_is_stopped():
    used, woken = [0], threading.Event()
    budget = Budget([Machine(8000 * MB, 2, 200 * MB)], 4000 * MB)
    queue = StatementQueue(budget, slots=4, measure=lambda: used, cores_used=lambda: 1)
    large, little = (Ticket(size * MB, 0, 1, woken.set) for size in (50, 2))
    for ticket in (large, little):
        queue.enter(ticket, lambda: None)
    assert not woken.wait(0.6)
    used[0] = 4001 * MB
    assert woken.wait(30)
    with pytest.raises(SqlError, match="out of memory"):
        large.check()
    queue.leave(large)
    queue.leave(little)
    little.check()


@pytest.mark.parametrize(
    ("membership", "mount", "limits", "expected"),
    [
        ("0::/a/b", "/ {} rw - cgroup2 x rw", {"a/memory.max": MB, "a/b/memory.max": "max"}, MB),
        ("0::/", "/ {} rw shared:4 - cgroup2 x rw", {"memory.max": 2 * MB}, 2 * MB),
        ("0::/a", "/ {} rw - cgroup2 x rw", {"a/memory.max": "max", "b/memory.max": MB}, None),
        ("4:memory:/a/b", "/ {} rw - cgroup x rw,memory", {"a/memory.limit_in_bytes": MB}, MB),
        ("4:cpu,memory:/a", "/a {} rw - cgroup x rw", {"memory.limit_in_bytes": MB}, MB),
        ("4:memory:/", "/ {} rw - cgroup x rw,memory", {"memory.limit_in_bytes": 2**63}, None),
    ],
)
def test_a_containers_limit_is_found(tmp_path, membership, mount, limits, expected):
    (tmp_path / "cgroup").write_text(f"9:pids:/other\n{membership}\n")
    (tmp_path / "mountinfo").write_text(f"42 38 0:38 {mount.format(tmp_path / 'groups')}\n")
    for name, limit in limits.items():
        file = tmp_path / "groups" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{limit}\n")
    assert memory_limit(tmp_path) == (expected or psutil.virtual_memory().total)


def test_the_index_that_was_used_longest_ago_makes_room(monkeypatch):
    monkeypatch.setattr(ValueIndex, "room", 2 * 12 * 1000)
    column = Vector(np.arange(1000)[::-1].copy(), bounds=(0, 999))
    first, second, third = (ValueIndex(column, 1000) for _ in range(3))
    for index in (first, second, first, third):
        assert index.find(7, rows_to_scan=10**9).tolist() == [992]
    kept = [index.find(7, rows_to_scan=0) is not None for index in (first, second, third)]
    assert kept == [True, False, True]
