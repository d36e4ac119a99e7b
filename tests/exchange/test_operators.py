"""The producer's and the consumer's operators on a virtual cluster, whose mail can go wrong."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppsim.columns.batch import Batch
from mppsim.columns.hashing import key_words, place
from mppsim.columns.pool import Pool
from mppsim.columns.types import BIGINT, BOOLEAN, DATE, DOUBLE, INTEGER, NUMERIC, TEXT
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.exchange.costs import with_topology
from mppsim.exchange.framing import FRAMINGS
from mppsim.exchange.port import COORDINATOR, ClusterShape
from mppsim.exchange.summary import summarize
from mppsim.exchange.virtual import VirtualCluster
from mppsim.executor.context import IDLE
from mppsim.executor.runtime_filters import consume, consumer_of, produce
from mppsim.executor.workspace import Workspace
from mppsim.filters.base import Census
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import FilterConsumer, FilterProducer, Values
from mppsim.settings import PROFILES, Settings
from mppsim.trace.messages import parse_message

BUILD, PROBE = Values((), (), number=1), Values((), (), number=2)
ROW_NUMBER = 99


def integers(numbers):
    return Vector(numbers.astype(narrowest_dtype(int(numbers.min()), int(numbers.max()))))


def texts(numbers):
    return Vector.of_pool(Pool.of([f"key {n}" for n in numbers.tolist()]), len(numbers))


# Each makes the columns of a key from numbers; different numbers give different keys.
KEYS = {
    "bigint": ((BIGINT,), lambda n: [integers(n)]),
    "date": ((DATE,), lambda n: [integers(n % 2**31)]),
    "double": ((DOUBLE,), lambda n: [Vector(n / 4)]),
    "numeric": ((NUMERIC,), lambda n: [Vector(n, scale=2)]),
    "text": ((TEXT,), lambda n: [texts(n)]),
    "tuple": ((BOOLEAN, INTEGER), lambda n: [Vector(n % 2 == 0), integers(n // 2)]),
}


class Process:
    """An operator's `Context`."""

    now = 0

    def __init__(self, office, segment):
        self.office, self.segment, self.segments = office, segment, office.segments
        self.settings, self.parameters = office.settings, {}
        self.workspace = Workspace(2**40, Path())
        self.port = office.cluster.processes[segment]
        self.exchanges = self.port.exchanges
        self.inputs = {BUILD.number: [], PROBE.number: []}
        self.passed = []

    def run(self, node):
        return iter(self.inputs[node.number])

    def can_skip(self, node):
        return False

    def check_interrupt(self):
        pass

    def work(self):
        yield from produce(self.office.producer, self)
        for batch in consume(self.office.consumer, self):
            if batch is not IDLE:
                self.passed.append(batch[ROW_NUMBER].values)
            yield batch

    def resume(self, work):
        if any(batch is IDLE for batch in work):
            self.port.call_at(self.port.now() + 0.01, partial(self.resume, work))


class Office:
    """Runs one filter. `up` and `down` turn a star's message into those that are delivered."""

    def __init__(
        self, build, probe, segments=3, reach=Reach.MERGED, key="bigint", knobs=None, **spec
    ):
        self.segments, self.settings = segments, Settings()
        for name, value in {"debug": "on", "topology": "star", **(knobs or {})}.items():
            self.settings = self.settings.set(f"anser.{name}", str(value))
        self.types, self.columns_of = KEYS[key]
        route = (len(self.types) - 1,) if reach is Reach.PARTITIONED else ()
        spec = {"estimated_keys": len(build), "source": "build", "partition_key": route, **spec}
        self.shape = ClusterShape.even(segments, segments)
        sizing = Sizing(FilterSpec(0, self.types, reach, segments, **spec), self.settings)
        self.spec = with_topology(
            sizing, self.shape, sizing.planned or sizing.whole(Census(len(build)))
        )
        keys = tuple(Column(i, type) for i, type in enumerate(self.types))
        self.producer = FilterProducer(BUILD, self.spec, keys, number=3)
        self.consumer = FilterConsumer(PROBE, self.spec, keys, "probe", number=4)
        self.up = self.down = lambda segment, payload: [payload]
        self.cluster = VirtualCluster(self.shape, self.spec, self.settings, mishap=self.post)
        self.processes = [Process(self, segment) for segment in range(segments)]
        self.matches = np.isin(probe, build)
        self.deal(BUILD, np.asarray(build, np.int64), route)
        self.deal(PROBE, np.asarray(probe, np.int64), ())

    def deal(self, node, numbers, route):
        if not len(numbers):
            return
        columns = self.columns_of(numbers)
        batch = Batch(
            len(numbers), {**dict(enumerate(columns)), ROW_NUMBER: Vector(np.arange(len(numbers)))}
        )
        homes = np.arange(len(numbers)) % self.segments
        if route:
            homes = place(key_words([columns[route[0]]], [self.types[route[0]]]), self.segments)
        for process in self.processes:
            everywhere = node is BUILD and self.spec.reach is Reach.LOCAL
            mine = np.flatnonzero((homes == process.segment) | everywhere).astype(np.uint32)
            process.inputs[node.number] = list(batch.take(mine).split(20_000))

    def post(self, sender, to, payload):
        posted = self.up(sender, payload) if to == COORDINATOR else self.down(to, payload)
        return [(message, 0.0) for message in posted]

    @property
    def log(self):
        return [line for _, _, line in self.cluster.log]

    def run(self):
        """Checks that no match was lost, and returns the row of anser_last_query."""
        for process in self.processes:
            process.port.call_at(0, partial(process.resume, process.work()))
        self.cluster.run()
        self.passed = np.zeros(len(self.matches), np.bool_)
        for rows in (rows for process in self.processes for rows in process.passed):
            self.passed[rows] = True
        assert self.passed[self.matches].all()
        reports = [it for port in self.cluster.processes.values() for it in port.exchanges.finish()]
        summary = summarize(self.spec, self.consumer.number, "probe", reports, self.shape)
        assert summary.rows_pruned == (~self.passed).sum()
        assert all(parse_message(line) for line in self.log)
        return summary

    def logged(self, text):
        return sum(text in line for line in self.log)


def scattered(count, seed=0):
    return np.random.default_rng(seed).integers(-(2**50), 2**50, count)


def with_misses(build, misses=3000):
    return np.concatenate([build[:3000], scattered(misses, seed=1)])


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("key", KEYS)
@settings(max_examples=20)
@given(
    framing=st.sampled_from(list(FRAMINGS)),
    segments=st.integers(1, 5),
    reach=st.sampled_from(Reach),
    keys=st.sampled_from([0, 1, 2, 50, 400, 5000]),
    spread=st.sampled_from([1, 20, 10**5]),
    knobs=st.fixed_dictionaries(
        {},
        optional={
            "layout": st.sampled_from(["flat", "blocked"]),
            "size_from": st.sampled_from(["actual", "estimate"]),
            "exchange": st.sampled_from(["auto", "always"]),
            "filter_type": st.sampled_from(["all", "bf_only"]),
            "topology": st.sampled_from(["auto", "host_fold", "tree", "peer"]),
            "delivery": st.sampled_from(["push", "pull"]),
            "fold": st.sampled_from(["byte", "word", "vector"]),
        },
    ),
)
def test_no_match_is_lost_and_most_other_rows_are_pruned(
    profile, key, framing, segments, reach, keys, spread, knobs
):
    random = np.random.default_rng(keys)
    build = random.integers(-keys * spread, keys * spread + 1, keys)
    probe = np.concatenate([build, random.integers(-(2**29), 2**29, 300)])
    knobs = {"profile": profile, "framing": framing, **knobs}
    office = Office(build, probe, segments, reach, key, {**knobs, "cost_gate": "off"})
    assert office.run().state in ("local", "delivered")
    assert office.passed[~office.matches].mean() < 0.1


@pytest.mark.parametrize(
    ("build", "reach", "kind", "parts_sent"),
    [
        (scattered(100), Reach.LOCAL, "blocked_bloom", 0),
        (scattered(0), Reach.MERGED, "always_false", 3),
        (np.full(500, 7), Reach.MERGED, "equality", 3),
        (np.tile(scattered(10), 100), Reach.MERGED, "list", 3),
        (np.arange(90_000), Reach.MERGED, "minmax", 3),
        (np.arange(90_000) * 5, Reach.MERGED, "bitmap", 3),
        (np.arange(300_000) * 5, Reach.PARTITIONED, "bitmap", 3),
        (np.arange(300_000) * 5, Reach.MERGED, "bitmap", 6),
        (scattered(10_000), Reach.MERGED, "blocked_bloom", 3),
        (scattered(90_000), Reach.MERGED, "blocked_bloom", 6),
        (scattered(90_000), Reach.PARTITIONED, "partitioned_bloom", 3),
        (scattered(3 * 16_384), Reach.PARTITIONED, "partitioned_bloom", 3),  # some parts are lists
        (
            scattered(3 * 16_384 + 1),
            Reach.MERGED,
            "blocked_bloom",
            4,
        ),  # one producer makes an offer
    ],
)
def test_adaptive_picks_the_kind_and_the_trips(build, reach, kind, parts_sent):
    office = Office(build, with_misses(np.random.default_rng(0).permutation(build)), reach=reach)
    summary = office.run()
    assert (summary.kind, summary.keys) == (kind, len(build))
    assert office.logged(" published ") == parts_sent
    assert summary.rows_pruned > 2900


def test_a_partitioned_tuple_is_looked_up_by_its_route_columns():
    build = scattered(90_000)
    summary = Office(build, with_misses(build), reach=Reach.PARTITIONED, key="tuple").run()
    assert summary.kind == "partitioned_bloom"
    assert summary.rows_pruned > 2900


@pytest.mark.parametrize("null_safe", [False, True])
@pytest.mark.parametrize("build", [[], [1, 2]])
def test_null_keys_pass_only_a_null_safe_filter(build, null_safe):
    office = Office(build, [5, 6, 7], segments=1, null_safe=null_safe)
    (batch,) = office.processes[0].inputs[PROBE.number]
    batch.vectors[0] = batch[0].with_nulls(np.array([False, True, False]))
    office.run()
    assert office.passed.tolist() == [False, null_safe, False]


@pytest.mark.parametrize("profile", ["adaptive", "classic"])
def test_duplicate_messages_change_nothing(profile):
    build = scattered(90_000)
    office = Office(build, with_misses(build), knobs={"profile": profile})
    office.up = office.down = lambda segment, payload: [payload, payload]
    assert office.run().rows_pruned > 2900


def flip_last_bit(payload):
    return payload[:-1] + bytes([payload[-1] ^ 1])


@pytest.mark.parametrize("keys", [100, 90_000])
@pytest.mark.parametrize(
    ("direction", "mishap", "state", "line"),
    [
        ("up", lambda p: [], "timed_out", "gave up on cond=0"),
        ("up", lambda p: [p[:-1]], "timed_out", "ignoring malformed message"),
        ("up", lambda p: [flip_last_bit(p)], "timed_out", "unusable part"),
        ("up", lambda p: [p.replace(b" 0000000000 ", b" 0000000008 ", 1)], "timed_out", "gave up"),
        ("down", lambda p: [flip_last_bit(p)], "timed_out", "checksum mismatch"),
    ],
)
def test_a_segment_whose_mail_goes_wrong_runs_unfiltered(keys, direction, mishap, state, line):
    build = scattered(keys)
    office = Office(build, with_misses(build), knobs={"timeout_ms": 100})
    setattr(office, direction, lambda segment, p: mishap(p) if segment == 1 else [p])
    assert office.run().state == state
    assert office.passed[1::3].all()
    assert office.logged(line)


def test_a_producer_that_is_stopped_early_cancels_the_channel():
    office = Office(scattered(100), scattered(100, seed=1))
    stopped = produce(office.producer, office.processes[0])
    next(stopped)
    stopped.close()
    assert office.run().state == "cancelled"
    assert office.passed.all()


def test_a_part_above_max_info_size_is_cancelled():
    knobs = {"profile": "classic", "max_info_size": 1000}
    assert Office([1], [1, 2], knobs=knobs).run().state == "cancelled"


@pytest.mark.parametrize(
    ("rule", "keys", "line"),
    [
        ("core", 90_000, "abandoning the build"),
        ("anser", 90_000, "publishing a cancel: filter is"),
        ("anser", 27_000, "merged filter is"),
        ("adaptive", 90_000, "publishing a cancel: filter is"),
        ("adaptive", 27_000, "is not worth delivering"),
    ],
)
def test_a_saturated_filter_is_abandoned(rule, keys, line):
    knobs = {"profile": "aggressive", "abandon": rule, "min_bytes": 2048, "estimate_scale": 0.01}
    office = Office(
        scattered(keys), scattered(99, seed=1), segments=9 if keys < 30_000 else 1, knobs=knobs
    )
    assert office.run().state == "abandoned"
    assert office.logged(line)
    assert office.passed.all()
    if keys == 90_000:
        assert office.logged("child exhausted") == (rule == "anser")  # the others stop in mid-build


@pytest.mark.parametrize(("share", "kind"), [(0.02, "blocked_bloom"), (0.99, "minmax")])
def test_a_large_local_filter_is_built_only_if_the_probe_rows_show_that_it_pays(share, kind):
    space = scattered(int(40_000 / share))
    probe = np.random.default_rng(5).choice(space, 200_000)
    summary = Office(space[:40_000], probe, 1, Reach.LOCAL, estimated_probe_rows=200_000).run()
    assert summary.kind == kind
    assert (summary.rows_pruned > 190_000) == (share < 0.5)


def test_a_consumer_that_rejects_nothing_pauses_and_later_resumes():
    build = scattered(1000)
    probe = np.concatenate([np.tile(build, 300), scattered(900_000, seed=1)])
    summary = Office(build, probe, 1, Reach.LOCAL).run()
    assert summary.rows_checked - summary.rows_pruned < 50_000
    assert summary.rows_pruned > 500_000


def test_a_late_subscriber_is_served_and_two_consumers_subscribe_once():
    office = Office([1, 2, 9], [1, 5])
    office.run()
    coordinator = Process(office, COORDINATOR)
    consumers = [consumer_of(office.consumer, coordinator) for _ in range(2)]
    for consumer in consumers:
        for _ in consumer.wait():
            office.cluster.run()
        assert consumer.select(Batch(2, {0: Vector(np.array([5, 9]))})).tolist() == [1]
    assert office.logged("from seg-1 (channel complete, delivering now)") == 1


@pytest.mark.parametrize("topology", ["host_fold", "tree", "peer"])
def test_give_up_judges_the_merged_filter_under_every_topology(topology):
    knobs = {"profile": "aggressive", "abandon": "anser", "min_bytes": 2048, "estimate_scale": 0.01}
    office = Office(scattered(27_000), scattered(99, 1), 9, knobs=knobs | {"topology": topology})
    assert office.run().state == "abandoned"
    assert office.logged("merged filter is") and office.passed.all()


@pytest.mark.parametrize("reach", [Reach.MERGED, Reach.PARTITIONED])
@pytest.mark.parametrize(
    ("mishap", "waits"), [(lambda p: [], True), (lambda p: [flip_last_bit(p)], False)]
)
def test_a_missing_stripe_lets_only_its_own_keys_pass(reach, mishap, waits):
    build = scattered(200_000)
    office = Office(build, with_misses(build), 4, reach, knobs={"topology": "peer"})
    stripe_of_two = b"HdC\0" + bytes(12) + (2).to_bytes(4, "little")
    office.down = lambda to, p: mishap(p) if to == 1 and p.startswith(stripe_of_two) else [p]
    summary = office.run()
    assert (summary.state, summary.wait_ms > 9000) == ("partial", waits)
    others = office.passed[3000:]
    assert 0.15 < others[1::4].mean() < 0.35 and others[0::4].mean() < 0.05


def test_a_pulled_filter_comes_a_chunk_at_a_time():
    knobs = {"profile": "classic", "delivery": "pull", "debug_delivery_chunk_bytes": "256kB"}
    summary = Office(scattered(100), scattered(100, seed=1), knobs=knobs).run()
    sent = {(it.sender, it.receiver, it.action.name): it.messages for it in summary.traffic}
    assert (sent[COORDINATOR, 1, "PUSH"], sent[1, COORDINATOR, "NEXT"]) == (5, 4)
    assert summary.rows_pruned == 100


@pytest.mark.parametrize("rule", ["adaptive", "never", "core"])
def test_the_give_up_rule_does_not_decide_lazy_building_or_pausing(rule):
    space = scattered(40_400)
    probe = np.random.default_rng(5).choice(space, 200_000)

    def run(**knobs):
        knobs |= {"abandon": rule}
        return Office(space[:40_000], probe, 1, Reach.LOCAL, knobs=knobs).run()

    assert run().kind == "minmax"
    assert run(lazy_build="off").kind == "blocked_bloom"
    assert run(lazy_build="off").rows_checked < 100_000
    assert run(lazy_build="off", pause_probing="off").rows_checked == 200_000
