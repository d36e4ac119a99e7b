"""Seeded exchanges with real keys on a virtual clock, with messages lost, late and damaged.

This is how `mppsim check` tests a topology, and how the test suite tests the built-in ones.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mppsim.columns.hashing import place
from mppsim.columns.types import BIGINT
from mppsim.exchange.costs import with_topology
from mppsim.exchange.messages import Encoded
from mppsim.exchange.port import COORDINATOR, ClusterShape
from mppsim.exchange.producer import Producer
from mppsim.exchange.reports import FilterReport, FilterState
from mppsim.exchange.virtual import VirtualCluster, VirtualProcess
from mppsim.filters.base import Census, Filter
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.settings import Settings

_TIMEOUT_SECONDS = 1.0
_KEYS = (0, 1, 40, 3000, 20_000, 60_000)
_SPREADS = (1, 20, 2**30)  # values for each key
_ABSENT_KEYS = 500
_CHOICES = {
    "anser.size_from": ("actual", "actual", "estimate"),
    "anser.filter_type": ("all", "all", "bf_only"),
    "anser.layout": ("blocked", "blocked", "flat"),
    "anser.framing": ("sparse_cobs", "base64", "zstd_cobs"),
    "anser.min_bytes": ("64", "16kB", "300kB"),
    "anser.delivery": ("push", "pull"),
    "netem.link": ("", "rate 1gbit delay 1ms 500us", "rate 100mbit"),
}
_FIXED = {"anser.timeout_ms": "1s", "anser.debug_delivery_chunk_bytes": "32kB"}


class ExchangeFailed(Exception):
    """An exchange lost a key, did not end, or did not deliver although nothing went wrong."""


@dataclass(frozen=True)
class Rehearsed:
    case: str  # for people
    reports: list[FilterReport]  # the segments'
    pruned: float  # the share of other keys that the least selective segment rejects
    log: list[str]


def rehearse(chosen: dict[str, str], seed: int, faults: bool, most_segments: int = 12) -> Rehearsed:
    """One exchange under the `chosen` settings. All else is drawn from the seed."""
    return _Rehearsal(chosen, seed, faults, most_segments).run()


class _Rehearsal:
    def __init__(self, chosen: dict[str, str], seed: int, faults: bool, most: int) -> None:
        self._random = draw = random.Random(seed)
        segments = draw.randint(1, most)
        shape = ClusterShape.even(segments, draw.choice([segments, draw.randint(1, segments)]))
        settings = Settings({"anser.abandon": draw.choice(["never", "adaptive"])})
        drawn = {name: draw.choice(values) for name, values in _CHOICES.items()}
        for name, value in (_FIXED | drawn | chosen).items():
            settings = settings.set(name, value)
        count, numbers = draw.choice(_KEYS), np.random.default_rng(seed)
        self._keys = numbers.integers(0, count * draw.choice(_SPREADS) + 1, count)
        self._absent_keys = numbers.integers(-(2**62), -1, _ABSENT_KEYS)
        sole = draw.choice([None, None, None, 0, COORDINATOR])
        reach = Reach.MERGED if sole is not None else draw.choice([Reach.MERGED, Reach.PARTITIONED])
        producers = segments if sole is None else 1
        spec = FilterSpec(0, (BIGINT,), reach, producers, count, "", sole_producer=sole or 0)
        self._producer_of_key = np.full(count, sole or 0)
        if reach is Reach.PARTITIONED:
            self._producer_of_key = place(self._keys, segments) if count else self._producer_of_key
        elif sole is None:  # skewed, so that some send their keys and others only a count
            self._producer_of_key = (
                numbers.random(count) ** draw.choice([1, 4]) * segments
            ).astype(int)
        self._fault_rate = draw.choice([0.002, 0.02, 0.2]) if faults else 0.0
        sizing, estimate = Sizing(spec, settings), Census(draw.choice(_KEYS))
        spec = with_topology(sizing, shape, sizing.planned or sizing.whole(estimate))
        self._cluster = VirtualCluster(shape, spec, settings, mishap=self._mishap)
        self._case = (
            f"seed {seed}, {segments} segments on {shape.hosts} hosts, {count} keys, "
            f"{self._fault_rate:.1%} of the messages struck"
        )

    def run(self) -> Rehearsed:
        processes = self._cluster.processes
        for process in processes.values():
            is_late = self._random.random() < self._fault_rate / 4
            start = self._random.uniform(0, 2 * _TIMEOUT_SECONDS if is_late else 0.01)
            process.call_at(start, partial(self._take_part, process))
        self._cluster.run()
        exchanges = [processes[n].exchanges[0] for n in range(len(processes) - 1)]
        pruned = []
        for exchange in exchanges:
            who, state = f"{self._case}: segment {exchange.process}", exchange.report.state
            if state is None or exchange.must_relay or exchange.is_sending:
                raise ExchangeFailed(f"{who} waits for ever")
            if not self._fault_rate and state is not FilterState.DELIVERED:
                raise ExchangeFailed(f"{who} got no filter ({state})")
            if not self._passes(exchange.filter, self._keys).all():
                raise ExchangeFailed(f"{who} lost keys")
            pruned.append(1 - float(self._passes(exchange.filter, self._absent_keys).mean()))
        log = [line for _, _, line in self._cluster.log]
        return Rehearsed(self._case, [each.report for each in exchanges], min(pruned), log)

    def _take_part(self, process: VirtualProcess) -> None:
        """As in a statement: produce, then wait. Under faults, a producer may be stopped early."""
        exchange = process.exchanges[0]
        if process.process in exchange.producers:
            producer = Producer(exchange, None)
            own = self._keys[self._producer_of_key == process.process]
            for words in np.array_split(own, 2):
                if len(words) and not producer.is_done:
                    producer.add(words)
            if self._random.random() < self._fault_rate / 4:
                producer.cancel()
            producer.finish()
        if process.process != COORDINATOR:
            self._wait(process)

    def _wait(self, process: VirtualProcess) -> None:
        exchange = process.exchanges[0]
        if exchange.is_sending:  # a producer's wait has a timeout of its own
            process.call_at(process.now() + _TIMEOUT_SECONDS / 50, partial(self._wait, process))
        else:
            exchange.start_waiting(None)

    def _passes(self, filter: Filter | None, words: np.ndarray) -> np.ndarray:
        if filter is None or not len(words):
            return np.ones(len(words), np.bool_)
        if filter.shape.parts:
            return filter.may_contain_placed(words, place(words, filter.shape.parts))
        return filter.may_contain(words)

    def _mishap(self, sender: int, to: int, message: Encoded) -> Sequence[tuple[Encoded, float]]:
        draw = self._random
        if draw.random() >= self._fault_rate:
            return [(message, 0.0)]
        damaged = bytearray(message)
        damaged[draw.randrange(min(len(damaged), draw.choice([100, 2**30])))] ^= (
            1 << draw.randrange(8)
        )
        late = draw.choice([0.001, 0.05, 2 * _TIMEOUT_SECONDS]) * draw.random()
        fates: list[list[tuple[Encoded, float]]] = [
            [],
            [(message, late)],  # and so overtaken by others
            [(message, 0.0), (message, late)],
            [(bytes(damaged), 0.0)],
            [(message[: draw.randrange(len(message))], 0.0)],
        ]
        return draw.choice(fates)
