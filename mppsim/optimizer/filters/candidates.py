"""Pairing a source with a target: the filter's reach, shape and selectivity."""

import math
from typing import TypeVar

from mppsim.exchange.costs import with_topology
from mppsim.exchange.port import COORDINATOR
from mppsim.filters.base import Census, Shape
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec, Pass, Reach
from mppsim.optimizer.costs import is_dense
from mppsim.optimizer.estimates.estimator import thinned
from mppsim.optimizer.filters.gate import Gate
from mppsim.optimizer.filters.model import (
    Candidate,
    FilterPool,
    PlannedFilter,
    Reduction,
    split_among_causes,
)
from mppsim.optimizer.filters.walks import TracedKey, Walks, side_of
from mppsim.optimizer.placement import Where
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import Node, Site, Step
from mppsim.plan.tree import inputs_in_run_order

_Source = TypeVar("_Source", bound=Node)


class StepContext:
    """One step's nodes and where they run, and the making of candidates among them."""

    def __init__(self, step: Step, planning: Planning) -> None:
        self.root, self.site = step.root, step.site
        self.planning = planning
        self.gate = Gate(planning)
        self.walks = Walks(planning.estimator)
        self.sites: dict[int, Site | None] = {}  # by the identity of the node
        self.scans: list[n.Scan] = []  # in the order in which they run
        self.shared_scans: list[n.SharedScan] = []
        self.projections: list[n.Project] = []  # parents first
        self.joins: list[n.Join] = []  # those with keys
        self._always_exchanged = planning.settings.anser_exchange == "always"
        self._has_exact_kinds = planning.settings.anser_filter_type in ("all", "exact")
        self._targets: dict[tuple[int, bool], list[TracedKey]] = {}
        self._index_nodes(step.root, step.site)

    def targets(self, join: n.Join, left: bool) -> list[TracedKey]:
        if (id(join), left) not in self._targets:
            self._targets[id(join), left] = self.walks.targets(side_of(join, left))
        return self._targets[id(join), left]

    def add_source(self, source: _Source) -> _Source:
        """Register a source that is not in the step, but runs before it on the segments."""
        self.sites[id(source)] = Site.SEGMENTS
        return source

    def unfiltered(self, scan: n.Scan) -> Reduction:
        """The scan with its own condition, and no runtime filter."""
        share = scan.rows / self.planning.estimator.table_rows(scan)
        return Reduction({id(scan): share} if share < 1 else {})

    def candidate(
        self,
        join: n.Join,
        source: TracedKey,
        reduction: Reduction,
        target: TracedKey,
        pool: FilterPool,
        pass_name: Pass = Pass.JOIN,
        must_send: bool = False,
    ) -> Candidate:
        """A filter on the key columns that source and target both have.

        `reduction` is the source's. With `must_send`, it is exchanged even if it could stay local.
        """
        estimator = self.planning.estimator
        positions = sorted(source.key.keys() & target.key.keys())
        key, target_key = (tuple([end.key[at] for at in positions]) for end in (source, target))
        null_safe = any(join.keys[at].null_safe for at in positions)
        same_slice = pass_name is Pass.JOIN and not (source.crossed_motion or target.crossed_motion)
        site, placed = self.sites[id(source.node)], self.planning.placements(source.node)
        route = placed.route(key) if site is Site.SEGMENTS else ()
        reach = Reach.PARTITIONED if route else Reach.MERGED
        placed_by = [target_key[at] for at in route]
        if not must_send and self._stays_local(source.node, target.node, placed_by, same_slice):
            reach, route = Reach.LOCAL, ()
        planned = pool.get(name := (id(source.node), key, null_safe, reach))
        if planned is None:
            rows = reduction.rows(source.node)
            keys = thinned(estimator.groups(source.node, key), source.node.rows, rows)
            sized_for = rows if pass_name is Pass.BACKWARD else source.node.rows
            spec = FilterSpec(
                cond=0,
                types=tuple([column.type for column in key]),
                reach=reach,
                producers=self.planning.segments if site is Site.SEGMENTS else 1,
                estimated_keys=keys,
                source="",
                partition_key=route,
                null_safe=null_safe,
                estimated_rows=self._rows_to_size_for(join, source.node, sized_for, reach),
                estimated_probe_rows=target.node.rows,
                sole_producer=COORDINATOR if site is Site.COORDINATOR else 0,
                pass_name=pass_name,
            )
            shape = None
            if reach is not Reach.LOCAL:
                shape = self._expected_shape(spec, key)
                if site is not None:
                    sizing = Sizing(spec, self.planning.settings)
                    spec = with_topology(sizing, self.planning.cluster, shape)
            planned = pool[name] = PlannedFilter(source.node, key, rows, spec, shape)
        chance = estimator.key_match_chance(target.node, target_key, source.node, key)
        causes = split_among_causes(
            max(planned.spec.estimated_keys * chance, 1e-12), reduction.causes, source.node
        )
        probe_ns = self._probe_ns(planned, target.node.rows)
        return Candidate(planned, target, target_key, join, causes, probe_ns)

    def _rows_to_size_for(self, join: n.Join, source: Node, rows: float, reach: Reach) -> float:
        """Anser sizes a filter by rows, not distinct keys; v1 by the rows of one process."""
        size_from = self.planning.settings.anser_size_from
        if size_from not in ("rows", "hash_rows"):
            return 0.0
        if size_from == "rows" and reach is not Reach.LOCAL:
            return rows
        built = join.right if size_from == "hash_rows" else source
        is_spread = self.planning.placements(built).where is Where.SPREAD
        return built.rows / (self.planning.segments if is_spread else 1)

    def _expected_shape(self, spec: FilterSpec, key: tuple[Expression, ...]) -> Shape:
        sizing = Sizing(spec, self.planning.settings)
        census = Census(math.ceil(spec.estimated_keys))
        if sizing.ordinal:
            span = min(self.planning.estimator.domain(key[0]).span, 2**62)
            census = Census(census.keys, 0, int(span))
        return sizing.planned or sizing.whole(census)

    def _probe_ns(self, planned: PlannedFilter, probe_rows: float) -> float:
        key, costs = planned.key, self.planning.costs
        dense = is_dense(key, planned.source.rows, probe_rows, self.planning.estimator)
        if dense and self._has_exact_kinds and not (planned.shape and planned.shape.hashes):
            return costs.prices.probe_bitmap
        return costs.hashing(key) + costs.prices.probe_bloom

    def _index_nodes(self, node: Node, site: Site | None) -> None:
        self.sites[id(node)] = site
        if type(node) is n.Scan:
            self.scans.append(node)
        elif type(node) is n.Project:
            self.projections.append(node)
        elif type(node) is n.SharedScan:
            self.shared_scans.append(node)
        elif type(node) is n.Join and node.keys:
            self.joins.append(node)
        for child in inputs_in_run_order(node):
            self._index_nodes(child, node.senders if type(node) is n.Motion else site)

    def _stays_local(
        self, source: Node, target: Node, placed_by: list[Expression], same_slice: bool
    ) -> bool:
        """Whether each process's source rows have all the partners of its target rows.

        `placed_by`: the target's key columns that equal the source's distribution key.
        """
        if self._always_exchanged:
            return False
        placed, target_placed = self.planning.placements(source), self.planning.placements(target)
        on_segments = self.sites[id(source)] is Site.SEGMENTS
        # A replicated target needs the whole filter. Pruned by local keys its copies would
        # differ, and a later filter built from one copy would miss keys.
        if same_slice and (placed.is_copied or not target_placed.is_copied or not on_segments):
            return True
        is_colocated = target_placed.is_hashed_by(placed_by)
        sees_all_partners = placed.is_copied or is_colocated or self.planning.segments == 1
        return on_segments and sees_all_partners and self.sites[id(target)] is not Site.COORDINATOR
