"""Filters from each join's build side to its probe side.

Nodes are visited in the order in which they run. A build side may itself be pruned by the filter of
a join above it, and in this order that is known before the gate judges its own filter.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from mppsim.optimizer.filters import anser
from mppsim.optimizer.filters.candidates import StepContext
from mppsim.optimizer.filters.model import Candidate, FilterPool, PlannedFilter, Reduction
from mppsim.optimizer.filters.savings import saving
from mppsim.optimizer.filters.walks import (
    NEEDS_MATCHED_LEFT,
    NEEDS_MATCHED_RIGHT,
    TracedKey,
    side_of,
)
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import Node, Site
from mppsim.plan.tree import inputs

_MOST_SELECTIVITY = 0.9  # of a filter from an unfiltered build side


class JoinFilters:
    def __init__(
        self,
        step: StepContext,
        transferred: Mapping[int, Reduction],
        from_readers: Sequence[Candidate] = (),
        only_in_place: bool = False,
    ) -> None:
        """`transferred`: how predicate transfer has reduced some scans, by their id().

        `from_readers`: if the step is a shared CTE, the candidates from its readers' joins.
        `only_in_place`: Anser adds only its local filters to a plan that RPT+ has changed.
        """
        settings = step.planning.settings
        self.taken: list[Candidate] = []  # for each target, in the order in which they apply
        self.reductions: dict[int, Reduction] = {}  # by the identity of the node
        self._step = step
        self._transferred = transferred
        self._gate = step.gate
        self._placement = placement = "v4" if settings.rpt_enable else settings.anser_placement
        self._by_anser = placement in anser.VERSIONS
        self._unseen = anser.unseen_by_v1(step.root) if placement == "v1" else ()
        self._only_in_place = only_in_place
        self._below_motion = settings.anser_exchange == "always"
        self._every_join = settings.anser_filter_every_join
        self._candidates: dict[int, list[Candidate]] = defaultdict(list)
        for candidate in from_readers:
            self._candidates[id(candidate.target)].append(candidate)
        self._pool: FilterPool = {}
        self._paid_for: set[PlannedFilter] = set()  # a further target need not pay for these again
        self._visit(step.root)

    def _visit(self, node: Node) -> Reduction:
        if type(node) is n.Join:
            reduction = self._visit_join(node)
        elif type(node) is n.Scan:
            reduction = self._transferred.get(id(node)) or self._step.unfiltered(node)
        elif type(node) is n.Append:
            reduction = self._visit_union(node)
        elif type(node) is n.Filter:
            reduction = self._visit(node.input).copy()
            reduction.causes[id(node)] = min(1.0, node.rows / node.input.rows)
        else:
            reduction = next(map(self._visit, inputs(node)), None) or Reduction()
        if candidates := self._candidates.pop(id(node), None):
            reduction = self._choose(node, candidates, reduction.copy())
        self.reductions[id(node)] = reduction
        return reduction

    def _visit_union(self, union: n.Append) -> Reduction:
        """A cause holds for the union only if it holds for every branch."""
        first, *others = branches = list(map(self._visit, union.inputs))
        share = min(1.0, sum(map(Reduction.rows, branches, union.inputs)) / union.rows)
        causes = {c: s for c, s in first.causes.items() if all(c in o.causes for o in others)}
        return Reduction(causes, dict.fromkeys(list(first.by_join)[:1], share))

    def _visit_join(self, join: n.Join) -> Reduction:
        right = self._visit(join.right)
        for source, target in self._pairs(join) if join.keys else ():
            if self._step.sites[id(target.node)] is Site.COORDINATOR and target.crossed_motion:
                continue
            reduction = self.reductions[id(source.node)]
            # Anser does not look at how the tables are distributed.
            must_send = self._by_anser and (source.crossed_motion or target.crossed_motion)
            candidate = self._step.candidate(
                join, source, reduction, target, self._pool, must_send=must_send
            )
            candidate.is_compulsory = self._every_join and not target.by_equality
            self._candidates[id(target.node)].append(candidate)
        left = self._visit(join.left)
        joined = Reduction()
        for side, keeps_only_matches in ((right, NEEDS_MATCHED_LEFT), (left, NEEDS_MATCHED_RIGHT)):
            if join.kind in keeps_only_matches:
                joined.causes |= side.causes
                joined.by_join |= side.by_join
        joined.by_join.pop(id(join), None)
        return joined

    def _pairs(self, join: n.Join) -> list[tuple[TracedKey, TracedKey]]:
        """The source and target of each of the join's candidates."""
        if self._placement == "transfer_only":
            return []
        if join.closes:
            return self._refuse(join, "the join closes a cycle, and has no build side")
        if self._by_anser:
            return [] if id(join) in self._unseen else self._anser_pairs(join)
        if join.kind not in NEEDS_MATCHED_LEFT:
            return self._refuse(join, f"a {join.kind} join returns rows that have no partner")
        is_gated = not (self._gate.is_disabled or self._every_join)
        if is_gated and (selectivity := self._unfiltered_selectivity(join)) > _MOST_SELECTIVITY:
            self._gate.refuse_by_estimate(*_keys(join), f"{selectivity:.0%} of the rows would pass")
            return []
        source = side_of(join, left=False)
        if self._below_motion and type(source.node) is n.Motion:
            source = source.into(source.node.input, source.key)
        if self._placement == "own_join":
            probe = self._step.walks.below_motion(side_of(join, left=True))
            return [(source, probe)] if probe.key else []
        targets = self._step.targets(join, left=True)
        if is_gated:
            targets = targets + [each for target in targets for each in _integer_columns(target)]
        return [(source, target) for target in targets]

    def _anser_pairs(self, join: n.Join) -> list[tuple[TracedKey, TracedKey]]:
        version, walks = self._placement, self._step.walks
        has_in_place = version == "v4" and self._step.sites[id(join)] is not Site.COORDINATOR
        if has_in_place and (targets := anser.in_place_targets(join, walks)):
            return [(side_of(join, left=False), target) for target in targets]
        pair = anser.refusal(join, version) or anser.exchanged_pair(join, version, walks)
        if isinstance(pair, str):
            return self._refuse(join, f"under anser.placement = {version}, {pair}")
        return [] if self._only_in_place else [pair]

    def _unfiltered_selectivity(self, join: n.Join) -> float:
        """A quick estimate before any walk. 0 if something has removed rows of the build side."""
        build = self.reductions[id(join.right)]
        if build.causes or build.by_join:
            return 0.0
        build_key, probe_key = _keys(join)
        estimator = self._step.planning.estimator
        return estimator.share_with_partner(join.left, probe_key, join.right, build_key)

    def _refuse(self, join: n.Join, reason: str) -> list[tuple[TracedKey, TracedKey]]:
        self._gate.refuse(*_keys(join), reason)
        return []

    def _choose(self, node: Node, candidates: list[Candidate], reduction: Reduction) -> Reduction:
        """Judge one target's candidates. The one that prunes most for its cost is tested first."""
        while candidates:
            candidate = max(candidates, key=partial(reduction.rank, self._step.planning.costs))
            candidates.remove(candidate)
            rows, selectivity = reduction.rows(node), reduction.selectivity(candidate)
            candidate.rows_checked = rows
            candidate.saving = saving(candidate, reduction, self._step.planning)
            is_unconditional = self._gate.is_disabled or candidate.is_compulsory
            if is_unconditional or self._pays(candidate, selectivity):
                self._paid_for.add(candidate.filter)
                self.taken.append(candidate)
                # If only skipping blocks pays, the consumer will pause and prune no rows.
                if is_unconditional or self._gate.gain(candidate, rows, selectivity) > 0:
                    reduction.apply(candidate)
        return reduction

    def _pays(self, candidate: Candidate, selectivity: float) -> bool:
        gate = self._gate
        is_guessed = not candidate.causes.keys() <= set(map(id, self._step.scans))
        gain = max(gate.gain(candidate, candidate.rows_checked, selectivity), 0.0)
        gain += gate.gain_from_skipping(candidate, is_guessed)
        cost = 0.0 if candidate.filter in self._paid_for else gate.cost_to_make(candidate.filter)
        if gain <= cost:
            gate.refuse_as_too_costly(candidate, selectivity, gain, cost)
        return gain > cost


def _keys(join: n.Join) -> tuple[list[Expression], list[Expression]]:
    """The build key and the probe key."""
    return [key.right for key in join.keys], [key.left for key in join.keys]


def _integer_columns(target: TracedKey) -> list[TracedKey]:
    """One column of a composite key may prune nearly as many rows, and is much quicker to probe."""
    if len(target.key) == 1:
        return []
    return [target._replace(key={at: key}) for at, key in target.key.items() if key.type.is_ordinal]
