"""One statement's plan from another server."""

from functools import cached_property

from msgspec.structs import replace

from mppsim.plan.explain.describe import Description
from mppsim.prediction.target import Target, target_of
from mppsim.prediction.work import Work, operators
from mppsim.server_plans.operators import work_of
from mppsim.server_plans.own_filters import OwnFilters
from mppsim.server_plans.pasted import find_plans
from mppsim.server_plans.placing import Bounds, Placing
from mppsim.server_plans.printed import Jit, converted
from mppsim.server_plans.resizing import resized
from mppsim.server_plans.totals import PlanNode, Totals, too_deep
from mppsim.settings import Settings, Value

_ESTIMATED = (
    "The plan has no ANALYZE, so its rows are the server's estimates, which may be far off."
)
_WORKERS_AS_SEGMENTS = (
    "The plan is parallel, and its motions count processes, so each worker is taken for a segment."
)


def read_plans(text: str) -> "list[ServerPlan]":
    """Every plan in the text, which may have none."""
    try:
        return [ServerPlan(statement) for statement in find_plans(text)]
    except RecursionError:
        raise too_deep() from None


class ServerPlan:
    def __init__(self, statement: Description) -> None:
        self._totals = totals = Totals(statement)
        self.sql = str(statement.get("Query Text", ""))
        self.engine = totals.engine  # one of `settings.ENGINES`
        self.segments = totals.segments
        self.workers = totals.workers
        self.is_estimated = not totals.is_analyzed
        ms = statement.get("Execution Time", totals.root.actual_total_time)
        self.measured_ms = float(ms) if isinstance(ms, int | float) and 0 < ms < 1e15 else None
        work = work_of(totals, converted(statement.get("JIT", {}), Jit))
        is_parallel = any(node.parallel_aware for node in totals.root.all())
        notes = (_ESTIMATED,) * self.is_estimated
        notes += (_WORKERS_AS_SEGMENTS,) * (is_parallel and self.engine == "cloudberry")
        work = replace(work, notes=notes + work.notes)
        self._own = OwnFilters(work, totals)
        self.work = self._own.work  # as it stands, on its own cluster
        self.has_filters = self._own.exist

    def target(self, settings: Settings) -> Target:
        """What the settings leave open is as the plan shows it."""
        own: dict[str, Value] = {"target.engine": self.engine, "target.workers": self.workers}
        if self.has_filters and self.engine == "cloudberry":
            own |= Settings().set("anser.strategy", "anser4").changed
        return target_of(Settings(own | settings.changed), self.segments, 1)

    def as_given(self, target: Target) -> Work:
        """With the filters that it has. Without ANALYZE, it does not show what those prune."""
        if self.has_filters and self.is_estimated:
            return self.with_filters(target).likely
        return self._resized(self.work, target)

    def with_filters(self, target: Target) -> Bounds:
        """With the filters of the target's strategy in place of its own."""
        work, nodes = self._own.taken_off(target), self._totals.nodes
        misjudged = {
            each.number: (self._totals.estimate(nodes[each.number]) or each.rows) / each.rows
            for each in operators(*work.steps)
            if each.number in nodes and each.rows
        }
        printed = {number: node.printed for number, node in nodes.items()}
        work = self._resized(work, target)
        return Placing(work, printed, misjudged, target, self.is_estimated).bounds()

    def _resized(self, work: Work, target: Target) -> Work:
        nodes = self._totals.nodes.values()
        partial = {node.number for node in nodes if node.printed.partial_mode == "Partial"}
        return resized(work, partial, self.segments * self.workers, target)

    @cached_property
    def node_ms(self) -> dict[int, float]:
        """The time of each node without its inputs', in one process; none under TIMING OFF.

        A node's number is its operator's, and a Hash node's time is counted with its join's.
        """
        if self._totals.root.actual_total_time is None:
            return {}
        nodes = (node for node in self._totals.nodes.values() if node.printed.node_type != "Hash")
        return {node.number: self._own_ms(node) for node in nodes}

    def _own_ms(self, node: PlanNode) -> float:
        below = [
            each.inputs[0] if each.printed.node_type == "Hash" else each for each in node.inputs
        ]
        return max(self._ms(node) - sum(map(self._ms, below + node.subplans)), 0.0)

    def _ms(self, node: PlanNode) -> float:
        ms = (node.printed.actual_total_time or 0.0) * node.printed.actual_loops
        return ms / node.processes if self.engine == "postgres" else ms
