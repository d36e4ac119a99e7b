"""Processes that die, stop or vanish, a disk that takes no more, and what is left afterwards."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest
from psycopg import errors

import mppsim
from mppsim.dispatcher.running.gang_pool import KEPT_GANGS
from tests.faults.harness import (
    COORDINATOR,
    JOIN,
    JOINED,
    await_fault,
    connect,
    count_gangs,
    family,
    hang_up,
    inject,
    is_gone,
    reset_faults,
    stray_files,
    wait_until,
)

ENDLESS = "SELECT sum(pg_sleep(1000)::int) FROM probe"
BUSY = "SELECT count(*) FROM probe a, probe b, probe c, probe d WHERE a.id + b.id < c.id + d.id"


def segment(cluster, content):
    return psutil.Process(cluster.state.segments[content].pid)


def is_idle(process):
    before = sum(process.cpu_times()[:2])
    time.sleep(0.1)
    return sum(process.cpu_times()[:2]) == before


@pytest.fixture
def start(admin, client):
    """Runs a statement in the background, and returns once a segment has begun it."""
    with ThreadPoolExecutor() as pool:

        def in_background(sql):
            inject(admin, "exec_mpp_query_start", "skip", 3)
            outcome = pool.submit(client.execute, sql)
            await_fault(admin, "exec_mpp_query_start", 3)
            return outcome

        yield in_background


@pytest.mark.parametrize("harm", [psutil.Process.kill, psutil.Process.suspend])
def test_a_dead_or_stopped_segment_is_named_and_restarted(victim, client, start, harm):
    outcome, old = start(ENDLESS), segment(victim, 1)
    harm(old)
    with pytest.raises(errors.ConnectionFailure, match="segment 1"):
        outcome.result()
    assert client.execute(JOIN).fetchall() == JOINED
    wait_until(lambda: is_gone(old))


def test_a_short_stop_is_only_a_delay(victim, client, start):
    outcome, process = start(f"{JOIN} WHERE pg_sleep(0.0001) = ''"), segment(victim, 1)
    process.suspend()
    time.sleep(0.6)
    process.resume()
    assert outcome.result().fetchall() == JOINED


def test_a_timeout_ends_the_wait_for_a_segment_to_come_back(victim, client):
    process = segment(victim, 1)
    process.suspend()
    client.execute("SET statement_timeout = 100")
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        client.execute(JOIN)
    assert process.status() == psutil.STATUS_STOPPED  # it has not been replaced yet
    process.resume()
    client.execute("RESET statement_timeout")
    assert client.execute(JOIN).fetchall() == JOINED


def test_a_timeout_does_not_wait_for_a_hung_segment(victim, admin, client):
    inject(admin, "motion_send", "infinite_loop", 2)
    client.execute("SET statement_timeout = 200")
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        client.execute(JOIN)
    inject(admin, "motion_send", "reset", 2)
    client.execute("RESET statement_timeout")
    assert client.execute(JOIN).fetchall() == JOINED


@pytest.mark.parametrize("end", [psycopg.Connection.cancel, hang_up])
def test_cancelling_or_vanishing_stops_the_work(victim, client, start, end):
    outcome = start(BUSY)
    end(client)
    with pytest.raises(psycopg.OperationalError):
        outcome.result()
    wait_until(lambda: is_idle(segment(victim, 0)) and is_idle(segment(victim, 1)))


def test_sessions_leave_no_thread_or_socket(victim, admin):
    def held():
        return [(process.num_threads(), process.num_fds()) for process in family(victim)]

    admin.execute("CREATE TEMP TABLE gone AS SELECT 1 AS a; DROP TABLE gone")
    admin.execute(JOIN)
    reset_faults(admin)
    wait_until(lambda: count_gangs(victim) == KEPT_GANGS)
    before = held()
    for type in ("error", "fatal", "drop"):
        with connect(victim) as client, pytest.raises(psycopg.Error):
            client.execute("SET netem.timeout_ms = 1")
            inject(admin, "motion_send", type, 2)
            client.execute(JOIN)
        inject(admin, "motion_send", "reset", 2)
    wait_until(
        lambda: all(a <= c and b <= d for (a, b), (c, d) in zip(held(), before, strict=True))
    )


@pytest.mark.parametrize("full", [0, -1], ids=["coordinator", "segment"])
def test_a_write_that_the_disk_refuses_leaves_nothing(victim, client, full):
    client.execute("DROP TABLE IF EXISTS filled; CREATE TABLE filled AS TABLE build")
    process = family(victim)[full]
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(errors.IoError, match="could not write"):
            client.execute("INSERT INTO filled TABLE probe")
        assert client.execute("SELECT count(*) FROM filled").fetchone() == (300,)
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
    wait_until(lambda: not stray_files(victim.data_dir))
    assert client.execute("INSERT INTO filled TABLE probe").rowcount == 6000


def test_a_coordinator_killed_around_its_commit_leaves_all_or_nothing(tmp_path, monkeypatch):
    scratch, directory = tmp_path / "scratch", tmp_path / "data"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    for point in ("before_commit", "after_commit"):
        with mppsim.Cluster(2, data_dir=directory) as cluster, connect(cluster) as client:
            processes = family(cluster)
            inject(client, point, "panic", COORDINATOR)
            with pytest.raises(psycopg.OperationalError):
                client.execute(f"CREATE TABLE {point} AS SELECT generate_series(1, 99) AS g")
            wait_until(lambda: all(map(is_gone, processes)))  # noqa: B023
    with mppsim.Cluster(data_dir=directory) as cluster:
        tables = cluster.sql(
            "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'"
        ).to_pydict()
        assert tables == {"name": ["after_commit"]}
        assert cluster.sql("SELECT sum(g) AS g FROM after_commit").to_pydict() == {"g": [4950]}
        assert not stray_files(directory)
        processes = family(cluster)
        for process in processes[1:]:
            process.suspend()
        processes[0].kill()
        wait_until(lambda: all(map(is_gone, processes)))
    assert not list(scratch.iterdir())


def test_segments_restart_whatever_became_of_the_fork_server(tmp_path, monkeypatch):
    """Also with a path too long for a socket, and a working directory that misleads, then goes."""
    directory, working = tmp_path / ("long" * 50) / "data", tmp_path / "working"
    working.mkdir()
    (working / "numpy.py").write_text("raise SystemExit")
    monkeypatch.chdir(working)
    with mppsim.Cluster(1, data_dir=directory) as cluster:
        monkeypatch.chdir(tmp_path)
        shutil.rmtree(working)
        cluster.sql("CREATE TABLE kept AS SELECT 42 AS answer")
        (socket,) = [path for path in directory.rglob("*") if path.is_socket()]
        assert socket.parent.stat().st_mode & 0o077 == 0
        for harm in (psutil.Process.suspend, psutil.Process.kill):
            _, fork_server, old = family(cluster)
            harm(fork_server)
            old.kill()
            wait_until(lambda: cluster.state.segments[0].pid not in (0, old.pid))  # noqa: B023
            assert cluster.sql("TABLE kept").to_pydict() == {"answer": [42]}
        processes = family(cluster)
    assert all(map(is_gone, processes))
    assert not socket.exists()
