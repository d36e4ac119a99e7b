"""Finding a cheap join tree: greedily while there are many relations, then exactly."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from msgspec.structs import replace

from mppsim.optimizer.arms import keys_of_arms
from mppsim.optimizer.estimates.estimator import MOST_ROWS
from mppsim.optimizer.joins.graph import JoinGraph, Member, Relation, bits
from mppsim.optimizer.placement import Where
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.extract_join_keys import as_key
from mppsim.plan.expressions import Column, Expression, columns_in
from mppsim.plan.interrupts import check_interrupt
from mppsim.plan.nodes import Closing, JoinKind, Node
from mppsim.plan.tree import LEFT_ONLY, columns_read, outputs_among

# Trying every tree over six subtrees weighs at most 301 joins; each one more triples that.
_MOST_SUBTREES_TO_ENUMERATE = 6
_MOSTLY_UNUSED = 8  # times as many keys as another table refers to
_KEY_BYTES = 4.0
_REPLICATED = -1


@dataclass(slots=True)
class Tree:
    relations: int
    rows: float
    width: float
    classes: int  # those with a member here
    neighbours: int  # the relations that share a class or a condition with these
    hashed_by: int  # classes; 0 if none, or _REPLICATED
    cost: float = 0.0
    left: "Tree | None" = None
    right: "Tree | None" = None
    attaches: Relation | None = None  # if this is one relation, and not joined by an inner join
    closes: Closing | None = None


class Search:
    _tries_all = False  # whether a join may cost less than its inputs would alone

    def __init__(self, graph: JoinGraph, needed: set[int], planning: Planning) -> None:
        self._graph = graph
        self._estimator = planning.estimator
        self._placements = planning.placements
        self._costs = planning.costs
        self._hashes_arms = planning.settings.enable_or_join
        self._keys: list[dict[int, Expression]] = [{} for _ in graph.relations]  # by class
        for number, members in enumerate(graph.classes):
            for member in members:
                self._keys[member.relation.bit_length() - 1][number] = member.expression
        self._leaves = [self._leaf(index, needed) for index in range(len(graph.relations))]
        self._composite = self._composite_corrections()
        self._rows: dict[int, float] = {}
        self._growth = {
            leaf.relations: self._growth_by(leaf.attaches) for leaf in self._leaves if leaf.attaches
        }

    def best_tree(self) -> Tree:
        return self._join_all(partial(min, key=_greedy_rank), _MOST_SUBTREES_TO_ENUMERATE)

    def random_tree(self, random: Random) -> Tree:
        """Bushy, and without cross products if it can be."""
        return self._join_all(random.choice)

    def leaves_first(self, kept: set[int]) -> Tree:
        """Each join takes in a subtree of which nothing but the join's key is needed any more, if
        there is one. Grouped by that key, it cannot multiply the rows of the other input."""
        graph = self._graph
        reads = [(needs, columns_in(condition)) for needs, condition, _ in graph.conditions]
        for at, (_, attached_by, requires) in enumerate(graph.relations):
            if attached_by is not None:
                reads.append((requires | 1 << at, columns_read(attached_by)))
        equalities = [
            (sum([m.relation for m in members]), [m.expression for m in members])
            for members in graph.classes
        ]

        def is_leaf(tree: Tree, other: Tree) -> bool:
            outside = ~(tree.relations | other.relations)
            later = kept.union(*[columns for needs, columns in reads if needs & outside])
            for number, (relations, members) in enumerate(equalities):
                if other.classes >> number & 1:  # the other input has these values too
                    later -= {member.id for member in members if type(member) is Column}
                elif relations & tree.relations and relations & outside:
                    return False
            nodes = [graph.relations[at].node for at in bits(tree.relations)]
            return all(later.isdisjoint(self._estimator.column_ids(node)) for node in nodes)

        def rank(joined: Tree) -> tuple[bool, float]:
            left, right = joined.left, joined.right
            assert left is not None and right is not None
            return not (is_leaf(left, right) or is_leaf(right, left)), _greedy_rank(joined)

        return self._join_all(partial(min, key=rank))

    def _join_all(self, choose: Callable[[list[Tree]], Tree], most_enumerated: int = 0) -> Tree:
        """Make one chosen join at a time, until few enough subtrees are left to try every tree."""
        trees = self._leaves
        joins: dict[tuple[int, int], Tree | None] = {}
        while len(trees) > 1:
            if len(trees) <= most_enumerated and (best := self._enumerate(trees)):
                return best
            joined = choose(self._possible_joins(trees, joins))
            trees = [joined, *(tree for tree in trees if not tree.relations & joined.relations)]
        return trees[0]

    def _possible_joins(
        self, trees: list[Tree], known: dict[tuple[int, int], Tree | None]
    ) -> list[Tree]:
        """Of connected pairs, or failing that of all."""
        for any_pair in (False, True):
            candidates = []
            for one, other in itertools.combinations(trees, 2):
                check_interrupt()
                if any_pair or one.neighbours & other.relations:
                    pair = (one.relations, other.relations)
                    if pair not in known:
                        known[pair] = self._join(one, other)
                    if (joined := known[pair]) is not None:
                        candidates.append(joined)
            if candidates:
                break
        return candidates

    def _enumerate(self, trees: list[Tree]) -> Tree | None:
        """The best tree without cross products, by dynamic programming over subsets."""
        best: list[Tree | None] = [None] * (1 << len(trees))
        for index, tree in enumerate(trees):
            best[1 << index] = tree
        for subset in range(3, len(best)):
            rest = part = subset & (subset - 1)  # leaving the lowest out sees each split once
            cheapest = best[subset]
            while part:
                one, other = best[part], best[subset ^ part]
                part = (part - 1) & rest
                if one is None or other is None or not one.neighbours & other.relations:
                    continue
                if cheapest is None or self._tries_all or one.cost + other.cost < cheapest.cost:
                    joined = self._join(one, other)
                    if joined is not None and (cheapest is None or joined.cost < cheapest.cost):
                        cheapest = joined
            best[subset] = cheapest
        return best[-1]

    def _join(self, left: Tree, right: Tree) -> Tree | None:
        if left.attaches is not None:
            left, right = right, left
        attaches = right.attaches
        if left.attaches is not None or (attaches and attaches.requires & ~left.relations):
            return None
        relations = left.relations | right.relations
        rows = self._rows.get(relations)
        if rows is None:
            rows = self._rows[relations] = max(1.0, self._joined_rows(left, right))
        kind = attaches.attached_by.kind if attaches and attaches.attached_by else JoinKind.INNER
        cost, hashed_by = self._join_cost(left, right, kind, rows)
        output = rows * self._costs.prices.output_row / self._costs.segments
        return Tree(
            relations,
            rows,
            left.width if kind in LEFT_ONLY else left.width + right.width - _KEY_BYTES,
            left.classes if attaches else left.classes | right.classes,
            (left.neighbours | right.neighbours) & ~relations,
            hashed_by,
            left.cost + right.cost + cost + output,
            left,
            right,
        )

    def _joined_rows(self, left: Tree, right: Tree) -> float:
        if right.attaches is not None:
            rows = left.rows * self._growth[right.relations]
        else:
            rows = left.rows * right.rows * self._match_chance(left, right)
        relations = left.relations | right.relations
        for needs, _, share in self._graph.conditions:
            if not (needs & ~relations or applied_in(left, needs) or applied_in(right, needs)):
                rows *= share
        return min(rows, MOST_ROWS)

    def _match_chance(self, left: Tree, right: Tree) -> float:
        shared, chance = left.classes & right.classes, 1.0
        for number in bits(shared):
            one, other = self._graph.members(number, left.relations, right.relations)
            chance *= self._class_chance(left, one, right, other)
        if shared & (shared - 1):
            corrections = (
                factor
                for pair, factor in self._composite
                if pair & left.relations and pair & right.relations
            )
            chance *= max(corrections, default=1.0)
        return min(chance, 1.0)

    def _class_chance(self, left: Tree, one: Member, right: Tree, other: Member) -> float:
        return max(
            self._estimator.match_chance(one.expression, other.expression),
            self._chance_if_contained(left, one, other),
            self._chance_if_contained(right, other, one),
        )

    def _chance_if_contained(self, tree: Tree, own: Member, other: Member) -> float:
        """Of a calendar that joins alone have thinned, what is left is likely the part in use.

        Where its own condition thins it, the sample has shown which part that is.
        """
        if tree.left is None:
            return 0.0
        size, used = (self._estimator.domain(each.expression).size for each in (own, other))
        if size < _MOSTLY_UNUSED * used or self._leaves[own.relation.bit_length() - 1].rows < size:
            return 0.0
        return 1 / max(used, tree.rows)

    def _join_cost(self, left: Tree, right: Tree, kind: JoinKind, rows: float) -> tuple[float, int]:
        """A quick forecast of what `motions.joins` will choose, and how that leaves the rows."""
        costs = self._costs
        shared = left.classes & right.classes
        swaps = right.rows > left.rows and kind is not JoinKind.MARK
        probe, build = (right, left) if swaps else (left, right)
        if not shared and not (right.attaches and _has_keys(right.attaches)):
            pairs = costs.comparing(probe.rows * build.rows)
            if self._has_other_keys(left, right):
                pairs = costs.join(probe.rows, build.rows, True)
            return pairs + costs.broadcast(build.rows, build.width), probe.hashed_by
        probe_rows = probe.rows
        if swaps or kind is JoinKind.INNER or kind is JoinKind.SEMI:
            probe_rows = costs.rows_after_filter(probe_rows, rows)
        if costs.segments == 1 or build.hashed_by == _REPLICATED:
            return costs.join(probe_rows, build.rows, True), probe.hashed_by
        probe_stays = probe.hashed_by > 0 and not probe.hashed_by & ~shared
        build_stays = build.hashed_by > 0 and not build.hashed_by & ~shared
        hashed_by = probe.hashed_by if probe_stays else build.hashed_by if build_stays else shared
        cost = costs.join(probe_rows, build.rows, False)
        if probe.hashed_by != hashed_by or not hashed_by:
            cost += costs.redistribute(probe_rows, probe.width)
        if build.hashed_by != hashed_by or not hashed_by:
            cost += costs.redistribute(build.rows, build.width)
        if costs.may_broadcast and (kind is JoinKind.INNER or not swaps):
            copied = costs.join(probe_rows, build.rows, True)
            copied += costs.broadcast(build.rows, build.width)
            if copied < cost:
                return copied, probe.hashed_by
        return cost, hashed_by

    def _has_other_keys(self, left: Tree, right: Tree) -> bool:
        """Whether a condition that is in no class can be hashed, as a null-safe one or an OR."""
        for needs, condition, _ in self._graph.conditions:
            own, other = needs & right.relations, needs & left.relations
            if own and other and own | other == needs:
                ids = self._graph.columns_from(condition, own)
                if as_key(condition, ids) or (self._hashes_arms and keys_of_arms(condition, ids)):
                    return True
        return False

    def _leaf(self, index: int, needed: set[int]) -> Tree:
        graph, mask = self._graph, 1 << index
        relation, keys = graph.relations[index], self._keys[index]
        neighbours = relation.requires
        for number in keys:
            neighbours |= sum(member.relation for member in graph.classes[number])
        for needs, _, _ in graph.conditions:
            neighbours |= needs if needs & mask else 0
        for at, other in enumerate(graph.relations):
            neighbours |= 1 << at if other.requires & mask else 0
        if relation.attached_by is not None:
            keys = self._classes_attached_on(relation)
        return Tree(
            mask,
            relation.node.rows,
            _KEY_BYTES + self._estimator.width(outputs_among(relation.node, needed)),
            sum(1 << number for number in keys),
            neighbours & ~mask,
            self._hashed_by(relation.node, keys),
            attaches=relation if relation.attached_by else None,
        )

    def _classes_attached_on(self, relation: Relation) -> dict[int, Expression]:
        assert relation.attached_by is not None
        return {
            number: key.right
            for key in relation.attached_by.keys
            for number, members in enumerate(self._graph.classes)
            if any(member.expression == key.left for member in members)
        }

    def _hashed_by(self, node: Node, keys: dict[int, Expression]) -> int:
        placement = self._placements(node)
        if placement.where is not Where.SPREAD:
            return _REPLICATED
        numbers = list(keys)
        return sum({1 << numbers[at] for at in placement.route(list(keys.values()))})

    def _composite_corrections(self) -> list[tuple[int, float]]:
        """For pairs of relations that share several classes: what independence leaves out."""
        corrections = []
        several = [index for index, keys in enumerate(self._keys) if len(keys) > 1]
        for one, other in itertools.combinations(several, 2):
            shared = self._keys[one].keys() & self._keys[other].keys()
            if len(shared) > 1:
                key, other_key = ([self._keys[at][c] for c in shared] for at in (one, other))
                node, other_node = (self._graph.relations[at].node for at in (one, other))
                chance = self._estimator.key_match_chance(node, key, other_node, other_key)
                independent = math.prod(map(self._estimator.match_chance, key, other_key))
                corrections.append((1 << one | 1 << other, chance / max(independent, 1e-300)))
        return corrections

    def _growth_by(self, relation: Relation) -> float:
        """The rows that attaching a relation leaves, for each one before."""
        assert relation.attached_by is not None
        required = [self._graph.relations[at].node for at in bits(relation.requires)]
        left = max(required, key=lambda node: node.rows)
        join = replace(relation.attached_by, left=left, right=relation.node)
        return self._estimator.annotate(join).rows / left.rows


def applied_in(tree: Tree, needs: int) -> bool:
    """Whether a condition is applied within a tree: at the first join that has all it reads."""
    return tree.left is not None and not needs & ~tree.relations


def _has_keys(relation: Relation) -> bool:
    return relation.attached_by is not None and bool(relation.attached_by.keys)


def _greedy_rank(joined: Tree) -> float:
    """Small results first, and of those the ones that shrink their larger input the most."""
    assert joined.left is not None and joined.right is not None
    return joined.rows * joined.rows / max(joined.left.rows, joined.right.rows)
