"""Conversations with psycopg, and with hand-written messages for what it never sends."""

import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

ENDLESS = "SELECT count(*) FROM generate_series(1, 1000000000000) g WHERE g % 7 = 9"


@pytest.fixture
def connection(cluster):
    with psycopg.connect(cluster().dsn, autocommit=True) as connection:
        yield connection


def test_wrong_password(cluster):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(cluster().dsn, password="wrong")


def test_ssl_is_refused(cluster):
    with pytest.raises(psycopg.OperationalError, match="does not support SSL"):
        psycopg.connect(cluster().dsn, sslmode="require")


def test_startup_options(cluster):
    options = r"-c anser.profile=classic --netem.link=delay\ 1ms"
    with psycopg.connect(cluster().dsn, options=options) as connection:
        assert connection.execute("SHOW anser.profile").fetchone() == ("classic",)
        assert connection.execute("SHOW netem.link").fetchone() == ("delay 1ms",)
    with pytest.raises(psycopg.OperationalError, match='parameter "nope"'):
        psycopg.connect(cluster().dsn, options="-c nope=1")


def test_changed_settings_are_reported(connection):
    with connection.transaction(force_rollback=True):
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        assert connection.info.parameter_status("TimeZone") == "Asia/Tokyo"
    assert connection.info.parameter_status("TimeZone") == "UTC"


def test_notices_and_error_positions(connection):
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    with pytest.raises(errors.UndefinedColumn) as caught:
        connection.execute("DROP TABLE IF EXISTS absent; SELECT 'é', nope")
    assert notices == ['table "absent" does not exist, skipping']
    assert caught.value.diag.statement_position == "42"


def test_statements_of_one_query_are_one_transaction(connection):
    connection.execute("CREATE TEMP TABLE t (a int)")
    with pytest.raises(errors.DivisionByZero):
        connection.execute("INSERT INTO t VALUES (1); SELECT 1 / 0")
    assert connection.execute("SELECT count(*) FROM t").fetchone() == (0,)


def test_prepared_statements_in_a_pipeline(connection):
    connection.execute("CREATE TEMP TABLE t (a int, b text)")
    rows = [(n, f"v{n}") for n in range(10)]
    connection.cursor().executemany("INSERT INTO t VALUES (%s, %s)", rows)
    for a, b in rows[:3]:
        found = connection.execute("SELECT b FROM t WHERE a = %s", [a], prepare=True)
        assert found.fetchall() == [(b,)]


def test_cancel(connection):
    finished = threading.Event()

    def keep_cancelling():
        while not finished.wait(0.1):
            connection.cancel_safe()

    with ThreadPoolExecutor(1) as thread, pytest.raises(errors.QueryCanceled):
        thread.submit(keep_cancelling)
        try:
            connection.execute(ENDLESS)
        finally:
            finished.set()
    assert connection.execute("SELECT 1").fetchone() == (1,)


def test_several_clients_at_once(cluster):
    cluster().sql("CREATE TABLE several_clients (client int, n int)")

    def work(client):
        with psycopg.connect(cluster().dsn, autocommit=True) as connection:
            for _ in range(3):
                connection.execute(
                    "INSERT INTO several_clients SELECT %s, g FROM generate_series(1, 100) g",
                    [client],
                )
            query = "SELECT sum(n) FROM several_clients WHERE client = %s"
            return connection.execute(query, [client]).fetchone()[0]

    with ThreadPoolExecutor(5) as threads:
        assert list(threads.map(work, range(5))) == [3 * 5050] * 5
    cluster().sql("DROP TABLE several_clients")


def parse(name, sql):
    return b"P", f"{name}\0{sql}\0\0\0".encode()


def bind(portal, statement, *values, binary=False):
    fields = b"".join(struct.pack("!i", len(value)) + value for value in values)
    head = f"{portal}\0{statement}\0".encode() + struct.pack("!hhh", 1, binary, len(values))
    return b"B", head + fields + b"\0\0"


def execute(portal, rows=0):
    return b"E", f"{portal}\0".encode() + struct.pack("!i", rows)


def query(sql):
    return b"Q", sql.encode(errors="surrogateescape") + b"\0"


SYNC = (b"S", b"")
FIVE = "SELECT g FROM generate_series(1, 5) g ORDER BY g"
EXCHANGES = {
    "row limits": [parse("", FIVE), bind("", ""), *[execute("", 2)] * 4, SYNC],
    "two portals in turns": [
        query("BEGIN"),
        parse("s", FIVE),
        *(bind("a", "s"), bind("b", "s"), execute("a", 1), execute("b", 3), SYNC),
        *(query("SELECT 9"), execute("a"), execute("b", 2), SYNC),
        *(query("COMMIT"), execute("a"), SYNC),
    ],
    "portals of FETCH and SHOW beside a running cursor": [
        query("BEGIN; DECLARE c CURSOR FOR SELECT 1 AS a FROM generate_series(1, 3000000) g"),
        *(parse("", "FETCH 2 IN c"), bind("", ""), execute("", 5)),
        *(parse("", "SHOW standard_conforming_strings"), bind("", ""), execute("", 5), SYNC),
        *(query(FIVE), query("MOVE ALL IN c"), query("COMMIT")),
    ],
    "an error skips to Sync": [
        parse("", "SELEC"),
        bind("", ""),
        execute(""),
        SYNC,
        query("SELECT 1"),
    ],
    "empty queries": [query(" "), parse("", ""), bind("", ""), (b"D", b"P\0"), execute(""), SYNC],
    "describing": [parse("s", "SELECT $1::bigint + 1 AS n"), (b"D", b"Ss\0"), SYNC],
    "duplicate and closed names": [
        *(parse("s", FIVE), parse("s", FIVE), SYNC),
        *((b"C", b"Ss\0"), bind("", "s"), SYNC),
    ],
    "deallocating": [parse("s", FIVE), SYNC, query("DEALLOCATE s"), query("DEALLOCATE s")],
    "bad parameters": [
        *(parse("s", "SELECT $1::int"), bind("", "s"), SYNC),
        *(bind("", "s", b"x"), SYNC, bind("", "s", b"12345", binary=True), SYNC),
        query("SELECT $1::int"),
    ],
    "two commands": [parse("", "SELECT 1; SELECT 2"), SYNC],
    "bad text": [query("SELECT '\udcff'"), query("SELECT 1")],
    "a failed transaction": [
        query("BEGIN; SELEC"),
        query("BEGIN; SELECT nope"),
        query(FIVE),
        query("END"),
    ],
}


def replies(dsn, messages):
    """What the server answers, with each error reduced to its SQLSTATE."""
    wire = b"".join(kind + struct.pack("!i", len(body) + 4) + body for kind, body in messages)
    found = []
    with (
        psycopg.connect(dsn, autocommit=True, sslmode="disable") as connection,
        socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as sock,
    ):
        sock.settimeout(60)
        sock.sendall(wire + b"X\0\0\0\4")
        stream = sock.makefile("rb")
        while kind := stream.read(1):
            body = stream.read(struct.unpack("!i", stream.read(4))[0] - 4)
            found.append((kind, body.split(b"\0C")[1][:5] if kind == b"E" else body))
    return found


@pytest.mark.parametrize("name", EXCHANGES)
def test_replies_are_those_of_postgres(cluster, postgres_dsn, name):
    assert replies(cluster().dsn, EXCHANGES[name]) == replies(postgres_dsn, EXCHANGES[name])
