"""Evaluate what needs no row, push NOT inwards and take common conditions out of ORs."""

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.simplify import as_condition, simplify
from mppsim.plan import nodes as n
from mppsim.plan.build import map_nodes
from mppsim.plan.expressions import TRUE
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query
from mppsim.plan.tree import map_expressions


def fold_constants(query: Query, context: RuleContext) -> Query:
    """Never raises: `CASE WHEN x THEN 1 / 0 END` fails only if some row takes that arm."""

    def fold(node: Node) -> Node:
        if type(node) is n.Scan and node.condition == TRUE:
            return node
        if type(node) is n.Join and node.condition == TRUE and not node.keys:
            return node
        node = map_expressions(node, lambda expression: simplify(expression, context))
        if (type(node) is n.Filter or type(node) is n.Join) and node.condition != TRUE:
            return replace(node, condition=as_condition(node.condition))
        return node

    return map_nodes(query, fold)
