"""The pass that chooses a step's runtime filters and writes them into its plan."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.filters.base import Census
from mppsim.filters.sizing import Sizing
from mppsim.optimizer.costs import condition_ns, rank_of_test
from mppsim.optimizer.filters.join_filters import JoinFilters
from mppsim.optimizer.filters.model import Offer, PlannedFilter, Reduction
from mppsim.optimizer.filters.offers import StepFilters
from mppsim.optimizer.filters.transfer.passes import Transfer, Visit, may_pay
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE
from mppsim.plan.nodes import Node, Site, Step
from mppsim.plan.runtime_filters import FilterSpec
from mppsim.plan.tree import inputs, with_inputs


def place_filters(step: Step, planning: Planning) -> list[Step]:
    """The steps of predicate transfer, if any, then the step with its filters."""
    context = StepFilters(step, planning)
    if not context.joins:
        return [step]
    earlier_notes = len(planning.notes)
    chosen = JoinFilters(context, {})
    visits: list[Visit] = []
    if _tries_transfer(context, chosen):
        refused_so_far = len(planning.notes)
        transfer = Transfer(context, chosen)
        if reductions := transfer.reductions():
            del planning.notes[earlier_notes:refused_so_far]
            visits, chosen = transfer.visits, JoinFilters(context, reductions)
    if not chosen.taken and not visits:
        return [step]
    writer = _Writer([*(offer for v in visits for offer in v.offers), *chosen.taken], planning)
    steps = writer.transfer_steps(visits)
    return [*steps, Step(writer.with_filters(step.root, chosen), step.site)]


def _tries_transfer(context: StepFilters, baseline: JoinFilters) -> bool:
    settings = context.planning.settings
    if not context.planning.has_transfer:
        return False
    if len(context.joins) < 2:  # one join has nothing to pass on
        return False
    return not settings["anser.cost_gate"] or may_pay(context, baseline)


class _Writer:
    def __init__(self, offers: Sequence[Offer], planning: Planning) -> None:
        self._planning = planning
        uses: dict[PlannedFilter, list[Offer]] = defaultdict(list)
        for offer in offers:
            uses[offer.filter].append(offer)
        self._specs = {planned: self._spec(planned, taken) for planned, taken in uses.items()}
        # By the identity of the node below: what has yet to be written above it.
        self._consumers: dict[int, list[Offer]] = defaultdict(list)
        self._producers: dict[int, dict[PlannedFilter, None]] = defaultdict(dict)
        self._slots: dict[int, int] = {}

    def transfer_steps(self, visits: Sequence[Visit]) -> list[Step]:
        """A visit that makes no filter has no step, and leaves its probing to the next scan."""
        steps = []
        for visit in visits:
            scan = visit.scan
            self._consumers[id(scan)] += visit.offers
            made = [planned for planned in visit.filters.values() if planned in self._specs]
            if made:
                slot = self._slots.setdefault(id(scan), self._planning.ids.number())
                self._producers[id(scan)] = dict.fromkeys(made)
                root = self._stacked(scan, replace(scan, slot=slot), visit.reduction)
                steps.append(Step(root, Site.SEGMENTS))
        return steps

    def with_filters(self, root: Node, chosen: JoinFilters) -> Node:
        for offer in chosen.taken:
            self._consumers[id(offer.target)].append(offer)
            self._producers[id(offer.filter.source)][offer.filter] = None

        def rebuild(node: Node) -> Node:
            new = with_inputs(node, [rebuild(child) for child in inputs(node)])
            if id(node) in self._slots:
                new = replace(new, slot=self._slots[id(node)])
            return self._stacked(node, new, chosen.reductions[id(node)])

        return rebuild(root)

    def _stacked(self, original: Node, node: Node, reduction: Reduction) -> Node:
        rows = reduction.rows(original)
        node = node if rows == node.rows else replace(node, rows=rows)
        offers = self._consumers.pop(id(original), [])
        if offers and type(node) is n.Scan and type(original) is n.Scan:
            node = replace(node, filters_first=self._ahead_of_condition(original, offers))
        for offer in offers:
            target = self._planning.name(offer.key)
            node = n.FilterConsumer(node, self._specs[offer.filter], offer.key, target, rows=rows)
        for planned in self._producers.pop(id(original), ()):
            node = n.FilterProducer(node, self._specs[planned], planned.key, rows=rows)
        return node

    def _ahead_of_condition(self, scan: n.Scan, offers: Sequence[Offer]) -> int:
        if scan.condition == TRUE:
            return 0
        share = scan.rows / self._planning.estimator.table_rows(scan)
        rank, known = (
            rank_of_test(share, condition_ns(scan.condition)),
            Reduction({id(scan): share}),
        )
        for count, offer in enumerate(offers):
            if known.rank(offer) <= rank:
                return count
            known.apply(offer)
        return len(offers)

    def _spec(self, planned: PlannedFilter, uses: Sequence[Offer]) -> FilterSpec:
        planning = self._planning
        busiest = max(uses, key=lambda use: use.rows_checked)
        probe_keys = math.prod([planning.estimator.domain(part).size for part in busiest.key])
        spec = FilterSpec(
            cond=len(planning.filter_bytes),
            types=tuple([part.type for part in planned.key]),
            reach=planned.reach,
            producers=planned.producers,
            estimated_keys=planned.keys,
            source=planning.name(planned.key),
            route=planned.route,
            null_safe=planned.null_safe,
            estimated_probe_rows=sum([use.rows_checked for use in uses]),
            estimated_probe_keys=probe_keys,
            saved_ns_per_row=busiest.saving.ns,
            saved_bytes_per_row=busiest.saving.link_bytes,
            is_remote=any(type(use.target) is n.RemoteScan for use in uses),
            plugins=planning.settings.plugins,
        )
        sizing = Sizing(spec, planning.settings)
        planning.filter_bytes[spec.cond] = (
            sizing.planned or sizing.bloom(Census(int(spec.estimated_keys)))
        ).size
        return spec
