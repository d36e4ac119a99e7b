"""A cluster whose data directory, HOME and TMPDIR are on a disk without a free block."""

import errno
import itertools
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from psycopg.errors import DiskFull

import mppsim
from mppsim.cluster.launch import cluster_dsn
from mppsim.errors import SqlError
from mppsim.kernels.cache import cache_directory
from mppsim.kernels.jit import kernel
from mppsim.runtime.csv_log import CsvLog
from mppsim.storage.directory import DataDirectory
from tests.faults.harness import JOIN, JOINED, TABLES, connect, wait_until

SPARE = "CREATE TABLE spare AS SELECT md5(g::text) AS a FROM generate_series(1, 20000) g"


@pytest.fixture
def disk(tmp_path):
    """A small tmpfs that is mounted in a private namespace, and reached through its process."""
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"cannot mount a tmpfs in a private namespace: {holder.stderr.read()}")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


def fill(disk):
    with open(disk / "filler", "ab", buffering=0) as file, pytest.raises(OSError) as refusal:
        while True:
            file.write(bytes(2**16))
    assert refusal.value.errno == errno.ENOSPC


def test_a_cluster_reads_restarts_and_makes_room(disk, tmp_path, command):
    data = disk / "data"
    places = {"HOME": tmp_path, "TMPDIR": tmp_path, "XDG_CACHE_HOME": cache_directory().parent}
    environment = os.environ | {name: str(path) for name, path in places.items()}

    def start():
        """Inside the namespace, since SQLite would resolve the path through /proc to outside."""
        enter = ["nsenter", f"--target={disk.parts[2]}", "-U", "-m", "--preserve-credentials"]
        options = ["-D", tmp_path / "data", "--segments=2", "--port=0"]
        words = [*enter, sys.executable, "-m", "mppsim", "start", *options]
        subprocess.run(words, env=environment, check=True)

    def client():
        options = "--netem.link=delay\\ 1ms --anser.debug=on"
        return connect(SimpleNamespace(dsn=cluster_dsn(data)), options)

    def segment_pid():
        return DataDirectory(data).running().segments[0].pid

    start()
    try:
        with client() as connection:
            connection.execute(f"SET netem.link = ''; {TABLES}")  # leaves `network` untouched
            connection.execute(SPARE)
            connection.execute("RESET netem.link")
            fill(disk)
            assert connection.execute(JOIN).fetchall() == JOINED
            with pytest.raises(DiskFull, match="could not write"):
                connection.execute("INSERT INTO build TABLE probe")
            connection.execute("SET statement_mem = '1MB'")
            with pytest.raises(DiskFull, match="spill file"):
                connection.execute("SELECT a.id FROM probe a, build b ORDER BY a.id * b.place")
            killed = segment_pid()
            psutil.Process(killed).kill()
            wait_until(lambda: segment_pid() not in (killed, 0), "running.json")
            assert connection.execute(JOIN).fetchall() == JOINED
    finally:
        command("stop", "-D", data)
    fill(disk)
    start()
    try:
        with client() as connection:
            assert connection.execute(JOIN).fetchall() == JOINED
            check_that_room_can_be_made(connection, disk)
    finally:
        command("stop", "-D", data)


def check_that_room_can_be_made(connection, disk):
    for statement in ("TRUNCATE spare", "DROP TABLE probe", "DROP TABLE build, spare"):
        fill(disk)
        with pytest.raises(DiskFull):  # until the catalog's log has no room left either
            for number in itertools.count():
                connection.execute(f"CREATE TABLE t{len(statement)}_{number} (a int)")
        files = set(disk.glob("data/*/tables/*"))
        connection.execute(statement)
        wait_until(lambda files=files: set(disk.glob("data/*/tables/*")) < files, statement)
        if statement.startswith("TRUNCATE"):
            connection.execute("INSERT INTO spare VALUES ('again')")
    assert not list(disk.glob("data/*/tables/*"))


def test_a_new_directory_is_refused_and_leaves_nothing(disk):
    fill(disk)
    with pytest.raises(SqlError, match=r"No space left on device: .*mppsim\.json"):
        mppsim.Cluster(data_dir=disk / "data")
    assert [path.name for path in disk.iterdir()] == ["filler"]


def test_logs_lose_whole_lines_and_raise_nothing(disk):
    log = CsvLog(disk, 0)
    log.append('"first"\n')
    fill(disk)
    log.append('"' + "longer than the rest of a block " * 4000 + '"\n')
    assert [path.read_text() for path in disk.glob("log/*")] == ['"first"\n']
    script = f"""
import sys
from mppsim.storage.directory import DataDirectory
DataDirectory("{disk}").capture_stderr()
print("lost", file=sys.stderr)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_kernel_runs_with_a_full_cache(disk, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(disk))
    fill(disk)
    assert kernel(lambda number: number + 1)(1) == 2
