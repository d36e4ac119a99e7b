"""Make ROLLUP, CUBE and GROUPING SETS one aggregate over a copy of the rows for each set."""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.columns.types import BOOLEAN
from mppsim.optimizer.aggregates import merge, split
from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.plan import nodes as n
from mppsim.plan.build import fresh_columns
from mppsim.plan.expressions import TRUE, Column, Constant, Expression, by_id, conjunction
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import columns_read, outputs_among, substitute_in


@for_each(n.GroupingSets)
def lower_grouping_sets(node: n.GroupingSets, context: RuleContext) -> Node:
    return lower(node, context.ids)


def lower(node: n.GroupingSets, ids: ColumnIds) -> Node:
    keys = (*node.outputs, node.set_number)
    halves = split(node.calls, ids)
    if halves is not None:
        # Copying groups is much cheaper than copying rows.
        finest = n.Aggregate(node.input, tuple(dict.fromkeys(node.keys)), halves.partial)
        final, carried = _reading_copies(halves.final, finest, ids)
        copies = _copies(node, finest, carried, ids)
        return merge(copies, keys, halves._replace(final=final), n.Phase.WHOLE)
    calls, carried = _reading_copies(node.calls, node.input, ids)
    if () in node.sets:
        real = ids.column(BOOLEAN, "is_input_row")
        carried[real] = TRUE
        calls = tuple(replace(call, filter=conjunction([real, call.filter])) for call in calls)
    return n.Aggregate(_copies(node, node.input, carried, ids), keys, calls)


def _reading_copies(
    calls: Sequence[n.AggregateCall], rows: Node, ids: ColumnIds
) -> tuple[tuple[n.AggregateCall, ...], dict[Column, Expression]]:
    """The calls, made to read new columns, and the column of `rows` that each is a copy of."""
    originals = outputs_among(rows, columns_read(*calls))
    copies = fresh_columns(originals, ids)
    renaming = by_id(originals, copies)
    renamed = tuple(substitute_in(call, renaming) for call in calls)
    return renamed, dict(zip(copies, originals, strict=True))


def _copies(
    node: n.GroupingSets, rows: Node, carried: dict[Column, Expression], ids: ColumnIds
) -> Node:
    """Each row once for each set. An empty set always has a group, so it gets a row of NULLs."""

    def row(number: int, values: tuple[Expression, ...]) -> tuple[Expression, ...]:
        keys = [
            key if position in node.sets[number] else Constant(None, key.type)
            for position, key in enumerate(node.keys)
        ]
        return (*keys, Constant(number, node.set_number.type), *values)

    columns = (*node.outputs, node.set_number, *carried)
    copies = tuple(row(number, tuple(carried.values())) for number in range(len(node.sets)))
    nulls = tuple(Constant(None, column.type) for column in carried)
    seeds = tuple(row(number, nulls) for number, keys in enumerate(node.sets) if not keys)
    if not seeds:
        return n.Expand(rows, columns, copies)
    sources = (fresh_columns(columns, ids), fresh_columns(columns, ids))
    branches = (n.Expand(rows, sources[0], copies), n.Values(sources[1], seeds))
    return n.Append(branches, columns, sources)
