"""What becomes of each filter on the target: its shape, its false positives and its journey."""

import math
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.exchange.costs import FEW_KEYS, FilterCosts
from mppsim.exchange.port import ClusterShape
from mppsim.exchange.reports import FilterState
from mppsim.exchange.sizes import Outline
from mppsim.exchange.topologies import STAR
from mppsim.filters.base import Census, Shape
from mppsim.filters.bloom import expected_density, expected_false_positives
from mppsim.filters.give_up import GiveUp, rule_for
from mppsim.filters.kinds import KINDS
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec
from mppsim.prediction.exchange import Conditions, simulate
from mppsim.prediction.target import Target
from mppsim.prediction.work import FilterWork, Operator
from mppsim.prices import Prices
from mppsim.settings import Settings, Value

# Every message of an exchange among so many processes is simulated. For more, the price list's
# formula gives the time, corrected by as much as it is off for this many.
_MOST_SIMULATED = 16
_MOST_KEYS = 2**50  # a planner's estimate can be more than a message can say


class Journey(NamedTuple):
    """An exchange that has the cluster to itself."""

    topology: str
    ms: float
    delivery_ms: float  # the part of that after the last fold
    coordinator_ms: float  # processor time
    segments_ms: float  # of all together
    link_bytes: float
    busiest_host_bytes: float
    is_delivered: bool


class Fate(NamedTuple):
    shape: Shape
    state: FilterState
    keys: float  # distinct ones in one filter
    false_positive_rate: float
    is_built: bool
    journey: Journey | None
    costs: FilterCosts

    @property
    def is_usable(self) -> bool:
        return self.state in (FilterState.LOCAL, FilterState.DELIVERED)


class _Expected(Outline):
    """A filter with the bits that so many distinct keys are expected to set."""

    def __init__(self, shape: Shape, keys: float) -> None:
        super().__init__(shape)
        self._keys = keys

    def density(self) -> float | None:
        return expected_density(self.shape, self._keys) if self.shape.hashes else None

    def false_positive_rate(self) -> float:
        return expected_false_positives(self.shape, self._keys) if self.shape.hashes else 0.0


def fate_of(work: FilterWork, producer: Operator, target: Target, probed_in_order: bool) -> Fate:
    sizing = Sizing(work.spec, target.settings)
    costs = FilterCosts(sizing, target.shape)
    shares = 1 if sizing.exchanged or producer.is_copied else work.spec.producers
    rows = math.ceil(min(producer.rows / shares, _MOST_KEYS))
    keys = min(work.keys / shares, _MOST_KEYS)
    rows = min(rows, math.ceil(keys)) if sizing.is_exact else rows  # a list has no duplicates
    is_bounded = sizing.ordinal and work.span is not None
    census = Census(rows, 0, max(int(work.span or 0), 2) - 1) if is_bounded else Census(rows)
    is_lazy = target.settings.anser_lazy_build and not sizing.exchanged  # it sees probe rows first
    shape = sizing.planned or sizing.whole(census, probed_in_order and is_lazy)
    whole = _Expected(shape, keys)
    state = FilterState.DELIVERED if sizing.exchanged else FilterState.LOCAL
    is_built, journey = False, None
    try:
        is_plugged_in = "anser.abandon=" in (target.settings.plugins or "")
        rule = rule_for(sizing, costs.may_pay)
        rule.before_build(shape)
        is_built, part_rows = True, rows // sizing.producers
        if not is_plugged_in:  # its other checks may read bits, and there are none
            part = _Expected(shape, min(keys, part_rows))
            if sizing.planned:
                rule.during_build(part, part_rows)
            rule.after_build(part)
        if sizing.exchanged:
            journey = _journey(sizing, costs, shape, census, keys, target)
            state = state if journey.is_delivered else FilterState.CANCELLED
            if not is_plugged_in:
                rule.after_merge(whole)
    except GiveUp:
        state = FilterState.ABANDONED
    # A plug-in's kind has only the false positives that it had here.
    rate = 0.0 if target.settings.anser_filter_type in KINDS else whole.false_positive_rate()
    return Fate(shape, state, keys, rate, is_built, journey, costs)


def is_probed(fate: Fate, pruned: float, settings: Settings) -> bool:
    """Whether a consumer goes on testing rows, if that prunes this share of them."""
    if not (fate.is_usable and settings.anser_cost_gate):
        return fate.is_usable
    is_lazy = settings.anser_lazy_build and not fate.journey and fate.shape.census.keys > FEW_KEYS
    if is_lazy and settings.anser_size_from == "actual":
        gain = fate.costs.probe_rows * fate.costs.gain_per_row(fate.shape, pruned)
        if gain <= fate.costs.cost_to_make(fate.shape):
            return False
    return not settings.anser_pause_probing or fate.costs.is_worth_probing(fate.shape, pruned)


def _journey(
    sizing: Sizing, costs: FilterCosts, shape: Shape, census: Census, keys: float, target: Target
) -> Journey:
    spec, cluster, settings = sizing.spec, target.shape, target.settings
    density = expected_density(shape, min(keys, census.keys / spec.producers))
    # Round the density, and blank the fields that do not affect the exchange, for more cache hits.
    fill = float(f"{density:.2g}")
    spec = replace(spec, cond=0, source="", expected_bytes=0, saved_ns_per_row=0.0)
    spec = replace(spec, saved_bytes_per_row=0.0, estimated_probe_keys=0.0)
    key = frozenset(item for item in settings.key if not item[0].startswith("target."))
    if cluster.segments <= _MOST_SIMULATED:
        return _simulated(spec, key, target.prices, cluster, census, fill)
    formula_ns, topology = costs.best(shape)
    hosts = min(max(round(cluster.hosts * _MOST_SIMULATED / cluster.segments), 2), cluster.hosts)
    small = ClusterShape.even(_MOST_SIMULATED, hosts, cluster.shared_cores)
    first = STAR if topology == STAR else spec.topology
    producers = min(spec.producers, _MOST_SIMULATED)
    spec = replace(spec, producers=producers, topology=first, may_reroute=first != topology)
    small_costs = FilterCosts(Sizing(spec, settings), small)
    run = _simulated(spec, key, target.prices, small, census, fill)
    slower = formula_ns / small_costs.best(shape)[0]
    sizes, small_sizes = costs.link_bytes(shape, topology), small_costs.link_bytes(shape, topology)
    more = cluster.segments / _MOST_SIMULATED
    total, busiest = (a / b if b else more for a, b in zip(sizes, small_sizes, strict=True))
    delay = settings.anser_build_delay_ms
    return Journey(
        topology,
        delay + (run.ms - delay) * slower,
        run.delivery_ms * slower,
        run.coordinator_ms * slower,
        run.segments_ms * more,
        run.link_bytes * total,
        run.busiest_host_bytes * busiest,
        run.is_delivered,
    )


@lru_cache(4096)
def _simulated(
    spec: FilterSpec,
    settings: frozenset[tuple[str, Value]],
    prices: Prices,
    cluster: ClusterShape,
    census: Census,
    fill: float,
) -> Journey:
    part = census._replace(keys=math.ceil(census.keys / spec.producers))
    run = simulate(Conditions(spec, Settings(dict(settings)), cluster, part, fill))
    _, _, delivery, total = run.times
    is_on_links = cluster.hosts > 1
    return Journey(
        run.topology,
        (total or 0) + 2 * prices.wake_up / 1e6,
        delivery or 0,
        run.coordinator_ms,
        run.segments_ms,
        run.link_bytes * is_on_links,
        run.busiest_host_bytes * is_on_links,
        run.is_delivered,
    )
