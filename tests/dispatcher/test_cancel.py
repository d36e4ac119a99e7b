"""A cancel, or statement_timeout, in each phase of a statement."""

import threading
import time

import pytest
from psycopg import errors, pq

from tests.faults.harness import await_fault, inject, reset_faults, wait_until

ENDLESS = "SELECT count(*) FROM generate_series(1, 1000000000000) g WHERE g % 7 = 9"
HUGE = "SELECT g, repeat('x', 100) FROM generate_series(1, 1000000000000) g"
SLOW_TO_BIND = "SELECT " + ", ".join(["sqrt(1 + 2 * 3) + length('a' || 'b')"] * 1500)


def await_state(observer, client, state):
    query = f"SELECT state FROM pg_stat_activity WHERE pid = {client.info.backend_pid}"
    wait_until(lambda: observer.execute(query).fetchone() == (state,), state)


def outcome(client):
    """Read the answer to what was sent through `client.pgconn`; returns the error's message."""
    messages = [result.error_message.decode() for result in iter(client.pgconn.get_result, None)]
    assert client.execute("SELECT 1").fetchone() == (1,)
    return "".join(messages)


@pytest.mark.parametrize("is_extended", [False, True])
def test_a_cancel_during_parsing_or_binding_is_not_lost(connect, is_extended):
    client, observer = connect(), connect()
    client.execute("SET statement_timeout = '20s'")
    text = f"{SLOW_TO_BIND}, ({ENDLESS})".encode()
    if is_extended:
        client.pgconn.send_query_params(text, [])
    else:
        client.pgconn.send_query(text)
    await_state(observer, client, "active")
    client.cancel()
    assert "due to user request" in outcome(client)


def test_a_cancel_while_idle_is_forgotten(connect):
    client = connect()
    for parameters in (None, [1]):
        client.cancel()
        text = f"SELECT count(*) FROM generate_series({'%s' if parameters else 1}, 9) g"
        assert client.execute(text, parameters).fetchone() == (9,)


def test_a_cancel_stops_a_run_of_short_statements(connect):
    client, observer = connect(), connect()
    client.pgconn.send_query(b"SET anser.profile = classic;" * 5000)
    await_state(observer, client, "active")
    client.cancel()
    assert "due to user request" in outcome(client)


def test_each_statement_of_a_string_has_the_whole_timeout(connect):
    client = connect()
    client.execute("SET statement_timeout = '1s';" + "SELECT pg_sleep(0.3);" * 4)
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        client.execute(f"SET statement_timeout = 50; {ENDLESS}")


@pytest.mark.parametrize("by_timeout", [False, True])
@pytest.mark.parametrize("text", [HUGE, f"COPY ({HUGE}) TO STDOUT"], ids=["rows", "copy"])
def test_a_client_that_does_not_read_can_be_stopped(connect, text, by_timeout):
    client, observer = connect(), connect()
    client.execute(f"BEGIN; SET LOCAL statement_timeout = {400 if by_timeout else 0}")
    client.pgconn.send_query(text.encode())
    if not by_timeout:
        time.sleep(0.4)  # for the socket's buffers to fill
        client.cancel()
    await_state(observer, client, "idle in transaction (aborted)")
    results = []
    for result in iter(client.pgconn.get_result, None):
        results.append(result)
        while result.status == pq.ExecStatus.COPY_OUT and client.pgconn.get_copy_data(0)[0] > 0:
            pass
    assert b"canceling statement" in results[-1].error_message
    client.execute("ROLLBACK")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_copy_whose_client_sends_nothing_times_out(connect, format):
    client, observer = connect(), connect()
    client.execute("BEGIN; CREATE TEMP TABLE silent (a int); SET LOCAL statement_timeout = 200")
    copying = client.cursor().copy(f"COPY silent FROM STDIN (FORMAT {format})")
    with pytest.raises(errors.QueryCanceled, match="statement timeout"), copying:
        await_state(observer, client, "idle in transaction (aborted)")


def test_a_fetch_has_a_timeout_of_its_own_and_can_be_cancelled(connect):
    client = connect()
    client.execute(f"BEGIN; SET LOCAL statement_timeout = '1s'; DECLARE c CURSOR FOR {HUGE}")
    time.sleep(1)
    assert client.execute("MOVE 200000 IN c").statusmessage == "MOVE 200000"
    client.execute("SET LOCAL statement_timeout = 0")
    threading.Timer(0.2, client.cancel).start()
    with pytest.raises(errors.QueryCanceled, match="user request"):
        client.execute("MOVE ALL IN c")


@pytest.mark.parametrize(
    ("statement", "plans_before", "rows"),
    [("INSERT INTO held VALUES (0)", 1, 100), ("COMMIT", 0, 800)],
    ids=["checking a key", "merging files after a commit"],
)
def test_a_cancel_stops_the_work_that_follows_a_write(connect, statement, plans_before, rows):
    client, observer = connect(), connect()
    client.execute("CREATE TEMP TABLE held (k int PRIMARY KEY)")
    client.execute("INSERT INTO held SELECT generate_series(1, 100)")
    client.execute("BEGIN")
    for hundred in range(1, 8):
        client.execute(f"INSERT INTO held SELECT {hundred}00 + g FROM generate_series(1, 100) g")
    inject(observer, "exec_mpp_query_start", "suspend", 2, first=plans_before + 1)
    try:
        client.pgconn.send_query(statement.encode())
        await_fault(observer, "exec_mpp_query_start", 2)
        client.cancel()
        failures = [r.error_message for r in iter(client.pgconn.get_result, None)]
    finally:
        reset_faults(observer)
    assert (b"user request" in failures[0]) == (statement != "COMMIT")
    client.execute("ROLLBACK")
    assert client.execute("SELECT count(*) FROM held").fetchone() == (rows,)
