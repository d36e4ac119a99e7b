"""The pass that chooses a step's runtime filters and writes them into its plan."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.exchange.topologies import STAR
from mppsim.filters.base import Census
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec
from mppsim.optimizer.filters.aliases import name_columns
from mppsim.optimizer.filters.candidates import StepContext
from mppsim.optimizer.filters.ctes import candidates_from_readers
from mppsim.optimizer.filters.join_filters import JoinFilters
from mppsim.optimizer.filters.model import Candidate, PlannedFilter, Reduction, Visit
from mppsim.optimizer.filters.transfer.passes import Transfer, may_pay
from mppsim.optimizer.filters.transfer.rpt_plus import RptPlus
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import Node, Site, Step
from mppsim.plan.tree import map_inputs


def place_all_filters(steps: Sequence[Step], planning: Planning) -> list[Step]:
    """For a whole statement, so that the joins of later steps can filter a shared CTE."""
    contexts = [StepContext(step, planning) for step in steps]
    if not any(context.joins for context in contexts):
        return list(steps)
    name_columns(contexts, planning)
    return [
        step
        for at, context in enumerate(contexts)
        for step in _placed(context, candidates_from_readers(context, contexts[at + 1 :]))
    ]


def place_filters(step: Step, planning: Planning) -> list[Step]:
    """The steps of predicate transfer, if any, then the step with its filters."""
    return _placed(StepContext(step, planning), [])


def _placed(context: StepContext, from_readers: Sequence[Candidate]) -> list[Step]:
    planning, step = context.planning, Step(context.root, context.site)
    if not context.joins and not from_readers:
        return [step]
    notes_before = len(planning.notes)
    chosen = JoinFilters(context, {}, from_readers)
    visits: list[Visit] = []
    if planning.settings.rpt_enable:
        if (rpt := RptPlus(context)).taken:  # otherwise Anser's own pass stands
            visits, chosen = rpt.visits, JoinFilters(context, rpt.reductions, only_in_place=True)
            chosen.taken[:0] = rpt.taken
    elif _tries_transfer(context, chosen):
        notes_after = len(planning.notes)
        transfer = Transfer(context, chosen)
        if reductions := transfer.reductions():
            # The joins' filters are chosen again, so forget their first refusals.
            del planning.notes[notes_before:notes_after]
            visits, chosen = transfer.visits, JoinFilters(context, reductions, from_readers)
    if not chosen.taken and not visits:
        return [step]
    transferred = [candidate for visit in visits for candidate in visit.candidates]
    writer = _Writer(transferred + chosen.taken, context)
    steps = writer.source_steps(from_readers) + writer.transfer_steps(visits)
    return [*steps, Step(writer.with_filters(step.root, chosen), step.site)]


def _tries_transfer(context: StepContext, baseline: JoinFilters) -> bool:
    settings = context.planning.settings
    if settings.anser_placement == "transfer_only":
        return settings.anser_transfer != "off"
    # A single join has no other to pass its filter on to.
    if not context.planning.has_transfer or len(context.joins) < 2:
        return False
    return not settings.anser_cost_gate or may_pay(context, baseline)


class _Writer:
    """Adds the producers and consumers of the chosen candidates to the plan."""

    def __init__(self, candidates: Sequence[Candidate], context: StepContext) -> None:
        self._planning = context.planning
        self._sites = context.sites
        uses: dict[PlannedFilter, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            uses[candidate.filter].append(candidate)
        self._specs = {planned: self._spec(planned, taken) for planned, taken in uses.items()}
        # By the id() of the node above which they have yet to be added.
        self._consumers: dict[int, list[Candidate]] = defaultdict(list)
        self._producers: dict[int, dict[PlannedFilter, None]] = defaultdict(dict)
        self._slots: dict[int, int] = {}  # `Scan.slot`, by the id() of the scan

    def source_steps(self, from_readers: Sequence[Candidate]) -> list[Step]:
        """The steps that make the filters for a shared CTE, of those that the gate kept."""
        return [
            Step(n.FilterProducer(it.source, spec, it.key, rows=it.rows), Site.SEGMENTS)
            for it in dict.fromkeys(candidate.filter for candidate in from_readers)
            if (spec := self._specs.get(it))
        ]

    def transfer_steps(self, visits: Sequence[Visit]) -> list[Step]:
        """A visit that makes no filter gets no step: the table's next scan has its consumers."""
        steps = []
        for visit in visits:
            scan = visit.scan
            self._consumers[id(scan)] += visit.candidates
            made = [planned for planned in visit.filters.values() if planned in self._specs]
            if made:
                if visit.keeps_survivors and id(scan) not in self._slots:
                    self._slots[id(scan)] = self._planning.ids.number()
                self._producers[id(scan)] = dict.fromkeys(made)
                root = self._with_filter_nodes(scan, scan, visit.reduction)
                steps.append(Step(root, Site.SEGMENTS))
        return steps

    def with_filters(self, root: Node, chosen: JoinFilters) -> Node:
        for candidate in chosen.taken:
            self._consumers[id(candidate.target)].append(candidate)
            self._producers[id(candidate.filter.source)][candidate.filter] = None

        def rebuild(node: Node) -> Node:
            new = map_inputs(node, rebuild)
            return self._with_filter_nodes(node, new, chosen.reductions[id(node)])

        return rebuild(root)

    def _with_filter_nodes(self, original: Node, node: Node, reduction: Reduction) -> Node:
        """`node` is `original` with its inputs rebuilt."""
        if id(original) in self._slots:
            node = replace(node, slot=self._slots[id(original)])
        rows = reduction.rows(original)
        node = node if rows == node.rows else replace(node, rows=rows)
        candidates = self._consumers.pop(id(original), [])
        if candidates and type(node) is n.Scan and type(original) is n.Scan:
            node = replace(node, filters_first=self._ahead_of_condition(original, candidates))
        for candidate in candidates:
            spec, target = self._specs[candidate.filter], self._planning.name(candidate.key)
            node = n.FilterConsumer(
                node, spec, candidate.key, target, candidate.rows_checked, rows=rows
            )
        for planned in self._producers.pop(id(original), ()):
            node = n.FilterProducer(node, self._specs[planned], planned.key, rows=rows)
        return node

    def _ahead_of_condition(self, scan: n.Scan, candidates: Sequence[Candidate]) -> int:
        """How many of a scan's filters are tested before its own condition."""
        if scan.condition == TRUE or self._planning.settings.anser_placement != "full":
            return 0
        share = scan.rows / self._planning.estimator.table_rows(scan)
        costs, known = self._planning.costs, Reduction({id(scan): share})
        rank = costs.rank_of_test(share, costs.condition(scan.condition, self._planning.estimator))
        for count, candidate in enumerate(candidates):
            # The condition may be what keeps a key such as a / b from failing.
            if known.rank(costs, candidate) <= rank or any(map(can_fail, candidate.key)):
                return count
            known.apply(candidate)
        return len(candidates)

    def _spec(self, planned: PlannedFilter, uses: Sequence[Candidate]) -> FilterSpec:
        """Complete a filter's spec, now that its consumers are known, and give it a number."""
        planning = self._planning
        busiest = max(uses, key=lambda use: use.rows_checked)
        spec = replace(
            planned.spec,
            cond=len(planning.filters),
            source=planning.name(planned.key),
            estimated_probe_rows=sum([use.rows_checked for use in uses]),
            estimated_probe_keys=planning.estimator.combinations(busiest.key),
            saved_ns_per_row=busiest.saving.ns,
            saved_bytes_per_row=busiest.saving.link_bytes,
            is_remote=any(type(use.target) is n.RemoteScan for use in uses),
            plugins=planning.settings.plugins,
        )
        if any(self._sites[id(use.target)] is not Site.SEGMENTS for use in uses):
            # Other topologies deliver to all segments; only the star delivers to its subscribers.
            spec = replace(spec, topology=STAR, may_reroute=False)
        sizing = Sizing(spec, planning.settings)
        shape = sizing.planned or sizing.bloom(Census(int(spec.estimated_keys)))
        planning.filters.append(replace(spec, expected_bytes=shape.size))
        return planning.filters[-1]
