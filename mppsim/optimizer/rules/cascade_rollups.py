"""Compute each level of a long ROLLUP from the level before it, which has fewer groups."""

from collections.abc import Mapping

from msgspec.structs import replace

from mppsim.optimizer.aggregates import split
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.steps import Steps
from mppsim.plan import nodes as n
from mppsim.plan.build import fresh_columns
from mppsim.plan.expressions import Call, Column, Constant, Expression, by_id
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query
from mppsim.plan.tree import map_inputs, outputs, substitute_in

# Up to this many sets, copying the finest groups for each is cheaper than another step.
_MOST_COPIES = 5


def cascade_rollups(query: Query, _context: RuleContext) -> Query:
    steps = Steps(query.ids)

    def visit(node: Node) -> Node:
        node = map_inputs(node, visit)
        return _cascade(node, steps) if isinstance(node, n.GroupingSets) else node

    return steps.rewrite_trees(query, visit)


def _cascade(node: n.GroupingSets, steps: Steps) -> Node:
    """The first set, UNION ALL the other sets over its groups."""
    first, *others = node.sets
    remaining = {position for keys in others for position in keys}
    if len(node.sets) <= _MOST_COPIES or not remaining < set(first):
        return node
    ids = steps.ids
    renamed = [replace(call, column=ids.like(call.column)) for call in node.calls]
    halves = split(renamed, ids)
    if halves is None or len(halves.partial) != len(node.calls):
        return node
    grouped = tuple(dict.fromkeys(node.keys[position] for position in first))
    share = steps.share(n.Aggregate(node.input, grouped, halves.partial), "rollup")

    def key_values(columns: Mapping[int, Expression]) -> list[Expression]:
        return [columns.get(at, Constant(None, key.type)) for at, key in enumerate(node.keys)]

    finest, read = _reader(share, steps)
    finest_row = [
        *key_values({position: read[node.keys[position].id] for position in first}),
        Constant(0, node.set_number.type),
        *[read[call.column.id] for call in halves.partial],
    ]
    groups, read = _reader(share, steps)
    kept = sorted(remaining)
    coarser = n.GroupingSets(
        groups,
        tuple(read[node.keys[position].id] for position in kept),
        fresh_columns([node.outputs[position] for position in kept], ids),
        tuple(tuple(map(kept.index, keys)) for keys in others),
        ids.column(node.set_number.type),
        tuple(substitute_in(call, read) for call in halves.final),
    )
    number = coarser.set_number
    coarser_row = [
        *key_values(dict(zip(kept, coarser.outputs, strict=True))),
        Call("+", (number, Constant(1, number.type)), number.type),
        *halves.projection.values(),
    ]
    columns = outputs(node)
    branches = (
        n.Project(finest, fresh_columns(columns, ids), tuple(finest_row)),
        n.Project(_cascade(coarser, steps), fresh_columns(columns, ids), tuple(coarser_row)),
    )
    return n.Append(branches, columns, tuple(branch.columns for branch in branches))


def _reader(share: n.Share, steps: Steps) -> tuple[Node, dict[int, Column]]:
    reader = steps.read(share)
    return reader, by_id(reader.sources, reader.columns)
