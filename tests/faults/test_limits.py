"""Beyond a limit comes a clear refusal, and without a secret nothing at all."""

import csv
import socket
from contextlib import ExitStack

import psutil
import psycopg
import pytest

from mppsim.dispatcher.frontend.admission import MAX_SESSIONS
from mppsim.runtime.connection import Connection
from mppsim.runtime.handshake import Hello, answer
from mppsim.wire.frames import HEADER, MAX_PAYLOAD_BYTES, FrameKind
from tests.faults.harness import JOIN, JOINED, connect, family, wait_until

HEADROOM_BYTES, CPU_SECONDS = 768 * 2**20, 10
TOO_MUCH = {
    "text": ("SELECT '" + "x" * 2**24 + "'", "longer than 16 MB"),
    "sum": ("SELECT 1" + "+1" * 50_000, "stack depth"),
    "brackets": ("SELECT " + "(" * 50_000 + "1" + ")" * 50_000, "stack depth"),
    "subqueries": ("SELECT " + "(SELECT " * 20_000 + "1" + ")" * 20_000, "stack depth"),
    "targets": ("SELECT 1" + ",1" * 1664, "at most 1664"),
    "columns": (f"CREATE TABLE wide ({','.join(f'c{n} int' for n in range(1601))})", "most 1600"),
    "string": ("SELECT repeat('xx', 1000000000)", "too large"),
    "filter": ("SET anser.max_bytes = '1GB'", "invalid value"),
}


@pytest.fixture
def capped(victim, client):
    """The coordinator, with little address space to spare; its processor time is checked."""
    coordinator = family(victim)[0]
    limits, before = coordinator.rlimit(psutil.RLIMIT_AS), coordinator.cpu_times().user
    cap = coordinator.memory_info().vms + HEADROOM_BYTES
    coordinator.rlimit(psutil.RLIMIT_AS, (cap, limits[1]))
    yield
    coordinator.rlimit(psutil.RLIMIT_AS, limits)
    assert coordinator.cpu_times().user - before < CPU_SECONDS


@pytest.mark.parametrize("case", TOO_MUCH)
def test_too_much_is_refused(client, capped, case):
    sql, message = TOO_MUCH[case]
    with pytest.raises(psycopg.Error, match=message):
        client.execute(sql)
    assert client.execute("SELECT 1").fetchone() == (1,)


def test_too_large_a_filter_is_given_up(client):
    client.execute("SET anser.max_info_size = 100")
    assert client.execute(JOIN).fetchall() == JOINED
    assert client.execute("SELECT rows_pruned FROM anser_last_query").fetchall() == [(0,)]


def test_too_large_a_frame_ends_its_connection():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as sender,
        listener.accept()[0] as receiver,
    ):
        sender.sendall(HEADER.pack(MAX_PAYLOAD_BYTES + 1, FrameKind.ROWS, 1, 1, 0))
        receiver.recv(1, socket.MSG_PEEK)
        with pytest.raises(ConnectionAbortedError):
            Connection(receiver, 0, memoryview(bytearray(100))).read()


def test_clients_are_limited(victim):
    def connects():
        try:
            connect(victim).close()
        except psycopg.OperationalError:
            return False
        return True

    with ExitStack() as clients, pytest.raises(psycopg.OperationalError, match="too many clients"):
        for _ in range(MAX_SESSIONS):  # the fixture has one
            clients.enter_context(psycopg.connect(victim.dsn))
    wait_until(connects)


def test_the_cluster_listens_only_on_its_loopback_ports(victim):
    listening = {
        tuple(connection.laddr)
        for process in family(victim)
        for connection in process.net_connections("inet")
        if connection.laddr and (connection.status == "LISTEN" or not connection.raddr)
    }
    state = victim.state
    assert listening == {("127.0.0.1", p.port) for p in (state.coordinator, *state.segments)}
    assert victim.data_dir.stat().st_mode & 0o077 == 0


def test_a_segment_hangs_up_on_the_wrong_secret(victim, client):
    with socket.create_connection(("127.0.0.1", victim.state.segments[1].port), 30) as sock:
        sock.sendall(answer(b"not the secret", sock.recv(32), Hello(10**6, -1, is_mesh=False)))
        assert sock.recv(1) == b""  # where a gang would say that it is ready
    assert client.execute(JOIN).fetchall() == JOINED


def test_the_coordinator_refuses_the_wrong_password(victim):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(victim.dsn, password="not the password")


def test_names_stay_out_of_paths_and_are_quoted_in_the_log(victim, client):
    name = '"../a\n""b"",*"'
    client.execute(f"CREATE TABLE {name} AS TABLE build; SET anser.debug = on")
    query = JOIN.replace("build", name)
    assert client.execute(query).fetchall() == JOINED
    assert {path.suffix for path in victim.data_dir.glob("seg0/tables/*")} == {".table"}
    assert not list(victim.data_dir.rglob("a\n*"))
    (log,) = victim.data_dir.glob("coordinator/log/*")
    with open(log, newline="") as file:
        lines = list(csv.reader(file))
    assert {len(line) for line in lines} == {30} and lines[-1][24] == query
