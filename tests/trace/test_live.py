"""Traces that real clusters wrote. Nothing here depends on how fast they ran."""

import subprocess
import sys

import pytest

import mppsim
from mppsim.settings import Settings
from mppsim.storage.directory import DataDirectory
from mppsim.trace.diagnose import diagnose
from mppsim.trace.live import Stage, reenact
from mppsim.trace.predict import Predictor
from mppsim.trace.read import read_trace
from mppsim.trace.scenario import Changes
from mppsim.trace.terminal import explain
from mppsim.trace.timeline import critical_path, lanes, last_chain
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
        changes = {"anser.profile": profile, "anser.topology": "star"}
        (real,) = stage.run(
            Settings().set("anser.profile", profile).set("anser.topology", "star"), 1
        )
        (moved,) = cluster.sql("SELECT wire_bytes FROM anser_last_query")["wire_bytes"].to_pylist()
        for source in (classic, real):
            prediction = Predictor().predict(source, Changes(changes, keys=KEYS))
            assert sum(prediction.run.volume) == pytest.approx(moved, rel=0.02)
        assert sum(prediction.observed.volume) == pytest.approx(moved, rel=0.02)
    assert read_trace(DataDirectory(cluster.data_dir).log_files()).notes == []


@pytest.mark.parametrize("profile", ["classic", "adaptive"])
@pytest.mark.parametrize("topology", ["host_fold", "tree", "peer"])
def test_every_hop_is_in_the_trace_and_its_bytes_are_predicted(staged, profile, topology):
    cluster, stage = staged
    settings = Settings().set("anser.profile", profile).set("anser.topology", topology)
    (real,) = stage.run(settings, runs=1)
    (row,) = cluster.sql("SELECT hops, busiest_host_bytes FROM anser_last_query").to_pylist()
    assert (real.topology, len(real.hops)) == (topology, row["hops"])
    assert all(hop.sent <= hop.taken for hop in real.hops)
    assert (
        sum(span.activity in ("up", "down") for lane in lanes(real).values() for span in lane)
        == row["hops"]
    )
    assert f"Hops, under the topology {topology}" in explain(real)
    prediction = Predictor().predict(real, Changes({}, keys=KEYS))
    for predicted in (prediction.run.busiest_host_bytes, prediction.observed.busiest_host_bytes):
        assert predicted == pytest.approx(row["busiest_host_bytes"], rel=0.02)
    assert read_trace(DataDirectory(cluster.data_dir).log_files()).notes == []


def traced(cluster, settings, fault=None):
    """The exchange of a join, in which a fault may strike one of seg1's hops up."""
    inject = "SELECT gp_inject_fault('anser_before_publish', {}, dbid)"
    inject += " FROM gp_segment_configuration WHERE content = 1"
    if fault:
        cluster.sql(inject.format("'{}', '', '', '', {n}, {n}, 0".format(fault[0], n=fault[1])))
    cluster.sql(
        "SET anser.profile = adaptive; SET anser.debug = on; SET anser.cost_gate = off;"
        " SET anser.exchange = always; SET anser.transfer = off; SET anser.timeout_ms = '1min';"
        f" SET optimizer_enable_motion_broadcast = off; {settings};"
        " SELECT count(*) FROM probe JOIN build USING (k)"
    )
    cluster.sql(inject.format("'reset'"))
    trace = read_trace(DataDirectory(cluster.data_dir).log_files())
    assert trace.notes == []
    return trace.exchange(trace.select()[-1])


@pytest.mark.parametrize(
    ("fault", "ending", "findings"),
    [
        (
            ("corrupt", 2),
            "delivered, 1 of 2 chunks lost",
            ["(chunk 0) arrived damaged", "still pruned"],
        ),
        (("drop", 2), "timed out, 1 of 2 chunks lost", ["(chunk 0) was lost", "still pruned"]),
        (("corrupt", 1), "cancelled", ["(first parts) arrived damaged", "seg0 cancelled"]),
    ],
)
def test_a_failed_hop_is_named_with_its_effect(staged, fault, ending, findings):
    settings = "SET anser.topology = tree; SET anser.abandon = never; SET anser.min_bytes = '256kB'"
    if fault[0] == "drop":
        settings += "; SET anser.timeout_ms = 1000"
    exchange = traced(staged[0], settings, fault)
    diagnosis = " ".join(diagnose(exchange))
    assert exchange.ending == ending
    assert [hop.ends for hop in exchange.hops if hop.has_failed] == ["from seg1 to seg0"]
    assert [finding for finding in findings if finding not in diagnosis] == []
    assert ("ran unfiltered" in diagnosis) == (ending == "cancelled")


def test_segments_that_judge_the_merged_filter_are_named(staged):
    exchange = traced(staged[0], "SET anser.topology = peer; SET anser.max_bytes = '16kB'")
    cancel, advice = diagnose(exchange)
    assert cancel.startswith("seg0 and seg1 cancelled the filter")
    assert advice.endswith("Raise anser.max_bytes.")


def test_the_first_round_is_a_phase_of_its_own(staged):
    settings = "SET anser.topology = tree; SET netem.link = 'delay 50ms'"
    exchange = traced(staged[0], settings)
    staged[0].sql("RESET netem.link")
    assert {phase.name: phase.ms for phase in critical_path(exchange)}["agree"] >= 49
    assert [hop.carries for hop in last_chain(exchange)][-3:] == ["agreement", "chunk 0", "chunk 0"]


def test_a_pulled_filter_is_read_back_as_one(staged):
    settings = Settings().set("anser.profile", "classic").set("anser.delivery", "pull")
    (real,) = staged[1].run(settings.set("anser.debug_delivery_chunk_bytes", "64kB"), runs=1)
    prediction = Predictor().predict(real, Changes({}))
    assert prediction.scenario.settings.anser_delivery == "pull"
    assert prediction.run.volume == prediction.observed.volume


def test_an_exact_bitmap_is_predicted_and_advised_as_one(staged):
    cluster, _ = staged
    cluster.sql(
        "CREATE TABLE dense AS SELECT 3 * n AS k FROM generate_series(1, 200000) n"
        " DISTRIBUTED RANDOMLY;"
        " SET anser.profile = adaptive; SET anser.topology = star; SET anser.debug = on;"
        " SET anser.cost_gate = off; SET anser.transfer = off; SET anser.delivery = push;"
        " SET optimizer_enable_motion_broadcast = off; SET anser.push_ms_per_mb = 2000;"
        " SELECT count(*) FROM dense a JOIN dense b USING (k); RESET anser.push_ms_per_mb"
    )
    trace = read_trace(DataDirectory(cluster.data_dir).log_files())
    exchange = trace.exchange(trace.select(sql="JOIN dense")[-1])
    assert exchange.agreed.kind == "bitmap"
    assert "bits_per_key" not in " ".join(diagnose(exchange))
    predicted = Predictor().predict(exchange, Changes({}, segments=8)).run.filter_bytes
    assert predicted == pytest.approx(exchange.filter_size, rel=0.001)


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
    prediction = Predictor().predict(recorded, Changes({}, segments=2))
    live = reenact(prediction)
    assert live.median.volume == prediction.run.volume
    assert live.median.times.build_ms >= live.delays["anser.build_delay_ms"]
    assert live.median.times.total_ms >= 2 * live.delays["anser.pickup_ms_per_mb"]
