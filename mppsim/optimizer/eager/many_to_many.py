"""Keeping joins that multiply rows from doing so below an aggregate.

As in Yannakakis+ (Wang and others, 2025), the joins are ordered from the leaves of the join tree
inwards, and an input is grouped by its join key before it meets rows with repeated keys. Each join
then returns no more rows than its other input has. That takes linear time if the query is acyclic
and stays so with its GROUP BY counted as one more table. Otherwise early keys are wider.
"""

from msgspec.structs import replace

from mppsim.optimizer import aggregates
from mppsim.optimizer.eager.candidates import equal_means_same
from mppsim.optimizer.eager.grouping import Grouping, Place, passable_inputs, passable_nodes
from mppsim.optimizer.eager.pending import Pending
from mppsim.optimizer.eager.running import as_inequality, with_running_totals
from mppsim.optimizer.eager.safety import Safety
from mppsim.optimizer.joins.order import order_leaves_first
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.common.logic import is_null_with, is_small
from mppsim.plan import nodes as n
from mppsim.plan.build import as_columns, definitions, mirrored, project
from mppsim.plan.cycles import cycle_of
from mppsim.plan.expressions import Expression, columns_in, substitute
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import JoinKind, Node, Phase
from mppsim.plan.tree import (
    LEFT_ONLY,
    bottom_up,
    copy_tree,
    expressions_of,
    has_volatile,
    inputs,
    outputs,
    with_inputs,
)

_MOST_COPIES = 16  # of the joins, each of which has to be planned
_MARGIN = 1.3  # the usual plan is costed without the runtime filters that it was chosen for


def is_many_to_many(join: n.Join, planning: Planning) -> bool:
    return planning.settings.enable_eager_aggregate == "force" or planning.skew.blows_up(join)


def has_many_to_many_join(node: Node, planning: Planning) -> bool:
    """A quick test, which spares most queries the rest of this module."""
    if not planning.settings.enable_grouped_joins:
        return False
    if type(node) is n.Join and node.closes:
        return False
    if type(node) is n.Join and node.kind not in LEFT_ONLY and is_many_to_many(node, planning):
        return True
    below = inputs(node) if isinstance(node, (n.Join, n.Project, n.Filter, n.Expand)) else ()
    return any(has_many_to_many_join(child, planning) for child in below)


def without_multiplying(aggregate: n.Aggregate, planning: Planning) -> Node | None:
    """The aggregate over grouped inputs, if that is legal and clearly cheaper."""
    if not has_many_to_many_join(aggregate.input, planning):
        return None
    if not aggregates.can_split(aggregate.calls) or any(
        map(is_volatile, expressions_of(aggregate))
    ):
        return None
    if type(aggregate.input) is n.Expand:
        grouped = _for_each_copy(aggregate, aggregate.input, planning)
    else:
        grouped = _Chooser(aggregate, planning).plan()
    if grouped is None or planning.settings.enable_eager_aggregate == "force":
        return grouped
    return grouped if _MARGIN * _work(grouped, planning) < _work(aggregate, planning) else None


def _for_each_copy(aggregate: n.Aggregate, expand: n.Expand, planning: Planning) -> Node | None:
    """Several DISTINCT aggregates, or grouping sets: each runs the joins for its own columns."""
    halves, annotate = aggregates.split(aggregate.calls, planning.ids), planning.estimator.annotate
    if halves is None or len(expand.projections) > _MOST_COPIES or has_volatile(expand):
        return None
    branches, sources = [], []
    for values in expand.projections:
        rows = project(expand.input, dict(zip(expand.columns, values, strict=True)))
        partial = n.Aggregate(rows, aggregate.keys, halves.partial)
        copy = bottom_up(copy_tree(partial, planning.ids)[0], annotate)
        assert type(copy) is n.Aggregate
        branches.append(_Chooser(copy, planning).plan() or copy)
        sources.append(outputs(copy))
    union = annotate(n.Append(tuple(branches), outputs(partial), tuple(sources)))
    return aggregates.merge(union, aggregate.keys, halves, Phase.WHOLE, aggregate.rows)


class _Chooser:
    """Decides at each join, from the lowest up, which of its inputs to group."""

    def __init__(self, aggregate: n.Aggregate, planning: Planning) -> None:
        self._aggregate = aggregate
        self._planning = planning
        self._is_forced = planning.settings.enable_eager_aggregate == "force"
        self._has_grouped = False
        nodes = list(passable_nodes(aggregate.input))
        self._leaves = [
            planning.estimator.column_ids(node) for node, _ in nodes if not passable_inputs(node)
        ]
        safety = Safety(aggregate.input, planning.catalog)
        movable: dict[int, Expression] = {}
        for node, is_padded in reversed(nodes):
            if type(node) is n.Project and passable_inputs(node):
                for id, value in definitions(node).items():
                    value = substitute(value, movable)
                    is_same_above = not is_padded or is_null_with(value, columns_in(value))
                    if is_same_above and is_small(value) and safety.is_safe(value):
                        movable[id] = value
        self._grouping = Grouping(Pending(aggregate, movable, self._spans, planning), planning)

    def plan(self) -> Node | None:
        if not self._grouping.pending.can_be_weighted:
            return None
        grouped = self._grouping.rebuild(self._ordered(self._aggregate.input, set()), self._at_join)
        return grouped if self._has_grouped else None

    def _spans(self, value: Expression) -> bool:
        read = columns_in(value)
        return not any(read <= ids for ids in self._leaves)

    def _ordered(self, node: Node, read: set[int]) -> Node:
        if not passable_inputs(node):
            return node
        pending = self._grouping.pending
        if type(node) is n.Join:
            kept = [part for ids in self._leaves for part in pending.early_key(ids, False)]
            return order_leaves_first(node, read | columns_in(*kept), self._planning)
        reads = expressions_of(node)
        if type(node) is n.Project:
            wanted = read | pending.columns()
            reads = [value for id, value in definitions(node).items() if id in wanted]
        below = self._ordered(inputs(node)[0], read | columns_in(*reads))
        return with_inputs(node, [below])

    def _at_join(self, _: n.Join, join: n.Join, place: Place) -> Node:
        planning, grouping = self._planning, self._grouping
        if len(passable_inputs(join)) < 2:
            return join
        if not (self._is_forced or planning.skew.multiplies(join, 0.5)):
            return join
        sides = list(inputs(join))
        for at in self._sides_to_group(join, place):
            sides[at] = grouping.group(sides[at], place.of_input(join, at), Phase.WHOLE)
            self._has_grouped = True
        join = grouping.joined(join, *sides)
        rows = sum(map(planning.skew.rows, sides))
        if self._is_forced or rows * _window_ns(planning) < _own_work(join, planning):
            for each in (join, mirrored(join)) if join.kind is JoinKind.INNER else (join,):
                if inequality := as_inequality(each, place, grouping, planning):
                    self._has_grouped = True
                    return with_running_totals(inequality, place, grouping, planning)
        return join

    def _sides_to_group(self, join: n.Join, place: Place) -> list[int]:
        """By position: neither, one or both, whichever costs least."""
        planning, annotate = self._planning, self._planning.estimator.annotate
        grouped: dict[int, Node] = {}  # stand-ins for the sides that may be grouped
        for at, side in enumerate(inputs(join)):
            key = self._grouping.early_key(side, place.of_input(join, at))
            if all(equal_means_same(part.type) for part in key):
                rows, columns = as_columns(side, key, planning.ids)
                groups = annotate(n.Aggregate(annotate(rows), columns, ()))
                most = planning.estimator.most_groups(side, key) if key else groups.rows
                grouped[at] = replace(groups, rows=most)
        if self._is_forced:
            return list(grouped)
        grouping_ns = {at: _own_work(groups, planning) for at, groups in grouped.items()}

        def cost(chosen: list[int]) -> float:
            sides = [grouped[at] if at in chosen else side for at, side in enumerate(inputs(join))]
            joined = self._grouping.joined(join, *sides)
            return sum([grouping_ns[at] for at in chosen]) + _own_work(joined, planning)

        choices: list[list[int]] = [[], [1], [0], [0, 1]]
        return min([each for each in choices if grouped.keys() >= set(each)], key=cost)


def _work(node: Node, planning: Planning) -> float:
    """Nanoseconds of all segments together, if the same keys are busy in every table."""
    if type(node) is n.Join and (cycle := cycle_of(node)):
        below = sum([_work(child, planning) for child in cycle.inputs])
        return below + planning.skew.rows(node) * planning.costs.pair
    return _own_work(node, planning) + sum([_work(child, planning) for child in inputs(node)])


def _own_work(node: Node, planning: Planning) -> float:
    prices, skew = planning.costs.prices, planning.skew
    rows = sum(map(skew.rows, inputs(node)))
    if type(node) is n.Join:
        pairs = 0.0 if node.kind in LEFT_ONLY else skew.pairs(node)
        return rows * prices.build_table(node.right.rows) + pairs * planning.costs.pair
    if type(node) is n.Aggregate:
        grouping = rows * planning.costs.grouping(node.keys)
        return grouping + skew.rows(node) * planning.costs.pair + prices.motion * planning.segments
    return rows * _window_ns(planning) if type(node) is n.Window else 0.0


def _window_ns(planning: Planning) -> float:
    return 2 * planning.costs.prices.sort_row
