"""What a data directory holds after restarts, kills and damage."""

import json
import os
import shutil
import signal
import time
from contextlib import suppress

import psutil
import pytest

import mppsim
from mppsim.errors import SqlError
from tests.faults.harness import is_gone

FILL = """
CREATE TABLE t AS
SELECT g AS id, nullif(g % 5, 0) AS few, 'row ' || g AS name, 'kind ' || g % 3 AS kind,
       g / 7.0 AS share, g * 0.5::float8 AS half, g % 2 = 0 AS even, g * interval '1 hour' AS span
FROM generate_series(1, 30000) g DISTRIBUTED BY (id)
"""
READ = "SELECT * FROM t ORDER BY id"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored") / "data"
    with mppsim.Cluster(segments=2, data_dir=directory) as cluster:
        cluster.sql(FILL)
        return directory, cluster.sql(READ)


@pytest.fixture
def directory(stored, tmp_path):
    return shutil.copytree(stored[0], tmp_path / "data")


def wait_until_gone(pids):
    deadline = time.monotonic() + 30
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            while not is_gone(process):
                assert time.monotonic() < deadline
                time.sleep(0.01)


def test_a_killed_coordinator_keeps_commits_and_drops_the_rest(stored, directory):
    with mppsim.Cluster(data_dir=directory) as cluster:
        cluster.sql("CREATE TABLE kept AS SELECT 42 AS answer")
        files = set(directory.glob("*/tables/*"))
        cluster.sql("BEGIN; DELETE FROM t WHERE id % 2 = 0")
        state = cluster.state
        os.kill(state.coordinator.pid, signal.SIGKILL)
        wait_until_gone(segment.pid for segment in state.segments)
    with mppsim.Cluster(data_dir=directory) as cluster:
        assert cluster.sql(READ) == stored[1]
        assert cluster.sql("SELECT answer FROM kept").to_pydict() == {"answer": [42]}
        assert set(directory.glob("*/tables/*")) == files


def test_a_killed_segment_comes_back(stored, directory):
    with mppsim.Cluster(data_dir=directory) as cluster:
        cluster.sql(READ)
        victim = cluster.state.segments[1].pid
        os.kill(victim, signal.SIGKILL)
        wait_until_gone([victim])
        assert cluster.sql(READ) == stored[1]


def test_damaged_and_missing_files_are_named(directory):
    (victim,) = directory.glob("seg1/tables/*")
    sound = victim.read_bytes()
    flipped = bytearray(sound)
    flipped[len(sound) // 2] ^= 1
    with mppsim.Cluster(data_dir=directory) as cluster:
        for content in (None, sound[:1000], flipped):
            victim.unlink(missing_ok=True)
            if content:
                victim.write_bytes(content)
            with pytest.raises(SqlError, match=f'{victim.name}" is (missing|damaged)'):
                cluster.sql(READ)


def test_a_lost_catalog_does_not_take_the_table_files_with_it(directory):
    files = set(directory.glob("*/tables/*"))
    for path in directory.glob("catalog.db*"):
        path.unlink()
    with pytest.raises(SqlError, match=r"catalog\.db"):
        mppsim.Cluster(data_dir=directory)
    assert set(directory.glob("*/tables/*")) == files


def test_a_newer_format_is_refused(directory):
    (directory / "mppsim.json").write_text(json.dumps({"format": 3, "segments": 2}))
    with pytest.raises(SqlError, match="has format 3"):
        mppsim.Cluster(data_dir=directory)


def test_a_delete_of_many_batches_and_files_removes_just_its_rows(cluster):
    with cluster(1).connect() as db:
        db.sql("CREATE TEMP TABLE thinned AS SELECT generate_series(1, 300003) AS g")
        db.sql("INSERT INTO thinned SELECT generate_series(300004, 300020)")
        db.sql("DELETE FROM thinned WHERE g % 7 IN (0, 1, 4)")
        kept = db.sql("SELECT g FROM thinned ORDER BY g")["g"].to_pylist()
    assert kept == [g for g in range(1, 300021) if g % 7 not in (0, 1, 4)]
