"""Busy keys, and what they do to the size of a join.

The estimator takes a key's values to be equally frequent. If they are not, a join of two inputs
with repeated keys may be thousands of times larger than it says. Here the tables' samples give a
pessimistic size, by assuming that the same keys are busy on both sides. It decides only whether
to guard against a blow-up, which costs little if none comes.
"""

import math
from collections.abc import Sequence

from mppsim.optimizer.arms import keys_of_arms
from mppsim.optimizer.estimates.estimator import MOST_ROWS, Estimator
from mppsim.optimizer.estimates.frequencies import EVEN, Frequencies, sampled_frequencies
from mppsim.optimizer.memo import NodeMemo
from mppsim.optimizer.rules.common.logic import columns_of
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Call, Column, Expression, by_id
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import LEFT_ONLY, RIGHT_ONLY, inputs, value_rows

_FEWEST_PAIRS = 50_000  # fewer take less time than one more motion
_CHOICES = ("least", "greatest", "coalesce", "case")
_PAIRING = frozenset(JoinKind) - {*LEFT_ONLY, *RIGHT_ONLY, JoinKind.SINGLE}
_KEEPING_ROWS = (n.Filter, n.Project, n.Motion)


class Skew:
    """For nodes that the estimator has annotated."""

    def __init__(self, catalog: Catalog, estimator: Estimator) -> None:
        self._catalog = catalog
        self._estimator = estimator
        self.rows = NodeMemo(self._rows)
        self.pairs = NodeMemo(self._pairs)
        # Each reader of a CTE leads to the same nodes, so a chain of CTEs would double the work.
        self._by_key = NodeMemo[dict[tuple[Column, ...], Frequencies]](lambda _: {})

    def blows_up(self, join: n.Join) -> bool:
        """Whether it may have far more pairs with equal keys than rows, and enough to matter."""
        if self._has_unique_key(join):
            return False
        return self.pairs(join) >= _FEWEST_PAIRS and self.multiplies(join, 2.0)

    def multiplies(self, join: n.Join, times: float) -> bool:
        """Whether the pairs with equal keys may outnumber both inputs' rows so many times."""
        return self.pairs(join) > times * (self.rows(join.left) + self.rows(join.right))

    def frequencies(self, node: Node, key: Sequence[Expression]) -> Frequencies:
        columns = [_underlying_column(part) for part in key]
        known = [column for column in columns if column is not None]
        if not key or len(known) < len(key):
            return EVEN
        by_key = self._by_key(node)
        if (found := by_key.get(tuple(known))) is None:
            found = by_key[tuple(known)] = self._of_columns(node, known)
        return found if known == list(key) else Frequencies(found.excess)

    def _has_unique_key(self, join: n.Join) -> bool:
        """A quick test for the commonest join: one input is a table, joined by its primary key."""
        for key in join.keys:
            for side, part in ((join.right, key.right), (join.left, key.left)):
                while type(side) in _KEEPING_ROWS:
                    side = inputs(side)[0]
                if type(side) is n.Scan and self._estimator.is_unique(part):
                    return True
        return False

    def _pairs(self, join: Node) -> float:
        """Those that agree on the keys, before any other condition is tested."""
        assert type(join) is n.Join
        if join.closes:
            return join.rows  # the search for cycles has reckoned with busy keys
        arms = (
            ()
            if join.keys
            else keys_of_arms(join.condition, self._estimator.column_ids(join.right))
        )
        chance = sum([self._chance(join.left, join.right, keys) for keys in arms or [join.keys]])
        return self.rows(join.left) * self.rows(join.right) * min(chance, 1.0)

    def _chance(self, left: Node, right: Node, keys: Sequence[n.JoinKey]) -> float:
        one, other = [key.left for key in keys], [key.right for key in keys]
        chance = self._estimator.key_match_chance(left, one, right, other)
        if excess := self.frequencies(right, other).excess:
            # The most that uneven frequencies can add, by the Cauchy-Schwarz inequality.
            chance += math.sqrt(excess * self.frequencies(left, one).excess)
        return chance

    def _rows(self, node: Node) -> float:
        if type(node) is n.Join and node.kind in _PAIRING and not self._has_unique_key(node):
            meets = 1.0 if node.condition == TRUE else self._estimator.selectivity(node.condition)
            return min(max(node.rows, self.pairs(node) * meets), MOST_ROWS)
        below = inputs(node)
        if not below:
            return node.rows
        if type(node) is n.Join and node.kind not in _PAIRING:
            below = (node.right if node.kind in RIGHT_ONLY else node.left,)
        growth = max([self.rows(each) / max(each.rows, 1.0) for each in below])
        if type(node) is n.Aggregate and growth > 1:
            return max(node.rows, min(node.rows * growth, self._estimator.combinations(node.keys)))
        return node.rows * growth

    def _of_columns(self, node: Node, key: Sequence[Column]) -> Frequencies:
        if type(node) is n.Scan:
            return self._sampled(node, key)
        if type(node) is n.Join:
            return self._after_join(node, key)
        if not self._estimator.column_ids(node).issuperset([column.id for column in key]):
            return EVEN
        if type(node) is n.Aggregate:
            if set(node.keys) <= set(key):
                return EVEN
            return Frequencies(self._of_columns(node.input, key).excess)
        below = [self._estimator.shares[node.share]] if type(node) is n.SharedScan else inputs(node)
        keys: list[Sequence[Expression]] = [key]
        if isinstance(node, (n.Project, n.Append, n.SharedScan)):
            renamings = [by_id(node.columns, values) for values in value_rows(node)]
            keys = [[renaming[column.id] for column in key] for renaming in renamings]
        return max(map(self.frequencies, below, keys), key=_unevenness, default=EVEN)

    def _after_join(self, join: n.Join, key: Sequence[Column]) -> Frequencies:
        left_ids, right_ids = map(self._estimator.column_ids, inputs(join))
        on_left = [column for column in key if column.id in left_ids]
        on_right = [column for column in key if column.id in right_ids]
        if on_left and on_right:
            even = [1 / self._estimator.domain(column).size for column in key]
            excesses = [self._after_join(join, [column]).excess for column in key]
            return Frequencies(
                math.prod(map(sum, zip(even, excesses, strict=True))) - math.prod(even)
            )
        if len(on_left) + len(on_right) < len(key):
            return EVEN
        side, other = (join.left, join.right) if on_left else (join.right, join.left)
        own = self._of_columns(side, key)
        # A key that is unique in its table is now as busy as it is in the rows that it met.
        equal = dict((k.left, k.right) if on_left else (k.right, k.left) for k in join.keys)
        if join.kind in LEFT_ONLY | RIGHT_ONLY or not all(column in equal for column in key):
            return own
        return max(own, self.frequencies(other, [equal[c] for c in key]), key=_unevenness)

    def _sampled(self, scan: n.Scan, key: Sequence[Column]) -> Frequencies:
        stored = by_id(scan.columns, scan.positions)
        positions = tuple([stored.get(column.id, -1) for column in key])
        return sampled_frequencies(self._catalog.statistics(scan.table), positions, key)


def _unevenness(frequencies: Frequencies) -> tuple[float, int]:
    return frequencies.excess, len(frequencies.busiest)


def _underlying_column(part: Expression) -> Column | None:
    """A function of one column is at least as skewed, and a choice of columns about as skewed."""
    if type(part) is not Call:
        return part if type(part) is Column else None
    columns = list(dict.fromkeys(columns_of(part)))
    return columns[-1] if len(columns) == 1 or (columns and part.function in _CHOICES) else None
