"""What a rule may look at besides the query, and the walk that most rules share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from mppsim.executor.context import Environment
from mppsim.plan.build import map_nodes
from mppsim.plan.expressions import Call, Expression
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tables import Catalog


@dataclass(frozen=True)
class RuleContext:
    catalog: Catalog
    env: Environment
    ids: ColumnIds
    folded: dict[Call, Expression] = field(default_factory=dict)  # calls evaluated so far


NodeRule = Callable[[Any, RuleContext], Node]
QueryRule = Callable[[Query, RuleContext], Query]


def for_each(*kinds: type) -> Callable[[NodeRule], QueryRule]:
    """Make a rule of a function that changes one node of these kinds. Inputs are changed first."""

    def decorate(change: NodeRule) -> QueryRule:
        @wraps(change)
        def rule(query: Query, context: RuleContext) -> Query:
            return map_nodes(query, lambda node: change(node, context), kinds)

        return rule

    return decorate
