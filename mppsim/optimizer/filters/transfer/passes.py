"""The forward and the backward pass, and which of their filters to keep."""

import math
from functools import partial

from mppsim.filters.spec import Pass
from mppsim.optimizer.filters.candidates import StepContext
from mppsim.optimizer.filters.join_filters import JoinFilters
from mppsim.optimizer.filters.model import Candidate, PlannedFilter, Reduction, Visit
from mppsim.optimizer.filters.savings import saving
from mppsim.optimizer.filters.transfer.graph import TransferGraph
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE
from mppsim.plan.tree import inputs

# A filter that lets a larger fraction of the rows pass is not transferred.
MOST_SELECTIVITY = 0.8
# A transfer must save so many times its cost: estimates are rough, and no step is skipped later.
_MARGIN = 1.5
_NEARLY_ALL = 0.9  # a sketch may count some keys too few
_BUILT_ROW_BYTES = 16.0
ROWS_WORTH_A_STEP = 100_000  # moving and building fewer takes less time than running another step
# Planning the passes takes about 0.1 ms for each scan, and `may_pay` overestimates their gain. So
# they are planned only if that estimate is at least this much. It is not in the price list, since
# it is this planner's own time, whichever engine the plan is for.
_LEAST_GAIN_NS_PER_SCAN = 0.5e6


def may_pay(step: StepContext, baseline: JoinFilters) -> bool:
    """A quick test. Joins' own filters already prune the probe side, so transfer can gain only on
    build sides: at most the cost of moving and hashing all their rows."""
    costs = step.planning.costs
    built = _in_build_sides(step.root, costs.segments)
    rows = sum(copies * baseline.reductions[id(scan)].rows(scan) for scan, copies in built)
    row_ns = costs.prices.build_table(math.inf) + _BUILT_ROW_BYTES * costs.prices.link_byte
    return rows * row_ns / costs.segments > _LEAST_GAIN_NS_PER_SCAN * len(step.scans)


def _in_build_sides(node: n.Node, segments: int, copies: int = 0) -> list[tuple[n.Scan, int]]:
    """The scans below build sides, each with the number of segments that build from its rows."""
    if type(node) is n.Join:
        is_broadcast = type(node.right) is n.Motion and node.right.kind is n.MotionKind.BROADCAST
        built = _in_build_sides(node.right, segments, segments if is_broadcast else 1)
        return _in_build_sides(node.left, segments, min(copies, 1)) + built
    if type(node) is n.Scan:
        return [(node, copies)] if copies else []
    return [each for child in inputs(node) for each in _in_build_sides(child, segments, copies)]


class Transfer:
    """Plans both passes. `visits` are left with only the candidates that the gate keeps."""

    def __init__(self, step: StepContext, baseline: JoinFilters) -> None:
        """`baseline`: what the joins' own filters achieve without any transfer."""
        settings = step.planning.settings
        self._step = step
        self._gate = step.gate
        self._graph = graph = TransferGraph(step, step.planning.estimator.table_rows)
        self._source_visit: dict[PlannedFilter, Visit] = {}  # that makes each filter
        self._is_transfer_only = settings.anser_placement == "transfer_only"
        self._is_gated = not (self._gate.is_disabled or self._is_transfer_only)
        self._skips_trivial = False
        match settings.anser_transfer_heuristic:
            case "largest_root":
                order = graph.towards_largest_root()
                if self._is_transfer_only:
                    graph.keep_only_spanning_tree()
                    # Exact filters promise a full reduction, so no estimate may skip one.
                    self._skips_trivial = settings.anser_filter_type != "exact"
            case "small_to_large":
                order = graph.small_to_large()
            case _:
                order = graph.in_join_order(settings.anser_flip_roots)
        forward = self._pass(order, {})
        self.visits = list(forward.values())
        if settings.anser_transfer == "both":
            self.visits += self._pass(order[::-1], forward).values()
        if self._is_gated:
            if settings.anser_transfer == "both":
                self._add_shortcuts(order)
            kept = self._worthwhile(baseline)
            for visit in self.visits:
                visit.candidates = [each for each in visit.candidates if each in kept]

    def reductions(self) -> dict[int, Reduction]:
        """Of each scan that a filter prunes, by its id()."""
        reductions: dict[int, Reduction] = {}
        for visit in self.visits:
            for candidate in visit.candidates:
                unfiltered = self._step.unfiltered(visit.scan)
                reductions.setdefault(id(visit.scan), unfiltered).apply(candidate)
        return reductions

    def _pass(self, order: list[int], forward: dict[int, Visit]) -> dict[int, Visit]:
        """Filter each scan by those before it. `forward` is empty in the forward pass itself."""
        visits: dict[int, Visit] = {}
        pass_name = Pass.BACKWARD if forward else Pass.FORWARD
        for at in order:
            scan, earlier = self._graph.scans[at], forward.get(at)
            reduction = earlier.reduction.copy() if earlier else self._step.unfiltered(scan)
            visit = Visit(scan, reduction, forward=earlier)
            self._take(visit, self._candidates(at, visits, pass_name))
            visits[at] = visit
        return visits

    def _add_shortcuts(self, order: list[int]) -> None:
        """Also try each filtered scan as a direct source for the large scans that come before it.

        Otherwise its condition would reach them only in the backward pass, at the end of a chain
        of steps that may cost too much as a whole.
        """
        sources: dict[int, Visit] = {}
        for at in reversed(order):
            scan = self._graph.scans[at]
            if scan.rows >= ROWS_WORTH_A_STEP:
                self.visits.append(Visit(scan, self._step.unfiltered(scan)))
                self._take(self.visits[-1], self._candidates(at, sources, Pass.FORWARD))
            if scan.condition != TRUE:
                sources[at] = Visit(scan, self._step.unfiltered(scan))
        self.visits[:0] = sources.values()

    def _candidates(self, at: int, sources: dict[int, Visit], pass_name: Pass) -> list[Candidate]:
        edges, candidates = self._graph.edges[at], []
        skips_trivial = self._skips_trivial and pass_name is Pass.FORWARD
        for position, visit in sources.items():
            if position in edges:
                join, source, target, _ = edges[position]
                if self._is_gated and visit.is_unfiltered and visit.scan.rows > target.node.rows:
                    continue  # it would read more rows than it could prune
                candidate = self._step.candidate(
                    join, source, visit.reduction, target, visit.filters, pass_name
                )
                self._source_visit[candidate.filter] = visit
                if not (skips_trivial and _is_trivial(candidate, visit)):
                    candidates.append(candidate)
        return candidates

    def _take(self, visit: Visit, candidates: list[Candidate]) -> None:
        if visit.forward is not None and not self._is_transfer_only:
            # In the backward pass one filter for each key is enough: the first scan visited with
            # that key has already been filtered by all the others.
            candidates = [each for each in candidates if _is_first_for_key(each, candidates)]
        rank = partial(visit.reduction.rank, self._step.planning.costs)
        for candidate in sorted(candidates, key=rank, reverse=True):
            if not self._is_gated or visit.reduction.selectivity(candidate) <= MOST_SELECTIVITY:
                visit.take(candidate)

    def _worthwhile(self, baseline: JoinFilters) -> set[Candidate]:
        """The candidates that pay beyond the joins' own filters, with all that they depend on."""
        planning = self._step.planning
        known = {id(scan): baseline.reductions[id(scan)].copy() for scan in self._graph.scans}

        def gain(candidate: Candidate) -> float:
            reduction = known[id(candidate.target)]
            return self._gate.gain(
                candidate, reduction.rows(candidate.target), reduction.selectivity(candidate)
            )

        candidates = [candidate for visit in self.visits for candidate in visit.candidates]
        for candidate in candidates:
            candidate.saving = saving(candidate, known[id(candidate.target)], planning)
        kept: set[Candidate] = set()
        for candidate in sorted(candidates, key=gain, reverse=True):
            if candidate in kept or gain(candidate) <= 0:
                continue
            needed = self._needed_for(candidate, set(), kept)
            cost = self._cost(needed, kept)
            if gain(candidate) > _MARGIN * cost:
                kept |= needed
                for each in needed:
                    known[id(each.target)].apply(each)
            else:
                passing = known[id(candidate.target)].selectivity(candidate)
                self._gate.refuse_as_too_costly(candidate, passing, gain(candidate), _MARGIN * cost)
        return kept

    def _needed_for(
        self, candidate: Candidate, needed: set[Candidate], kept: set[Candidate]
    ) -> set[Candidate]:
        """The candidate, and all those that reduce its source, directly or not."""
        if candidate not in needed and candidate not in kept:
            needed.add(candidate)
            visit = self._source_visit[candidate.filter]
            for upstream in visit.candidates + (visit.forward.candidates if visit.forward else []):
                self._needed_for(upstream, needed, kept)
        return needed

    def _cost(self, candidates: set[Candidate], kept: set[Candidate]) -> float:
        """Of their filters, scans and plan nodes, less the filters and steps that `kept` has."""
        made = {candidate.filter for candidate in kept}
        filters = {candidate.filter for candidate in candidates} - made
        visits = {self._source_visit[each] for each in filters} - {
            self._source_visit[each] for each in made
        }
        rows = sum(candidate.rows_checked for candidate in candidates)
        prices = self._step.planning.costs.prices
        scanning = rows * prices.scan_row / self._step.planning.segments
        nodes = len(candidates) + 2 * len(visits)  # consumers, then each step's scan and producer
        return sum(map(self._gate.cost_to_make, filters)) + scanning + nodes * prices.node


def _is_trivial(candidate: Candidate, source: Visit) -> bool:
    """From an unfiltered table's unique key to a foreign key, so that it prunes nothing."""
    planned = candidate.filter
    is_unique = planned.spec.estimated_keys >= _NEARLY_ALL * planned.rows
    return source.is_unfiltered and is_unique and Reduction().selectivity(candidate) >= _NEARLY_ALL


def _is_first_for_key(candidate: Candidate, candidates: list[Candidate]) -> bool:
    return next(other for other in candidates if other.key == candidate.key) is candidate
