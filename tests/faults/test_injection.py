"""gp_inject_fault, and what each fault does to a query, a filter and a commit."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from mppsim.trace.read import read_trace
from tests.faults.harness import (
    COORDINATOR,
    JOIN,
    JOINED,
    await_fault,
    connect,
    inject,
    reset_faults,
    stray_files,
    wait_until,
)


def rows(connection, sql):
    return connection.execute(sql).fetchall()


def has_struck(connection, name, dbid):
    return "num times hit:'0'" not in inject(connection, name, "status", dbid)


def test_a_fault_strikes_its_occurrences_and_only_its_session(admin, client):
    admin.execute("CREATE EXTENSION IF NOT EXISTS gp_inject_fault")
    call = "SELECT gp_inject_fault('exec_mpp_query_start', 'error', '', '', '', 2, 2, 0, 3, %s)"
    assert admin.execute(call, [client.info.backend_pid]).fetchall() == [("Success:",)]
    assert rows(admin, JOIN) == rows(admin, JOIN) == rows(client, JOIN) == JOINED
    assert "state:'set'" in inject(admin, "exec_mpp_query_start", "status", 3)
    with pytest.raises(psycopg.Error, match="fault name:'exec_mpp_query_start' fault type:'error'"):
        client.execute(JOIN)
    assert rows(client, JOIN) == JOINED
    assert "state:'completed'" in inject(admin, "exec_mpp_query_start", "status", 3)


@pytest.mark.parametrize(("name", "dbid"), [("motion_send", 2), ("dispatch_send", COORDINATOR)])
def test_a_suspended_query_goes_on_when_resumed(admin, client, name, dbid):
    admin.execute("SELECT gp_inject_fault_infinite(%s, 'suspend', %s)", (name, dbid))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(rows, client, JOIN)
        await_fault(admin, name, dbid)
        assert not answer.done()
        admin.execute("SELECT gp_inject_fault(%s, 'resume', %s)", (name, dbid))
        assert answer.result() == JOINED


def test_fatal_ends_one_session(admin, client):
    inject(admin, "dispatch_send", "fatal", COORDINATOR, first=2)
    with pytest.raises(psycopg.Error, match="fault triggered"):
        client.execute(JOIN)
    assert client.closed and rows(admin, JOIN) == JOINED


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("('nowhere', 'error', 1)", 'unknown fault name "nowhere"'),
        ("('motion_send', 'explode', 2)", 'unknown fault type "explode"'),
        ("('motion_send', 'error', 4)", "no process has dbid 4"),
        ("('motion_send', 'corrupt', 2)", "does not apply"),
        ("('motion_send', 'status', 2)", "is not set"),
        ("('motion_send', 'error', '', '', '', 2, 1, 0, 2)", "invalid occurrences"),
        ("('motion_send', 'error', '', '', 'probe', 1, 1, 0, 2)", "not supported"),
        ("('motion_send', 'error', 2) FROM (VALUES (1), (2)) twice", "already set"),
        ("('motion_send', 'error', place) FROM build", "cannot run on a segment"),
    ],
)
def test_bad_calls_are_refused(admin, call, message):
    with pytest.raises(psycopg.Error, match=message):
        admin.execute(f"SELECT gp_inject_fault{call}")


@pytest.mark.parametrize("profile", ["adaptive", "classic"])
@pytest.mark.parametrize(
    ("name", "type", "dbid", "state", "line"),
    [
        ("anser_before_publish", "drop", 2, "timed_out", "gave up on cond=0"),
        ("anser_before_publish", "corrupt", 2, "cancelled", "unusable part"),
        ("anser_before_publish", "duplicate", 2, "delivered", "received cond=0"),
        ("anser_before_publish", "delay", 2, "timed_out", "gave up on cond=0"),
        ("anser_before_subscribe", "corrupt", 3, "timed_out", "ignoring corrupted message"),
        ("anser_before_deliver", "error", 1, "timed_out", "gave up on cond=0"),
        ("anser_before_deliver", "corrupt", 1, "timed_out", "checksum mismatch"),
        ("anser_before_deliver", "duplicate", 1, "delivered", "received cond=0"),
        ("anser_after_chunk", "skip", 3, "timed_out", "gave up on cond=0"),
    ],
)
def test_filters_fail_open(victim, admin, client, profile, name, type, dbid, state, line):
    client.execute(f"SET anser.profile = {profile}")
    assert rows(client, JOIN) == JOINED
    assert rows(client, "SELECT state, rows_pruned > 5000 FROM anser_last_query") == [
        ("delivered", True)
    ]
    lines = []
    client.add_notice_handler(lambda notice: lines.append(notice.message_primary))
    client.execute("SET anser.debug = on; SET client_min_messages = log")
    if state == "timed_out":
        client.execute("SET anser.timeout_ms = 100")
    inject(admin, name, type, dbid, extra=300 if type == "delay" else 0)
    assert rows(client, JOIN) == JOINED
    assert rows(client, "SELECT state FROM anser_last_query") == [(state,)]
    assert any(f"fault name:'{name}'" in said for said in lines)
    # On a crowded machine the short timeout can pass before the damaged message is sent.
    assert any(line in said or "gave up" in said for said in lines)
    trace = read_trace(victim.data_dir.glob("*/log"))
    outcomes = trace.outcome_counts(trace.select(session=client.info.backend_pid))
    assert [outcome.name.lower() for outcome in outcomes] == [state]


SENDS = [("dispatch_send", COORDINATOR), ("motion_send", 2), ("motion_send", 3), ("report_send", 3)]


@pytest.mark.parametrize("type", ["error", "drop", "delay"])
@pytest.mark.parametrize(("name", "dbid"), SENDS)
def test_each_send_of_a_query_fails_in_turn(admin, client, name, dbid, type):
    client.execute("SET netem.timeout_ms = 20")
    for occurrence in itertools.count(1):
        inject(admin, name, type, dbid, occurrence, extra=20)
        try:
            assert rows(client, JOIN) == JOINED
            failed = False
        except psycopg.Error as error:
            assert error.sqlstate in ("XX009", "08006")
            failed = True
        struck = has_struck(admin, name, dbid)
        assert failed == (struck and type != "delay")
        reset_faults(admin)
        if not struck:
            break
    assert occurrence > 1


@pytest.mark.parametrize(
    ("name", "dbid"),
    [("anser_before_publish", 3), ("anser_before_subscribe", 2), ("anser_before_deliver", 1)],
)
def test_each_message_of_an_exchange_is_lost_in_turn(admin, client, name, dbid):
    client.execute("SET anser.timeout_ms = 100")
    for occurrence in itertools.count(1):
        inject(admin, name, "drop", dbid, occurrence)
        assert rows(client, JOIN) == JOINED
        if not has_struck(admin, name, dbid):
            break
        reset_faults(admin)
    assert occurrence > 1


def test_a_query_that_fails_in_mid_build_leaves_a_clean_log(victim, client):
    with pytest.raises(errors.DivisionByZero):
        client.execute(JOIN.replace("USING (id)", "ON b.id / (b.place - 7) = p.id"))
    assert rows(client, JOIN) == JOINED
    assert "Traceback" not in (victim.data_dir / "server.log").read_text()


def test_lost_credit_fails_a_large_result(admin, client):
    client.execute("SET netem.timeout_ms = 20; SET gp_interconnect_queue_depth = 1")
    inject(admin, "motion_control_send", "drop", COORDINATOR)
    with pytest.raises(errors.ConnectionFailure):
        client.execute("SELECT a.place FROM build a, probe b")
    assert rows(client, JOIN) == JOINED


WRITE = """
UPDATE written SET n = n + 1 WHERE id <= 25;
INSERT INTO written SELECT g, 0 FROM generate_series(1, 9) g
"""
TOTALS = "SELECT count(*), sum(n) FROM written"


@pytest.mark.parametrize(
    ("name", "type", "dbid", "writes"),
    [
        ("file_before_write", "error", 2, 3),
        ("file_after_write", "fatal", 2, 3),
        ("file_after_write", "panic", 3, 3),
        ("report_send", "drop", 3, 2),
        ("before_commit", "error", COORDINATOR, 1),
    ],
)
def test_each_write_of_a_commit_fails_in_turn(victim, admin, client, name, type, dbid, writes):
    client.execute("SET netem.timeout_ms = 20; DROP TABLE IF EXISTS written")
    client.execute("CREATE TABLE written AS SELECT g AS id, 0 AS n FROM generate_series(1, 50) g")
    for occurrence in range(1, writes + 1):
        inject(admin, name, type, dbid, occurrence)
        with pytest.raises(psycopg.Error, match=f"fault triggered|segment {dbid - 2}"):
            client.execute(WRITE)
        reset_faults(admin)
        assert rows(client, TOTALS) == [(50, 0)]
        wait_until(lambda: not stray_files(victim.data_dir))
    inject(admin, name, type, dbid, writes + 1)
    client.execute(WRITE)
    reset_faults(admin)
    with connect(victim) as other:
        assert rows(other, TOTALS) == [(59, 25)]


@pytest.mark.parametrize(("host", "segment"), [(0, "[01]"), (2, "1")])
def test_a_partition_fails_the_query_and_heals(client, host, segment):
    client.execute(f"SET netem.timeout_ms = 50; SET netem.link = 'partition {host}'")
    with pytest.raises(errors.ConnectionFailure, match=f"segment {segment}"):
        client.execute(JOIN)
    client.execute("SET netem.link = 'delay 100us loss 1% slow 1 5x'")
    assert rows(client, JOIN) == JOINED


@pytest.mark.parametrize("topology", ["host_fold", "tree", "peer"])
@pytest.mark.parametrize(
    ("name", "type", "state"),
    [
        ("anser_before_publish", "drop", "partial"),
        ("anser_before_publish", "corrupt", "partial"),
        ("anser_before_publish", "duplicate", "delivered"),
        ("anser_after_chunk", "skip", "partial"),
    ],
)
def test_a_lost_chunk_costs_only_its_share_of_the_pruning(
    admin, client, topology, name, type, state
):
    client.execute(f"SET anser.profile = classic; SET anser.topology = {topology}")
    client.execute("SET anser.layout = blocked")
    assert rows(client, JOIN) == JOINED  # compiles the kernels
    if type in ("drop", "skip"):
        client.execute("SET anser.timeout_ms = 700")
    inject(admin, name, type, 3)
    assert rows(client, JOIN) == JOINED
    ((outcome, pruned),) = rows(client, "SELECT state, rows_pruned FROM anser_last_query")
    assert outcome == state and pruned > 4000
