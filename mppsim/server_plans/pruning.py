"""The share of its rows that each filter on a plan lets through: at least, likely or at most.

A filter removes rows for one or more *causes*: its source lacks their keys in the plan as it is, or
it has lost them to another filter. A cause thins every node from the consumer up to the join at
which the rows meet that cause's own node. One that reaches a scan twice counts once.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from mppsim.plan import nodes as n
from mppsim.plan.nodes import Node, Step
from mppsim.plan.tree import descendants, inputs, inputs_in_run_order
from mppsim.prediction.planning import below_filters
from mppsim.server_plans.keys import Key, PlanKeys, thinned_range
from mppsim.server_plans.ranges import LIKELY, Range

# Rows that never reach a join show nothing there. Their odds of a partner are taken to be within
# this factor of those that it saw.
_UNSEEN_ODDS = 3.0
_ESTIMATED_ODDS = 10.0  # in a plan without ANALYZE, for all rows
_USUAL_NULLS = 0.02  # in a key that has a partner wherever a join saw it
_ROUNDING = 0.01  # totals are worked out from one process's rows
_LEAST_SHARE = 1e-12


class _Cause(NamedTuple):
    share: float
    key: Key  # the classes of the columns by which it last removed rows


_Causes = dict[int, _Cause]  # by the number of the node that lacks the keys


class _Source(NamedTuple):
    node: Node
    key: Key
    causes: _Causes


class Pruning:
    """`case` is a position in a `Range` of passing shares. Nodes are known by their id()."""

    def __init__(
        self, steps: Sequence[Step], keys: PlanKeys, case: int, is_estimated: bool
    ) -> None:
        self.left: dict[int, float] = {}  # the share of a node's rows that the filters leave
        self.joins: dict[int, int | None] = {}  # of a consumer: where the rows would have gone
        self.keys: dict[int, float] = {}  # distinct ones, by the filter's number
        self._keys, self._case, self._is_estimated = keys, case, is_estimated
        self._sources: dict[int, _Source] = {}
        self._slots: dict[int, _Causes] = {}
        self._below: dict[int, set[int]] = {}
        for step in steps:
            self._visit(step.root)

    def table_keys(self, producer: n.FilterProducer) -> float:
        """How many different keys its source's table has."""
        return self._keys.in_table(frozenset(producer.keys)).likely

    def _visit(self, node: Node) -> _Causes:
        below = [self._visit(child) for child in inputs_in_run_order(node)]
        causes = below[0] if below else {}
        if type(node) is n.Join:
            causes = self._after_join(node, *below)
        elif type(node) is n.Append:
            causes = _of_union(node, below)
        elif type(node) is n.Scan and node.slot is not None:
            causes = self._slots.get(node.slot, {})
        elif type(node) is n.FilterProducer:
            self._produce(node, causes)
        elif type(node) is n.FilterConsumer:
            causes = self._consume(node, causes)
        if type(scan := below_filters(node)) is n.Scan and scan.slot is not None:
            self._slots[scan.slot] = causes
        self.left[id(node)] = _product(causes)
        return causes

    def _after_join(self, join: n.Join, right: _Causes, left: _Causes) -> _Causes:
        """What both sides have lost for one cause, the join loses once."""
        both = left | {at: min(each, left.get(at, each), key=_share) for at, each in right.items()}
        return {at: each for at, each in both.items() if at not in self._numbers(join.number)}

    def _produce(self, producer: n.FilterProducer, causes: _Causes) -> None:
        source = _Source(below_filters(producer), frozenset(producer.keys), causes)
        self._sources[producer.spec.cond] = source
        distinct = self._keys.distinct(source.node, source.key)[self._case] * self._more(source)
        self.keys[producer.spec.cond] = distinct * self._keys_left(source, causes)[self._case]

    def _consume(self, consumer: n.FilterConsumer, causes: _Causes) -> _Causes:
        source, target, key = (
            self._sources[consumer.spec.cond],
            below_filters(consumer),
            consumer.keys,
        )
        met = self._keys.meeting(target, source.node)
        self.joins[id(consumer)] = met and met[0].number
        passing = self._keys.passing(target, frozenset(key), source.node, source.key)
        passing = passing.times(self._more(source)).within(0, 1)
        seen, sample = 0.0, inputs(met[0])[met[1]].rows if met else math.inf
        if met and self._keys.is_direct(frozenset(key), source.node, *met):
            seen = self._seen(target, causes, *met)
        shares = {source.node.number: self._widened(passing, seen, sample)}
        # Leave out the causes that came to the source from this target: they remove nothing more.
        passed = {at: c for at, c in source.causes.items() if not self._overlap(at, target.number)}
        if (rows_left := _product(passed)) < 1:
            keys_left = self._widened(self._keys_left(source, passed), 0.0, math.inf)
            power = math.log(keys_left) / math.log(rows_left)
            shares |= {at: cause.share**power for at, cause in passed.items()}
        causes, classes = dict(causes), self._keys.classes(key)
        for at, share in shares.items():
            known = _product({other: c for other, c in causes.items() if self._overlap(at, other)})
            if share < known:
                own = causes[at].share if at in causes else 1.0
                causes[at] = _Cause(own * share / known, classes)
        return causes

    def _more(self, source: _Source) -> float:
        """How many times more keys an extra scan has for leaving the plan's condition out."""
        scan, planned = source.node, self._keys.nodes[source.node.number]
        if type(scan) is n.Scan and type(planned) is n.Scan and scan.condition != planned.condition:
            keys = self._keys.distinct(scan, source.key)
            return self._keys.in_table(source.key).likely / keys.likely
        return 1.0

    def _keys_left(self, source: _Source, causes: _Causes) -> Range:
        """The share of its distinct keys that a source keeps."""
        classes = self._keys.classes(source.key)
        by_key = _product({at: cause for at, cause in causes.items() if cause.key == classes})
        by_others = Range.exactly(_product(causes) / by_key)
        rows = self._keys.nodes[source.node.number].rows
        # The fewer the keys, the more rows each has, and the likelier one of those is left.
        low, likely, high = self._keys.distinct(source.node, source.key)
        left = thinned_range(Range(high, likely, low), rows, by_others)
        return Range(left.low / high, left.likely / likely, left.high / low).times(by_key)

    def _seen(self, target: Node, causes: _Causes, join: n.Join, side: int) -> float:
        """How far the rows that a consumer tests are those that its join saw in the plan."""
        within = self._numbers((join.right if side else join.left).number)
        on_the_way = _product({at: cause for at, cause in causes.items() if at in within})
        reaching = max(self._keys.surviving(target, join), _LEAST_SHARE) / on_the_way
        seen = min(reaching, 1 / reaching) * _product(causes) / on_the_way
        for below, above in itertools.pairwise(self._keys.above(target)):
            if type(above) is n.Append and above.number in within:  # the join saw all branches
                seen *= min(below.rows / above.rows, 1)
        return seen

    def _widened(self, passing: Range, seen: float, sample: float) -> float:
        """`sample`: how many rows the join saw. A few say little about the others."""
        share, direction = min(passing[self._case], 1), self._case - LIKELY
        unseen = share + 2 / (sample + 2) * (-share, 0, 1 - share)[self._case]
        unseen *= 1 - _USUAL_NULLS * (direction < 0)
        odds = (_ESTIMATED_ODDS if self._is_estimated else _UNSEEN_ODDS) ** direction
        unseen = unseen * odds / (1 - unseen + unseen * odds)
        share += (unseen - share) * (1 if self._is_estimated else 1 - seen)
        return min(max(share * (1 + direction * _ROUNDING), _LEAST_SHARE), 1)

    def _overlap(self, one: int, other: int) -> bool:
        return one in self._numbers(other) or other in self._numbers(one)

    def _numbers(self, number: int) -> set[int]:
        """The numbers of a node and of all below it."""
        if number not in self._below:
            self._below[number] = {each.number for each in descendants(self._keys.nodes[number])}
        return self._below[number]


def _of_union(union: n.Append, branches: list[_Causes]) -> _Causes:
    total = sum(branch.rows for branch in union.inputs)
    united = {at: cause._replace(share=1.0) for each in branches for at, cause in each.items()}
    for branch, causes in zip(union.inputs, branches, strict=True):
        for at, cause in causes.items():
            lost = (1 - cause.share) * branch.rows / total
            united[at] = cause._replace(share=max(united[at].share - lost, _LEAST_SHARE))
    return united


def _product(causes: _Causes) -> float:
    return max(math.prod(map(_share, causes.values())), 1e-300)


def _share(cause: _Cause) -> float:
    return cause.share
