"""What a rule may look at besides the query."""

from dataclasses import dataclass, field

from mppsim.executor.context import Environment
from mppsim.plan.expressions import Call, Expression
from mppsim.plan.tables import Catalog


@dataclass(frozen=True)
class RuleContext:
    catalog: Catalog
    env: Environment
    folded: dict[Call, Expression] = field(default_factory=dict)  # calls evaluated so far
