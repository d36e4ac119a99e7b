import shutil
import sys
import time

import psutil
import pytest

from mppsim.dispatcher.hosting.precompiler import common_queries, precompiler


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("MPPSIM_PRECOMPILE")


@pytest.fixture
def started(monkeypatch):
    """The processes that have been started."""
    processes, start = [], psutil.Popen

    def record(*arguments, **options):
        processes.append(start(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(psutil, "Popen", record)
    return processes


def test_one_runs_for_all_clusters_and_the_next_start_resumes_it(tmp_path, started):
    with precompiler(tmp_path / "a"), precompiler(tmp_path / "b"):
        assert [process.is_running() for process in started] == [True]
    with precompiler(tmp_path / "c"):
        assert [process.is_running() for process in started] == [False, True]


def test_none_runs_after_one_has_finished(tmp_path, started, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("true"))
    with precompiler(tmp_path / "a"):
        (marker,) = tmp_path.glob("mppsim/precompiled-*")
        while not marker.read_text():
            time.sleep(0.01)
    with precompiler(tmp_path / "b"):
        assert len(started) == 1


def test_none_runs_without_a_cache(tmp_path, started, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    with precompiler(tmp_path / "a"):
        assert not started


def test_the_common_queries_run(cluster, monkeypatch):
    monkeypatch.undo()  # the cluster may start here, and is shared
    with cluster(2).connect() as connection:
        connection.sql("BEGIN; CREATE SCHEMA precompiled; SET search_path = precompiled")
        assert connection.sql(common_queries()).num_rows > 0
