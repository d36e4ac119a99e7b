"""One exchange under a scenario: the product's own code on a virtual clock, with sizes for bits."""

import itertools
from collections import Counter
from functools import partial
from typing import NamedTuple, cast

from mppsim.exchange.messages import Action, Encoded, Hop, Push
from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.producer import Producer
from mppsim.exchange.reports import FilterState
from mppsim.exchange.sizes import CountedKeys, Envelope, Sizes
from mppsim.exchange.summary import busiest_host_bytes, topology_used
from mppsim.exchange.virtual import VirtualCluster, VirtualProcess
from mppsim.settings import Settings, Value
from mppsim.trace.costs import Costs, Work
from mppsim.trace.exchange import Times
from mppsim.trace.scenario import Scenario

# Times are those of a delivery. Whether it would be given up or time out is judged apart.
_REGARDLESS: dict[str, Value] = {
    "anser.abandon": "never",
    "anser.timeout_ms": 2**31 - 1,
    "anser.build_delay_ms": 0.0,  # added to the scans instead
}


class Volume(NamedTuple):
    """Bytes of parts and filters, without the messages' headers."""

    bytes_in: int  # to the coordinator
    bytes_out: int


class Run(NamedTuple):
    times: Times
    longest_wait_ms: float  # of any consumer; none gives up here
    is_delivered: bool  # or else a part or the filter is above anser.max_info_size
    topology: str
    volume: Volume
    busiest_host_bytes: int
    filter_bytes: int  # as a log would give it
    # Of the busiest process, before framing:
    folded_bytes: int
    pushed_bytes: int


def simulate(scenario: Scenario, costs: Costs) -> Run:
    return _Simulation(scenario, costs).run()


class _Simulation:
    def __init__(self, scenario: Scenario, costs: Costs) -> None:
        self._scenario = scenario
        self._costs = costs
        self._work = Work(scenario)
        self._spec = scenario.spec
        self._settings = settings = Settings(scenario.settings.changed | _REGARDLESS)
        self._cluster = VirtualCluster(scenario.cluster, self._spec, settings, self._sizes_for)
        self._asked: dict[int, float] = {}
        self._received_bytes: Counter[int] = Counter()  # framed, by process
        self._folded_bytes: Counter[int] = Counter()
        self._pushed_bytes: Counter[int] = Counter()

    def run(self) -> Run:
        scenario, processes = self._scenario, self._cluster.processes
        scans, asks = (itertools.cycle(it or [0.0]) for it in (self._costs.scans, self._costs.asks))
        scanned = 0.0
        for segment in range(scenario.segments):
            if segment < scenario.producers:
                scanned = (next(scans) + scenario.settings.anser_build_delay_ms) / 1000
            start = partial(self._start, processes[segment], next(asks) / 1000)
            processes[segment].call_at(scanned, start)
        self._cluster.run(until=self._settings.anser_timeout_ms / 1000)
        return self._outcome()

    def _start(self, process: VirtualProcess, ask: float) -> None:
        exchange, scenario = process.exchanges[0], self._scenario
        exchange.subscribes_early = False  # the trace says when consumers asked
        if process.process < scenario.producers:
            Producer(exchange, None, CountedKeys(scenario.census(scenario.producers))).finish()
        self._asked[process.process] = max(process.now() + ask, 0)
        process.call_at(process.now() + max(ask, 0), partial(exchange.start_waiting, None))

    def _sizes_for(self, process: VirtualProcess) -> Sizes:
        process.send_seconds = partial(self._send_seconds, process.process)
        charge, charge_copy = partial(self._charge, process), partial(self._charge_copy, process)
        return Sizes(self._settings, self._work.fill, charge, charge_copy)

    def _charge_copy(self, process: VirtualProcess, size: int) -> None:
        process.sleep(self._costs.steps["receive"].factor * self._work.copy(size) / 1000)

    def _charge(self, process: VirtualProcess, envelope: Envelope, is_encoding: bool) -> None:
        message, wire_size, steps = envelope.message, envelope.body_bytes, self._costs.steps
        if not wire_size:
            return
        if isinstance(message, Push) or message.action is Action.DOWN:
            if not is_encoding:
                process.sleep(steps["receive"].of(self._work.receive(wire_size)) / 1000)
            return
        sizes = (message.body.size, wire_size, not isinstance(message, Hop))
        if is_encoding:
            process.sleep(steps["encode"].of(self._work.encode(*sizes)) / 1000)
        else:
            process.sleep(steps["pickup"].of(self._work.pickup(*sizes)) / 1000)
            self._received_bytes[process.process] += wire_size
            self._folded_bytes[process.process] += message.body.size

    def _send_seconds(self, sender: int, message: Encoded, action: Action) -> float:
        size = cast(Envelope, message).body_bytes
        if action not in (Action.PUSH, Action.DOWN) or not size:
            return 0.0
        self._pushed_bytes[sender] += size
        return self._costs.steps["push"].of(self._work.push(size)) / 1000

    def _outcome(self) -> Run:
        exchanges = {n: process.exchanges[0] for n, process in self._cluster.processes.items()}
        reports = [exchange.report for exchange in exchanges.values()]
        received = {n: exchanges[n].report.received_at or 0.0 for n in self._asked}
        end = max(received.values())
        folded = max(report.folded_at or 0.0 for report in reports)
        published = min(max(exchange.last_published_at for exchange in exchanges.values()), folded)
        phases = (published, folded - published, max(end - folded, 0), end)
        return Run(
            times=Times(*(round(1000 * seconds, 3) for seconds in phases)),
            longest_wait_ms=1000 * max(received[n] - at for n, at in self._asked.items()),
            is_delivered=exchanges[0].report.state is FilterState.DELIVERED,
            topology=topology_used(self._spec, reports),
            volume=Volume(self._received_bytes[COORDINATOR], self._pushed_bytes[COORDINATOR]),
            busiest_host_bytes=busiest_host_bytes(
                (each for report in reports for each in report.sent), self._scenario.cluster
            ),
            filter_bytes=exchanges[0].received_bytes,
            folded_bytes=max(self._folded_bytes.values(), default=0),
            pushed_bytes=max(self._pushed_bytes.values(), default=0),
        )
