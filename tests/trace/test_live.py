"""Traces that real clusters wrote. Nothing here depends on how fast they ran."""

import subprocess
import sys

import pytest

import mppsim
from mppsim.settings import Settings
from mppsim.storage.directory import DataDirectory
from mppsim.trace.live import Stage, reenact
from mppsim.trace.predict import Predictor
from mppsim.trace.read import read_trace
from tests.trace.logs import Logs

KEYS = 90_000


@pytest.fixture(scope="module")
def staged():
    with mppsim.Cluster(segments=2) as cluster:
        yield cluster, Stage(cluster, KEYS)


def test_predicted_bytes_are_those_that_each_profile_moves(staged):
    cluster, stage = staged
    (classic,) = stage.run(Settings().set("anser.profile", "classic"), runs=1)
    assert classic.native and not classic.adaptive
    for profile in ("classic", "aggressive", "adaptive"):
        (real,) = stage.run(Settings().set("anser.profile", profile), runs=1)
        (moved,) = cluster.sql("SELECT wire_bytes FROM anser_last_query")["wire_bytes"].to_pylist()
        for source in (classic, real):
            prediction = Predictor().predict(source, {"anser.profile": profile}, keys=KEYS)
            assert sum(prediction.volume) == pytest.approx(moved, rel=0.02)
        assert sum(prediction.recorded_volume) == pytest.approx(moved, rel=0.02)
    assert read_trace(DataDirectory(cluster.data_dir).log_files()).notes == []


def test_the_shell_draws_the_last_statement(staged):
    join = "SELECT count(*) FROM probe JOIN build USING (k)"
    script = f"""SET anser.profile = classic; SET anser.cost_gate = off; SET anser.transfer = off;
        {join};\n\\trace\nSET anser.debug = on; {join} WHERE k > 0;\n\\trace\n"""
    command = [sys.executable, "-m", "mppsim", "shell", "-D", staged[0].data_dir]
    output = subprocess.run(command, input=script, capture_output=True, text=True).stdout
    before, after = output.split("Exchange: ")
    assert before.count("left no trace") == 1
    assert "WHERE k > 0" in after and "coordinator |" in after and "Critical path" in after


def test_a_reenactment_is_slowed_to_the_recorded_costs(tmp_path):
    (recorded,) = Logs().delivered(scan=30, pickup=25).read(tmp_path)
    prediction = Predictor().predict(recorded, {}, segments=2)
    live = reenact(prediction)
    assert live.volume == prediction.volume
    assert live.times.build_ms >= live.delays["anser.build_delay_ms"]
    assert live.times.total_ms >= 2 * live.delays["anser.pickup_ms_per_mb"]
