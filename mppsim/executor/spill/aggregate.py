"""Aggregates with more groups than fit.

The groups that are in memory by then stay, and go on taking their rows. The rows of all others are
written out and aggregated afterwards, a partition at a time. So no two states are ever merged.
A partial aggregate needs no disk: it returns its groups and starts afresh.
"""

from collections.abc import Iterator

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import gather
from mppsim.executor.aggregates.calls import ORDERED, Calls
from mppsim.executor.aggregates.operator import Grouping, aggregate, input_batches
from mppsim.executor.arrays import rows_without
from mppsim.executor.context import IDLE, Batches, Context, rows_here, stream
from mppsim.executor.keys.index import KeyIndex
from mppsim.executor.spill.ordered import aggregate_on_disk
from mppsim.executor.spill.partitions import Division, Partitions, partition_count
from mppsim.executor.spill.whole_keys import WholeKeys
from mppsim.executor.workspace import Claim, bytes_of
from mppsim.plan.expressions import columns_in
from mppsim.plan.nodes import Aggregate, Phase
from mppsim.plan.tree import columns_read

# For each group. Tables and states double as they grow, and old and new exist side by side.
_KEY_BYTES, _CALL_BYTES, _TABLE_COPIES = 24, 24, 2
_TEXT_COPIES = 8  # min and max keep up to four strings a group, and copy them to compare them
_RESERVED_BYTES = 256  # the most that a table sets aside for each group that it expects


def run_aggregate(node: Aggregate, context: Context) -> Batches:
    if any(call.function in ORDERED for call in node.calls):
        return WholeKeys(node, node.keys, (), aggregate, aggregate_on_disk, context).run()
    if not node.keys:
        return aggregate(node, context.run(node.input), context)
    return _group(node, context.run(node.input), rows_here(node, context), 0, context)


def _group(
    node: Aggregate, source: Batches, groups: float, depth: int, context: Context
) -> Batches:
    """`groups` is an estimate."""
    calls, columns = Calls(node.calls, context), list(columns_read(node))
    texts = columns_in(*[call.args[0] for call in node.calls if call.column.type.is_text])
    state_bytes = _KEY_BYTES * len(node.keys) + _CALL_BYTES * len(node.calls)
    with Claim(context.workspace) as claim:
        reserved = min(groups, claim.allowance // _RESERVED_BYTES)
        grouping = Grouping(node, calls, reserved, context)
        batches = input_batches(node, source, lambda: grouping.batch_rows())
        for batch in batches:
            if batch is IDLE:
                yield IDLE
                continue
            yield from grouping.add(batch)
            text_bytes = _TEXT_COPIES * bytes_of(batch[text] for text in texts) // batch.rows
            size = _TABLE_COPIES * grouping.nbytes + grouping.count * (state_bytes + text_bytes)
            if claim.resize(size):
                continue
            if node.phase is not Phase.PARTIAL:
                break
            yield from grouping.flush()
            grouping = Grouping(node, calls, reserved, context)
        else:
            yield from grouping.flush()
            return
        count = partition_count(size * groups / grouping.count, claim)
        groups_per_row = min(grouping.count / grouping.rows, 1)
        others = Partitions(node, columns, node.keys, Division(count, depth), context)
        yield from others.fill(_rows_of_new_groups(node, grouping, batches, context))
        yield from grouping.flush()
    for number in np.flatnonzero(others.sizes).tolist():
        groups = groups_per_row * others.sizes[number]
        yield from _group(node, others.read(number), groups, depth + 1, context)


def _rows_of_new_groups(
    node: Aggregate, grouping: Grouping, batches: Batches, context: Context
) -> Batches:
    """Add rows to the groups that there are, and return those that would start another."""
    keys, numbers = zip(*grouping.known_keys(), strict=True)
    index = KeyIndex([key.type for key in node.keys], keys, 0, context.check_interrupt)
    order, groups = index.order(), np.concatenate(numbers)
    groups = groups if order is None else gather(groups, order)

    def absorb(batch: Batch) -> Iterator[Batch]:
        rows, found = index.match([batch[key.id] for key in node.keys])
        if len(rows):
            grouping.add_known(batch.take(rows), gather(groups, found))
            batch = batch.take(rows_without(rows, batch.rows))
        yield batch

    return stream(batches, absorb)
