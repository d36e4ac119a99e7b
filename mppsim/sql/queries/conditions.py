"""WHERE, HAVING and ON."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from postgast import pg_query_pb2 as pg

from mppsim.plan.build import filtered
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import Node
from mppsim.plan.tree import map_expressions
from mppsim.sql.building import Step, attach
from mppsim.sql.scope import Scope


class Conjunct(NamedTuple):
    condition: Expression
    steps: Sequence[Step]  # that compute its subqueries

    def mapped(self, change: Callable[[Expression], Expression]) -> "Conjunct":
        condition = change(self.condition)
        return Conjunct(condition, [map_expressions(step, change) for step in self.steps])


def bind_conjuncts(node: pg.Node, scope: Scope, construct: str) -> list[Conjunct]:
    """The terms that AND joins at the top of a clause; none if the clause is absent."""
    conjuncts = []
    for term in _terms(node):
        scope.steps = []
        conjuncts.append(Conjunct(scope.bind_condition(term, construct), scope.steps))
    return conjuncts


def _terms(node: pg.Node) -> Iterator[pg.Node]:
    if node.bool_expr.boolop == pg.AND_EXPR:
        for arg in node.bool_expr.args:
            yield from _terms(arg)
    elif node.WhichOneof("node"):
        yield node


def filter_by(node: Node, conjuncts: Sequence[Conjunct]) -> Node:
    """A subquery runs only on the rows that pass all plain terms, so it needs no guard."""
    node = filtered(node, [condition for condition, steps in conjuncts if not steps])
    for condition, steps in conjuncts:
        if steps:
            node = filtered(attach(node, steps), [condition])
    return node
