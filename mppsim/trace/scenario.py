"""The conditions of an exchange: those it was recorded under, or others to predict it for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from mppsim.columns.types import BIGINT
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.exchange.bodies import BITSET_HEADER_BYTES
from mppsim.exchange.costs import with_topology
from mppsim.exchange.port import ClusterShape
from mppsim.filters.base import Census, Shape
from mppsim.filters.bloom import expected_density
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.prediction.exchange import Conditions
from mppsim.settings import Settings, find_setting
from mppsim.trace.exchange import Exchange
from mppsim.trace.messages import Step

_MODELLED = frozenset({
    "anser.strategy",
    "anser.profile", "anser.bits_per_key", "anser.hash_count", "anser.min_bytes", "anser.max_bytes",
    "anser.layout", "anser.size_from", "anser.filter_type", "anser.estimate_scale",
    "anser.max_info_size", "anser.in_list_threshold", "anser.framing", "anser.abandon",
    "anser.timeout_ms", "anser.topology", "anser.delivery", "anser.debug_delivery_chunk_bytes",
    "anser.build_delay_ms", "anser.pickup_ms_per_mb", "anser.push_ms_per_mb", "netem.link",
})  # fmt: skip
_NEWEST_FLOOR = 2**13
_SCATTERED = 2**62  # keys that span more than this are hashes, or might as well be


class Changes(NamedTuple):
    """What to predict for. Whatever is left out stays as recorded."""

    settings: Mapping[str, str]
    segments: int | None = None
    keys: int | None = None
    hosts: int | None = None
    cores: int | None = None


@dataclass(frozen=True)
class Scenario:
    segments: int
    one_producer: bool  # as for a build side that lies on one segment; otherwise each has one
    keys: int  # over all producers
    settings: Settings
    reach: Reach = Reach.MERGED  # the costlier case, where a log does not say
    values_per_key: float = _SCATTERED  # the keys' span over their number
    hosts: int | None = None  # by default, one for each segment
    cores: int | None = None  # that all processes share; by default, each has its own

    @property
    def producers(self) -> int:
        return 1 if self.one_producer else self.segments

    @property
    def cluster(self) -> ClusterShape:
        return ClusterShape.even(self.segments, self.hosts or self.segments, self.cores)

    @property
    def sizing(self) -> Sizing:
        spec = FilterSpec(0, (BIGINT,), self.reach, self.producers, self.keys, source="")
        return Sizing(spec, self.settings)

    @property
    def shape(self) -> Shape:
        return self.sizing.planned or self.sizing.whole(self.census())

    @property
    def spec(self) -> FilterSpec:
        return with_topology(self.sizing, self.cluster, self.shape)

    @property
    def conditions(self) -> Conditions:
        part = self.census(self.producers)
        fill = expected_density(self.shape, self.keys / self.producers)
        return Conditions(self.spec, self.settings, self.cluster, part, fill)

    def census(self, share: int = 1) -> Census:
        """Of one of so many equal shares of the keys."""
        keys, span = -(-self.keys // share), int(self.keys * self.values_per_key)
        return Census(keys) if span >= _SCATTERED else Census(keys, 0, max(span - 1, 0))

    def changed(self, changes: Changes) -> "Scenario":
        segments = changes.segments or self.segments
        for name in changes.settings:
            if find_setting(name).name not in _MODELLED:
                raise SqlError(
                    SqlState.FEATURE_NOT_SUPPORTED,
                    f'cannot predict the effect of "{name}"',
                    hint=f"The model knows {', '.join(sorted(_MODELLED))}.",
                )
        if changes.hosts and changes.hosts > segments:
            message = f"{segments} segments cannot be on {changes.hosts} hosts"
            raise invalid_parameter(message)
        settings = self.settings.set_all(changes.settings)
        for chosen in (settings.plugins or "").split(", "):
            if chosen and not chosen.startswith("anser.topology="):
                message = f"cannot predict the plug-in {chosen}; only topologies are modelled"
                raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
        return replace(
            self,
            segments=segments,
            keys=changes.keys or self.keys,
            settings=settings,
            hosts=changes.hosts or (self.hosts if segments == self.segments else None),
            cores=changes.cores or self.cores,
        )


def recorded_scenario(exchange: Exchange, link: str | None = None) -> Scenario:
    """Our own logs give their settings. For others, those that would have made the same parts."""
    consumers = {event.segment for event in exchange.steps(Step.SUBSCRIBED, Step.ENROLLED)}
    segments = max(exchange.parts, len(consumers), 1)
    settings = _logged_settings(exchange) if exchange.logged_settings else _assumed(exchange)
    if link is not None:
        settings = settings.set("netem.link", link)
    hosts = min(max(event.message.hosts for event in exchange.events), segments)
    scenario = Scenario(segments, exchange.parts == 1 < segments, 1, settings, hosts=hosts or None)
    if agreed := exchange.agreed:
        keys = max(agreed.counted, 1)
        reach = Reach.PARTITIONED if agreed.reach == Reach.PARTITIONED else Reach.MERGED
        return replace(scenario, keys=keys, reach=reach, values_per_key=agreed.span / keys)
    bitset = max(exchange.part_sizes, default=0) - BITSET_HEADER_BYTES * (not exchange.hops)
    keys = exchange.planned_keys
    if not keys:
        keys = int(8 * max(bitset, 1) / settings.anser_bits_per_key)
    elif settings.anser_size_from != "actual":
        keys = round(keys / settings.anser_estimate_scale)
    scenario = replace(scenario, keys=max(keys, 1))
    planned = scenario.sizing.planned
    if planned is None or bitset < 64 or planned.size == bitset:
        return scenario
    return replace(scenario, settings=_explaining(settings, bitset, planned.size, exchange))


def _explaining(settings: Settings, bitset: int, planned: int, exchange: Exchange) -> Settings:
    """Settings that give the recorded size. Only a cap that the log names may stop it growing."""
    cap = max(event.message.cap for event in exchange.events)
    changes: dict[str, float] = {"anser.min_bytes": min(bitset, settings.anser_min_bytes)}
    if bitset > planned:
        changes["anser.min_bytes"] = bitset
    elif 0 < cap < 2 * bitset + BITSET_HEADER_BYTES:
        changes["anser.max_bytes"] = bitset
    else:
        changes["anser.estimate_scale"] = settings.anser_estimate_scale * bitset / planned
    return Settings(settings.changed | changes)


def _logged_settings(exchange: Exchange) -> Settings:
    try:
        logged = dict(json.loads(exchange.logged_settings))
    except (ValueError, TypeError):
        message = f"the settings logged with {exchange.name} are damaged"
        raise SqlError(SqlState.DATA_CORRUPTED, message) from None
    return Settings().set_all({name: str(logged[name]) for name in logged if name in _MODELLED})


def _assumed(exchange: Exchange) -> Settings:
    settings = Settings() if exchange.adaptive else Settings().set("anser.profile", "classic")
    values = settings.changed
    if not exchange.native:
        values["optimizer_prices"] = "cloudberry"
        values["anser.estimate_scale"] = 1 / exchange.planned_shares
        if exchange.is_newest_anser:
            values["anser.min_bytes"] = _NEWEST_FLOOR
    if chunk := max(event.message.chunk_size for event in exchange.events):
        values |= {"anser.delivery": "pull", "anser.debug_delivery_chunk_bytes": chunk}
    if timeout := max(event.message.timeout for event in exchange.events):
        values["anser.timeout_ms"] = timeout
    if exchange.hops and not exchange.adaptive:
        values["anser.topology"] = exchange.topology
    return Settings(values)
