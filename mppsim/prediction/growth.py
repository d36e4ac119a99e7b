"""How many times more rows each node has on the target than it had here.

The estimator's ratio between the two sizes is the starting point. It is corrected where the run
shows the estimate to be wrong in kind, and each correction carries on to the nodes above.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import JoinKind, Node, Phase
from mppsim.plan.tree import RIGHT_ONLY, inputs
from mppsim.prediction.occupancy import draws_behind, groups_among, possible_groups
from mppsim.prediction.planning import TargetPlan

_RUNS_LIKELIHOOD = 0.8  # a guess: fact tables mostly have several rows for one event
_CORRELATED = 4  # keys that have so many times fewer groups than estimated are not independent


class Growth:
    """`learn` each node after its inputs."""

    def __init__(self, planned: TargetPlan) -> None:
        self._planned, self._estimated = planned, planned.growth
        self._corrections: dict[int, float] = {}  # by node
        self._of_shares: dict[int, float] = {}

    def __getitem__(self, node: Node) -> float:
        return self._estimated[node.number] * self._corrections.get(node.number, 1.0)

    def learn(self, node: Node, rows: Sequence[float], groups: float) -> None:
        """`rows`: of each input here. `groups`: of an aggregate here, over all processes."""
        if not self._planned.is_scaled:
            return
        below = [self._corrections.get(child.number, 1.0) for child in inputs(node)]
        correction = below[0] if below else 1.0
        match node:
            case n.Join():
                correction = self._of_join(node, below)
            case n.Aggregate() if node.phase is not Phase.FINAL:
                correction = self._of_groups(node, rows[0], groups) / self._estimated[node.number]
            case n.Append() if sum(rows):
                correction = sum(c * r for c, r in zip(below, rows, strict=True)) / sum(rows)
            case n.Limit() | n.Sort(limit=int()):
                correction = 1.0
            case n.Share():
                self._of_shares[node.share] = correction
            case n.SharedScan():
                correction = self._of_shares.get(node.share, 1.0)
        self._corrections[node.number] = correction

    def _of_join(self, join: n.Join, below: list[float]) -> float:
        if join.kind in RIGHT_ONLY:
            return below[1]
        if join.kind is not JoinKind.INNER:
            return below[0]
        left, right = self[join.left], self[join.right]
        if not join.keys:
            return math.prod(below)
        # Several columns have at least as many more values as the one that grows most.
        sides = ([key.left for key in join.keys], [key.right for key in join.keys])
        most = max(left * right / min(map(self._of_key, sides)), min(left, right))
        if below != [1.0, 1.0]:  # the keys' estimates do not know of the corrections
            most = min(most, max(left, right))
        return min(below[0], most / self._estimated[join.number])

    def _of_groups(self, node: n.Aggregate, rows: float, groups: float) -> float:
        """As if rows drew their keys at random, from as many as the run here suggests."""
        if not node.keys or not groups:
            return self._estimated[node.number]
        here = self._planned.estimates_here
        estimated = here.estimator.groups(here.nodes[node.input.number], node.keys)
        is_correlated = estimated > _CORRELATED * groups
        more = self._of_key(node.keys) if is_correlated else self._of_combinations(node.keys)
        possible, of_input = possible_groups(rows, groups), self[node.input]
        growth = groups_among(rows * of_input, possible * more) / groups
        if is_correlated or estimated <= possible:
            return growth
        # Either some keys are never used, or rows come in runs and a run draws only once.
        runs = draws_behind(groups, estimated)
        in_runs = groups_among(runs * of_input, estimated * more) / groups
        return float(in_runs**_RUNS_LIKELIHOOD * growth ** (1 - _RUNS_LIKELIHOOD))

    def _of_combinations(self, key: Sequence[Column]) -> float:
        """A table's columns go together if one is text, such as a name. Others are independent."""
        estimator, by_table = self._planned.estimates_here.estimator, defaultdict(list)
        for part in key:
            table, _, _ = (estimator.stored_name(part) or str(part.id)).partition(".")
            by_table[table].append(part)
        return math.prod(
            self._of_key(parts)
            if any(part.type.is_text for part in parts)
            else math.prod(self._of_key([part]) for part in parts)
            for parts in by_table.values()
        )

    def _of_key(self, key: Sequence[Expression]) -> float:
        here, there = self._planned.estimates_here.estimator, self._planned.estimates.estimator
        return max(there.domain(part).size / here.domain(part).size for part in key)
