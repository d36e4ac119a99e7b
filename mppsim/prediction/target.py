"""The engine and the cluster that a prediction is for."""

from dataclasses import dataclass
from functools import cached_property

from mppsim.errors import invalid_parameter
from mppsim.exchange.port import ClusterShape
from mppsim.plan.nodes import Site
from mppsim.prices import Prices, prices_for
from mppsim.prices.engines import Engine, engine_of
from mppsim.settings import Settings, Value
from netem import Link, parse_link

# These change a statement's time here, and the model has nothing for them.
_UNMODELLED = ("anser.debug", "anser.audit", "gp_interconnect_queue_depth", "track_memory")
# PostgreSQL and Cloudberry have none of these, so they are off unless the user has set them.
_OUR_JOIN_METHODS: dict[str, Value] = {
    "enable_grouped_joins": False,
    "enable_intersect_join": "off",
    "enable_or_join": False,
    "enable_busy_key_spread": "off",
}


@dataclass(frozen=True)
class Target:
    engine: Engine
    segments: int
    hosts: int
    workers: int  # of each segment; each is priced as a segment of its own
    cores: float | None  # of each host; None is enough
    shared_cores: int | None  # of all hosts together
    settings: Settings  # with the target's price list and link in place of this cluster's
    notes: tuple[str, ...]

    @property
    def processes(self) -> int:
        """How many processes run a slice on the segments."""
        return self.segments * self.workers

    def processes_at(self, site: Site) -> int:
        return self.processes if site is Site.SEGMENTS else 1

    @cached_property
    def shape(self) -> ClusterShape:
        on_one_host = max(round(self.cores), 1) if self.cores and self.hosts == 1 else None
        return ClusterShape.even(self.processes, self.hosts, self.shared_cores or on_one_host)

    @cached_property
    def prices(self) -> Prices:
        return prices_for(self.settings)

    def __str__(self) -> str:
        parts = [self.engine.name]
        if self.engine.has_segments:
            parts.append(f"{_many(self.segments, 'segment')} on {_many(self.hosts, 'host')}")
        if self.workers > 1:
            parts.append(f"{self.workers} workers" + " a segment" * self.engine.has_segments)
        if self.cores:
            parts.append(f"{_many(self.cores, 'core')} a host")
        if self.shared_cores:
            parts.append(f"{_many(self.shared_cores, 'core')} in all")
        if self.hosts > 1:
            parts.append(self.settings.netem_link or "no limit on the link")
        if self.settings.target_scale != 1:
            parts.append(f"scale {self.settings.target_scale:g}")
        return ", ".join(parts)


def target_of(settings: Settings, segments: int, hosts: int) -> Target:
    """`segments` and `hosts` are those of the cluster at hand, which the settings default to."""
    engine, notes = engine_of(settings.target_engine), []
    segments = settings.target_segments or segments
    hosts = settings.target_hosts or min(hosts, segments)
    if not engine.has_segments:
        ignored = [name for name in ("target.segments", "target.hosts") if settings.value(name)]
        notes += [f"{name} is ignored: {engine.name} is a single server." for name in ignored]
        segments = hosts = 1
    if hosts > segments:
        message = f"target.hosts is {hosts}, but the target has only {_many(segments, 'segment')}"
        raise invalid_parameter(message)
    text = settings.netem_link if settings.target_link == "netem.link" else settings.target_link
    link = parse_link(text) or Link()
    if hosts == 1 and text:
        notes.append("The link is ignored: everything is on one host.")
    elif link != Link(link.rate, link.delay):
        notes.append("Only the link's rate and delay are modelled.")
    notes += [
        f"{name} is not modelled."
        for name in _UNMODELLED
        if settings.value(name) != Settings().value(name)
    ]
    lacking = _OUR_JOIN_METHODS if engine.executor == "rows" else {}
    own = {"optimizer_prices": settings.target_engine, "netem.link": text if hosts > 1 else ""}
    return Target(
        engine,
        segments,
        hosts,
        settings.target_workers,
        settings.target_cores or engine.cores or None,
        settings.target_shared_cores or None,
        Settings(lacking | settings.changed | own),
        tuple(notes),
    )


def _many(count: float, thing: str) -> str:
    return f"{count:,g} {thing}{'s' * (count != 1)}"
