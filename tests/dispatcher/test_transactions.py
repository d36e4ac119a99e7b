"""Several clients at once, through psycopg."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from tests.faults.harness import wait_until

_names = (f"txn{number}" for number in itertools.count())


@pytest.fixture
def table(connect):
    name = next(_names)
    connect().execute(f"CREATE TABLE {name} AS SELECT g AS id, 0 AS n FROM generate_series(1, 9) g")
    return name


def one(connection, sql):
    return connection.execute(sql).fetchone()[0]


def files_of(cluster):
    return set(cluster(3).data_dir.glob("*/tables/*"))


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
    files = files_of(cluster)
    with pytest.raises(errors.DivisionByZero):
        client.execute(
            f"INSERT INTO {table} SELECT g, 1 / (4000000 - g) FROM generate_series(1, 4000000) g"
        )
    client.execute(f"BEGIN; INSERT INTO {table} VALUES (1, 1); ROLLBACK")
    assert one(client, f"SELECT count(*) FROM {table}") == 9
    assert files_of(cluster) <= files


def test_open_inserts_do_not_wait_for_each_other(connect, table):
    first, second = connect(), connect()
    for client in (first, second):
        client.execute(f"BEGIN; SET statement_timeout = '60s'; INSERT INTO {table} VALUES (0, 1)")
    first.execute("COMMIT")
    second.execute("COMMIT")
    assert one(first, f"SELECT sum(n) FROM {table}") == 2


def test_concurrent_writers_lose_nothing_and_files_stay_few(cluster, connect, table):
    files = len(files_of(cluster))

    def work(client):
        for _ in range(15):
            client.execute(f"UPDATE {table} SET n = n + 1 WHERE id BETWEEN 1 AND 3")
            client.execute(f"INSERT INTO {table} VALUES (100, 0)")

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [connect() for _ in range(4)]))
    assert connect().execute(f"SELECT count(*), sum(n) FROM {table}").fetchone() == (69, 180)
    assert len(files_of(cluster)) < files + 30


def test_transaction_blocks_leave_few_files_too(cluster, connect, table):
    client, files = connect(), len(files_of(cluster))
    for _ in range(25):
        client.execute(f"BEGIN; INSERT INTO {table} VALUES (100, 1); COMMIT")
    assert client.execute(f"SELECT count(*), sum(n) FROM {table}").fetchone() == (34, 25)
    assert len(files_of(cluster)) < files + 8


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


def test_racing_transactions_never_commit_a_key_twice(connect):
    connect().execute("CREATE TABLE contested (id int PRIMARY KEY)")

    def work(seed, client):
        """Returns by how many rows its commits have grown the table."""
        choose, grown = random.Random(seed), 0
        for _ in range(25):
            a, b, c = choose.sample(range(12), 3)
            try:
                with client.transaction():
                    rows = client.execute(f"INSERT INTO contested VALUES ({a})").rowcount
                    with client.transaction(force_rollback=choose.random() < 0.5):
                        client.execute(f"UPDATE contested SET id = {b} WHERE id = {a}")
                    rows -= client.execute(f"DELETE FROM contested WHERE id % 4 = {c % 4}").rowcount
                grown += rows
                grown += client.execute(f"INSERT INTO contested VALUES ({c})").rowcount
            except (errors.UniqueViolation, errors.DeadlockDetected):
                pass
            keys = client.execute("SELECT id FROM contested").fetchall()
            assert len(keys) == len(set(keys))
        return grown

    with ThreadPoolExecutor() as pool:
        grown = sum(pool.map(work, range(4), [connect() for _ in range(4)]))
    assert one(connect(), "SELECT count(*) FROM contested") == grown > 0


def test_a_cursor_keeps_only_the_files_that_it_reads(cluster, connect, table):
    reader, writer, others = connect(), connect(), files_of(cluster)
    writer.execute(f"CREATE TABLE {table}b AS SELECT g AS n FROM generate_series(1, 1000000) g")
    read = files_of(cluster) - others
    reader.execute(f"BEGIN; DECLARE c CURSOR FOR SELECT n FROM {table}b")
    for _ in range(3):
        writer.execute(f"UPDATE {table} SET n = n + 1; UPDATE {table}b SET n = 0 WHERE n < 100")
    assert read <= files_of(cluster)
    assert len(files_of(cluster)) <= len(others) + 3 * len(read)
    writer.execute(f"DROP TABLE {table}, {table}b")
    wait_until(lambda: files_of(cluster) - others == read and not others <= files_of(cluster))
    assert sum(n for (n,) in reader.execute("FETCH ALL IN c")) == 500000500000
    wait_until(lambda: files_of(cluster) < others)


@pytest.mark.parametrize("wrapping", ["{}", "SAVEPOINT s; {}; RELEASE s"])
def test_a_long_transaction_keeps_few_files(cluster, connect, table, wrapping):
    """Each statement's cost grows with their number."""
    client, other, before = connect(), connect(), len(files_of(cluster))
    client.execute("BEGIN")
    for row in range(60):
        client.execute(wrapping.format(f"INSERT INTO {table} VALUES (100, 0)"))
        if row < 20:
            client.execute(wrapping.format(f"UPDATE {table} SET n = n + 1 WHERE id < 10"))
        other.execute(f"INSERT INTO {table} VALUES (200, 1)")
    assert len(files_of(cluster)) < before + 30
    client.execute("COMMIT")
    assert other.execute(f"SELECT count(*), sum(n) FROM {table}").fetchone() == (129, 240)


def test_a_name_that_another_commits_first_ends_the_transaction(connect, table):
    first, second = connect(), connect()
    first.execute(f"BEGIN; DELETE FROM {table}; CREATE TABLE {table}b (a int)")
    second.execute(f"CREATE TABLE {table}b (b int)")
    with pytest.raises(errors.DuplicateTable):
        first.execute("COMMIT")
    assert one(first, f"SELECT count(*) FROM {table}") == 9


def test_leaving_with_a_cursor_open_logs_nothing(cluster, connect):
    leaver, observer, log = connect(), connect(), cluster(3).data_dir / "server.log"
    logged, pid = log.read_text(), leaver.info.backend_pid
    leaver.execute("BEGIN; DECLARE c CURSOR FOR SELECT * FROM generate_series(1, 1000000000) g")
    leaver.close()
    wait_until(
        lambda: not one(observer, f"SELECT count(*) FROM pg_stat_activity WHERE pid = {pid}")
    )
    assert log.read_text() == logged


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
    files = files_of(cluster)
    owner.execute("CREATE TEMP TABLE scratch AS SELECT 1 AS a")
    other.execute("CREATE TEMP TABLE scratch (a int)")
    assert [one(c, "SELECT count(*) FROM scratch") for c in (owner, other)] == [1, 0]
    owner.close()
    deadline = time.monotonic() + 30
    while not files_of(cluster) <= files:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_statement_timeout_stops_the_segments(connect):
    client = connect()
    client.execute("SET statement_timeout = 200")
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        client.execute("SELECT sum(g % 7) FROM generate_series(1, 1000000000000) g")
    client.execute("RESET statement_timeout")
    assert one(client, "SELECT count(*) FROM generate_series(1, 1000000) g") == 1000000
