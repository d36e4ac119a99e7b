"""One statement's plan from another server."""

from functools import cached_property

from msgspec.structs import replace

from mppsim.plan.explain.describe import Description
from mppsim.prediction.target import Target, target_of
from mppsim.prediction.work import Work
from mppsim.server_plans.operators import work_of
from mppsim.server_plans.pasted import find_plans
from mppsim.server_plans.totals import PlanNode, Totals
from mppsim.settings import Settings, Value

_ESTIMATED = (
    "The plan has no ANALYZE, so its rows are the server's estimates, which may be far off."
)


def read_plans(text: str) -> "list[ServerPlan]":
    """Every plan in the text, which may have none."""
    return [ServerPlan(statement) for statement in find_plans(text)]


class ServerPlan:
    def __init__(self, statement: Description) -> None:
        self._totals = totals = Totals(statement)
        self.sql = str(statement.get("Query Text", ""))
        self.engine = totals.engine  # one of `settings.ENGINES`
        self.segments = totals.segments
        self.workers = totals.workers
        self.is_estimated = not totals.is_analyzed
        ms = statement.get("Execution Time", totals.root.actual_total_time)
        self.measured_ms = float(ms) if isinstance(ms, int | float) else None
        work = work_of(totals)
        self.work: Work = replace(work, notes=(_ESTIMATED,) * self.is_estimated + work.notes)

    def target(self, settings: Settings) -> Target:
        """What the settings leave open is as the plan shows it."""
        own: dict[str, Value] = {"target.engine": self.engine, "target.workers": self.workers}
        return target_of(Settings(own | settings.changed), self.segments, 1)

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
