import numpy as np
import pytest

from mppsim.errors import SqlError
from mppsim.exchange.framing import FRAMINGS
from mppsim.exchange.sizes import framed_size
from mppsim.trace.predict import Predictor
from mppsim.trace.scenario import Changes
from tests.trace.logs import SIZE, Logs, exchanges

BASE64 = 1_398_124


@pytest.fixture
def recorded(tmp_path):
    """Scan 3 ms, encode 2, pickup 6 a part, push 0.5 a consumer, receive 0.25."""
    return Logs().delivered().read(tmp_path)[0]


def predict(exchange, segments=None, keys=None, **settings):
    changes = {name.replace("_", ".", 1): value for name, value in settings.items()}
    return Predictor([exchange]).predict(exchange, Changes(changes, segments, keys))


def test_unchanged_conditions_give_the_recorded_figures(recorded):
    prediction = predict(recorded)
    assert prediction.run.times == pytest.approx(recorded.times, rel=0.01)
    assert prediction.run.volume == prediction.observed.volume == (3 * BASE64, 3 * SIZE)
    assert all(cost.fitted for cost in prediction.costs.steps.values())


def test_the_coordinators_work_is_serial(recorded):
    prediction = predict(recorded, 1024)
    assert prediction.run.times == pytest.approx((5, 6144, 512.25, 6661.25), rel=0.001)
    assert prediction.outcome == "timed_out"
    assert predict(recorded, 1024, anser_timeout_ms="7s").outcome == "delivered"


def test_a_slow_link_is_shared_by_all_parts(recorded):
    times = predict(recorded, 8, netem_link="rate 100mbit delay 2ms").run.times
    assert times.pickup_ms == pytest.approx(8 * BASE64 / 12_500 + 2 + 6, rel=0.001)
    assert times.delivery_ms == pytest.approx(0.5 + 8 * SIZE / 12_500 + 2 + 0.25, rel=0.001)


def test_one_size_gives_a_range(recorded):
    prediction = predict(recorded, anser_min_bytes="8MB")
    assert prediction.run.times.pickup_ms == pytest.approx(8 * 18, rel=0.005)
    assert prediction.times_if_per_part.pickup_ms == pytest.approx(18, rel=0.001)


def test_two_sizes_tell_a_cost_per_part_from_one_per_byte(tmp_path):
    logs = Logs().delivered(pickup=2 + 4)
    logs.command, logs.origin = 4, 1000
    small, large = logs.delivered(size=4 * 2**20 + 16, pickup=2 + 4 * 4).read(tmp_path)
    prediction = Predictor([small, large]).predict(small, Changes({"anser.min_bytes": "8MB"}))
    assert prediction.run.times.pickup_ms == pytest.approx(3 * (2 + 8 * 4), rel=0.001)
    assert prediction.times_if_per_part == prediction.run.times


def test_a_recorded_link_is_not_taken_for_work(tmp_path):
    settings = {"anser.profile": "classic", "netem.link": "rate 100mbit"}
    logs, wire = Logs(settings=settings), BASE64 / 12_500
    for segment in range(3):
        logs.start(0, segment).publish(5, segment).fold(5 + wire * (segment + 1) + 6, segment, 1)
    (exchange,) = logs.read(tmp_path)
    assert predict(exchange, netem_link="").run.times.pickup_ms == pytest.approx(18, rel=0.001)


def test_ansers_own_figure_for_a_large_cluster(recorded):
    prediction = predict(recorded, 128, anser_min_bytes="64MB", anser_profile="classic")
    assert [round(size / 2**30, 1) for size in prediction.run.volume] == [10.7, 8.0]
    own, full = prediction.adaptive
    assert (own.keys, full.keys) == (600_000, 2**25)
    # At 12 bits a key: one filter up, in pieces, and one down to each segment.
    assert sum(full.partitioned) == pytest.approx(129 * 2**25 * 12 / 8, rel=0.001)


@pytest.mark.parametrize(("newest", "keys"), [(False, 1_800_000), (True, 600_000)])
def test_only_early_versions_plan_with_one_segments_keys(tmp_path, newest, keys):
    (exchange,) = Logs().delivered(keys=600_000, newest=newest).read(tmp_path)
    prediction = predict(exchange, 3)
    assert prediction.adaptive[0].keys == keys
    assert prediction.run.filter_bytes == SIZE
    assert prediction.run.times == pytest.approx(exchange.times, rel=0.05)


@pytest.mark.parametrize(("fill", "keys"), [(48.7, 1_800_000), (19.9, 600_000)])
def test_a_parts_fill_tells_whose_keys_were_planned_with(tmp_path, fill, keys):
    logs = Logs().delivered(keys=600_000, newest=keys > 600_000)
    logs.producer(4, 0, f"filter is {fill}% full, est. FPR 0.10%")
    assert predict(logs.read(tmp_path)[0]).scenario.keys == keys


@pytest.mark.parametrize(
    ("changes", "size"),
    [
        ({}, 2**14),
        ({"keys": 10**7}, 2**24),
        ({"keys": 10}, 2**13),
        ({"anser_min_bytes": "8MB"}, 2**23),
    ],
)
def test_a_small_recorded_filter_can_grow_and_shrink(tmp_path, changes, size):
    (exchange,) = Logs().delivered(keys=10_002, size=2**14 + 16, newest=True).read(tmp_path)
    assert predict(exchange, **changes).run.filter_bytes == size + 16


def test_compressed_parts_must_still_be_unpacked_and_folded(tmp_path):
    (exchange,) = Logs().delivered(keys=3334, pickup=2.75).read(tmp_path)
    prediction = predict(exchange, 64, anser_framing="zstd_cobs")
    assert prediction.run.volume.bytes_in < 64 * SIZE / 100
    # Decompressing a MiB takes us 0.35 ms, and Anser's authors give 0.1 ms for ORing it.
    assert prediction.run.times.pickup_ms == pytest.approx(64 * 0.45, rel=0.2)


@pytest.mark.parametrize("profile", ["classic", "adaptive"])
def test_among_128_hosts_no_link_carries_the_filter_much_more_than_twice(recorded, profile):
    settings = {"anser_profile": profile, "anser_topology": "auto", "netem_link": "rate 10gbit"}
    run = predict(recorded, 128, 50_000_000, anser_min_bytes="64MB", **settings).run
    assert (run.topology, run.filter_bytes) == ("peer", 2**26)
    assert 1.9 * 2**26 < run.busiest_host_bytes < 2.1 * 2**26


def test_a_filter_that_would_be_refused_is_reported(recorded):
    prediction = predict(recorded, keys=10**8, anser_profile="aggressive")
    assert prediction.outcome == "cancelled" and "below the 1.6 floor" in prediction.warning


def test_a_trace_without_times_gets_assumed_costs(tmp_path):
    path = tmp_path / "short.log"
    path.write_text(f"QD  part cond=0 from seg2 (says part 2 of 3) 3/3 bytes={SIZE} -> complete\n")
    prediction = predict(exchanges(path)[0], 10)
    assert not any(cost.fitted for cost in prediction.costs.steps.values())
    assert prediction.run.times.pickup_ms == pytest.approx(27.5, rel=0.002)


def test_a_setting_that_is_not_modelled_is_refused(recorded):
    with pytest.raises(SqlError, match=r'cannot predict the effect of "anser\.fold"'):
        predict(recorded, anser_fold="word")


@pytest.mark.parametrize("name", FRAMINGS)
@pytest.mark.parametrize("fill", [0.0001, 0.004, 0.05, 0.5])
def test_framed_sizes_follow_the_real_framings(name, fill):
    body = np.packbits(np.random.default_rng(1).random(2**22) < fill)
    real = len(FRAMINGS[name].escape(FRAMINGS[name].pack(body)))
    tolerance = 0.35 if name == "zstd_cobs" else 0.05
    assert framed_size(name, len(body), fill) == pytest.approx(real, rel=tolerance)
