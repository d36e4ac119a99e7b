"""An exchange on a virtual clock, run by the coordinator's own `Channel` and netem's model."""

import heapq
import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mppsim.filters.channel import Channel, ChannelState
from mppsim.filters.sizing import HEADER_BYTES
from mppsim.trace.costs import MIB, Costs
from mppsim.trace.exchange import Times
from mppsim.trace.scenario import Scenario
from mppsim.trace.traffic import Traffic
from netem import Link, LinkModel, parse_link

_ENVELOPE_BYTES = 128  # about what headers add to any message

Action = Callable[[], None]


class Run(NamedTuple):
    times: Times
    longest_wait_ms: float  # of any consumer; none gives up here


def simulate(scenario: Scenario, traffic: Traffic, costs: Costs) -> Run:
    return _Simulation(scenario, traffic, costs).run()


class _Simulation:
    """The coordinator is host 0 and does one thing at a time; segment n is host n + 1."""

    def __init__(self, scenario: Scenario, traffic: Traffic, costs: Costs) -> None:
        self._scenario = scenario
        self._settings = scenario.settings
        self._traffic = traffic
        self._costs = costs
        self._channel = Channel(scenario.producers)
        link = parse_link(scenario.settings["netem.link"]) or Link()
        self._link = Link(link.rate, link.delay, link.jitter)  # predictions are for a sound link
        self._network = LinkModel(scenario.segments + 1, seed=0)
        self._agenda: list[tuple[float, int, Action]] = []
        self._order = itertools.count()
        self._now = self._busy_until = self._published = self._folded = 0.0
        self._subscribed: dict[int, float] = {}
        self._received: dict[int, float] = {}

    def run(self) -> Run:
        scans, asks = (itertools.cycle(it or [0.0]) for it in (self._costs.scans, self._costs.asks))
        published = 0.0
        for segment in range(self._scenario.segments):
            if segment < self._scenario.producers:
                scanned = next(scans) + self._settings["anser.build_delay_ms"]
                published = self._encode(scanned, segment, 0)
            self._at(max(published + next(asks), 0), partial(self._subscribe, segment))
        while self._agenda:
            self._now, _, action = heapq.heappop(self._agenda)
            action()
        end = max(self._received.values())
        times = (self._published, self._folded - self._published, end - self._folded, end)
        wait = max(self._received[segment] - at for segment, at in self._subscribed.items())
        return Run(Times(*(round(ms, 3) for ms in times)), wait)

    def _at(self, time: float, action: Action) -> None:
        heapq.heappush(self._agenda, (time, next(self._order), action))

    def _send(self, source: int, target: int, size: int, on_arrival: Action) -> None:
        size += _ENVELOPE_BYTES
        arrival = self._network.reserve(self._link, source, target, size, self._now / 1000)
        self._at(1000 * arrival, on_arrival)

    def _work(self, ms: float) -> float:
        """Keep the coordinator busy; return when it is done."""
        self._busy_until = max(self._busy_until, self._now) + ms
        return self._busy_until

    def _encode(self, start: float, segment: int, round_: int) -> float:
        size = self._traffic.rounds[round_].framed
        done = start + self._costs.steps["encode"].of(size)
        self._published = max(self._published, done)
        pick_up = partial(self._pick_up, segment, round_)
        self._at(done, partial(self._send, segment + 1, 0, size, pick_up))
        return done

    def _subscribe(self, segment: int) -> None:
        def enrol() -> None:
            self._channel.subscribe(segment)
            self._push()

        self._subscribed[segment] = self._now
        self._send(segment + 1, 0, 0, enrol)

    def _pick_up(self, segment: int, round_: int) -> None:
        channel, part = self._channel, self._traffic.rounds[round_]
        imitated = self._settings["anser.pickup_ms_per_mb"] * part.size / MIB
        self._folded = self._work(self._costs.steps["pickup"].of(part.framed) + imitated)
        channel.count(segment)
        if not channel.all_reported:
            return
        if round_ + 1 == len(self._traffic.rounds):
            channel.finish(ChannelState.COMPLETE)
            self._push()
            return
        channel.ask_again(range(channel.producers))
        for producer in range(channel.producers):
            answer = partial(self._answer, producer, round_ + 1)
            self._at(self._folded, partial(self._send, 0, producer + 1, HEADER_BYTES, answer))

    def _answer(self, segment: int, round_: int) -> None:
        self._encode(self._now, segment, round_)

    def _push(self) -> None:
        size = self._traffic.filter_size
        imitated = self._settings["anser.push_ms_per_mb"] * size / MIB
        for segment in self._channel.take_served():
            done = self._work(self._costs.steps["push"].of(size) + imitated)
            self._at(done, partial(self._send, 0, segment + 1, size, partial(self._take, segment)))

    def _take(self, segment: int) -> None:
        size = self._traffic.filter_size
        self._received[segment] = self._now + self._costs.steps["receive"].of(size)
