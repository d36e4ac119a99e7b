"""The forward and the backward pass, and which of their filters to keep."""

from dataclasses import dataclass, field

from mppsim.optimizer.costs import NODE_NS, SCAN_NS
from mppsim.optimizer.filters.gate import Gate
from mppsim.optimizer.filters.join_filters import JoinFilters
from mppsim.optimizer.filters.model import Offer, PlannedFilter, Reduction
from mppsim.optimizer.filters.offers import FilterPool, StepFilters
from mppsim.optimizer.filters.savings import saving
from mppsim.optimizer.filters.transfer.graph import TransferGraph
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE
from mppsim.plan.tree import inputs

# A filter that lets more through than this is not passed on.
_MOST_PASSING = 0.8
# Estimates are rough, and a step that does not pay cannot be taken back when the plan runs.
_MARGIN = 1.5
# A generous price for a row of a build side, to tell quickly whether anything could be saved.
_BUILT_ROW_NS, _BUILT_ROW_BYTES = 25.0, 16.0
ROWS_WORTH_A_STEP = 100_000  # fewer are moved and built sooner than another step is run
# Planning the passes takes about a fifth of this, and the generous price is seldom reached.
_LEAST_WORTHWHILE_NS_A_SCAN = 0.5e6


@dataclass(eq=False)
class Visit:
    """One scan's turn in one pass."""

    scan: n.Scan
    reduction: Reduction  # after `offers`
    offers: list[Offer] = field(default_factory=list)  # that it applies
    earlier: "Visit | None" = None  # the same scan's turn in the forward pass
    filters: FilterPool = field(default_factory=dict)  # that it could make


def may_pay(step: StepFilters, baseline: JoinFilters) -> bool:
    """Joins' own filters all reach the last scan, so transfer needs a large earlier one."""
    costs = step.planning.costs
    built = _in_build_sides(step.root, costs.segments)
    rows = sum(copies * baseline.reductions[id(scan)].rows(scan) for scan, copies in built)
    row_ns = _BUILT_ROW_NS + _BUILT_ROW_BYTES * costs.link_byte_ns
    return rows * row_ns / costs.segments > _LEAST_WORTHWHILE_NS_A_SCAN * len(step.scans)


def _in_build_sides(node: n.Node, segments: int, copies: int = 0) -> list[tuple[n.Scan, int]]:
    """Each with its copies: a scan may have been broadcast because transfer would thin it."""
    if type(node) is n.Join:
        is_broadcast = type(node.right) is n.Motion and node.right.kind is n.MotionKind.BROADCAST
        built = _in_build_sides(node.right, segments, segments if is_broadcast else 1)
        return _in_build_sides(node.left, segments, min(copies, 1)) + built
    if type(node) is n.Scan:
        return [(node, copies)] if copies else []
    return [each for child in inputs(node) for each in _in_build_sides(child, segments, copies)]


class Transfer:
    """Afterwards, `visits` hold only the offers that are worth their steps."""

    def __init__(self, step: StepFilters, baseline: JoinFilters) -> None:
        """`baseline`: what the joins' own filters achieve without any transfer."""
        settings = step.planning.settings
        self._step = step
        self._gate = Gate(step.planning)
        self._graph = graph = TransferGraph(step)
        self._maker: dict[PlannedFilter, Visit] = {}
        if settings["anser.transfer_heuristic"] == "largest_root":
            order = graph.towards_largest_root()
        else:
            order = graph.in_join_order(settings["anser.flip_roots"])
        forward = self._pass(order, {})
        self.visits = list(forward.values())
        if settings["anser.transfer"] == "both":
            self.visits += self._pass(order[::-1], forward).values()
        if not self._gate.is_open:
            if settings["anser.transfer"] == "both":
                self._add_shortcuts(order)
            kept = self._worthwhile(baseline)
            for visit in self.visits:
                visit.offers = [offer for offer in visit.offers if offer in kept]

    def reductions(self) -> dict[int, Reduction]:
        """What is left of each scan that takes a filter, by its identity."""
        reductions: dict[int, Reduction] = {}
        for visit in self.visits:
            for offer in visit.offers:
                reductions.setdefault(id(visit.scan), self._step.unfiltered(visit.scan)).apply(
                    offer
                )
        return reductions

    def _pass(self, order: list[int], forward: dict[int, Visit]) -> dict[int, Visit]:
        visits: dict[int, Visit] = {}
        for at in order:
            scan, earlier = self._graph.scans[at], forward.get(at)
            reduction = earlier.reduction.copy() if earlier else self._step.unfiltered(scan)
            visit = Visit(scan, reduction, earlier=earlier)
            self._take(visit, self._offers(at, visits))
            visits[at] = visit
        return visits

    def _add_shortcuts(self, order: list[int]) -> None:
        """A condition reaches the large scans before it only on the way back, after many steps.

        In case those do not pay, it is also offered to them directly.
        """
        makers: dict[int, Visit] = {}
        for at in reversed(order):
            scan = self._graph.scans[at]
            if scan.rows >= ROWS_WORTH_A_STEP:
                self.visits.append(Visit(scan, self._step.unfiltered(scan)))
                self._take(self.visits[-1], self._offers(at, makers))
            if scan.condition != TRUE:
                makers[at] = Visit(scan, self._step.unfiltered(scan))
        self.visits[:0] = makers.values()

    def _offers(self, at: int, makers: dict[int, Visit]) -> list[Offer]:
        edges, offers = self._graph.edges[at], []
        for position, maker in makers.items():
            if position in edges:
                join, source, target, _ = edges[position]
                offer = self._step.offer(join, source, maker.reduction, target, maker.filters, True)
                self._maker[offer.filter] = maker
                offers.append(offer)
        return offers

    def _take(self, visit: Visit, offers: list[Offer]) -> None:
        reduction = visit.reduction
        if visit.earlier is not None:
            # The first scan of a class to be reached on the way back has heard from all the others.
            offers = [o for o in offers if not self._is_second_hand(o, offers)]
        for offer in sorted(offers, key=reduction.rank, reverse=True):
            if self._gate.is_open or reduction.passing(offer) <= _MOST_PASSING:
                offer.rows_checked = reduction.rows(visit.scan)
                reduction.apply(offer)
                visit.offers.append(offer)

    def _is_second_hand(self, offer: Offer, offers: list[Offer]) -> bool:
        return next(other for other in offers if other.key == offer.key) is not offer

    def _worthwhile(self, baseline: JoinFilters) -> set[Offer]:
        """Offers that save more than the joins' filters would, and those that they depend on."""
        known = {id(scan): baseline.reductions[id(scan)].copy() for scan in self._graph.scans}

        def gain(offer: Offer) -> float:
            reduction = known[id(offer.target)]
            return self._gate.gain(offer, reduction.rows(offer.target), reduction.passing(offer))

        offers = [offer for visit in self.visits for offer in visit.offers]
        for offer in offers:
            offer.saving = saving(offer, known[id(offer.target)], self._step.planning)
        kept: set[Offer] = set()
        for offer in sorted(offers, key=gain, reverse=True):
            if offer in kept or gain(offer) <= 0:
                continue
            needed = self._needed_for(offer, set(), kept)
            cost = self._cost(needed, kept)
            if gain(offer) > _MARGIN * cost:
                kept |= needed
                for each in needed:
                    known[id(each.target)].apply(each)
            else:
                passing = known[id(offer.target)].passing(offer)
                self._gate.refuse_as_too_dear(offer, passing, gain(offer), _MARGIN * cost)
        return kept

    def _needed_for(self, offer: Offer, needed: set[Offer], kept: set[Offer]) -> set[Offer]:
        """The offer, and all those that made its filter as small as it is thought to be."""
        if offer not in needed and offer not in kept:
            needed.add(offer)
            maker = self._maker[offer.filter]
            for upstream in maker.offers + (maker.earlier.offers if maker.earlier else []):
                self._needed_for(upstream, needed, kept)
        return needed

    def _cost(self, offers: set[Offer], kept: set[Offer]) -> float:
        made = {offer.filter for offer in kept}
        filters = {offer.filter for offer in offers} - made
        visits = {self._maker[each] for each in filters} - {self._maker[each] for each in made}
        rows = sum(offer.rows_checked for offer in offers)
        probing = rows * SCAN_NS / self._step.planning.segments + NODE_NS * len(offers)
        return sum(map(self._gate.making, filters)) + probing + 2 * NODE_NS * len(visits)
