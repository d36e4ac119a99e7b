"""What the passes that plan one statement have in common."""

from mppsim.executor.context import Environment
from mppsim.optimizer.costs import Costs
from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.optimizer.motions.placement import Placements
from mppsim.plan.query import ColumnIds
from mppsim.plan.tables import Catalog


class Planning:
    def __init__(self, catalog: Catalog, env: Environment, ids: ColumnIds) -> None:
        self.settings = env.settings
        self.segments = catalog.segments
        self.ids = ids
        self.estimator = Estimator(catalog, env)
        self.placements = Placements(catalog)
        self.costs = Costs(env.settings, catalog.segments)
        self.notes: list[str] = []  # what was refused, and why
