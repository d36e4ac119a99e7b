"""A plan that is ready to be sent, and one run of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from mppsim import faults
from mppsim.columns.vector import Vector
from mppsim.dispatcher.catalog.database import Database, Files
from mppsim.dispatcher.running.memory_demand import Demand
from mppsim.plan import nodes as n
from mppsim.plan.measurements import Measurements
from mppsim.plan.query import Change
from mppsim.plan.tree import descendants
from mppsim.prediction.planning import TargetPlan
from mppsim.runtime.motion import may_start_early
from mppsim.settings import Settings
from mppsim.wire.messages import Load, Report, encode

LOAD_SOURCE = 1  # the oid under which COPY's input is scanned
# Knowing the parameters' values would not change a plan that has only these nodes.
_PLAIN = (n.Scan, n.Values, n.Filter, n.Project, n.Motion)


class ReadyPlan:
    """A plan, with all that sending it takes worked out once."""

    def __init__(self, plan: n.Plan, for_target: TargetPlan | None = None) -> None:
        nodes = [node for step in plan.steps for node in descendants(step.root)]
        sites = {step.site for step in plan.steps}
        self.plan, self.for_target = plan, for_target
        self.encoded = msgspec.Raw(encode(msgspec.structs.replace(plan, labels={}, notes=())))
        self.tables = {node.table for node in nodes if isinstance(node, n.Scan)}
        self.remote_scans = [node for node in nodes if isinstance(node, n.RemoteScan)]
        consumers = [node for node in nodes if isinstance(node, n.FilterConsumer)]
        self.consumers = sorted(consumers, key=lambda node: (node.spec.cond, node.number))
        self.needs_segments = sites != {n.Site.COORDINATOR} or any(
            isinstance(node, n.Motion) for node in nodes
        )
        self.starts_early = any(map(may_start_early, nodes))
        self.demand = Demand(plan, nodes)
        self.suits_any_values = bool(plan.key) or all(isinstance(node, _PLAIN) for node in nodes)


@dataclass
class Job:
    """One run of a plan. `reports` and `measurements` are filled in as it ends."""

    ready: ReadyPlan
    database: Database
    parameters: n.Parameters = field(default_factory=dict)
    timed: bool = False
    exports: bool = False  # COPY TO
    remembered: bool = True  # in anser_last_query, if it touches a user's table
    change: Change | None = None
    absorb: Files | None = None
    loaded: Iterable[Sequence[Vector]] = ()  # the rows of LOAD_SOURCE
    load: Load | None = None  # or the files from which the segments read them
    reports: dict[int, Report] = field(default_factory=dict)  # by process
    measurements: Measurements = field(default_factory=Measurements)

    def segment_reports(self, segments: int) -> list[Report]:
        """In order, with an empty one for a segment that took no part."""
        return [self.reports.get(segment) or Report() for segment in range(segments)]


@dataclass(frozen=True)
class PlanningEnvironment:
    """For expressions that are evaluated before any plan runs."""

    parameters: n.Parameters
    settings: Settings
    now: int

    def check_interrupt(self) -> None:
        faults.check_interrupt()
