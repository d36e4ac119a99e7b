import json
import os
import shutil
import socket
import subprocess
import sys
from importlib.metadata import version

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mppsim
from mppsim.cluster.launch import is_alive, stop_cluster
from mppsim.errors import SqlError
from tests.faults.harness import family


def test_version(command):
    assert command("--version").stdout == f"mppsim {version('mppsim')}\n"


def test_start_load_stop_and_restart(command, tmp_path):
    data = tmp_path / "data"
    pq.write_table(pa.table({"a": [1, 2, 3], "b": [4, 5, 6]}), tmp_path / "My Sales.parquet")
    assert "2 segments" in command("start", "-D", data, "--segments", 2, "--port", 0).stdout
    try:
        status = json.loads(command("status", "-D", data, "--json").stdout)
        pids = [process["pid"] for process in (status["coordinator"], *status["segments"])]
        assert len(set(pids)) == 3 and all(map(is_alive, pids))
        assert f"pid {pids[2]}" in command("status", "-D", data).stdout
        assert "already running" in command("start", "-D", data, status=1).stderr
        loaded = command("load", "-D", data, tmp_path / "My Sales.parquet", "--distributed-by", "b")
        assert loaded.stdout == "Loaded 3 rows into my_sales.\n"
        dsn = command("dsn", env=os.environ | {"MPPSIM_DATA": str(data)}).stdout.strip()
        with mppsim.connect(dsn) as connection:
            assert connection.sql("SELECT sum(a) FROM my_sales")[0].to_pylist() == [6]
    finally:
        command("stop", "-D", data)
    assert not any(map(is_alive, pids))
    output = command("shell", "-D", data, "-c", "SELECT sum(b) FROM my_sales", "-c", r"\d my_sales")
    assert " 15\n" in output.stdout and "Distributed by: (b)" in output.stdout
    assert "no cluster is running" in command("status", "-D", data, status=1).stderr


def test_close_ends_stopped_processes_in_order(tmp_path):
    with mppsim.Cluster(1, data_dir=tmp_path) as cluster:
        processes = family(cluster)
        for process in processes:
            process.suspend()
    assert not any(is_alive(process.pid) for process in processes)
    assert not (tmp_path / "running.json").exists()  # so the coordinator was not killed


def test_stop_kills_a_cluster_that_does_not_react(monkeypatch):
    monkeypatch.setattr("mppsim.cluster.launch._GRACE_SECONDS", 0.2, raising=False)
    monkeypatch.setattr(psutil.Process, "resume", lambda process: None)
    with mppsim.Cluster(1) as cluster:
        processes = family(cluster)
        for process in processes:
            process.suspend()
        stop_cluster(cluster.data_dir)
        assert not any(is_alive(process.pid) for process in processes)


def test_stop_signals_neither_a_reused_pid_nor_the_original_of_a_copy(cluster, tmp_path):
    state = shutil.copy(cluster().data_dir / "running.json", tmp_path / "running.json")
    with pytest.raises(SqlError, match="no cluster is running"):
        stop_cluster(tmp_path)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        stale = json.loads(state.read_text())
        stale["coordinator"]["pid"] = bystander.pid
        stale["started"] = psutil.Process(bystander.pid).create_time()
        state.write_text(json.dumps(stale))
        with pytest.raises(SqlError, match="no cluster is running"):
            stop_cluster(tmp_path)
        assert bystander.poll() is None


def test_a_port_in_use_changes_nothing(command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = command("start", "-D", tmp_path / "data", "--port", port, status=1).stderr
    assert f"port {port}: address already in use" in error
    assert not list(tmp_path.iterdir())


def test_a_directory_that_is_not_ours_is_left_alone(command, tmp_path):
    (tmp_path / "thesis.txt").write_text("precious")
    assert "not an mppsim data directory" in command("start", "-D", tmp_path, status=1).stderr
    assert "no cluster is running" in command("stop", "-D", tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_loading_several_files_is_all_or_nothing(command, cluster, tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "load_good.parquet")
    tensors = pa.array([[1]], pa.fixed_shape_tensor(pa.int64(), [1]))
    pq.write_table(pa.table({"a": tensors}), tmp_path / "load_tensors.parquet")
    failure = command("load", "-D", cluster().data_dir, *sorted(tmp_path.iterdir()), status=1)
    assert "is not supported" in failure.stderr
    assert not cluster().sql("SELECT 1 FROM pg_tables WHERE tablename = 'load_good'").num_rows


def test_light_commands_import_nothing_heavy():
    script = "import sys, mppsim.cli; print({'numpy', 'pyarrow', 'psycopg'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
