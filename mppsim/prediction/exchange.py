"""One filter's exchange: the product's own code on a virtual clock, with sizes in place of bits."""

import itertools
from collections import Counter
from functools import partial
from typing import NamedTuple, cast

from mppsim.exchange.messages import Action, Encoded, Hop, Push
from mppsim.exchange.port import COORDINATOR, ClusterShape
from mppsim.exchange.producer import Producer
from mppsim.exchange.reports import FilterState
from mppsim.exchange.sizes import CountedKeys, Envelope, Sizes, framed_size
from mppsim.exchange.summary import between_hosts, busiest_host_bytes, topology_used
from mppsim.exchange.times import Times, Volume
from mppsim.exchange.virtual import VirtualCluster, VirtualProcess
from mppsim.filters.base import Census
from mppsim.filters.spec import FilterSpec
from mppsim.prices import prices_for
from mppsim.settings import Settings, Value

STEPS = ("encode", "pickup", "push", "receive")
# Times are those of a delivery. Whether it would be given up or time out is judged apart.
_REGARDLESS: dict[str, Value] = {
    "anser.abandon": "never",
    "anser.timeout_ms": 2**31 - 1,
    "anser.build_delay_ms": 0.0,  # added to the scans instead
    "anser.debug": False,
    "anser.audit": False,
}


class Conditions(NamedTuple):
    spec: FilterSpec
    settings: Settings
    cluster: ClusterShape
    part: Census  # of one producer's keys
    fill: float  # the share of the bits that are set in one producer's bitset


class ListPrices:
    """What each of the `STEPS` costs by the price list, in ms."""

    def __init__(self, conditions: Conditions) -> None:
        self._prices = prices_for(conditions.settings)
        self._framing = conditions.settings.anser_framing
        self._fold = conditions.settings.anser_fold
        self._fill = conditions.fill

    def framed(self, size: int, is_bitset: bool) -> int:
        return framed_size(self._framing, size, self._fill if is_bitset else 0.5)

    def encode(self, size: int, wire_size: int, is_text: bool = True) -> float:
        return self._prices.encode_part(self._framing, size, wire_size, is_text) / 1e6

    def pickup(self, size: int, wire_size: int, is_text: bool = True) -> float:
        return self._prices.pick_up_part(self._framing, self._fold, size, wire_size, is_text) / 1e6

    def push(self, size: int) -> float:
        return self._prices.send(size) / 1e6

    def receive(self, size: int) -> float:
        return self._prices.receive(size) / 1e6

    def copy(self, size: int) -> float:
        return size * self._prices.receive_byte / 1e6


class Cost(NamedTuple):
    """How one step's cost differs from its list price. Replay fits this to a trace."""

    per_part: float = 0.0  # ms
    factor: float = 1.0  # times the list price
    per_mib: float = 0.0  # for people: the factor's worth in ms, for a MiB on the wire as recorded
    fitted: bool = False
    either: float | None = None  # the cost, if it is all per part, which one size cannot rule out

    def of(self, list_ms: float) -> float:
        return self.per_part + self.factor * list_ms

    def scaled(self, factor: float) -> "Cost":
        return self._replace(factor=self.factor * factor, per_mib=self.per_mib * factor)

    def all_per_part(self) -> "Cost":
        return self if self.either is None else Cost(self.either, 0.0, 0.0, self.fitted)


class Costs(NamedTuple):
    steps: dict[str, Cost]
    scans: list[float]  # when each producer has read its keys; empty is at once
    asks: list[float]  # how long after publishing each segment subscribes

    def all_per_part(self) -> "Costs":
        return self._replace(steps={name: it.all_per_part() for name, it in self.steps.items()})


LISTED = Costs(dict.fromkeys(STEPS, Cost()), [], [])


class Run(NamedTuple):
    times: Times
    longest_wait_ms: float  # of any consumer; none gives up here
    is_delivered: bool  # or else a part or the filter is above anser.max_info_size
    topology: str
    volume: Volume
    link_bytes: int
    busiest_host_bytes: int
    filter_bytes: int  # as a log would give it
    # Of the busiest process, before framing:
    folded_bytes: int
    pushed_bytes: int
    # Processor time:
    coordinator_ms: float
    segments_ms: float  # all together


def simulate(conditions: Conditions, costs: Costs = LISTED) -> Run:
    return _Simulation(conditions, costs).run()


class _Simulation:
    def __init__(self, conditions: Conditions, costs: Costs) -> None:
        self._conditions = conditions
        self._costs = costs
        self._listed = ListPrices(conditions)
        self._spec = conditions.spec
        self._settings = settings = Settings(conditions.settings.changed | _REGARDLESS)
        self._cluster = VirtualCluster(conditions.cluster, self._spec, settings, self._sizes_for)
        self._asked: dict[int, float] = {}
        self._received_bytes: Counter[int] = Counter()  # framed, by process
        self._folded_bytes: Counter[int] = Counter()
        self._pushed_bytes: Counter[int] = Counter()

    def run(self) -> Run:
        processes, delay = self._cluster.processes, self._conditions.settings.anser_build_delay_ms
        scans, asks = (itertools.cycle(it or [0.0]) for it in (self._costs.scans, self._costs.asks))
        scanned = 0.0
        for segment in range(self._cluster.shape.segments):
            if segment < self._spec.producers:
                scanned = (next(scans) + delay) / 1000
            start = partial(self._start, processes[segment], next(asks) / 1000)
            processes[segment].call_at(scanned, start)
        self._cluster.run(until=self._settings.anser_timeout_ms / 1000)
        return self._outcome()

    def _start(self, process: VirtualProcess, ask: float) -> None:
        exchange = process.exchanges[self._spec.cond]
        exchange.subscribes_early = False  # `asks` says when consumers do
        if process.process < self._spec.producers:
            Producer(exchange, None, CountedKeys(self._conditions.part)).finish()
        self._asked[process.process] = max(process.now() + ask, 0)
        process.call_at(process.now() + max(ask, 0), partial(exchange.start_waiting, None))

    def _sizes_for(self, process: VirtualProcess) -> Sizes:
        process.send_seconds = partial(self._send_seconds, process.process)
        charge, charge_copy = partial(self._charge, process), partial(self._charge_copy, process)
        return Sizes(self._settings, self._conditions.fill, charge, charge_copy)

    def _charge_copy(self, process: VirtualProcess, size: int) -> None:
        process.sleep(self._costs.steps["receive"].factor * self._listed.copy(size) / 1000)

    def _charge(self, process: VirtualProcess, envelope: Envelope, is_encoding: bool) -> None:
        message, wire_size, steps = envelope.message, envelope.body_bytes, self._costs.steps
        if not wire_size:
            return
        if isinstance(message, Push) or message.action is Action.DOWN:
            if not is_encoding:
                process.sleep(steps["receive"].of(self._listed.receive(wire_size)) / 1000)
            return
        sizes = (message.body.size, wire_size, not isinstance(message, Hop))
        if is_encoding:
            process.sleep(steps["encode"].of(self._listed.encode(*sizes)) / 1000)
        else:
            process.sleep(steps["pickup"].of(self._listed.pickup(*sizes)) / 1000)
            self._received_bytes[process.process] += wire_size
            self._folded_bytes[process.process] += message.body.size

    def _send_seconds(self, sender: int, message: Encoded, action: Action) -> float:
        size = cast(Envelope, message).body_bytes
        if action not in (Action.PUSH, Action.DOWN) or not size:
            return 0.0
        self._pushed_bytes[sender] += size
        return self._costs.steps["push"].of(self._listed.push(size)) / 1000

    def _outcome(self) -> Run:
        processes, shape = self._cluster.processes, self._cluster.shape
        exchanges = {n: process.exchanges[self._spec.cond] for n, process in processes.items()}
        reports = [exchange.report for exchange in exchanges.values()]
        traffic = [each for report in reports for each in report.sent]
        received = {n: exchanges[n].report.received_at or 0.0 for n in self._asked}
        end = 1000 * max(received.values())
        folded = 1000 * max(report.folded_at or 0.0 for report in reports)
        published = min(1000 * max(each.last_published_at for each in exchanges.values()), folded)
        phases = (published, folded - published, max(end - folded, 0), end)
        return Run(
            times=Times(*(round(ms, 3) for ms in phases)),
            longest_wait_ms=1000 * max(received[n] - at for n, at in self._asked.items()),
            is_delivered=exchanges[0].report.state is FilterState.DELIVERED,
            topology=topology_used(self._spec, reports),
            volume=Volume(self._received_bytes[COORDINATOR], self._pushed_bytes[COORDINATOR]),
            link_bytes=sum(each.bytes for each in between_hosts(traffic, shape)),
            busiest_host_bytes=busiest_host_bytes(traffic, shape),
            filter_bytes=exchanges[0].received_bytes,
            folded_bytes=max(self._folded_bytes.values(), default=0),
            pushed_bytes=max(self._pushed_bytes.values(), default=0),
            coordinator_ms=1000 * processes[COORDINATOR].busy,
            segments_ms=1000 * sum(processes[n].busy for n in self._asked),
        )
