"""Ordering joins that form a cycle and multiply rows.

Any order of pairwise joins makes all the open paths of the cycle, which may be far more than the
rows of its inputs and of its result. This search also tries closing a triangle or a square in one
step, as `plan.cycles` describes. It reckons with busy keys, since they make most of the paths.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from mppsim.optimizer.joins.graph import JoinGraph, Member, bits
from mppsim.optimizer.joins.search import Search, Tree
from mppsim.optimizer.planning import Planning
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


class CycleSearch(Search):
    _tries_all = True

    def __init__(self, graph: JoinGraph, needed: set[int], planning: Planning) -> None:
        super().__init__(graph, needed, planning)
        self._skew = planning.skew
        self._is_forced = planning.settings.enable_intersect_join == "force"
        self._excess = cache(self._excess_of)
        self._returned = sum({graph.relation_of[id] for id in needed})
        self._paths: dict[int, list[Tree]] = defaultdict(list)  # by their relations, each way round

    def _join(self, left: Tree, right: Tree) -> Tree | None:
        """The cheapest of joining the two, and of closing a cycle with paths in their place."""
        joined = super()._join(left, right)
        if joined is None or left.attaches or right.attaches or not left.classes & right.classes:
            return joined
        joined.cost += self._found(joined, left, right) * self._costs.pair / self._costs.segments
        ways = [*self._closings(joined, left, right), *self._closings(joined, right, left)]
        self._paths[joined.relations] += [joined, replace(joined, left=right, right=left)]
        return min(ways if ways and self._is_forced else [joined, *ways], key=lambda way: way.cost)

    def _closings(self, joined: Tree, left: Tree, right: Tree) -> Iterator[Tree]:
        for path in self._paths[left.relations]:
            near, far = _inputs(path)
            to_near, to_far = near.classes & ~far.classes, far.classes & ~near.classes
            if not (to_near & right.classes and to_far & right.classes):
                continue
            shorter = min(self._usual_list(near, far), self._usual_list(near, right))
            cost = self._cost(joined, near.rows * shorter, near, far, right)
            yield replace(joined, left=path, right=right, cost=cost, closes=Closing.TRIANGLE)
            for other in self._paths[right.relations]:
                other_near, other_far = _inputs(other)
                if (
                    to_near & other_near.classes & ~other_far.classes
                    and to_far & other_far.classes & ~other_near.classes
                ):
                    steps = self._pairs(near, far) + self._pairs(other_near, other_far)
                    cost = self._cost(joined, steps, near, far, other_near, other_far)
                    yield replace(joined, left=path, right=other, cost=cost, closes=Closing.SQUARE)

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

    def _pairs(self, one: Tree, other: Tree) -> float:
        return one.rows * other.rows * self._match_chance(one, other)

    def _usual_list(self, near: Tree, far: Tree) -> float:
        """Between the mean length and the mean for a near row, which busy keys dominate."""
        members = [self._members(number, near, far) for number in bits(near.classes & far.classes)]
        even = math.prod(
            [self._estimator.match_chance(a.expression, b.expression) for a, b in members]
        )
        return far.rows * math.sqrt(even * self._match_chance(near, far))

    def _class_chance(self, left: Tree, one: Member, right: Tree, other: Member) -> float:
        even = super()._class_chance(left, one, right, other)
        return even + math.sqrt(self._excess(one) * self._excess(other))

    def _excess_of(self, member: Member) -> float:
        node = self._graph.relations[member.relation.bit_length() - 1].node
        return self._skew.frequencies(node, [member.expression]).excess


def _inputs(path: Tree) -> tuple[Tree, Tree]:
    assert path.left is not None and path.right is not None
    return path.left, path.right
