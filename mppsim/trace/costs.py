"""What each step of an exchange costs a process, fitted from a trace.

A step's time is taken from one log line to the next, less what the recorded link accounts for.
"""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mppsim.trace.exchange import Event, Exchange, Process
from mppsim.trace.messages import Step
from mppsim.trace.scenario import Scenario
from mppsim.trace.traffic import traffic_for
from netem import Link, LinkModel, parse_link

MIB = 2**20
# Milliseconds a MiB on the wire, for steps that a trace does not time. Pickup and push are
# upstream's 3.5 (of a part before base64) and 0.8; the other two come from its one timed exchange.
_ASSUMED = {"encode": 3.0, "pickup": 3.5 * 3 / 4, "push": 0.8, "receive": 0.5}
_DISTINCT_SIZES = 2  # the ratio between sizes that can tell a cost per byte from one per part


class Sample(NamedTuple):
    """A step's mean in one exchange."""

    size: float  # bytes on the wire
    ms: float


class Cost(NamedTuple):
    per_part: float  # ms
    per_mib: float
    fitted: bool
    either: float | None = None  # the cost, if it is all per part, which one size cannot rule out

    def of(self, size: float) -> float:
        return self.per_part + self.per_mib * size / MIB

    def all_per_part(self) -> "Cost":
        return self if self.either is None else Cost(self.either, 0.0, self.fitted)


class Costs(NamedTuple):
    steps: dict[str, Cost]  # encode, pickup, push and receive
    scans: list[float]  # when each producer had read its keys; empty if the trace does not say
    asks: list[float]  # how long after publishing each segment subscribed

    def all_per_part(self) -> "Costs":
        return self._replace(steps={name: it.all_per_part() for name, it in self.steps.items()})


def fit(exchange: Exchange, scenario: Scenario, others: Iterable[dict[str, Sample]] = ()) -> Costs:
    """The exchange's own costs; samples of `others` say how they split into parts and bytes."""
    own, pool = samples(exchange, scenario), list(others)
    steps = {
        name: _fit_step(own[name], [sample[name] for sample in pool if name in sample])
        if name in own
        else Cost(0.0, assumed, fitted=False)
        for name, assumed in _ASSUMED.items()
    }
    if exchange.began is None:
        return Costs(steps, [], [])
    delay = scenario.settings["anser.build_delay_ms"]
    published = {event.segment: event.time for event in exchange.steps(Step.PUBLISHED)}
    scanned = {event.segment: event.time for event in exchange.steps(Step.SCANNED)}
    asked = {event.segment: event.time for event in exchange.steps(Step.SUBSCRIBED)}
    last = max(published.values(), default=0.0)
    return Costs(
        steps,
        [max(scanned[segment] - delay, 0) for segment in sorted(scanned)],
        [asked[segment] - published.get(segment, last) for segment in sorted(asked)],
    )


def _fit_step(own: Sample, pool: list[Sample]) -> Cost:
    sizes, times = np.array([own, *pool]).T
    if sizes.max() < _DISTINCT_SIZES * sizes.min():
        return Cost(0.0, own.ms * MIB / own.size, fitted=True, either=own.ms)
    # Weighted so that relative errors count, or the largest parts would decide alone.
    slope, base = np.maximum(np.polyfit(sizes, times, 1, w=1 / (times + 0.01)), 0).tolist()
    scale = own.ms / (base + slope * own.size or 1)
    return Cost(base * scale, slope * scale * MIB, fitted=True)


def samples(exchange: Exchange, scenario: Scenario) -> dict[str, Sample]:
    if exchange.began is None:
        return {}
    traffic, settings = traffic_for(scenario, exchange, scenario), scenario.settings
    part, pushed = traffic.rounds[-1], traffic.filter_size
    clock = _Arrivals(scenario)
    # Of two rounds, only the second carries bytes worth timing.
    count = scenario.producers
    folds = _carrying(exchange, Step.FOLDED)[-count:]
    publishes = _carrying(exchange, Step.PUBLISHED)[-count:]
    pushes = _carrying(exchange, Step.PUSHED)
    arrivals = {it.segment: clock.arrival(it.time, it.segment, part.framed) for it in publishes}
    deliveries = [
        clock.arrival(it.time, order, pushed, down=True) for order, it in enumerate(pushes)
    ]
    receipts = _carrying(exchange, Step.RECEIVED)
    spent = {
        "encode": (part.framed, _since_last_line(exchange, publishes), 0),
        "pickup": (
            part.framed,
            _pickups(folds, arrivals),
            settings["anser.pickup_ms_per_mb"] * part.size / MIB,
        ),
        "push": (
            pushed,
            _since_last_line(exchange, pushes),
            settings["anser.push_ms_per_mb"] * pushed / MIB,
        ),
        "receive": (
            pushed,
            [it.time - at for it, at in zip(receipts, deliveries, strict=False)],
            0,
        ),
    }
    return {
        name: Sample(size, max(statistics.fmean(times) - imitated, 0.0))
        for name, (size, times, imitated) in spent.items()
        if times
    }


def _carrying(exchange: Exchange, step: Step) -> list[Event]:
    return [event for event in exchange.steps(step) if not event.message.cancelled]


def _since_last_line(exchange: Exchange, chosen: list[Event]) -> list[float]:
    """For each chosen event, the time since its process finished the step before."""
    wanted, times = set(map(id, chosen)), []
    latest: dict[Process, float] = {}
    for event in exchange.events:
        if id(event) in wanted and event.process in latest:
            times.append(event.time - latest[event.process])
        if event.message.step not in (Step.STARTED, Step.MEASURED, Step.CHUNK):
            latest[event.process] = event.time
    return times


def _pickups(folds: list[Event], arrivals: dict[int, float]) -> list[float]:
    """From when a part had arrived and the coordinator was free, if the trace says either."""
    times, free = [], -math.inf
    for fold in folds:
        if (ready := max(free, arrivals.get(fold.segment, free))) > -math.inf:
            times.append(fold.time - ready)
        free = fold.time
    return times


class _Arrivals:
    """When the recorded link would have delivered each message."""

    def __init__(self, scenario: Scenario) -> None:
        link = parse_link(scenario.settings["netem.link"]) or Link()
        self._link = Link(link.rate, link.delay)
        self._segments = scenario.segments
        self._model = LinkModel(scenario.segments + 1)

    def arrival(self, ms: float, segment: int, size: int, down: bool = False) -> float:
        host = 0 if segment < 0 else 1 + segment % self._segments
        source, target = (0, host) if down else (host, 0)
        return 1000 * self._model.reserve(self._link, source, target, size, ms / 1000)
