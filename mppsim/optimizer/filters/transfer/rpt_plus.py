"""Cloudberry's robust_predicate_transfer extension (RPT+), with its gates and its `rpt.*` settings.

The *root* is the scan with the most rows. Going forward, a *chain* of extra scans, which keep no
rows, ends in a filter on the root; each filter of it is a *hop*. Going back, the root's surviving
rows filter the probe sides of joins above it. Costs are the extension's own: milliseconds in one
process.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.columns.types import FLOAT_KINDS, INTEGER_KINDS, Kind
from mppsim.filters.spec import Pass, Reach
from mppsim.optimizer.estimates.estimator import thinned
from mppsim.optimizer.filters.anser import in_place_targets, is_supported_key
from mppsim.optimizer.filters.candidates import StepContext
from mppsim.optimizer.filters.model import Candidate, FilterPool, Reduction, Visit
from mppsim.optimizer.filters.transfer.graph import Edge, TransferGraph
from mppsim.optimizer.filters.walks import TracedKey
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Expression, calls_in, columns_in
from mppsim.plan.functions import COMPARISONS, can_fail
from mppsim.plan.nodes import JoinKind
from mppsim.plan.tree import descendants, expressions_of

_MOST_KEPT_BY_A_HOP = 0.95
_STARTUP_MS = 1.0  # of the InitPlan that holds the extra scans
_TOO_LITTLE_PRUNING = "estimated root selectivity not below rpt.forward_max_selectivity"
_OVER_BUDGET = "estimated exchange cost above rpt.forward_max_exchange_ms"

_REGION = (n.Project, n.Filter, n.Motion, n.Join, n.Sort)  # keys are traced through these alone
_JOINS_WITH_EDGES = frozenset(
    {JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT_SEMI, JoinKind.LEFT, JoinKind.RIGHT}
)
_SAFE_CALLS = COMPARISONS | {"and", "or", "not", "in", "is_null"}
_SAFE_KINDS = INTEGER_KINDS | {Kind.BOOLEAN, Kind.NUMERIC}
_EXTENDED_KINDS = _SAFE_KINDS | FLOAT_KINDS | {Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ}


class _Chain(NamedTuple):
    visits: list[Visit]  # the extra scans, in the order in which they run
    hop: Candidate  # the filter from the last of them


class RptPlus:
    def __init__(self, step: StepContext) -> None:
        self.visits: list[Visit] = []
        self.taken: list[Candidate] = []  # those whose targets are the step's own scans
        self.reductions: dict[int, Reduction] = {}  # of those scans, by their id()
        self._step = step
        self._settings = settings = step.planning.settings
        self._gate = step.gate
        self._graph = graph = TransferGraph(step, lambda scan: scan.rows, _supported_edge)
        self._children: dict[int, list[int]] = defaultdict(list)
        trees = [tree for tree in graph.components() if len(tree) > 1]
        if settings.rpt_forward:
            self._forward(trees)
        for root, *members in trees if settings.rpt_backward else ():
            self._backward(root, members)

    # The forward pass

    def _forward(self, trees: list[list[int]]) -> None:
        accepted, net_ms = [], 0.0
        for root, *members in trees:
            self._choose_parents(root, members)
            for child in self._children[root]:
                scan = self._graph.scans[root]
                if (chain := self._chain(child, root, scan, 1)) is None:
                    continue
                if why := self._refusal(chain):
                    self._refuse(chain.hop, why)
                else:
                    accepted.append((chain, child, members))
                    net_ms += self._benefit_ms(chain) - self._work_ms(chain)
        for chain, source, members in accepted:
            if self._weighs_work and net_ms <= _STARTUP_MS:
                self._refuse(chain.hop, "estimated downstream savings do not repay reducer startup")
                continue
            self.visits += chain.visits
            for candidate in (chain.hop, *self._other_targets(chain, source, members)):
                self._take(candidate)

    def _choose_parents(self, root: int, members: list[int]) -> None:
        """Grow the tree of chains. A scan becomes the child of its deepest neighbour in the tree.

        It is left out unless it has a condition, or is a *bridge*: joined to a later scan by a key
        that the earlier ones lack.
        """
        graph, depths = self._graph, {root: 0}
        for place, at in enumerate(members):
            known = set[Expression]().union(*(graph.key(at, e) for e in (root, *members[:place])))
            is_bridge = any(graph.key(at, later) - known for later in members[place + 1 :])
            parents = graph.most_connected(at, depths)
            if parents and (is_bridge or graph.scans[at].condition != TRUE):
                parent = max(parents, key=depths.__getitem__)
                depths[at] = depths[parent] + 1
                self._children[parent].append(at)

    def _chain(self, source: int, target: int, filtered: n.Scan, depth: int) -> _Chain | None:
        """The chain up to `source`. It prunes `filtered`: the target's extra scan, or the root."""
        edge = self._graph.edges[target].get(source)
        if edge is None or depth > self._settings.rpt_max_chain_depth:
            return None
        extra = self._extra_scan(source)
        visit, visits = Visit(extra, Reduction(), keeps_survivors=False), []
        for child in self._children[source] if self._may_be_reduced(source, target) else ():
            if below := self._chain(child, source, extra, depth + 1):
                visits += below.visits
                visit.take(below.hop)
        edge = edge._replace(
            source=edge.source._replace(node=extra), target=edge.target._replace(node=filtered)
        )
        hops = [
            self._hop(single, visit.reduction, visit.filters, Pass.FORWARD, must_send=depth == 1)
            for single in _single_columns(edge)
        ]
        hop = min(hops, key=_selectivity)
        if _selectivity(hop) > _MOST_KEPT_BY_A_HOP and not self._gate.is_disabled:
            self._refuse(hop, "the hop would remove under 5% of the rows")
            return None
        return _Chain([*visits, visit], hop)

    def _may_be_reduced(self, source: int, target: int) -> bool:
        """Whether other hops may prune the source's extra scan.

        Not if the edge crosses an outer join and some expression can fail. The source's real scan
        keeps the pruned rows, which then find no partner and reach that expression with NULLs.
        """
        if target in self._graph.edges[source]:
            return True
        above_scans = [node for node in descendants(self._step.root) if type(node) is not n.Scan]
        return not any(map(can_fail, expressions_of(*above_scans)))

    def _extra_scan(self, at: int) -> n.Scan:
        """A copy that reads only keys. Its conditions are dropped unless all are safe."""
        scan, planning = self._graph.scans[at], self._step.planning
        kinds = _EXTENDED_KINDS if self._settings.rpt_extended_safe_quals else _SAFE_KINDS
        calls = calls_in(scan.condition)
        if not all(c.function in _SAFE_CALLS and c.args[0].type.kind in kinds for c in calls):
            planning.notes.append(
                f"RPT+ drops the conditions of {scan.alias or scan.name} in its extra scan"
            )
            scan = replace(scan, condition=TRUE, rows=planning.estimator.table_rows(scan))
        keys = [self._graph.key(at, other) for other in range(len(self._graph.scans))]
        read = columns_in(scan.condition, *set[Expression]().union(*keys))
        kept = [place for place, column in enumerate(scan.columns) if column.id in read]
        columns, positions = ([each[p] for p in kept] for each in (scan.columns, scan.positions))
        return self._step.add_source(
            replace(scan, columns=tuple(columns), positions=tuple(positions))
        )

    def _refusal(self, chain: _Chain) -> str | None:
        settings, hop = self._settings, chain.hop
        if self._gate.is_disabled:
            return None
        if settings.rpt_prefer_inplace and self._is_covered_in_place(hop):
            return "an in-place filter covers the key"
        if self._rows_per_process(hop.target, hop.target.rows) < settings.rpt_forward_min_root_rows:
            return "root rows below rpt.forward_min_root_rows"
        if not self._is_selective(hop):
            return _TOO_LITTLE_PRUNING
        if not self._is_within_budget(sum(map(self._exchange_ms, _hops(chain)))):
            return _OVER_BUDGET
        if self._weighs_work and self._benefit_ms(chain) <= self._work_ms(chain):
            return "estimated reducer and probing work exceeds downstream savings"
        return None

    def _is_covered_in_place(self, hop: Candidate) -> bool:
        step = self._step
        ends = (end for join in step.joins for end in in_place_targets(join, step.walks))
        return any(end.node is hop.target and (end.key[0],) == hop.key for end in ends)

    def _other_targets(self, chain: _Chain, source: int, members: list[int]) -> Iterator[Candidate]:
        """Other scans with the same key use the root's filter, if it is as selective for them."""
        visit = chain.visits[-1]
        for edge in (self._graph.edges[member].get(source) for member in members):
            for single in _single_columns(edge) if edge else ():
                if _key(single.source) == chain.hop.filter.key:
                    single = single._replace(source=single.source._replace(node=visit.scan))
                    hop = self._hop(single, visit.reduction, visit.filters, Pass.FORWARD, True)
                    if hop.filter is chain.hop.filter and self._is_selective(hop):
                        yield hop

    # The backward pass

    def _backward(self, root: int, members: list[int]) -> None:
        scan, pool = self._graph.scans[root], FilterPool()
        reduction = self.reductions.get(id(scan), Reduction())
        by_class: dict[tuple[Expression, ...], list[Candidate]] = defaultdict(list)
        for edge in (self._graph.edges[member].get(root) for member in members):
            for single in _single_columns(edge) if edge and _may_filter_backward(edge) else ():
                hop = self._hop(single, reduction, pool, Pass.BACKWARD, must_send=True)
                by_class[hop.filter.key].append(hop)
        for hops in by_class.values():
            hops.sort(key=lambda hop: hop.target.rows * (1 - _selectivity(hop)), reverse=True)
            consumers = 0
            for hop in hops:
                if not self._is_selective(hop):
                    self._refuse(hop, _TOO_LITTLE_PRUNING)
                elif consumers == self._settings.rpt_max_backward_consumers:
                    self._refuse(hop, "backward consumer cap exceeded")
                elif not self._is_within_budget(self._exchange_ms(hop, consumers + 1)):
                    self._refuse(hop, _OVER_BUDGET)
                else:
                    consumers += 1
                    self._take(hop)

    # Both passes

    def _hop(
        self, edge: Edge, reduction: Reduction, pool: FilterPool, pass_name: Pass, must_send: bool
    ) -> Candidate:
        """A candidate whose selectivity is the source's surviving keys over the target's keys."""
        source, estimator = edge.source.node, self._step.planning.estimator
        hop = self._step.candidate(
            edge.join, edge.source, reduction, edge.target, pool, pass_name, must_send
        )
        assert type(source) is n.Scan
        stored, distinct = estimator.table_rows(source), estimator.domain(hop.filter.key[0]).size
        if not self._settings.rpt_key_survival:
            keys = distinct * hop.filter.rows / stored
        elif source.condition == TRUE:
            keys = thinned(distinct, stored, hop.filter.rows)
        else:
            keys = hop.filter.spec.estimated_keys
        hop.causes = {id(source): min(keys / max(estimator.domain(hop.key[0]).size, 1), 1)}
        return hop

    def _take(self, hop: Candidate) -> None:
        assert type(hop.target) is n.Scan
        reduction = self.reductions.setdefault(id(hop.target), self._step.unfiltered(hop.target))
        Visit(hop.target, reduction, self.taken).take(hop)

    def _refuse(self, hop: Candidate, why: str) -> None:
        direction = hop.filter.spec.pass_name
        self._gate.refuse_by_estimate(hop.filter.key, hop.key, f"RPT+ {direction}: {why}")

    @property
    def _weighs_work(self) -> bool:
        return self._settings.rpt_forward_total_cost and not self._gate.is_disabled

    def _is_selective(self, hop: Candidate) -> bool:
        most = self._settings.rpt_forward_max_selectivity
        return self._gate.is_disabled or most == 1 or _selectivity(hop) < most

    def _is_within_budget(self, ms: float) -> bool:
        budget = self._settings.rpt_forward_max_exchange_ms
        return self._gate.is_disabled or budget < 0 or ms <= budget

    def _exchange_ms(self, hop: Candidate, consumers: int = 1) -> float:
        planned, settings = hop.filter, self._settings
        if planned.spec.reach is Reach.LOCAL or planned.shape is None:
            return 0.0
        up = settings.rpt_forward_ms_per_mib_part * planned.spec.producers
        down = settings.rpt_delivery_ms_per_mib * self._step.planning.segments * consumers
        return planned.shape.size / 2**20 * (up + down)

    def _work_ms(self, chain: _Chain) -> float:
        settings, estimator, ms = self._settings, self._step.planning.estimator, 0.0
        for scan in (visit.scan for visit in chain.visits):
            row_ms = settings.rpt_cost_scan_byte * estimator.width(scan.columns)
            row_ms += settings.rpt_cost_scan_row
            ms += self._rows_per_process(scan, estimator.table_rows(scan)) * row_ms
        for hop in _hops(chain):
            inserted = self._rows_per_process(hop.filter.source, hop.filter.rows)
            ms += inserted * settings.rpt_cost_build_row + self._exchange_ms(hop)
            ms += self._rows_per_process(hop.target, hop.target.rows) * settings.rpt_cost_probe_row
        return ms

    def _benefit_ms(self, chain: _Chain) -> float:
        root = chain.hop.target
        removed = self._rows_per_process(root, root.rows) * (1 - _selectivity(chain.hop))
        return removed * self._settings.rpt_cost_downstream_row

    def _rows_per_process(self, node: n.Node, rows: float) -> float:
        planning = self._step.planning
        return rows if planning.placements(node).is_copied else rows / planning.segments


def _supported_edge(edge: Edge) -> Edge | None:
    """The edge with only the key columns that the extension can trace; None if there are none."""
    source, target = edge.source, edge.target
    is_traced = all(type(node) in _REGION for node in (*source.path, *target.path))
    if edge.join.kind not in _JOINS_WITH_EDGES or not is_traced:
        return None
    positions = [
        at
        for at in edge.positions
        if is_supported_key(source.key[at], target.key[at]) and not edge.join.keys[at].null_safe
    ]
    return edge.narrowed_to(positions) if positions else None


def _may_filter_backward(edge: Edge) -> bool:
    """Whether the target is sure to run after the source, in another slice, and is never padded."""
    source, target, join = edge.source, edge.target, edge.join
    is_outer = any(type(j) is n.Join and j.kind is not JoinKind.INNER for j in target.path)
    return (
        edge.to_probe_side
        and join.kind in (JoinKind.INNER, JoinKind.RIGHT)
        and not join.closes
        and (source.crossed_motion or target.crossed_motion)
        and not (is_outer and target.by_equality)
    )


def _single_columns(edge: Edge) -> list[Edge]:
    """An edge for each key column, since the extension's filters have only one."""
    return [edge.narrowed_to([at]) for at in edge.positions]


def _key(end: TracedKey) -> tuple[Expression, ...]:
    return tuple(end.key.values())


def _hops(chain: _Chain) -> list[Candidate]:
    return [*(hop for visit in chain.visits for hop in visit.candidates), chain.hop]


def _selectivity(hop: Candidate) -> float:
    return math.prod(hop.causes.values())
