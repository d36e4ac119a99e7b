"""What each step of an exchange costs a process: the price list, scaled to fit a trace.

A step's time is taken from one log line to the next, less what the recorded link accounts for.
The price list then says how that time changes with the size, the framing and the topology.
"""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mppsim.prediction.exchange import STEPS, Cost, Costs, ListPrices
from mppsim.trace.exchange import Event, Exchange, Process
from mppsim.trace.messages import Step
from mppsim.trace.scenario import Scenario
from netem import Link, LinkModel, parse_link

MIB = 2**20
_DISTINCT_SIZES = 2  # the ratio between sizes that can tell a cost per byte from one per part


class Sample(NamedTuple):
    """A step's mean in one exchange."""

    size: int  # bytes on the wire
    list_ms: float
    ms: float


def fit(exchange: Exchange, scenario: Scenario, others: Iterable[dict[str, Sample]] = ()) -> Costs:
    """The exchange's own costs; samples of `others` say how they split into parts and bytes."""
    own, pool, work = samples(exchange, scenario), list(others), ListPrices(scenario.conditions)
    listed = (work.encode(MIB, MIB), work.pickup(MIB, MIB), work.push(MIB), work.receive(MIB))
    steps = {
        name: _fit_step(own[name], [sample[name] for sample in pool if name in sample])
        if name in own
        else Cost(0.0, 1.0, per_mib, fitted=False)
        for name, per_mib in zip(STEPS, listed, strict=True)
    }
    if exchange.began is None:
        return Costs(steps, [], [])
    delay = scenario.settings.anser_build_delay_ms
    published = {event.segment: event.time for event in reversed(exchange.steps(Step.PUBLISHED))}
    scanned = {event.segment: event.time for event in exchange.steps(Step.SCANNED)}
    asked = {event.segment: event.time for event in exchange.steps(Step.SUBSCRIBED)}
    last = max(published.values(), default=0.0)
    return Costs(
        steps,
        [max(scanned[segment] - delay, 0) for segment in sorted(scanned)],
        [asked[segment] - published.get(segment, last) for segment in sorted(asked)],
    )


def _fit_step(own: Sample, pool: list[Sample]) -> Cost:
    _, listed, times = np.array([own, *pool]).T
    if listed.max() < _DISTINCT_SIZES * listed.min():
        base, slope, either = 0.0, 1.0, own.ms
    else:
        # Weighted so that relative errors count, or the largest parts would decide alone.
        slope, base = np.maximum(np.polyfit(listed, times, 1, w=1 / (times + 0.01)), 0).tolist()
        either = None
    scale = own.ms / (base + slope * own.list_ms or 1)
    per_mib = slope * scale * own.list_ms * MIB / own.size
    return Cost(base * scale, slope * scale, per_mib, fitted=True, either=either)


def samples(exchange: Exchange, scenario: Scenario) -> dict[str, Sample]:
    """Only the star's steps follow each other closely enough to be timed from a log."""
    if exchange.began is None or exchange.hops or not exchange.part_sizes:
        return {}
    work, settings, clock = ListPrices(scenario.conditions), scenario.settings, _Arrivals(scenario)
    # Of two rounds, only the second carries bytes worth timing.
    count = scenario.producers
    folds = _carrying(exchange, Step.FOLDED)[-count:]
    publishes = _carrying(exchange, Step.PUBLISHED)[-count:]
    size = round(statistics.fmean(exchange.part_sizes[-count:]))
    framed, pushed = work.framed(size, exchange.ends_with_bitsets), exchange.filter_size
    # The lines of a filter that was pulled in several chunks time no single push.
    pushes = [] if exchange.steps(Step.CHUNK) else _carrying(exchange, Step.PUSHED)
    arrivals = {it.segment: clock.arrival(it.time, it.segment, framed) for it in publishes}
    deliveries = [
        clock.arrival(it.time, order, pushed, down=True) for order, it in enumerate(pushes)
    ]
    receipts = zip(_carrying(exchange, Step.RECEIVED), deliveries, strict=False)
    spent = {
        "encode": (framed, work.encode(size, framed), _since_last_line(exchange, publishes), 0),
        "pickup": (
            framed,
            work.pickup(size, framed),
            _pickups(folds, arrivals),
            settings.anser_pickup_ms_per_mb * size / MIB,
        ),
        "push": (
            pushed,
            work.push(pushed),
            _since_last_line(exchange, pushes),
            settings.anser_push_ms_per_mb * pushed / MIB,
        ),
        "receive": (pushed, work.receive(pushed), [it.time - at for it, at in receipts], 0),
    }
    return {
        name: Sample(wire_size, list_ms, max(statistics.fmean(times) - imitated, 0.0))
        for name, (wire_size, list_ms, times, imitated) in spent.items()
        if times and wire_size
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
        if event.message.step not in (Step.STARTED, Step.MEASURED, Step.CHUNK, Step.DESCRIBED):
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
        link = parse_link(scenario.settings.netem_link) or Link()
        self._link = Link(link.rate, link.delay)
        self._segments = scenario.segments
        self._model = LinkModel(scenario.segments + 1)

    def arrival(self, ms: float, segment: int, size: int, down: bool = False) -> float:
        host = 0 if segment < 0 else 1 + segment % self._segments
        source, target = (0, host) if down else (host, 0)
        return 1000 * self._model.reserve(self._link, source, target, size, ms / 1000)
