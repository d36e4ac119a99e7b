"""What the passes that plan one statement have in common."""

from collections.abc import Sequence

from mppsim.executor.context import Environment
from mppsim.filters.spec import FilterSpec
from mppsim.optimizer.costs import Costs
from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.optimizer.placement import Placements
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import columns_of
from mppsim.optimizer.skew import Skew
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.query import ColumnIds
from mppsim.plan.tables import Catalog


class Planning:
    def __init__(self, catalog: Catalog, env: Environment, ids: ColumnIds) -> None:
        self.catalog = catalog
        self.settings = env.settings
        self.segments = catalog.segments
        self.cluster = catalog.cluster
        self.ids = ids
        self.estimator = Estimator(catalog, env)
        self.placements = Placements(catalog)
        self.rules = RuleContext(catalog, env, ids)
        self.skew = Skew(catalog, self.estimator)
        self.costs = Costs(env.settings, catalog.segments)
        self.has_transfer: bool = (
            self.costs.counts_on_filters and env.settings.anser_transfer != "off"
        )
        self.notes: list[str] = []  # what was refused, and why
        self.filters: list[FilterSpec] = []
        self.column_names: dict[int, str] = {}  # where the stored name would not tell which it is

    def name(self, key: Sequence[Expression]) -> str:
        """For people: the columns that a key reads, as they are stored where possible."""
        return ", ".join(map(self._column_name, columns_of(*key))) or "a constant"

    def _column_name(self, column: Column) -> str:
        name = self.column_names.get(column.id) or self.estimator.stored_name(column)
        return name or self.ids.labels.get(column.id, "an expression")
