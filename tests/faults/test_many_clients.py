"""More clients than gangs: they take turns, and one that stalls holds up nobody."""

import csv
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from psycopg import errors

from mppsim.dispatcher.running.statement_queue import slots_for
from tests.faults.harness import (
    JOIN,
    JOINED,
    await_fault,
    connect,
    count_gangs,
    inject,
    reset_faults,
    wait_until,
)

SLOTS = slots_for(2)
CLIENTS = 3 * SLOTS
ROWS = 100_000  # several frames from each segment


@pytest.fixture(scope="module")
def crowd(victim):
    victim.sql(f"CREATE TABLE numbers AS SELECT g FROM generate_series(1, {ROWS}) g")
    with ExitStack() as clients:
        yield [clients.enter_context(connect(victim)) for _ in range(CLIENTS)]
    victim.sql("DROP TABLE numbers")


def queue_figure(connection, name):
    return connection.execute(f"SELECT {name} FROM mppsim_memory").fetchone()[0]


def test_clients_that_all_start_at_once_take_turns(victim, admin, crowd):
    def own_sum(number):
        return crowd[number].execute(f"{JOIN} WHERE p.place > {-number}").fetchall()

    with ThreadPoolExecutor(CLIENTS) as pool:
        assert list(pool.map(own_sum, range(CLIENTS))) == [JOINED] * CLIENTS
    assert count_gangs(victim) < 2 * SLOTS


def test_open_cursors_give_up_their_gangs_and_keep_their_rows(victim, client, crowd):
    for number, each in enumerate(crowd):
        each.execute(f"BEGIN; DECLARE c CURSOR FOR SELECT g + {number} FROM numbers")
        each.execute("MOVE 10 c")
    assert client.execute(JOIN).fetchall() == JOINED
    assert count_gangs(victim) < 2 * SLOTS
    rows = crowd[1].execute("FETCH ALL c").fetchall()
    assert len(set(rows)) == ROWS - 10 and all(1 < g <= ROWS + 1 for (g,) in rows)
    assert crowd[2].execute("MOVE ALL c").statusmessage == f"MOVE {ROWS - 10}"
    for each in crowd:
        each.execute("ROLLBACK")
    assert queue_figure(client, "running") == 1


def test_paused_statements_of_every_kind_survive_a_shortage(admin, client, crowd):
    """An unread result, a cursor that will fail, and one that has no end and has been cancelled."""
    unread, failing, endless, *others = crowd[: SLOTS + 2]
    with socket.socket(fileno=os.dup(unread.fileno())) as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    unread.pgconn.send_query(b"SELECT g, repeat('x', 100) FROM numbers")
    admin.execute(
        "SELECT gp_inject_fault('motion_send', 'error', '', '', '', 20, 20, 0, 2, %s)",
        [failing.info.backend_pid],
    )
    for each in (failing, endless):
        each.execute("BEGIN; DECLARE c CURSOR FOR SELECT a.g, b.g FROM numbers a, numbers b")
    endless.cancel()  # ignored, since the session is idle
    time.sleep(0.1)  # long enough to count as paused
    for each in others:
        each.execute("BEGIN; DECLARE c CURSOR FOR TABLE numbers")
    assert client.execute(JOIN).fetchall() == JOINED

    def has_failed():
        for each in others:  # keeps the slots short
            each.execute("CLOSE c; DECLARE c CURSOR FOR TABLE numbers")
        return "completed" in inject(admin, "motion_send", "status", 2)

    wait_until(has_failed)
    assert unread.pgconn.get_result().ntuples == ROWS and unread.pgconn.get_result() is None
    with pytest.raises(psycopg.Error, match="fault triggered"):
        failing.execute("MOVE ALL c")
    assert endless.execute("MOVE 300000 c").statusmessage == "MOVE 300000"
    for each in (failing, endless, *others):
        each.execute("ROLLBACK")
    assert queue_figure(admin, "running") == 1


def test_loads_that_wait_for_their_clients_hold_few_gangs(victim, client, crowd):
    client.execute("CREATE TABLE loaded (n int)")
    with ExitStack() as loads:
        for number, each in enumerate(crowd):
            loads.enter_context(each.cursor().copy("COPY loaded FROM STDIN")).write_row([number])
        assert client.execute(JOIN).fetchall() == JOINED
        assert count_gangs(victim) < 2 * SLOTS
    assert sorted(client.execute("TABLE loaded")) == [(number,) for number in range(CLIENTS)]
    client.execute("DROP TABLE loaded")


def test_blocked_statements_do_not_block_the_rest(admin, client, crowd):
    inject(admin, "exec_mpp_query_start", "suspend", 2, last=SLOTS + 2)
    with ThreadPoolExecutor(CLIENTS) as pool:
        suspended = [pool.submit(each.execute, JOIN) for each in crowd[: SLOTS + 2]]
        admin.execute(
            f"SELECT gp_wait_until_triggered_fault('exec_mpp_query_start', {SLOTS + 2}, 2)"
        )
        waits = queue_figure(admin, "waits")
        client.execute("SET statement_timeout = 30")
        with pytest.raises(errors.QueryCanceled, match="statement timeout"):
            client.execute(JOIN)
        client.execute("RESET statement_timeout")
        assert client.execute(JOIN).fetchall() == JOINED
        assert queue_figure(admin, "waits") > waits and queue_figure(admin, "waiting") == 0
        reset_faults(admin)
        assert all(each.result().fetchall() == JOINED for each in suspended)


def test_a_frame_that_is_still_on_its_way_delays_no_other_client(victim, admin, client, crowd):
    """The statement ends without the credit, which would hold up its connection for an hour."""
    client.execute("SET netem.timeout_ms = 3600000")
    for type in ("delay", "drop"):
        inject(admin, "motion_control_send", type, 2, extra=3_600_000)
        inject(admin, "exec_mpp_query_start", "skip", 2)
        with pytest.raises(psycopg.Error), ThreadPoolExecutor() as pool:
            redistributed = "SELECT count(*) FROM numbers a JOIN numbers b ON a.g = b.g + 1"
            outcome = pool.submit(client.execute, f"{redistributed}; SELECT pg_sleep(1000)")
            await_fault(admin, "motion_control_send", 2)
            client.cancel()
            outcome.result()
        reset_faults(admin)
        with connect(victim, "-c statement_timeout=30s") as other:
            assert other.execute(JOIN).fetchall() == JOINED


def test_the_log_counts_each_clients_own_commands(victim):
    with connect(victim) as first, connect(victim) as second:
        for each in (first, second, first, first, second):
            each.execute(f"SET anser.debug = on; {JOIN}")
        sessions = [f"con{each.info.backend_pid}" for each in (first, second)]
    for process in ("coordinator", "seg1"):
        log = max(victim.data_dir.glob(f"{process}/log/*"))  # each restart begins a new one
        with open(log, newline="") as file:
            logged = {(line[9], line[10]) for line in csv.reader(file) if line[9] in sessions}
        counts = zip(sessions, (3, 2), strict=True)
        assert logged == {(con, f"cmd{n + 1}") for con, count in counts for n in range(count)}
