"""The pass that puts aggregates below joins."""

from msgspec.structs import replace

from mppsim.optimizer.eager.candidates import Candidate, candidates, equal_means_same, illegal_calls
from mppsim.optimizer.eager.gate import objection
from mppsim.optimizer.eager.grouping import Grouping, Place
from mppsim.optimizer.eager.many_to_many import (
    has_many_to_many_join,
    is_many_to_many,
    without_multiplying,
)
from mppsim.optimizer.eager.pending import Pending
from mppsim.optimizer.motions.distribute import MOST_GROUPS_TO_GATHER
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.compare_with_extremes import with_extremes
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE
from mppsim.plan.nodes import Node, Phase
from mppsim.plan.tree import LEFT_ONLY, columns_read, inputs, map_inputs, outputs_among


def aggregate_eagerly(node: Node, planning: Planning) -> Node:
    node = map_inputs(node, lambda child: aggregate_eagerly(child, planning))
    if type(node) is n.Join and node.kind in LEFT_ONLY:
        return _with_distinct_partners(_with_extremes(node, planning), planning)
    if type(node) is not n.Aggregate:
        return node
    if grouped := without_multiplying(node, planning):
        return grouped
    is_forced = planning.settings.enable_eager_aggregate == "force"
    for candidate in candidates(node, planning.estimator):
        reason = None if is_forced else objection(node, candidate, planning)
        if (reason := reason or illegal_calls(node)) is None:
            return grouped_early(node, candidate, planning)
        planning.notes.append(f"early aggregate by {planning.name(candidate.key)}: {reason}")
    return node


def grouped_early(aggregate: n.Aggregate, candidate: Candidate, planning: Planning) -> Node:
    """With a partial aggregate over one input, which has all that the calls read."""
    grouping = Grouping(Pending(aggregate, {}, lambda _: False, planning), planning)

    def at_join(old: n.Join, join: n.Join, place: Place) -> Node:
        if old is not candidate.joins[-1].join:
            return join
        sides, at = list(inputs(join)), int(candidate.side is old.right)
        sides[at] = grouping.group(candidate.side, place.of_input(join, at), Phase.PARTIAL)
        return grouping.joined(join, *sides)

    return grouping.rebuild(aggregate.input, at_join)


def _with_extremes(join: n.Join, planning: Planning) -> n.Join:
    """For EXISTS with a key and one comparison, the key's lowest and highest values will do."""
    if not (planning.settings.enable_grouped_joins and join.keys and join.condition != TRUE):
        return join
    if not is_many_to_many(join, planning) or (new := with_extremes(join, planning.ids)) is join:
        return join
    annotate = planning.estimator.annotate
    extremes = annotate(map_inputs(new.right, annotate))
    assert type(extremes) is n.Aggregate
    if grouped := without_multiplying(extremes, planning):
        return replace(new, right=grouped)
    if extremes.rows * planning.segments <= MOST_GROUPS_TO_GATHER:
        extremes = replace(extremes, phase=Phase.PARTIAL)  # each segment's will do: one motion less
    return replace(new, right=extremes)


def _with_distinct_partners(join: n.Join, planning: Planning) -> Node:
    """A semi or anti join needs each right row only once, so its right input may be grouped."""
    if not has_many_to_many_join(join.right, planning):
        return join
    key = outputs_among(join.right, columns_read(join))
    if not key or not all(equal_means_same(column.type) for column in key):
        return join
    distinct = planning.estimator.annotate(n.Aggregate(join.right, key, ()))
    assert type(distinct) is n.Aggregate
    return replace(join, right=without_multiplying(distinct, planning) or join.right)
