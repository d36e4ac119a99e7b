"""How many bytes each message of an exchange has, without building any."""

import math
import statistics
from typing import NamedTuple

from mppsim.filters.base import Census, Shape
from mppsim.filters.bloom import BlockedBloom
from mppsim.filters.sizing import HEADER_BYTES
from mppsim.trace.exchange import Exchange
from mppsim.trace.scenario import SIZING_SETTINGS, Scenario
from mppsim.wire.filter_bodies import BITSET_HEADER_BYTES

_SPARSE_BLOCK_BITS = 8 * 512
_ZSTD_OVER_ENTROPY = 1.6  # what level 1 makes of thinly scattered bits


class Part(NamedTuple):
    size: int  # as the log gives it
    framed: int  # on the wire


class Traffic(NamedTuple):
    rounds: list[Part]  # what each producer sends; a second round follows an offer
    filter_size: int  # pushed to each consumer
    shape: Shape | None = None  # of the whole filter, unless the sizes are recorded ones


def traffic_for(scenario: Scenario, exchange: Exchange, recorded: Scenario) -> Traffic:
    """The product's own sizing, unless the log knows better what an adaptive filter held."""
    same_filter = scenario.keys == recorded.keys and all(
        scenario.settings[name] == recorded.settings[name] for name in SIZING_SETTINGS
    )
    if same_filter and exchange.adaptive and exchange.filter_size and exchange.part_sizes:
        return _scaled(exchange, recorded, scenario)
    return sized_traffic(scenario)


def sized_traffic(scenario: Scenario) -> Traffic:
    """For scattered keys, spread evenly over the producers."""
    sizing, producers = scenario.sizing, scenario.producers
    own = Census(math.ceil(scenario.keys / producers))

    def part(shape: Shape, header: int) -> Part:
        size = shape.size + header
        fill = -math.expm1(-shape.hashes * own.keys / (8 * size)) if shape.hashes else 0.5
        return Part(size, framed_size(scenario.settings["anser.framing"], size, fill))

    if planned := sizing.planned:
        bitset = part(planned, BITSET_HEADER_BYTES)
        return Traffic([bitset], bitset.size, planned._replace(census=Census(scenario.keys)))
    first, whole = sizing.part(own), sizing.whole(Census(scenario.keys))
    rounds = [part(first, HEADER_BYTES)]
    if sizing.is_offer(first):
        rounds.append(part(whole, BITSET_HEADER_BYTES))
    size = first.size * producers if first.kind == BlockedBloom.kind else whole.size
    return Traffic(rounds, size + HEADER_BYTES, whole)


def _scaled(exchange: Exchange, recorded: Scenario, scenario: Scenario) -> Traffic:
    """First parts share the keys out; a second round's bitsets are each the whole filter."""
    sizes, framing = exchange.part_sizes, scenario.settings["anser.framing"]
    firsts, seconds = sizes[: recorded.producers], sizes[recorded.producers :]
    data = max(statistics.fmean(firsts) - HEADER_BYTES, 0) * recorded.producers
    rounds = [HEADER_BYTES + round(data / scenario.producers), *seconds[:1]]
    return Traffic(
        [Part(size, framed_size(framing, size, fill=0.5)) for size in rounds], exchange.filter_size
    )


def framed_size(framing: str, size: int, fill: float) -> int:
    """The expected length of `size` bytes in which a share `fill` of the bits is set."""
    if framing == "base64":
        return 4 * math.ceil(size / 3)
    if framing == "sparse_cobs":
        used = 1 - (1 - fill) ** _SPARSE_BLOCK_BITS
        size = math.ceil(size * (used + 1 / _SPARSE_BLOCK_BITS))
    elif framing == "zstd_cobs":
        entropy = -sum(p * math.log2(p) for p in (fill, 1 - fill) if p)
        size = math.ceil(size * min(1, entropy * _ZSTD_OVER_ENTROPY))
    return size + size // 254 + 1
