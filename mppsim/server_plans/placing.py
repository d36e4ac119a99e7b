"""Putting a strategy's filters on a server's plan, with the optimizer's own pass."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from mppsim.executor.context import Environment
from mppsim.optimizer.filters.placement import place_filters
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE
from mppsim.plan.nodes import Node, Site, Step
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import descendants, inputs
from mppsim.prediction.planning import below_filters
from mppsim.prediction.target import Target
from mppsim.prediction.work import MOTIONS, FilterWork, Kind, Operator, Work, map_below, operators
from mppsim.server_plans.extra import above, filter_node
from mppsim.server_plans.keys import PlanKeys
from mppsim.server_plans.printed import Printed
from mppsim.server_plans.pruning import Pruning
from mppsim.server_plans.ranges import HIGH, LIKELY, LOW
from mppsim.server_plans.resizing import repeated
from mppsim.server_plans.skeleton import Skeleton

_BOUNDED = (
    "A plan shows no distinct counts, so each filter's pruning is bounded from the joins' rows."
    " A key with no cast is taken to be an integer."
)


class Bounds(NamedTuple):
    """The same operators and filters, if those prune as little or as much as the plan allows."""

    least: Work
    likely: Work
    most: Work


class _Placed(NamedTuple):
    """One tree: a step, or a subplan that runs once."""

    steps: list[Step]  # those that only make filters, then the tree itself
    keys: PlanKeys


class Placing:
    def __init__(
        self,
        work: Work,
        printed: Mapping[int, Printed],
        misjudged: Mapping[int, float],
        target: Target,
        is_estimated: bool,
    ) -> None:
        """`work` has no filters. `misjudged`: by operator, the server's estimate over its rows."""
        self._work, self._misjudged, self._target = work, misjudged, target
        self._is_estimated = is_estimated
        everything = list(operators(*work.steps))
        self._first_free_number = 1 + max([*printed, *(each.number for each in everything)])
        self._is_distributed = any(each.kind in MOTIONS for each in everything)
        self._skeleton = skeleton = Skeleton(printed, self._is_distributed)
        shape = {"segments": target.processes, "cluster": target.shape}
        self._catalog = cast(Catalog, SimpleNamespace(**shape, table=skeleton.tables.__getitem__))
        self._env = cast(Environment, SimpleNamespace(settings=target.settings))
        self._planning = Planning(self._catalog, self._env, skeleton.ids)
        self._planning.placements.shares = skeleton.shares
        self._placed: dict[int, _Placed] = {}  # by the number of the tree's root
        is_select = not any(each.operation for each in printed.values())
        is_allowed = is_select or target.settings.anser_placement == "full"
        if self._planning.costs.has_filters and is_allowed:
            for root in _run_once(work.steps, target):
                self._place(root)

    def bounds(self) -> Bounds:
        if not self._planning.filters:
            return Bounds(self._work, self._work, self._work)
        return Bounds(*(self._case(case) for case in (HIGH, LIKELY, LOW)))

    def _place(self, root: Operator) -> None:
        tree = self._skeleton.tree(root)
        keys = self._planning.estimator = PlanKeys(self._skeleton, tree, self._catalog, self._env)
        # A single server is a cluster of one segment.
        step = Step(tree, root.site if self._is_distributed else Site.SEGMENTS)
        self._placed[root.number] = _Placed(place_filters(step, self._planning), keys)

    def _case(self, case: int) -> Work:
        self._passing_case, self._numbers = case, itertools.count(self._first_free_number)
        self._steps: list[Operator] = []
        self._filters: dict[int, FilterWork] = {}
        for step in self._work.steps:
            self._steps.append(self._tree(step))
        filters = tuple(self._filters[number] for number in sorted(self._filters))
        return Work(tuple(self._steps), filters, (*self._work.notes, _BOUNDED))

    def _tree(self, root: Operator) -> Operator:
        """The steps that make its filters go ahead of the step that it is in."""
        if (placed := self._placed.get(root.number)) is None:
            return root
        pruning = Pruning(placed.steps, placed.keys, self._passing_case, self._is_estimated)
        *ahead, own = placed.steps
        resumed: set[int] = set()
        for step in ahead:
            made = self._operator(step.root, pruning, resumed)
            self._steps.append(self._renumbered(made))
        return self._operator(own.root, pruning, resumed)

    def _operator(self, node: Node, pruning: Pruning, resumed: set[int]) -> Operator:
        """`resumed`: the slots that have been scanned."""
        below = [self._operator(child, pruning, resumed) for child in inputs(node)]
        left = pruning.left[id(node)]
        if type(node) is n.FilterProducer:
            self._filters[node.spec.cond] = self._filter(node, below[0], pruning)
            return self._filter_node(node, below[0], Kind.PRODUCER)
        if type(node) is n.FilterConsumer:
            share = left / pruning.left[id(node.input)]
            own = {"matching": share, "join": pruning.joins[id(node)], "tests": node.target}
            operator = self._filter_node(node, below[0], Kind.CONSUMER, **own)
            operator = replace(operator, rows=operator.rows * share)
            return self._ahead_of_condition(node, operator)
        if (found := self._skeleton.operators.get(node.number)) is None:
            return below[0]
        if found.kind is Kind.NESTED_LOOP:
            below[1] = repeated(below[1], pruning.left[id(inputs(node)[0])], self._target)
        subplans = (repeated(self._tree(each), left, self._target) for each in found.subplans)
        found = replace(found, inputs=tuple(below), subplans=tuple(subplans))
        if type(node) is n.Scan:
            if node.slot in resumed or (node.condition == TRUE and found.per_examined):
                rows = found.rows if node.slot in resumed else found.examined
                found = replace(found, per_examined={}, rows=rows)
            resumed.update([] if node.slot is None else [node.slot])
        examined = found.examined * left if below else found.examined
        return replace(found, rows=found.rows * left, examined=examined)

    def _ahead_of_condition(self, node: n.FilterConsumer, consumer: Operator) -> Operator:
        """A scan may test some of its filters first. Its condition then moves above them."""
        scan, (tested,) = below_filters(node), consumer.inputs
        ahead = sum(type(each) is n.FilterConsumer for each in descendants(node))
        if type(scan) is not n.Scan or ahead > scan.filters_first or not tested.per_examined:
            return consumer
        if tested.inputs:
            (below,) = tested.inputs
        else:
            below = replace(tested, rows=tested.examined, per_examined={})
            steps = tested.per_examined
            tested = above(below, next(self._numbers), Kind.COMPUTE, "Filter", per_examined=steps)
        first = replace(consumer, inputs=(below,), rows=below.rows * (consumer.matching or 0))
        return replace(tested, inputs=(first,), rows=consumer.rows)

    def _filter_node(self, node: n.FilterNode, below: Operator, kind: Kind, **own: Any) -> Operator:
        own |= {"keys": len(node.keys), "text_keys": sum(part.type.is_text for part in node.keys)}
        return filter_node(below, next(self._numbers), kind, filter=node.spec.cond, **own)

    def _filter(self, producer: n.FilterProducer, source: Operator, pruning: Pruning) -> FilterWork:
        """Where a filter is sized from an estimate, that is the server's own."""
        spec = self._planning.filters[producer.spec.cond]
        misjudged = self._misjudged.get(below_filters(producer).number, 1.0)
        spec = replace(
            spec,
            producers=self._target.processes_at(source.site),
            estimated_rows=spec.estimated_rows * misjudged,
        )
        keys = min(pruning.keys[spec.cond], max(source.rows, 1))
        # At best the keys are consecutive numbers, of which a strategy may make an exact filter.
        span = pruning.table_keys(producer) if self._passing_case == LOW else None
        return FilterWork(spec, keys, span)

    def _renumbered(self, operator: Operator) -> Operator:
        """A step that makes filters scans a table that the plan itself scans too."""
        if operator.number < self._first_free_number:
            operator = replace(operator, number=next(self._numbers))
        return map_below(operator, self._renumbered)


def _run_once(roots: Sequence[Operator], target: Target) -> Iterator[Operator]:
    for root in roots:
        if root.loops <= target.processes:
            yield root
            pending = [root]
            while pending:
                yield from _run_once((operator := pending.pop()).subplans, target)
                pending += operator.inputs
