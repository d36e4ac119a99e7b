"""What the rows that go into and come out of a plan's joins say about their keys.

If a join of L and R rows finds P pairs, a pair of rows matches with the chance P / (L x R). A probe
row then has a partner with that chance times the build side's *distinct* keys, which no plan shows.
They are R if the key is unique, and otherwise only bounded.
"""

import math
from collections.abc import Iterable, Sequence

from mppsim.executor.context import Environment
from mppsim.optimizer.estimates.domains import Domain
from mppsim.optimizer.estimates.estimator import Estimator, thinned
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import JoinKind, Node, Phase
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import descendants, inputs
from mppsim.prediction.ancestry import Ancestry
from mppsim.prediction.occupancy import groups_among
from mppsim.server_plans.ranges import Range
from mppsim.server_plans.skeleton import KEY_BYTES, Skeleton

Key = frozenset[Expression]
_SLACK = 1.05  # totals are worked out from one process's rows
_NEARLY = 1.5
_FEWEST_REFERENCED = 0.02  # of the keys that a foreign key could have: five years of a calendar
_ONE_SIDED = {
    JoinKind.SEMI: (0, True),
    JoinKind.ANTI: (0, False),
    JoinKind.RIGHT_SEMI: (1, True),
    JoinKind.RIGHT_ANTI: (1, False),
}  # the input whose rows it returns, and whether those are the ones with a partner
_KEPT_SIDES = {
    JoinKind.LEFT: (0,),
    JoinKind.RIGHT: (1,),
    JoinKind.FULL: (0, 1),
    JoinKind.MARK: (0,),
}


class PlanKeys(Estimator):
    """Answers the optimizer with the likely figures. A node's *side* is 0 for the probe input."""

    def __init__(self, skeleton: Skeleton, root: Node, catalog: Catalog, env: Environment) -> None:
        super().__init__(catalog, env)
        self._skeleton = skeleton
        self.nodes = {node.number: node for node in descendants(root)}
        self._ancestry = Ancestry[Node](self.nodes.values(), inputs)
        self._homes: dict[Expression, Node] = {}  # where each column is made
        self._classes: dict[Expression, Expression] = {}  # a union-find of equal columns
        self._stored_keys: dict[Key, Range] = {}
        self._unique_keys: set[Key] = set()
        self._known_distinct: dict[tuple[int, Key], Range] = {}
        self._union_rows: dict[int, float] = {}
        for node in reversed(self.nodes.values()):
            self._learn(node)

    # What the optimizer asks.

    def table_rows(self, node: Node) -> float:
        if type(node) is n.Append:
            if node.number not in self._union_rows:
                self._union_rows[node.number] = sum(map(self.table_rows, node.inputs))
            return self._union_rows[node.number]
        operator = self._skeleton.operators.get(node.number)
        return max(operator.examined if operator and not operator.inputs else 0, node.rows)

    def groups(self, node: Node, key: Sequence[Expression]) -> float:
        return self.distinct(node, frozenset(key)).likely

    def key_match_chance(
        self, left: Node, left_key: Sequence[Expression], right: Node, key: Sequence[Expression]
    ) -> float:
        passing = self.passing(left, frozenset(left_key), right, frozenset(key))
        return passing.likely / self.groups(right, key)

    def width(self, columns: Iterable[Column]) -> float:
        return sum(self._skeleton.widths.get(column.id, KEY_BYTES) for column in columns)

    def _domain(self, expression: Expression) -> Domain:
        is_key = expression in self._homes
        return Domain(self.in_table(frozenset([expression])).likely if is_key else 1, 4)

    # The tree.

    def above(self, node: Node) -> list[Node]:
        """The node as the plan has it, without filters, and then its ancestors."""
        return self._ancestry.above(self.nodes[node.number])

    def meeting(self, one: Node, other: Node) -> tuple[n.Join, int] | None:
        """The lowest node above both, if it is a join, and the side of `one`."""
        join = next(self._ancestry.common(self.nodes[one.number], other))
        if type(join) is not n.Join:
            return None
        return join, int(any(each.number == join.right.number for each in self.above(one)))

    def classes(self, key: Iterable[Expression]) -> Key:
        """The equivalence classes of a key's columns, under the joins' equalities."""
        return frozenset(map(self._class, key))

    # Bounds.

    def passing(self, target: Node, target_key: Key, source: Node, source_key: Key) -> Range:
        """The share of the target's rows whose key is in the source, if the rows that reach the
        join between them are typical."""
        keys, met = self.distinct(source, source_key), self.meeting(target, source)
        if met is None or self.classes(_key(*met)) != self.classes(target_key):
            # No join shows how this key matches: expect the keys that the source has lost to tell.
            likely = min(keys.likely / self.in_table(source_key).likely, 1)
            return Range(likely * _FEWEST_REFERENCED, likely, 1)
        join, side = met
        matched = self.matched(join, side)
        if self.is_direct(target_key, source, join, side):
            return matched
        found = keys.times(self._chance(join))
        most = keys.over(self.distinct(target, target_key))
        likely = min(found.likely, most.likely)
        return Range(min(found.low, most.low, likely), likely, found.high).within(0, 1)

    def is_direct(self, target_key: Key, source: Node, join: n.Join, side: int) -> bool:
        """Whether a filter tests the join's own key against all the rows of its other input."""
        is_whole = self.surviving(source, join) == 1
        return is_whole and self._made_from(_key(join, side), target_key)

    def surviving(self, node: Node, join: n.Join) -> float:
        """The share of a node's rows that reach a join above it."""
        share, below = 1.0, node
        for parent in self.above(node)[1:]:
            if parent.number == join.number:
                break
            if type(parent) is n.Join:
                share *= self._kept(parent, int(parent.right.number == below.number)).likely
            elif type(parent) is n.Filter:
                share *= min(parent.rows / below.rows, 1)
            below = parent
        return share

    def matched(self, join: n.Join, side: int) -> Range:
        """The share of that side's rows that have a partner."""
        own, other = inputs(join)[side], inputs(join)[1 - side]
        if join.kind in _ONE_SIDED and _ONE_SIDED[join.kind][0] == side:
            return self._pairs(join).times(1 / own.rows).within(0, 1)
        share = self.distinct(other, _key(join, 1 - side)).times(self._chance(join))
        most = 1 if join.kind in _ONE_SIDED else self._pairs(join).high / own.rows
        return share.within(0, min(most, 1))

    def distinct(self, node: Node, key: Key) -> Range:
        node = self.nodes[node.number]
        if (node.number, key) not in self._known_distinct:
            found = self._count(node, key).within(1, node.rows) if key else Range.exactly(1)
            self._known_distinct[node.number, key] = found
        return self._known_distinct[node.number, key]

    def _count(self, node: Node, key: Key) -> Range:
        if any(self._homes.get(part) is node for part in key):
            stored = self.in_table(key)
            if key in self._unique_keys:
                return Range(node.rows * stored.low / stored.high, *[node.rows] * 2)
            rows = self.table_rows(node)
            return thinned_range(stored, rows, Range.exactly(node.rows / rows))
        if type(node) is n.Join:
            sides = [self._count_after_join(node, side, key) for side in (0, 1)]
            return sides[0].times(sides[1])._replace(low=max(each.low for each in sides))
        if _is_grouped_by(node, key):
            return Range.exactly(node.rows)
        (below,) = inputs(node)
        kept = node.rows / below.rows if type(node) in (n.Filter, n.Limit) else 1
        return thinned_range(self.distinct(below, key), below.rows, Range.exactly(kept))

    def _count_after_join(self, join: n.Join, side: int, key: Key) -> Range:
        below = inputs(join)[side]
        ids = self.column_ids(below)
        part = frozenset(each for each in key if type(each) is Column and each.id in ids)
        distinct, kept = self.distinct(below, part), self._kept(join, side)
        if part and part == _key(join, side):
            return distinct.times(kept).within(1, math.inf)
        return thinned_range(distinct, below.rows, kept).within(1, math.inf)

    def _kept(self, join: n.Join, side: int) -> Range:
        """The share of that side's rows that the join returns."""
        most = min(join.rows / inputs(join)[side].rows, 1)
        if join.kind in _ONE_SIDED or side in _KEPT_SIDES.get(join.kind, ()):
            return Range.exactly(most)
        if not join.keys:
            return Range(most * _FEWEST_REFERENCED, most, most)
        return self.matched(join, side).within(0, most)

    def _pairs(self, join: n.Join) -> Range:
        """The pairs of rows with equal keys. A semi or anti join finds at most one for each row."""
        operator = self._skeleton.operators[join.number]
        rejected = max(operator.examined - operator.rows, 0)  # by the join's other conditions
        if join.kind in _ONE_SIDED:
            side, returns_matched = _ONE_SIDED[join.kind]
            found = operator.rows if returns_matched else operator.inputs[side].rows - operator.rows
            return Range(found, found + rejected / 2, found + rejected).within(0.5, math.inf)
        unmatched = sum(operator.inputs[side].rows for side in _KEPT_SIDES.get(join.kind, ()))
        most = operator.rows + rejected
        return Range(most - min(unmatched, operator.rows), most, most).within(0.5, math.inf)

    def _chance(self, join: n.Join) -> Range:
        if join.kind not in _ONE_SIDED:
            return self._pairs(join).times(1 / join.left.rows / join.right.rows)
        side = _ONE_SIDED[join.kind][0]
        keys = self.distinct(inputs(join)[1 - side], _key(join, 1 - side))
        return self.matched(join, side).over(keys)

    # Learning from each node.

    def _learn(self, node: Node) -> None:
        if isinstance(node, (n.Scan, n.SharedScan, n.Append, n.Project)):
            for column in node.columns:
                self._homes.setdefault(column, node)
        if type(node) is n.Append:
            for sources in node.sources:
                for column, source in zip(node.columns, sources, strict=True):
                    self._classes[self._class(source)] = self._class(column)
        if type(node) is n.Join and node.keys:
            for pair in node.keys:
                self._classes[self._class(pair.left)] = self._class(pair.right)
            self._learn_keys(node)

    def _learn_keys(self, join: n.Join) -> None:
        """A key is taken to be unique where the join's rows allow it, in the table that is the
        smaller one, or whose size explains how seldom two rows match."""
        sides, keys, pairs = inputs(join), [_key(join, 0), _key(join, 1)], self._pairs(join).likely
        homes = [max((self._homes[part] for part in key), key=self.table_rows) for key in keys]
        sizes = list(map(self.table_rows, homes))
        values = min(sizes) if join.kind in _ONE_SIDED else sides[0].rows * sides[1].rows / pairs
        repeats = [max(side.rows / home.rows, 1) for side, home in zip(sides, homes, strict=True)]
        may_be = [pairs <= sides[1 - at].rows * repeats[at] * _SLACK for at in (0, 1)]
        for at, (key, rows) in enumerate(zip(keys, sizes, strict=True)):
            is_certain = at == 1 and join.number in self._skeleton.unique_builds
            is_certain = is_certain and _is_only_scanned(sides[1])
            is_explained = rows / _NEARLY <= values <= rows * _NEARLY
            is_likely = is_explained or rows <= sizes[1 - at] or not may_be[1 - at]
            likely = max(groups_among(rows, values), 1)
            if is_certain or (may_be[at] and is_likely):
                low = rows if is_certain or is_explained else max(likely, rows / _NEARLY)
                self._stored_keys[key] = Range(low, rows, rows)
                self._unique_keys.add(key)
            else:
                distinct = Range(likely * _FEWEST_REFERENCED, likely, values * _NEARLY)
                self._stored_keys.setdefault(key, distinct.within(1, rows))

    def in_table(self, key: Key) -> Range:
        """Its distinct values in its table. If no join has the key, only the table's size tells."""
        if key in self._stored_keys:
            return self._stored_keys[key]
        rows = max(self.table_rows(self._homes[part]) for part in key)
        parts = [self._stored_keys.get(frozenset([part])) for part in key]
        likely = math.prod(part.likely if part else math.sqrt(rows) for part in parts)
        low = max((part.low for part in parts if part), default=1)
        return Range(low, likely, rows).within(1, rows)

    def _made_from(self, key: Key, below: Key) -> bool:
        """Whether they are the same columns, but for the renaming at an Append."""
        homes = {self._homes[part].number for part in key}
        return all(any(a.number in homes for a in self.above(self._homes[part])) for part in below)

    def _class(self, column: Expression) -> Expression:
        while (other := self._classes.get(column, column)) != column:
            column = other
        return column


def thinned_range(distinct: Range, rows: float, kept: Range) -> Range:
    """The keys left in a share of the rows: fewest if a key's rows stay or go together, likely as
    if by chance, and most if every row that is left has another key."""
    return Range(
        distinct.low * min(kept.low, 1),
        thinned(distinct.likely, rows, rows * kept.likely),
        min(distinct.high, max(rows * kept.high, 1)),
    )


def _key(join: n.Join, side: int) -> Key:
    return frozenset(pair.right if side else pair.left for pair in join.keys)


def _is_only_scanned(node: Node) -> bool:
    return not any(type(each) in (n.Aggregate, n.Sort, n.Limit) for each in descendants(node))


def _is_grouped_by(node: Node, key: Key) -> bool:
    return type(node) is n.Aggregate and node.phase is not Phase.PARTIAL and key >= set(node.keys)
