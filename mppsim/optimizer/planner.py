"""From a bound query to a finished plan."""

import itertools
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from mppsim.executor.context import Environment
from mppsim.optimizer.eager.rewrite import aggregate_eagerly
from mppsim.optimizer.filters.placement import place_all_filters
from mppsim.optimizer.foreign_types import keep_foreign_types
from mppsim.optimizer.joins.cycles import close_cycles
from mppsim.optimizer.joins.order import order_joins
from mppsim.optimizer.motions.direct import dispatch_directly
from mppsim.optimizer.motions.steps import StepMaker
from mppsim.optimizer.placement import Placements
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rewrite import Check, rewrite
from mppsim.plan import nodes as n
from mppsim.plan.interrupts import interruptible
from mppsim.plan.nodes import Node, Plan, Step
from mppsim.plan.query import Query
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import inputs, with_inputs


@interruptible()
def plan_query(
    query: Query,
    catalog: Catalog,
    env: Environment,
    check: Check | None = None,
) -> Plan:
    """`check` is given the query after each rewrite rule."""
    if catalog.attached:
        query = keep_foreign_types(query, catalog, env.parameters)
    query = rewrite(query, catalog, env, check)
    planning = Planning(catalog, env, query.ids)
    trees = _federated(query, planning) if catalog.attached else _ordered(query, planning)
    steps = _steps(query, trees, planning)
    if _has_filters(query, planning):
        steps = place_all_filters(steps, planning)
    numbers = itertools.count(1)
    plan = Plan(
        tuple(Step(_finished(step.root, numbers, planning), step.site) for step in steps),
        () if query.change else query.columns,
        query.ids.labels,
        tuple(planning.notes),
        catalog.segments,
        tuple(planning.filters),
    )
    return dispatch_directly(plan, catalog)


def _steps(query: Query, trees: Iterable[Node], planning: Planning) -> list[Step]:
    """`trees` are those that run before the query's root, then the root."""
    maker, steps = StepMaker(planning), []
    for tree in trees:
        if planning.settings.enable_eager_aggregate != "off":
            tree = aggregate_eagerly(tree, planning)
        if isinstance(tree, (n.Share, n.SetParameters)):
            steps.append(maker.preparing(tree))
        elif query.change is None:
            steps.append(maker.returning(tree, query.columns))
        else:
            steps += maker.changing(tree, query.columns, query.change)
    return steps


def _ordered(query: Query, planning: Planning) -> Iterator[Node]:
    """One at a time: the order of joins depends on where earlier steps leave their rows."""
    for tree in (*query.before, query.root):
        yield close_cycles(order_joins(tree, planning), planning)


def _federated(query: Query, planning: Planning) -> list[Node]:
    from mppsim.optimizer.federate import federate  # needs the federation extra

    forecaster, trees = StepMaker(planning), []
    for tree in _ordered(query, planning):
        trees.append(tree)
        if isinstance(tree, n.Share):
            forecaster.preparing(tree)
    trees = federate(trees, query.columns, planning)
    planning.placements = Placements(planning.catalog)  # shared rows may now be elsewhere
    return trees


def _has_filters(query: Query, planning: Planning) -> bool:
    """Anser itself filters only SELECT statements."""
    anywhere = planning.settings.anser_placement == "full"
    return planning.costs.has_filters and (anywhere or query.change is None)


def _finished(node: Node, numbers: Iterator[int], planning: Planning) -> Node:
    """With a number and a cost on every node."""
    number = next(numbers)
    cost = planning.costs.of_node(node, planning.estimator) / 1e6
    children = []
    for child in inputs(node):
        children.append(_finished(child, numbers, planning))
        cost += children[-1].cost
    return replace(with_inputs(node, children), number=number, cost=cost)
