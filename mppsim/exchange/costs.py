"""What one filter costs and saves, in nanoseconds of the statement, by the price list.

The planner's gate asks before a filter is placed, `auto` when it picks a topology, and the
adaptive give-up rule once the keys are counted.
"""

import math
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.exchange.chunks import chunks_in, stripes_used
from mppsim.exchange.load import Contributors, Work, load_of
from mppsim.exchange.port import ClusterShape
from mppsim.exchange.routes import routes_of
from mppsim.exchange.topologies import AUTO, BUILT_IN, STAR
from mppsim.filters.base import Census, Shape
from mppsim.filters.exact import Bitmap
from mppsim.filters.sizing import ONE_ROUND_BYTES, Sizing
from mppsim.filters.spec import FilterSpec
from mppsim.prices import Prices, prices_for

# Skip the cost check for small filters: it takes longer than building them.
FEW_KEYS = 2**15
# A filter that costs less than this share of what it might save is tried whatever the estimates.
_AFFORDABLE_SHARE = 0.01
# Another topology must be clearly quicker than the star, which needs no segment to pass data on.
_STAR_BONUS_NS = 500_000
_ALL = (STAR, *BUILT_IN)
_TINY_BYTES = 2**12  # so small a filter keeps its first round's topology, unpriced
_SMALL_BYTES = 2**15  # up to this expected size, the first round is priced as if it were empty
_FIRST_TOPOLOGIES: dict[object, str] = {}
_MOST_REMEMBERED = 256


class LinkBytes(NamedTuple):
    total: float
    busiest_host: float  # in its busier direction


def probe_cost(prices: Prices, shape: Shape) -> float:
    """To test one row against a filter on one integer column."""
    if shape.hashes:
        return prices.probe_bloom + prices.bloom_miss(shape.size)
    # A large bitmap is charged no misses: the join's own array of those keys would miss more.
    return prices.probe_bitmap if shape.size else prices.probe_range


def with_topology(sizing: Sizing, cluster: ClusterShape, expected: Shape) -> FilterSpec:
    """The spec, with anser.topology worked out, of a filter that every segment probes."""
    wanted = sizing.settings.anser_topology
    if wanted != AUTO:
        return replace(sizing.spec, topology=wanted)
    if cluster.segments == 1:
        return sizing.spec
    topology = FilterCosts(sizing, cluster).best_first(expected)
    return replace(sizing.spec, topology=topology, may_reroute=sizing.planned is None)


class FilterCosts:
    def __init__(self, sizing: Sizing, cluster: ClusterShape) -> None:
        self._sizing = sizing
        self._cluster = cluster
        self._prices = prices_for(sizing.settings)
        self.probe_rows = sizing.spec.estimated_probe_rows / sizing.spec.producers  # per process

    def gain_per_row(self, shape: Shape, pruned: float) -> float:
        """The time saved for each row by probing a filter that prunes this share of them."""
        prices, spec = self._prices, self._sizing.spec
        saved = spec.saved_ns_per_row or prices.fetch_match
        if shape.hashes:  # such keys need a hash table too, so a pruned row saves at least a probe
            table_rows = shape.census.keys / self._sizing.producers
            saved = max(saved, prices.hash_column + prices.probe_table(table_rows))
        saved += spec.saved_bytes_per_row * prices.link_byte
        return prices.filter_gain(1 - pruned, saved, probe_cost(prices, shape))

    def is_worth_probing(self, shape: Shape, pruned: float) -> bool:
        """Whether a consumer that prunes this share of its rows goes on."""
        least = self._sizing.settings.anser_min_reject_pct
        return 100 * pruned >= least if least else self.gain_per_row(shape, pruned) > 0

    def cost_to_make(self, shape: Shape, rows: float | None = None) -> float:
        """The time to build the whole filter and bring it to its consumers.

        `rows`: how many each producer adds, if it is not an even share of the filter's keys.
        """
        prices = self._prices
        rows = shape.census.keys / self._sizing.producers if rows is None else rows
        building = rows * (prices.add_key + (prices.bloom_miss(shape.size) if shape.hashes else 0))
        return building + (self.best(shape)[0] if self._sizing.exchanged else 0.0)

    def may_pay(self, shape: Shape) -> bool:
        """Whether to exchange a filter, which must be decided before any probe row is seen."""
        if shape.census.keys <= FEW_KEYS or not shape.size or not self.probe_rows:
            return True
        spec, cost = self._sizing.spec, self.cost_to_make(shape)
        if cost <= _AFFORDABLE_SHARE * self.probe_rows * self.gain_per_row(shape, 1):
            return True
        # Duplicates inflate the count, so take the lowest of the three.
        keys = min(shape.census.keys, shape.census.span, spec.estimated_keys)
        matched = min(keys / spec.estimated_probe_keys, 1) if spec.estimated_probe_keys else 0
        return cost <= self.probe_rows * self.gain_per_row(shape, 1 - matched)

    def best_first(self, expected: Shape) -> str:
        """The topology for the first round, or for everything if the size is planned."""
        if self._sizing.planned or expected.size > _SMALL_BYTES:
            times = {name: self._exchange_time(name, name, expected) for name in _ALL}
            return self._cheapest(times)[1]
        key = (self._prices, self._cluster, self._sizing.producers)
        if (topology := _FIRST_TOPOLOGIES.get(key)) is None:
            if len(_FIRST_TOPOLOGIES) > _MOST_REMEMBERED:
                _FIRST_TOPOLOGIES.clear()
            times = {name: self._first_round_time(name) for name in _ALL}
            topology = _FIRST_TOPOLOGIES[key] = self._cheapest(times)[1]
        return topology

    def best(self, shape: Shape) -> tuple[float, str]:
        """The time of the whole exchange, and the topology that its data would take."""
        spec = self._sizing.spec
        if not spec.may_reroute or shape.size <= _TINY_BYTES:
            return self._exchange_time(spec.topology, spec.topology, shape), spec.topology
        if spec.topology == STAR:
            star = self._exchange_time(STAR, STAR, shape)
            if star < _STAR_BONUS_NS + 4 * self._hop_latency:  # two rounds take that long at best
                return star, STAR
        names = _ALL if spec.topology == STAR else BUILT_IN
        return self._cheapest(
            {name: self._exchange_time(spec.topology, name, shape) for name in names}
        )

    def link_bytes(self, shape: Shape, topology: str) -> LinkBytes:
        """The bytes of data between hosts, if nothing compresses."""
        if topology != STAR:
            routes = routes_of(topology, self._cluster)
            load = load_of(routes, stripes_used(shape.size, routes), self._contributors(shape))
            return LinkBytes(load.all_links * shape.size, load.link * shape.size)
        part = self._sizing.planned or self._first_part(shape)
        part_size = shape.size if self._sizing.is_count_only(part) else part.size
        up = self._sizing.producers * self._part_prices(part_size, is_text=True)[2]
        down = self._cluster.segments * shape.size
        return LinkBytes(up + down, max(up, down))

    def best_for_data(self, shape: Shape, is_merged: bool, star_is_possible: bool) -> str:
        """After the first round. `is_merged`: only the delivery is left."""
        if is_merged and shape.size <= _TINY_BYTES:
            return self._sizing.spec.topology
        times = {}
        if star_is_possible:
            times[STAR] = self._star_down(shape.size) + (not is_merged) * self._star_up(shape.size)
            if times[STAR] < _STAR_BONUS_NS + self._hop_latency:
                return STAR
        contributors = Contributors.ONE if is_merged else self._contributors(shape)
        times |= {name: self._routed_time(name, shape.size, contributors) for name in BUILT_IN}
        return self._cheapest(times)[1]

    def _cheapest(self, times: dict[str, float]) -> tuple[float, str]:
        name = min(times, key=lambda name: times[name] - _STAR_BONUS_NS * (name == STAR))
        return times[name], name

    def _exchange_time(self, first: str, second: str, shape: Shape) -> float:
        """Given the topologies of the first round and, if there is one, of the second."""
        sizing, size = self._sizing, shape.size
        if second == STAR:
            data = self._star_up(size) + self._star_down(size)
        else:
            data = self._routed_time(second, size, self._contributors(shape))
        if sizing.planned:
            return data
        part = self._first_part(shape)
        if not sizing.is_count_only(part):
            if second == STAR:
                return self._star_up(part.size) + self._star_down(size)
            if first != STAR and max(part.size * sizing.producers, size) <= ONE_ROUND_BYTES:
                copies = load_of(routes_of(first, self._cluster), 1, Contributors.ALL).link
                link = copies * (part.size + size) * self._prices.link_byte
                return self._first_round_time(first) + link
        # In a second round, every segment must be woken once more to send and once to receive.
        waking = self._on_shared_cores(2 * self._cluster.segments * self._prices.wake_up)
        return self._first_round_time(first) + waking + data

    def _first_part(self, shape: Shape) -> Shape:
        keys, low, high = shape.census
        return self._sizing.part(Census(math.ceil(keys / self._sizing.producers), low, high))

    def _contributors(self, shape: Shape) -> Contributors:
        sizing = self._sizing
        if sizing.producers == 1:
            return Contributors.ONE
        is_joined = sizing.static or (sizing.partitioned and shape.kind != Bitmap.kind)
        return Contributors.PARTITIONS if is_joined and not sizing.planned else Contributors.ALL

    def _first_round_time(self, topology: str) -> float:
        if topology == STAR:
            return self._star_up(0) + self._star_down(0)
        return self._routed_time(topology, 0, Contributors.ALL)

    def _star_up(self, size: int) -> float:
        """Every producer sends a part of this size, and the coordinator folds them in turn."""
        prices, producers = self._prices, self._sizing.producers
        encode, pick_up, wire_size = self._part_prices(size, is_text=True)
        link = wire_size * prices.link_byte
        serial = encode + min(link, pick_up) + producers * max(link, pick_up)
        return (
            max(serial, self._on_shared_cores(producers * (encode + pick_up))) + self._hop_latency
        )

    def _star_down(self, size: int) -> float:
        prices, segments = self._prices, self._cluster.segments
        # Each subscriber also costs the coordinator one subscribe message.
        send, link = prices.send(size) + prices.message, size * prices.link_byte
        receive = prices.receive(size)
        serial = segments * max(send, link) + min(send, link) + receive
        return max(serial, self._on_shared_cores(segments * (send + receive))) + self._hop_latency

    def _routed_time(self, topology: str, size: int, contributors: Contributors) -> float:
        """Links and processors work at once, so the slowest of them decides."""
        prices, routes = self._prices, routes_of(topology, self._cluster)
        stripes = stripes_used(size, routes)
        load = load_of(routes, stripes, contributors)
        shares = self._cluster.segments if contributors is Contributors.PARTITIONS else stripes
        chunks = shares * chunks_in(size // shares, size)
        chunk = size // chunks
        encode, pick_up, _ = self._part_prices(chunk, is_text=False)
        send, receive = prices.send(chunk), prices.receive(chunk)

        def processor(work: Work) -> float:
            up = work.parts_sent * encode + work.parts_folded * pick_up
            return chunks * (up + work.copies_sent * send + work.copies_received * receive)

        link = load.link * size * prices.link_byte
        busy = max(link, processor(load.busiest), self._on_shared_cores(processor(load.total)))
        # The first chunk must pass each level of a tree before all links are busy. With a stripe
        # for every host they are busy from the start, both going up and coming down.
        idle_levels = load.hops_between_hosts - (2 if stripes >= self._cluster.hosts else 1)
        pipeline_fill = max(idle_levels, 0) * link / chunks
        latency = (
            load.hops * (prices.wake_up + receive) + load.hops_between_hosts * prices.link_delay
        )
        return busy + pipeline_fill + latency

    def _part_prices(self, size: int, is_text: bool) -> tuple[float, float, float]:
        """To encode a part that does not compress, to pick it up, and its size on the wire."""
        prices, settings = self._prices, self._sizing.settings
        framing, fold = settings.anser_framing, settings.anser_fold
        wire_size = size * 4 / 3 if is_text and framing == "base64" else size
        encode = prices.encode_part(framing, size, wire_size, is_text)
        return encode, prices.pick_up_part(framing, fold, size, wire_size, is_text), wire_size

    def _on_shared_cores(self, processor_time: float) -> float:
        """The least time in which the cluster's cores can do so much work."""
        return processor_time / (self._cluster.shared_cores or math.inf)

    @property
    def _hop_latency(self) -> float:
        return self._prices.wake_up + self._prices.link_delay
