import subprocess
import sys
import time

import psutil
import pytest

import mppsim
from mppsim.cluster.launch import is_alive

UNGUARDED_SCRIPT = """
import sys, time
import mppsim

cluster = mppsim.Cluster(1, data_dir="data")
print(cluster.sql("SELECT 6 * 7")[0][0], "numba" in sys.modules, flush=True)
time.sleep(600)
"""


def test_a_throwaway_cluster_leaves_nothing():
    with mppsim.Cluster(segments=2, hosts=1, link="delay 1ms") as cluster:
        state = cluster.state
        assert cluster.sql("SHOW netem.link")[0].to_pylist() == ["delay 1ms"]
        assert len({segment.host for segment in state.segments}) == 1
    assert not cluster.data_dir.exists()
    assert not any(is_alive(process.pid) for process in (state.coordinator, *state.segments))
    with pytest.raises(mppsim.SqlError, match="closed"):
        cluster.sql("SELECT 1")


def test_a_cluster_dies_with_a_script_that_has_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    (tmp_path / "numba.py").write_text("raise SystemExit('the working directory was imported')")
    command = [sys.executable, "script.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as owner:
        try:
            assert owner.stdout.readline() == "42 False\n"
            descendants = psutil.Process(owner.pid).children(recursive=True)
        finally:
            owner.kill()
    deadline = time.monotonic() + 30
    while (alive := [p for p in descendants if is_alive(p.pid)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert descendants and not alive
