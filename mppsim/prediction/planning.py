"""Planning a statement for the target, and adapting that plan so that it runs here."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import cast

import msgspec

from mppsim.exchange.port import ClusterShape
from mppsim.executor.context import Environment
from mppsim.filters.base import Census
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec
from mppsim.optimizer import plan_query
from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.plan import nodes as n
from mppsim.plan.nodes import Node, Plan
from mppsim.plan.query import Query
from mppsim.plan.tables import Catalog, Table
from mppsim.plan.tree import RIGHT_ONLY, bottom_up, descendants, inputs
from mppsim.prediction.scaled import ScaledCatalog
from mppsim.prediction.target import Target, target_of
from mppsim.settings import Settings


class Estimates:
    """A plan's nodes by number, with their rows estimated as if it had no filters."""

    def __init__(self, plan: Plan, catalog: Catalog, env: Environment) -> None:
        self.estimator = Estimator(catalog, env)
        roots = [bottom_up(step.root, self.estimator.annotate) for step in plan.steps]
        self.nodes = {node.number: node for root in roots for node in descendants(root)}


class TargetPlan:
    """`plan` is as the target would run it, and `here` the same nodes for this cluster."""

    def __init__(
        self,
        query: Query,
        catalog: Catalog,
        tables: Collection[Table],
        settings: Settings,
        environment: Callable[[Settings], Environment],
    ) -> None:
        self.target = target_of(settings, catalog.segments, catalog.cluster.hosts)
        self.real = catalog
        # A filter that pauses or is never built would hide what it could prune on the target.
        self.settings_here = Settings(settings.changed | {"anser.cost_gate": False})
        cluster = _planned_cluster(self.target, catalog)
        scaled = ScaledCatalog(catalog, tables, settings.target_scale, cluster)
        self.catalog, self.is_scaled = cast(Catalog, scaled), scaled.is_scaled
        self._env = environment(self.target.settings)
        self.plan = plan_query(query, self.catalog, self._env)

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(self.plan, self.catalog, self._env)

    @cached_property
    def estimates_here(self) -> Estimates:
        return Estimates(self.plan, self.real, self._env)

    @cached_property
    def growth(self) -> dict[int, float]:
        """How many times more rows each node is estimated to have on the target, by its number."""
        if not self.is_scaled:
            return {node.number: 1.0 for node in self.nodes()}
        small, large = self.estimates_here.nodes, self.estimates.nodes
        growth: dict[int, float] = {}
        for step in self.plan.steps:
            for node in reversed(list(descendants(step.root))):
                here, there = small[node.number].rows, large[node.number].rows
                below = [growth[child.number] for child in inputs(node)]
                if type(node) is n.Join and node.kind in RIGHT_ONLY:
                    growth[node.number] = below[1]
                elif here <= 1 and below and not isinstance(node, (n.Aggregate, n.Limit, n.Sort)):
                    growth[node.number] = max(below)  # an estimate at its floor says nothing
                else:
                    growth[node.number] = there / here
        return growth

    @cached_property
    def here(self) -> Plan:
        specs = {
            node.spec.cond: self._spec_here(node.spec, self.growth[node.number])
            for node in self.nodes()
            if type(node) is n.FilterProducer
        }

        def shrink(node: Node) -> Node:
            node = msgspec.structs.replace(node, rows=max(node.rows / self.growth[node.number], 1))
            if type(node) is n.FilterProducer or type(node) is n.FilterConsumer:
                return msgspec.structs.replace(node, spec=specs[node.spec.cond])
            return node

        return msgspec.structs.replace(
            self.plan,
            steps=tuple(
                n.Step(bottom_up(step.root, shrink), step.site) for step in self.plan.steps
            ),
            segments=self.real.segments,
            filters=tuple(specs[spec.cond] for spec in self.plan.filters),
        )

    def nodes(self) -> Iterator[Node]:
        return (node for step in self.plan.steps for node in descendants(step.root))

    @cached_property
    def rows_key(self) -> bytes:
        """Equal for two plans whose nodes have the same rows here, apart from false positives."""

        def bare(node: Node) -> Node:
            node = msgspec.structs.replace(node, rows=0.0, cost=0.0)
            if type(node) is n.FilterConsumer:
                node = msgspec.structs.replace(node, rows_in=0.0)
            if type(node) is n.FilterProducer or type(node) is n.FilterConsumer:
                spec = FilterSpec(node.spec.cond, (), node.spec.reach, 0, 0, "")
                return msgspec.structs.replace(node, spec=spec)
            return node

        steps = [bottom_up(step.root, bare) for step in self.plan.steps]
        settings = self.settings_here
        kinds = settings.anser_filter_type if self.plan.filters else ""
        return msgspec.msgpack.encode((steps, kinds, settings.timezone))

    def _spec_here(self, spec: FilterSpec, growth: float) -> FilterSpec:
        spec = msgspec.structs.replace(
            spec,
            producers=self.real.segments if spec.producers == self.plan.segments else 1,
            estimated_keys=spec.estimated_keys / growth,
            # Anser's count may be one process's, which here has a larger share.
            estimated_rows=spec.estimated_rows
            and max(spec.estimated_rows, spec.estimated_keys) / growth,
        )
        sizing = Sizing(spec, self.settings_here)
        shape = sizing.planned or sizing.bloom(Census(int(spec.estimated_keys)))
        return msgspec.structs.replace(spec, expected_bytes=shape.size)


def below_filters(node: Node) -> Node:
    """The first node at or below this one that is neither a producer nor a consumer."""
    while type(node) is n.FilterConsumer or type(node) is n.FilterProducer:
        node = node.input
    return node


def _planned_cluster(target: Target, catalog: Catalog) -> ClusterShape:
    """The target's, wherever a plan for it is valid here."""
    if catalog.attached:  # a plan has one remote query for each segment
        return catalog.cluster
    if target.processes == 1 < catalog.segments:  # a plan for one segment moves no rows
        return ClusterShape.even(2, 1)
    return target.shape
