"""The pass that puts partial aggregates below joins."""

import itertools

from msgspec.structs import replace

from mppsim.columns.types import BIGINT
from mppsim.optimizer import aggregates
from mppsim.optimizer.eager.candidates import Candidate, candidates, illegal_calls
from mppsim.optimizer.eager.gate import objection
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.build import passed_through, project
from mppsim.plan.expressions import TRUE, Call, Constant, columns_in
from mppsim.plan.nodes import Node, Phase
from mppsim.plan.tree import inputs, map_inputs, with_inputs


def aggregate_eagerly(node: Node, planning: Planning) -> Node:
    node = map_inputs(node, lambda child: aggregate_eagerly(child, planning))
    if type(node) is not n.Aggregate:
        return node
    is_forced = planning.settings.enable_eager_aggregate == "force"
    for candidate in candidates(node, planning.estimator):
        reason = None if is_forced else objection(node, candidate, planning)
        reason = reason or illegal_calls(node, candidate.is_padded)
        if reason is None and (halves := aggregates.split(node.calls, planning.ids)):
            return grouped_early(node, candidate, halves, planning)
        reason = reason or "an aggregate must see all the rows of its group"
        planning.notes.append(f"early aggregate by {planning.name(candidate.key)}: {reason}")
    return node


def grouped_early(
    aggregate: n.Aggregate, candidate: Candidate, halves: aggregates.Split, planning: Planning
) -> Node:
    annotate = planning.estimator.annotate
    partial = n.Aggregate(candidate.side, candidate.key, halves.partial, Phase.PARTIAL)
    carried = tuple([call.column for call in halves.partial])
    new = annotate(partial)
    for node, child in reversed(list(itertools.pairwise((*candidate.path, candidate.side)))):
        node = with_inputs(node, [new if each is child else each for each in inputs(node)])
        if type(node) is n.Join:
            node = replace(node, needed=None)
        elif type(node) is n.Project:
            available = planning.estimator.column_ids(new)
            pairs = zip(node.columns, node.expressions, strict=True)
            kept = {column: value for column, value in pairs if columns_in(value) <= available}
            node = project(new, kept | passed_through(carried))
        new = annotate(node)
    if candidate.is_padded:
        halves = halves._replace(final=_counting_padded_rows(halves))
    return aggregates.merge(new, aggregate.keys, halves, Phase.WHOLE, aggregate.rows)


def _counting_padded_rows(halves: aggregates.Split) -> tuple[n.AggregateCall, ...]:
    """Where an outer join found no partial group, count(*) would have seen one row."""
    of_rows = [
        (call.column,)
        for call in halves.partial
        if call.function == "count" and not call.args and call.filter == TRUE
    ]
    one = Constant(1, BIGINT)
    return tuple(
        replace(call, args=(Call("coalesce", (*call.args, one), BIGINT),))
        if call.args in of_rows
        else call
        for call in halves.final
    )
