"""Several clients at once, through psycopg."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

_names = (f"txn{number}" for number in itertools.count())


@pytest.fixture
def table(connect):
    name = next(_names)
    connect().execute(f"CREATE TABLE {name} AS SELECT g AS id, 0 AS n FROM generate_series(1, 9) g")
    return name


def one(connection, sql):
    return connection.execute(sql).fetchone()[0]


def test_changes_are_private_until_commit(connect, table):
    writer, reader = connect(), connect()
    writer.execute(f"BEGIN; INSERT INTO {table} VALUES (10, 0); DELETE FROM {table} WHERE id < 4")
    count = f"SELECT count(*) FROM {table}"
    assert (one(writer, count), one(reader, count)) == (7, 9)
    writer.execute("COMMIT")
    assert one(reader, count) == 7


def test_rollback_undoes_rows_tables_and_settings(connect, table):
    client = connect()
    client.execute(f"BEGIN; SET anser.profile = classic; DROP TABLE {table}")
    client.execute(f"CREATE TABLE {table} (other text); ROLLBACK")
    assert one(client, f"SELECT sum(id) FROM {table}") == 45
    assert one(client, "SHOW anser.framing") == "sparse_cobs"


def test_a_failed_transaction_recovers_at_its_savepoint(connect, table):
    client = connect()
    client.execute(f"BEGIN; INSERT INTO {table} VALUES (10, 0); SAVEPOINT s; TRUNCATE {table}")
    with pytest.raises(errors.DivisionByZero):
        client.execute("SELECT 1 / 0")
    with pytest.raises(errors.InFailedSqlTransaction):
        client.execute("SELECT 1")
    client.execute("ROLLBACK TO s")
    client.execute("COMMIT")
    assert one(client, f"SELECT count(*) FROM {table}") == 10


def test_a_failed_write_leaves_no_row_and_no_file(cluster, connect, table):
    client = connect()
    files = set(cluster(3).data_dir.glob("*/tables/*"))
    with pytest.raises(errors.DivisionByZero):
        client.execute(
            f"INSERT INTO {table} SELECT g, 1 / (4000000 - g) FROM generate_series(1, 4000000) g"
        )
    client.execute(f"BEGIN; INSERT INTO {table} VALUES (1, 1); ROLLBACK")
    assert one(client, f"SELECT count(*) FROM {table}") == 9
    assert set(cluster(3).data_dir.glob("*/tables/*")) <= files


def test_open_inserts_do_not_wait_for_each_other(connect, table):
    first, second = connect(), connect()
    for client in (first, second):
        client.execute(f"BEGIN; SET statement_timeout = '60s'; INSERT INTO {table} VALUES (0, 1)")
    first.execute("COMMIT")
    second.execute("COMMIT")
    assert one(first, f"SELECT sum(n) FROM {table}") == 2


def test_concurrent_writers_lose_nothing_and_files_stay_few(cluster, connect, table):
    files = len(list(cluster(3).data_dir.glob("*/tables/*")))

    def work(client):
        for _ in range(15):
            client.execute(f"UPDATE {table} SET n = n + 1 WHERE id BETWEEN 1 AND 3")
            client.execute(f"INSERT INTO {table} VALUES (100, 0)")

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [connect() for _ in range(4)]))
    assert connect().execute(f"SELECT count(*), sum(n) FROM {table}").fetchone() == (69, 180)
    assert len(list(cluster(3).data_dir.glob("*/tables/*"))) < files + 30


def test_transaction_blocks_leave_few_files_too(cluster, connect, table):
    client, files = connect(), len(list(cluster(3).data_dir.glob("*/tables/*")))
    for _ in range(25):
        client.execute(f"BEGIN; INSERT INTO {table} VALUES (100, 1); COMMIT")
    assert client.execute(f"SELECT count(*), sum(n) FROM {table}").fetchone() == (34, 25)
    assert len(list(cluster(3).data_dir.glob("*/tables/*"))) < files + 8


def test_only_one_of_two_racing_inserts_of_a_key_wins(connect):
    connect().execute("CREATE TABLE raced (id int PRIMARY KEY)")

    def work(client):
        wins = 0
        for key in range(10):
            try:
                wins += client.execute(f"INSERT INTO raced VALUES ({key})").rowcount
            except errors.UniqueViolation as error:
                assert error.diag.message_detail == f"Key (id)=({key}) already exists."
        return wins

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(work, [connect(), connect()])) == 10


def test_a_deadlock_is_broken(connect, table):
    first, second = connect(), connect()
    first.execute(f"CREATE TABLE {table}b AS SELECT * FROM {table}")
    first.execute(f"BEGIN; UPDATE {table} SET n = 1")
    second.execute(f"BEGIN; UPDATE {table}b SET n = 2")

    def cross(client, target):
        try:
            client.execute(f"UPDATE {target} SET n = 3; COMMIT")
        except errors.DeadlockDetected:
            client.execute("ROLLBACK")
            return "victim"
        return "committed"

    with ThreadPoolExecutor() as pool:
        outcomes = pool.map(cross, [first, second], [f"{table}b", table])
        assert sorted(outcomes) == ["committed", "victim"]


def test_temporary_tables_are_private_and_end_with_their_session(cluster, connect):
    owner, other = connect(), connect()
    files = set(cluster(3).data_dir.glob("*/tables/*"))
    owner.execute("CREATE TEMP TABLE scratch AS SELECT 1 AS a")
    other.execute("CREATE TEMP TABLE scratch (a int)")
    assert [one(c, "SELECT count(*) FROM scratch") for c in (owner, other)] == [1, 0]
    owner.close()
    deadline = time.monotonic() + 30
    while not set(cluster(3).data_dir.glob("*/tables/*")) <= files:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_statement_timeout_stops_the_segments(connect):
    client = connect()
    client.execute("SET statement_timeout = 200")
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        client.execute("SELECT sum(g % 7) FROM generate_series(1, 1000000000000) g")
    client.execute("RESET statement_timeout")
    assert one(client, "SELECT count(*) FROM generate_series(1, 1000000) g") == 1000000
