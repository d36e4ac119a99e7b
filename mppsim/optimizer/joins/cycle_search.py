"""Ordering joins that form a cycle and multiply rows.

Any order of pairwise joins makes all the open paths of the cycle, which may be far more than the
rows of its inputs and of its result. This search also tries closing a triangle or a square in one
step, as `plan.cycles` describes. It reckons with busy keys, since they make most of the paths.
"""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from mppsim.optimizer.joins.graph import JoinGraph, Member, bits
from mppsim.optimizer.joins.search import Search, Tree
from mppsim.optimizer.planning import Planning
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import Closing


def has_cycle(graph: JoinGraph) -> bool:
    """By removing ears: relations whose shared classes are all in one other relation."""
    masks = [sum([member.relation for member in members]) for members in graph.classes]
    left = graph.everything
    while True:
        for at in bits(left):
            others = left & ~(1 << at)
            covering = others
            for mask in masks:
                covering &= mask if mask >> at & 1 and mask & others else others
            if covering:
                left = others
                break
        else:
            return left.bit_count() > 1


class _Path(NamedTuple):
    """An inner join that multiplies rows, seen from one of its inputs."""

    joined: Tree
    near: Tree
    far: Tree
    pairs: float

    def as_tree(self) -> Tree:
        return replace(self.joined, left=self.near, right=self.far)


class CycleSearch(Search):
    _tries_all = True

    def __init__(self, graph: JoinGraph, needed: set[int], planning: Planning) -> None:
        super().__init__(graph, needed, planning)
        self._skew = planning.skew
        self._is_forced = planning.settings.enable_intersect_join == "force"
        self._excess = cache(self._excess_of)
        self._returned = sum({graph.relation_of[id] for id in needed})
        self._never_failing = sum(  # the classes that `plan.cycles` lets close a cycle
            1 << number
            for number, members in enumerate(graph.classes)
            if not any(can_fail(member.expression) for member in members)
        )
        self._paths: dict[int, list[_Path]] = defaultdict(list)  # by their relations
        self._lengths: dict[tuple[int, int], float] = {}

    def _join(self, left: Tree, right: Tree) -> Tree | None:
        """The cheapest of joining the two, and of closing a cycle with paths in their place."""
        joined = super()._join(left, right)
        if joined is None or left.attaches or right.attaches or not left.classes & right.classes:
            return joined
        pairs = self._found(joined, left, right)
        joined.cost += pairs * self._costs.pair / self._costs.segments
        if self._is_forced or pairs > 2 * (left.rows + right.rows):
            ways_round = _Path(joined, left, right, pairs), _Path(joined, right, left, pairs)
            self._paths[joined.relations] += ways_round
        best = None if self._is_forced else joined
        for one, other in ((left, right), (right, left)):
            for path in self._paths[one.relations]:
                if best is None or path.near.cost + path.far.cost < best.cost:
                    best = self._closing(joined, path, other, best)
        return best or joined

    def _closing(self, joined: Tree, path: _Path, right: Tree, best: Tree | None) -> Tree | None:
        """The cheapest of `best` and the cycles that join the path with `right`."""
        _, near, far, _ = path
        to_near = near.classes & ~far.classes & right.classes & self._never_failing
        to_far = far.classes & ~near.classes & right.classes & self._never_failing
        if not (to_near and to_far):
            return best
        ways: list[tuple[float, _Path | None]] = []
        if best is None or near.cost + far.cost + right.cost < best.cost:
            steps = near.rows * min(self._usual_list(near, far), self._usual_list(near, right))
            ways.append((self._cost(joined, steps, near, far, right), None))
        for other in self._paths[right.relations]:
            at_near, at_far = other.near.classes, other.far.classes
            if to_near & at_near & ~at_far and to_far & at_far & ~at_near:
                steps = path.pairs + other.pairs
                ways.append((self._cost(joined, steps, near, far, other.near, other.far), other))
        cost, square = min(ways, key=lambda way: way[0], default=(math.inf, None))
        if best is not None and best.cost <= cost:
            return best
        right, closes = (square.as_tree(), Closing.SQUARE) if square else (right, Closing.TRIANGLE)
        return replace(joined, left=path.as_tree(), right=right, cost=cost, closes=closes)

    def _cost(self, joined: Tree, steps: float, first: Tree, *others: Tree) -> float:
        costs, prices = self._costs, self._costs.prices
        hashed = others[1]
        if len(others) == 2:  # a triangle may be divided by either key of its first input
            hashed = max(others, key=lambda tree: (tree.rows, tree.hashed_by == first.hashed_by))
        cost = first.cost + sum([tree.cost for tree in others])
        for tree in [tree for tree in others if tree is not hashed]:
            cost += costs.broadcast(tree.rows, tree.width) + costs.listing(tree.rows)
        for tree in (first, hashed):
            if tree.hashed_by <= 0 or tree.hashed_by & ~(first.classes & hashed.classes):
                cost += costs.redistribute(tree.rows, tree.width)
            cost += costs.listing(tree.rows) / costs.segments
        read = self._returned
        for needs, _, _ in self._graph.conditions:
            read |= needs if all(needs & ~tree.relations for tree in (first, *others)) else 0
        is_counted = not read & joined.relations & ~first.relations
        work = steps * prices.probe_dense_table
        if not is_counted:
            work += self._found(joined, first, *others) * costs.pair
        return cost + (work + joined.rows * prices.output_row) / costs.segments

    def _found(self, joined: Tree, *inputs: Tree) -> float:
        """The rows that agree on the keys, before the conditions between these inputs."""
        rows = joined.rows
        for needs, _, share in self._graph.conditions:
            if not needs & ~joined.relations and all(needs & ~tree.relations for tree in inputs):
                rows /= max(share, 1e-3)
        return rows

    def _usual_list(self, near: Tree, far: Tree) -> float:
        """Between the mean length and the mean for a near row, which busy keys dominate."""
        if (pair := (near.relations, far.relations)) not in self._lengths:
            even = 1.0
            for number in bits(near.classes & far.classes):
                one, other = self._graph.members(number, *pair)
                even *= self._estimator.match_chance(one.expression, other.expression)
            self._lengths[pair] = far.rows * math.sqrt(even * self._match_chance(near, far))
        return self._lengths[pair]

    def _class_chance(self, left: Tree, one: Member, right: Tree, other: Member) -> float:
        even = super()._class_chance(left, one, right, other)
        return even + math.sqrt(self._excess(one) * self._excess(other))

    def _excess_of(self, member: Member) -> float:
        node = self._graph.relations[member.relation.bit_length() - 1].node
        return self._skew.frequencies(node, [member.expression]).excess
