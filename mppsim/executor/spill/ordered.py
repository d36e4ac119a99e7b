"""The aggregates of one group whose rows do not fit. Each ordered call sorts them on disk."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import repeat
from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.accumulator import Groups
from mppsim.executor.aggregates.calls import ORDERED, Calls
from mppsim.executor.aggregates.ordered import (
    check_length,
    checked_fractions,
    interleave,
    percentiles,
)
from mppsim.executor.context import Batches, Context
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.spill.sort import sorted_for
from mppsim.executor.spill.stored import StoredRows, store_now
from mppsim.executor.spill.tape import DiskArray
from mppsim.executor.windows.sliding import rows_that_count
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import Aggregate, AggregateCall, Node, SortKey
from mppsim.values.text import byte_lengths


def aggregate_on_disk(node: Aggregate, rows: StoredRows, context: Context) -> Batches:
    keys = rows.blocks[0].take(slice(0, 1)).fetch(key.id for key in node.keys)
    yield keys.beside(Batch(1, results_of_group(node, node.calls, rows, context)))


def results_of_group(
    node: Node, calls: Sequence[AggregateCall], rows: StoredRows, context: Context
) -> dict[int, Vector]:
    """One value for each call, by column."""

    @cache  # percentiles of one column share a sort
    def in_order(filter: Expression, key: SortKey) -> StoredRows:
        values = AggregateCall(key.column, "mode", (key.column,), filter=filter)
        column = Column(0, key.column.type)
        order = [SortKey(column, key.descending)]
        source = sorted_for(node, _arguments(values, rows, context), [column], order, context)
        return store_now(node, source, [column.id], context)

    plain = Calls([call for call in calls if call.function not in ORDERED], context)
    for block in rows.read():
        plain.add(block, Groups(block.rows))
    results = plain.finish(1)
    for call in calls:
        if call.function == "string_agg":
            results[call.column.id] = _string_agg(node, call, rows, context)
        elif call.function in ORDERED:
            values = in_order(call.filter, call.order[0])
            if not values.count:
                results[call.column.id] = repeat(None, call.column.type, 1)
            elif call.function == "mode":
                results[call.column.id] = _mode(call, values)
            else:
                results[call.column.id] = _percentile(call, rows, values, context)
    return results


def interleave_on_disk(node: Node, pieces: Iterable[Sequence[Vector]], context: Context) -> Pool:
    """As `interleave`, of all the pieces' values and separators."""
    offsets, data, size = DiskArray(node, np.int64, context), DiskArray(node, np.uint8, context), 0
    offsets.extend([0])
    for values, separators in pieces:
        joined = interleave(values, separators)
        offsets.extend(size + joined.offsets[1:])
        data.extend(joined.data)
        size += joined.nbytes
    return Pool(offsets.finish(), data.finish())


def _arguments(call: AggregateCall, rows: StoredRows, context: Context) -> Iterator[Batch]:
    """The call's arguments and then its order keys, as columns 0, 1, ..."""
    for block in rows.read():
        counted, args = rows_that_count(call, block, context)
        if len(counted):
            keys = [block[key.column.id].take(counted) for key in call.order]
            yield Batch(len(counted), dict(enumerate([*args, *keys])))


def _string_agg(node: Node, call: AggregateCall, rows: StoredRows, context: Context) -> Vector:
    def refusing_early(batches: Batches) -> Batches:
        length = 0
        for batch in batches:
            length += int(byte_lengths(batch[0]).sum())
            check_length(length, context)
            yield batch

    inputs = [*call.args, *[key.column for key in call.order]]
    columns = [Column(number, value.type) for number, value in enumerate(inputs)]
    keys = zip(columns[len(call.args) :], call.order, strict=True)
    order = [SortKey(column, key.descending, key.nulls_first) for column, key in keys]
    source = refusing_early(_arguments(call, rows, context))
    ordered = sorted_for(node, source, columns, order, context)
    blocks = store_now(node, ordered, [0, 1], context) if order else None
    pieces = ((batch[0], batch[1]) for batch in (blocks.read() if blocks else ordered))
    joined = interleave_on_disk(node, pieces, context)
    if len(joined) == 1:  # a row would have made two strings
        return repeat(None, call.column.type, 1)
    data = joined.data[joined.offsets[1] :]  # without the first separator
    check_length(len(data), context)
    return Vector.of_pool(Pool(np.array([0, len(data)]), data), 1)


def _mode(call: AggregateCall, values: StoredRows) -> Vector:
    """The first of the longest runs."""
    key = SortKey(Column(0, call.order[0].column.type), call.order[0].descending)
    best = longest = start = 0
    for starts in chain(values.run_starts([key]), [np.array([values.count])]):
        edges = np.append(start, starts)
        lengths, start = np.diff(edges), int(edges[-1])
        if lengths.max(initial=0) > longest:
            best, longest = int(edges[lengths.argmax()]), int(lengths.max())
    return values.values_at(0, np.array([best]))


def _percentile(
    call: AggregateCall, rows: StoredRows, values: StoredRows, context: Context
) -> Vector:
    def at(ranks: list[np.ndarray]) -> list[Vector]:
        return [values.values_at(0, rank.astype(np.int64)) for rank in ranks]

    (fraction,) = compile_expressions(call.args, context)(rows.blocks[0].take(slice(0, 1)))
    return percentiles(call, checked_fractions(fraction), np.array([values.count]), at, context)
