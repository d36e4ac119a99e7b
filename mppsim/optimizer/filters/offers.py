"""Making an offer of a source to a target: how far the filter must travel, and what it saves."""

import itertools

from mppsim.optimizer import costs
from mppsim.optimizer.estimates.estimator import thinned
from mppsim.optimizer.filters.model import Offer, PlannedFilter, Reduction, Saving, apportioned
from mppsim.optimizer.filters.walks import Reached, Walks, side_of
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import MotionKind, Node, Site, Step
from mppsim.plan.remote import can_travel
from mppsim.plan.runtime_filters import Reach
from mppsim.plan.tree import inputs_in_run_order

# Filters by what tells them apart, so that targets share one where they can.
FilterPool = dict[tuple[int, tuple[Expression, ...], bool, Reach], PlannedFilter]

_SCANNED_ROW_NS = 1.0  # to hand a row on from a scan
_MOVED_ROW_NS = 8.0
_REMOTE_ROW_NS = 1000.0  # for another database to send a row


class StepFilters:
    """What is the same for every filter that is considered for one step."""

    def __init__(self, step: Step, planning: Planning) -> None:
        self.root = step.root
        self.planning = planning
        self.walks = Walks(planning.estimator)
        self.sites: dict[int, Site | None] = {}  # by the identity of the node
        self.scans: list[n.Scan] = []  # in the order in which they run
        self.joins: list[n.Join] = []  # those with keys
        self._always_exchanged = planning.settings["anser.exchange"] == "always"
        self._targets: dict[tuple[int, bool], list[Reached]] = {}
        self._survey(step.root, step.site)

    def targets(self, join: n.Join, left: bool) -> list[Reached]:
        if (id(join), left) not in self._targets:
            self._targets[id(join), left] = self.walks.targets(side_of(join, left))
        return self._targets[id(join), left]

    def unfiltered(self, scan: n.Scan) -> Reduction:
        share = scan.rows / self.planning.estimator.table_rows(scan)
        return Reduction({id(scan): share} if share < 1 else {})

    def offer(
        self,
        join: n.Join,
        source: Reached,
        reduction: Reduction,
        target: Reached,
        pool: FilterPool,
        is_transfer: bool = False,
    ) -> Offer:
        """A filter on the parts of the key that both ends have. `reduction` is the source's."""
        estimator = self.planning.estimator
        parts = sorted(source.key.keys() & target.key.keys())
        key, target_key = (tuple([end.key[at] for at in parts]) for end in (source, target))
        null_safe = any(join.keys[at].null_safe for at in parts)
        same_slice = not (is_transfer or source.crossed_motion or target.crossed_motion)
        reach, route = self._reach(source.node, key, target.node, target_key, same_slice)
        planned = pool.get(name := (id(source.node), key, null_safe, reach))
        if planned is None:
            rows = reduction.rows(source.node)
            keys = thinned(estimator.groups(source.node, key), source.node.rows, rows)
            everywhere = is_transfer or self.sites[id(source.node)] is Site.SEGMENTS
            producers = self.planning.segments if everywhere else 1
            planned = PlannedFilter(
                source.node, key, null_safe, reach, route, producers, rows, keys
            )
            pool[name] = planned
        chance = estimator.key_match_chance(target.node, target_key, source.node, key)
        causes = apportioned(max(planned.keys * chance, 1e-12), reduction.causes, source.node)
        saving, probe_ns = self._saving(join, target), costs.filter_probe_ns(target_key)
        return Offer(planned, target.node, target_key, join, causes, saving, probe_ns)

    def _survey(self, node: Node, site: Site | None) -> None:
        self.sites[id(node)] = site
        if type(node) is n.Scan:
            self.scans.append(node)
        elif type(node) is n.Join and node.keys:
            self.joins.append(node)
        for child in inputs_in_run_order(node):
            self._survey(child, node.senders if type(node) is n.Motion else site)

    def _reach(
        self,
        source: Node,
        key: tuple[Expression, ...],
        target: Node,
        target_key: tuple[Expression, ...],
        same_slice: bool,
    ) -> tuple[Reach, tuple[int, ...]]:
        placed, target_placed = self.planning.placements(source), self.planning.placements(target)
        on_segments = self.sites[id(source)] is Site.SEGMENTS
        route = placed.route(key) if on_segments else ()
        if not self._always_exchanged:
            # Copies must stay alike, since a filter that one of them makes is taken to be whole.
            if same_slice and (placed.is_copied or not target_placed.is_copied or not on_segments):
                return Reach.LOCAL, ()
            alike = target_placed.is_hashed_by([target_key[at] for at in route])
            sees_all_partners = placed.is_copied or alike or self.planning.segments == 1
            if on_segments and sees_all_partners and self.sites[id(target)] is not Site.COORDINATOR:
                return Reach.LOCAL, ()
        return (Reach.PARTITIONED, route) if route else (Reach.MERGED, ())

    def _saving(self, join: n.Join, target: Reached) -> Saving:
        segments = self.planning.segments
        nodes = (join, *target.path, target.node)
        ns, link_bytes = 0.0, 0.0
        for node, child in itertools.pairwise(nodes):
            # A row that is dropped here takes its share of the node's output with it.
            outputs = node.rows / child.rows
            if type(node) is n.Join:
                spread = outputs if outputs > 1 and not target.by_equality else 1.0
                table_rows = node.right.rows / segments
                own = (
                    costs.probe_ns(table_rows) if child is node.left else costs.build_ns(table_rows)
                )
                ns, link_bytes = ns * spread + own, link_bytes * spread
            elif type(node) is n.Motion:
                copies = segments if node.kind is MotionKind.BROADCAST else 1
                width = self.planning.estimator.width(node.columns)
                remote = 1 if node.kind is MotionKind.GATHER else (segments - 1) / segments
                ns = ns * copies + _MOVED_ROW_NS + width * copies
                link_bytes += width * copies * remote
            elif isinstance(node, (n.Aggregate, n.Window, n.Sort)):
                own = costs.GROUP_NS if type(node) is n.Aggregate else costs.SORT_NS
                ns, link_bytes = ns * outputs + own, link_bytes * outputs
        is_sent = type(target.node) is n.RemoteScan and can_travel(tuple(target.key.values()))
        return Saving(ns + (_REMOTE_ROW_NS if is_sent else _SCANNED_ROW_NS), link_bytes)
