"""The conditions of an exchange: those it was recorded under, or others to predict it for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mppsim.columns.types import BIGINT
from mppsim.errors import SqlError, SqlState
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Reach
from mppsim.settings import PROFILES, Settings, find_setting
from mppsim.trace.exchange import Exchange
from mppsim.trace.messages import Step
from mppsim.wire.filter_bodies import BITSET_HEADER_BYTES

# The settings that decide what a filter holds, and then all that a prediction depends on.
SIZING_SETTINGS = frozenset(PROFILES["classic"]).difference(
    ("anser.framing", "anser.fold", "anser.abandon", "anser.exchange")
) | {"anser.estimate_scale", "anser.max_info_size", "anser.in_list_threshold"}
_MODELLED = SIZING_SETTINGS | {
    "anser.profile", "anser.framing", "anser.abandon", "anser.timeout_ms", "netem.link",
    "anser.build_delay_ms", "anser.pickup_ms_per_mb", "anser.push_ms_per_mb",
}  # fmt: skip


@dataclass(frozen=True)
class Scenario:
    segments: int
    one_producer: bool  # as for a build side that lies on one segment; otherwise each has one
    keys: int  # over all producers
    settings: Settings
    reach: Reach = Reach.MERGED  # a log does not say, and this is the costlier case

    @property
    def producers(self) -> int:
        return 1 if self.one_producer else self.segments

    @property
    def sizing(self) -> Sizing:
        spec = FilterSpec(0, (BIGINT,), self.reach, self.producers, self.keys, source="")
        return Sizing(spec, self.settings)

    def changed(
        self, changes: Mapping[str, str], segments: int | None = None, keys: int | None = None
    ) -> "Scenario":
        for name in changes:
            if find_setting(name).name not in _MODELLED:
                raise SqlError(
                    SqlState.FEATURE_NOT_SUPPORTED,
                    f'cannot predict the effect of "{name}"',
                    hint=f"The model knows {', '.join(sorted(_MODELLED))}.",
                )
        return replace(
            self,
            segments=segments or self.segments,
            keys=keys or self.keys,
            settings=_with(self.settings, changes),
        )


def recorded_scenario(exchange: Exchange, link: str | None = None) -> Scenario:
    """Our own logs give their settings. For others, those that would have made the same parts."""
    consumers = {event.segment for event in exchange.steps(Step.SUBSCRIBED, Step.ENROLLED)}
    segments = max(exchange.parts, len(consumers), 1)
    settings = _logged_settings(exchange) if exchange.logged_settings else _assumed(exchange)
    if link is not None:
        settings = settings.set("netem.link", link)
    sizes = exchange.part_sizes
    bitset = max(sizes, default=0) - BITSET_HEADER_BYTES
    keys = max(event.message.keys for event in exchange.events)
    if not keys:
        keys = int(8 * max(bitset, 1) / settings["anser.bits_per_key"])
    elif settings["anser.size_from"] == "estimate":
        keys = round(keys / settings["anser.estimate_scale"])
    scenario = Scenario(segments, exchange.parts == 1 < segments, max(keys, 1), settings)
    planned = scenario.sizing.planned
    if planned is None or bitset < 64 or planned.size == bitset:
        return scenario
    bound = "anser.min_bytes" if bitset > planned.size else "anser.max_bytes"
    return replace(scenario, settings=Settings(settings.changed | {bound: bitset}))


def _logged_settings(exchange: Exchange) -> Settings:
    try:
        logged = dict(json.loads(exchange.logged_settings))
    except (ValueError, TypeError):
        message = f"the settings logged with {exchange.name} are damaged"
        raise SqlError(SqlState.DATA_CORRUPTED, message) from None
    return _with(Settings(), {name: str(logged[name]) for name in logged if name in _MODELLED})


def _assumed(exchange: Exchange) -> Settings:
    values: dict = {} if exchange.adaptive else PROFILES["classic"] | {"anser.profile": "classic"}
    if not exchange.native:  # Cloudberry sizes a filter for one segment's share of the keys
        values["anser.estimate_scale"] = 1 / max(exchange.parts, 1)
    if timeout := max(event.message.timeout for event in exchange.events):
        values["anser.timeout_ms"] = timeout
    return Settings(values)


def _with(settings: Settings, values: Mapping[str, str]) -> Settings:
    """A profile goes first, or it would undo the knobs given beside it."""
    for name in sorted(values, key=lambda name: name.lower() != "anser.profile"):
        settings = settings.set(name, values[name])
    return settings
