"""The pass that adds motions, so that every node finds the rows it needs in its own process."""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.columns.types import BIGINT
from mppsim.optimizer import aggregates
from mppsim.optimizer.estimates.estimator import thinned
from mppsim.optimizer.motions.cycles import distribute_cycle
from mppsim.optimizer.motions.joins import JoinDistributor, Regrouping, even_subset
from mppsim.optimizer.motions.mover import Mover
from mppsim.optimizer.placement import Where
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.common.properties import fixed_count, rows_skipped
from mppsim.plan import nodes as n
from mppsim.plan.cycles import cycle_of
from mppsim.plan.expressions import Column, Constant, columns_in
from mppsim.plan.functions import is_volatile, needs_coordinator
from mppsim.plan.nodes import JoinKind, MotionKind, Node, Phase
from mppsim.plan.tree import (
    below_projections,
    columns_read,
    expressions_of,
    output_ids,
    outputs_among,
)

_ROWS_WORTH_SPLITTING_A_SERIES = 100_000
# So few partial groups are merged sooner by the coordinator than after another motion.
MOST_GROUPS_TO_GATHER = 20_000
_WORTHWHILE_SHRINKAGE = 0.8
_MAX_BIGINT = 2**63 - 1


def partial_groups(rows: float, groups: float, segments: int) -> float:
    """The rows left when each segment groups its own share."""
    return min(rows, segments * thinned(groups, rows, rows / segments))


class Distributor:
    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self._placements = planning.placements
        self.mover = Mover(planning.placements, planning.segments)
        self._regroupings: dict[int, Regrouping] = {}  # by the id() of the join below

    def distribute(self, node: Node, wanted: set[int], in_order: bool) -> Node:
        """`wanted`: the columns read above. `in_order`: the order of the rows could be noticed."""
        node = self._distribute(node, wanted, in_order)
        if self._placements(node).where is Where.ANY_ONE_SEGMENT:
            return self.mover.to_coordinator(node, wanted)
        return node

    def _distribute(self, node: Node, wanted: set[int], in_order: bool) -> Node:
        if type(node) is n.Scan or type(node) is n.SharedScan:
            return node
        if type(node) is n.Join:
            return self._join(node, wanted)
        if type(node) is n.Aggregate:
            return self._aggregate(node)
        if type(node) is n.Sort:
            return self._sort(node, wanted | columns_read(node))
        if type(node) is n.Limit:
            return self._limit(node, wanted)
        if type(node) is n.Append:
            return self._append(node, in_order)
        if type(node) is n.Window:
            return self._window(node, wanted | columns_read(node))
        if type(node) is n.Values or type(node) is n.RemoteScan:
            return node
        reads = expressions_of(node)
        read = columns_in(*reads)
        if type(node) in (n.Project, n.Filter) and any(map(needs_coordinator, reads)):
            below = self.distribute(node.input, wanted | read, True)
            return replace(node, input=self.mover.to_coordinator(below, wanted | read))
        if type(node) is n.Project or type(node) is n.Expand:
            return replace(node, input=self.distribute(node.input, read, in_order))
        runs_anywhere: n.Filter | n.Series | n.Motion | n.Auxiliary = node
        below = self.distribute(runs_anywhere.input, wanted | read, in_order)
        node = replace(node, input=below)
        if type(node) is n.Series and not in_order and self._is_worth_splitting(node):
            return replace(node, split=True)
        return node

    def _join(self, join: n.Join, wanted: set[int]) -> Node:
        read, later = wanted | columns_read(join), self._regroupings.pop(id(join), None)
        if cycle := cycle_of(join):
            read |= columns_read(*cycle.paths)
            below = [self.distribute(side, read, False) for side in cycle.inputs]
            join = distribute_cycle(join, cycle, below, read, self.mover, self._planning)
        else:
            left = self.distribute(join.left, read, False)
            right = self.distribute(join.right, read, False)
            join = replace(join, left=left, right=right, needed=None, closes=None)
            join = JoinDistributor(join, read, self.mover, self._planning).distribute(later)
        return replace(join, needed=outputs_among(join, wanted))

    def _aggregate(self, node: n.Aggregate) -> Node:
        read = columns_read(node)
        in_order = any(call.function == "string_agg" and not call.order for call in node.calls)
        self._announce(node, read)
        below = self.distribute(node.input, read, in_order)
        if self.mover.keeps_together(node.keys, below):
            return replace(node, input=below)
        partial_rows = partial_groups(below.rows, node.rows, self._planning.segments)
        if node.phase is Phase.PARTIAL:
            return replace(node, input=below, rows=partial_rows)
        shrinks = not node.keys or partial_rows <= below.rows * _WORTHWHILE_SHRINKAGE
        # Several keys may have far fewer groups than estimated. That is worth a try where text
        # would move, since a futile partial aggregate soon gives up.
        shrinks |= len(node.keys) > 1 and any(key.type.is_text for key in node.keys)
        # So may a computed key, which is taken to have as many values as its argument.
        shrinks |= any(map(self._planning.estimator.is_computed, node.keys))
        halves = aggregates.split(node.calls, self._planning.ids) if shrinks else None
        if halves is None:
            return replace(node, input=self._grouped_by(node.keys, below, read))
        partial = n.Aggregate(below, node.keys, halves.partial, Phase.PARTIAL, rows=partial_rows)
        moved = self._grouped_by(node.keys, partial, output_ids(partial))
        return aggregates.merge(moved, node.keys, halves, Phase.FINAL, node.rows)

    def _announce(self, node: n.Aggregate, read: set[int]) -> None:
        """Let the join below know what it saves by leaving each group's rows on one segment."""
        join, planning = below_projections(node.input), self._planning
        rows = partial_groups(node.input.rows, node.rows, planning.segments)
        is_inner = type(join) is n.Join and join.kind is JoinKind.INNER
        if is_inner and node.phase is not Phase.PARTIAL and rows > MOST_GROUPS_TO_GATHER:
            width = planning.estimator.width(outputs_among(node.input, read))
            cost = planning.costs.redistribute(rows, width)
            self._regroupings[id(join)] = Regrouping(node.keys, cost)

    def _grouped_by(self, key: Sequence[Column], node: Node, wanted: set[int]) -> Node:
        is_partial = type(node) is n.Aggregate and node.phase is Phase.PARTIAL
        if not key or (is_partial and node.rows <= MOST_GROUPS_TO_GATHER):
            return self.mover.to_coordinator(node, wanted)
        parts = [key[at] for at in even_subset(key, self._planning)]
        return self.mover.move(MotionKind.REDISTRIBUTE, node, wanted, parts)

    def _append(self, node: n.Append, in_order: bool) -> Node:
        wanted = [columns_in(*sources) for sources in node.sources]
        branches = [
            self.distribute(branch, ids, in_order)
            for branch, ids in zip(node.inputs, wanted, strict=True)
        ]
        places = {self._placements(branch).where for branch in branches}
        if Where.SPREAD in places:
            branches = list(map(self.mover.spread, branches, wanted))
        elif Where.COORDINATOR in places:
            branches = list(map(self.mover.to_coordinator, branches, wanted))
        return replace(node, inputs=tuple(branches))

    def _window(self, node: n.Window, wanted: set[int]) -> Node:
        below = self.distribute(node.input, wanted, not node.order)
        if self._placements(below).where is Where.REPLICATED:  # copies could break ties differently
            below = self.mover.to_coordinator(below, wanted)
        elif not self.mover.keeps_together(node.partition, below):
            below = self._grouped_by(node.partition, below, wanted)
        return replace(node, input=below)

    def _sort(self, node: n.Sort, wanted: set[int]) -> Node:
        below = self.distribute(node.input, wanted, False)
        if self._placements(below).is_on_segments and node.limit is not None:
            rows = min(below.rows, node.limit * self._planning.segments)
            below = replace(node, input=below, rows=rows)
        return replace(node, input=self.mover.to_coordinator(below, wanted))

    def _limit(self, node: n.Limit, wanted: set[int]) -> Node:
        first_rows = _first_rows(node)
        below = self.distribute(node.input, wanted, True)
        if self._placements(below).is_on_segments and first_rows is not None:
            rows = min(below.rows, first_rows * self._planning.segments)
            below = n.Limit(below, Constant(first_rows, BIGINT), Constant(None, BIGINT), rows=rows)
        return replace(node, input=self.mover.to_coordinator(below, wanted))

    def _is_worth_splitting(self, series: n.Series) -> bool:
        return (
            series.rows >= _ROWS_WORTH_SPLITTING_A_SERIES * series.input.rows
            and self._placements(series.input).where is Where.ANYWHERE
            and not any(map(is_volatile, expressions_of(series)))
        )


def _first_rows(limit: n.Limit) -> int | None:
    """How many rows a LIMIT reads, if that is known and valid."""
    count, offset = fixed_count(limit.count), rows_skipped(limit)
    return None if count is None or offset is None else min(count + offset, _MAX_BIGINT)
