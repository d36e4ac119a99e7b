"""The Window operator."""

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.calls import Calls
from mppsim.executor.context import Batches, Context
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.windows.frames import find_frames, is_whole_partition
from mppsim.executor.windows.layout import Layout
from mppsim.executor.windows.positional import POSITIONAL
from mppsim.executor.windows.sliding import aggregate_frames
from mppsim.executor.windows.strings import with_strings
from mppsim.plan.nodes import AggregateCall, Window, WindowCall
from mppsim.plan.tree import outputs


def window(node: Window, source: Batches, context: Context) -> Batches:
    """`source` is in memory or on disk already, and never waits."""
    columns = [column.id for column in outputs(node.input)]
    batches = [batch.fetch(columns) for batch in source]
    if not batches:
        return
    batch = concat_batches(batches, columns)
    batches.clear()
    layout = Layout(node, batch, context)
    by_partition, by_row = [], {}
    for call in node.calls:
        context.check_interrupt()
        if call.function not in POSITIONAL and is_whole_partition(call.frame, node):
            by_partition.append(as_aggregate(call))
        else:
            by_row[call.column.id] = layout.unsort(_compute_in_order(call, layout))
    if by_partition:
        calls, groups = Calls(by_partition, context), layout.groups
        calls.add(batch, groups)
        batch = batch.beside(Batch(groups.count, calls.finish(groups.count)).take(groups.numbers))
    del layout
    yield from with_strings(batch, by_row, context)


def as_aggregate(call: WindowCall) -> AggregateCall:
    return AggregateCall(call.column, call.function, call.args, filter=call.filter)


def compute_positional(call: WindowCall, layout: Layout) -> Vector:
    args = compile_expressions(call.args, layout.context)(layout.sorted)
    return POSITIONAL[call.function](call, args, layout)


def _compute_in_order(call: WindowCall, layout: Layout) -> Vector:
    if call.function in POSITIONAL:
        return compute_positional(call, layout)
    frames = find_frames(call.frame, layout)
    return aggregate_frames(as_aggregate(call), layout.sorted, frames, layout.context)
