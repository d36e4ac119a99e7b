"""Table files that are damaged after a running cluster has read them."""

import mmap
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.errors import DataCorrupted

from tests.faults.harness import await_fault, connect, inject, reset_faults

MARK = 0x1122334455667788
READ = "SELECT max(v) FROM damaged"


@pytest.fixture
def client(cluster):
    with connect(cluster(1)) as connection:
        yield connection
        reset_faults(connection)
        connection.execute("DROP TABLE IF EXISTS damaged, copied")


@pytest.fixture
def path(cluster, client):
    """The file of a table that has been read, and whose row 1 holds MARK."""
    tables = cluster(1).data_dir / "seg0" / "tables"
    client.execute(
        f"CREATE TABLE damaged AS SELECT g AS id, CASE g WHEN 1 THEN {MARK} ELSE g END AS v, "
        "'kind ' || g % 3 AS kind FROM generate_series(1, 100) g DISTRIBUTED BY (id);"
        "CREATE TABLE copied (id int, v bigint, kind text)"
    )
    client.execute("DELETE FROM damaged WHERE id = 100")  # leaves ANALYZE something to do
    assert len(client.execute("TABLE damaged").fetchall()) == 99
    return max(tables.iterdir(), key=lambda path: path.stat().st_mtime_ns)


@pytest.fixture
def flip_silently(path, client):
    """As a failing disk does: a page that is already dirty changes without moving any time."""
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        at = content.find(struct.pack("q", MARK))
        content[at] ^= 0
        client.execute("TABLE damaged")

        def flip():
            content[at] ^= 1

        yield flip


def named(path):
    return pytest.raises(DataCorrupted, match=path.name)


def flip_bit(path, pattern):
    with open(path, "r+b") as file:
        file.seek(file.read().index(pattern))
        file.write(bytes([pattern[0] ^ 1]))


def flip_and_restore_mtime(path):
    before = path.stat()
    flip_bit(path, struct.pack("q", MARK))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "harm",
    [flip_and_restore_mtime, lambda path: flip_bit(path, b"kind 1"), lambda p: os.truncate(p, 0)],
)
def test_the_next_query_notices_damage_and_repair(client, path, harm):
    sound, rows = path.read_bytes(), client.execute("TABLE damaged").fetchall()
    harm(path)
    with named(path):
        client.execute("TABLE damaged")
    path.write_bytes(sound)
    assert client.execute("TABLE damaged").fetchall() == rows


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM damaged WHERE id = 2",
        "UPDATE damaged SET id = 0 WHERE id = 1",
        "INSERT INTO copied TABLE damaged",
        "INSERT INTO copied (v) VALUES ((SELECT max(v) FROM damaged))",
        "DROP TABLE copied; CREATE TABLE copied AS TABLE damaged",
        "ALTER TABLE damaged SET DISTRIBUTED BY (kind)",
        "COPY damaged TO '{directory}/out.csv'",
        "ANALYZE damaged",
    ],
)
def test_nothing_is_written_from_silent_damage(client, path, flip_silently, statement, tmp_path):
    flip_silently()
    with named(path):
        client.execute(statement.format(directory=tmp_path))
    with named(path):
        client.execute(READ)
    assert not list(tmp_path.iterdir())
    flip_silently()
    assert client.execute(READ).fetchone() == (MARK,)


def test_small_files_are_not_merged_with_silent_damage(client, path, flip_silently):
    flip_silently()
    for id in range(10):
        client.execute("INSERT INTO damaged VALUES (%s, 0)", [id])
    with named(path):
        client.execute(READ)
    flip_silently()
    assert client.execute(READ).fetchone() == (MARK,)


def test_damage_in_the_middle_of_a_write_fails_it(cluster, client, path, flip_silently):
    inject(client, "file_before_write", "suspend", 2)
    with connect(cluster(1)) as writer, ThreadPoolExecutor() as pool:
        outcome = pool.submit(writer.execute, "INSERT INTO copied TABLE damaged")
        await_fault(client, "file_before_write", 2)
        flip_silently()
        reset_faults(client)
        with named(path):
            outcome.result()
    assert client.execute("TABLE copied").fetchall() == []


def test_a_file_truncated_under_a_running_query_is_named(cluster, client, path):
    slow = "SELECT max(v) FROM damaged WHERE pg_sleep(id / 20.0) = ''"
    inject(client, "exec_mpp_query_start", "skip", 2)
    with connect(cluster(1)) as reader, ThreadPoolExecutor() as pool:
        outcome = pool.submit(reader.execute, slow)
        await_fault(client, "exec_mpp_query_start", 2)
        client.execute("SELECT pg_sleep(0.2)")
        os.truncate(path, 0)
        with named(path):
            outcome.result()
