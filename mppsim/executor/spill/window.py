"""The window functions of one partition whose rows do not fit.

The rows lie on disk in the window's order, and the results are computed for a block of them at a
time, by the same functions as in memory. What those read of other blocks is on disk too.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat
from mppsim.columns.vector import Vector
from mppsim.executor.context import Batches, Context
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.spill.ordered import interleave_on_disk, results_of_group
from mppsim.executor.spill.stored import StoredRows, store_now
from mppsim.executor.spill.tape import DiskArray
from mppsim.executor.spill.whole_keys import WholeKeys
from mppsim.executor.windows import sliding
from mppsim.executor.windows.frames import Stretch, find_frames, is_whole_partition
from mppsim.executor.windows.layout import Layout, Runs, keys_before
from mppsim.executor.windows.operator import as_aggregate, compute_positional, window
from mppsim.executor.windows.positional import POSITIONAL
from mppsim.executor.windows.strings import string_ranges, with_strings
from mppsim.plan.casts import comparable
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import AggregateCall, Window, WindowCall

_Bound = tuple[Expression, bool]  # of a RANGE frame: its offset, and whether it is the end


def run_window(node: Window, context: Context) -> Batches:
    return WholeKeys(node, node.partition, node.order, window, _window_on_disk, context).run()


def _window_on_disk(node: Window, rows: StoredRows, context: Context) -> Batches:
    partition = _Partition(node, rows, context)
    aggregates = [call for call in node.calls if call.function not in POSITIONAL]
    whole = [as_aggregate(call) for call in aggregates if is_whole_partition(call.frame, node)]
    totals = Batch(1, results_of_group(node, whole, rows, context))
    moving = {
        call: _MovingAggregate(node, as_aggregate(call), rows, context)
        for call in aggregates
        if call.column.id not in totals.vectors
    }
    for first, block in zip(rows.edges.tolist(), rows.read(), strict=False):
        layout, results = _BlockLayout(partition, block, first), {}
        for call in node.calls:
            if call.function in POSITIONAL:
                results[call.column.id] = compute_positional(call, layout)
            elif call in moving:
                results[call.column.id] = moving[call].over(find_frames(call.frame, layout))
        repeated = totals.take(np.zeros(block.rows, np.uint32))
        yield from with_strings(block.beside(repeated), results, context)


class _Partition:
    """What the blocks of a partition have in common."""

    def __init__(self, node: Window, rows: StoredRows, context: Context) -> None:
        self.node, self.rows, self.context = node, rows, context
        self.reached: dict[_Bound, int] = {}  # the edge for the last row so far
        self._arguments: dict[WindowCall, StoredRows] = {}

    @cached_property
    def peer_edges(self) -> np.ndarray:
        edges = DiskArray(self.node, np.int64, self.context)
        for starts in self.rows.run_starts(self.node.order):
            edges.extend(starts)
        edges.extend([self.rows.count])
        return edges.finish()

    def argument_at(self, call: WindowCall, places: np.ndarray) -> Vector:
        if isinstance(call.args[0], Column):
            return self.rows.values_at(call.args[0].id, places)
        if call not in self._arguments:
            compute = compile_expressions(call.args[:1], self.context)
            values = (Batch(block.rows, {0: compute(block)[0]}) for block in self.rows.read())
            self._arguments[call] = store_now(self.node, values, [0], self.context)
        return self._arguments[call].values_at(0, places)


class _BlockRuns(Runs):
    """Runs of the whole partition, with entries for the places of one block."""

    def __init__(self, edges: np.ndarray, places: np.ndarray) -> None:
        self.edges = edges
        self.numbers = edges.searchsorted(places, "right") - 1
        self.starts, self.ends = edges[self.numbers], edges[self.numbers + 1]


class _BlockLayout(Layout):
    """Has entries for the places of one block. Places and `count` are the partition's."""

    def __init__(self, partition: _Partition, block: Batch, first: int) -> None:
        self.node, self.context = partition.node, partition.context
        self.count = partition.rows.count
        self.sorted = block
        self.places = np.arange(first, first + block.rows)
        self.partitions = _BlockRuns(np.array([0, self.count]), self.places)
        self.first_peers = self.partitions.numbers
        self._partition = partition
        self._range_edges: dict[_Bound, np.ndarray] = {}

    @cached_property
    def peers(self) -> Runs:
        return _BlockRuns(self._partition.peer_edges, self.places)

    def argument_at(self, call: WindowCall, argument: Vector, places: np.ndarray) -> Vector:
        return self._partition.argument_at(call, places)

    def range_edges(self, offset: Expression, is_end: bool) -> np.ndarray:
        bound, reached = (offset, is_end), self._partition.reached
        if bound not in self._range_edges:
            edges = self._range_edges[bound] = self._search(offset, is_end, reached.get(bound, 0))
            reached[bound] = int(edges[-1])
        return self._range_edges[bound]

    def _search(self, offset: Expression, is_end: bool, lowest: int) -> np.ndarray:
        """Edges only advance, so the keys before `lowest` need not be read."""
        key, rows, context = self.node.order[0], self._partition.rows, self.context
        key_side, bound_side = comparable(key.column, offset)
        (bounds,) = compile_expressions([bound_side], context)(self.sorted)
        compute_keys, first = compile_expressions([key_side], context), int(rows.block_of(lowest))
        edges = np.full(len(bounds), rows.edges[first])
        for block in rows.blocks[first:]:
            context.check_interrupt()
            (keys,) = compute_keys(block)
            before = keys_before(bounds, keys, bound_side.type, key, is_end, [], context)
            edges += before
            if before.max() < block.rows:
                break
        return np.maximum.accumulate(np.maximum(edges, lowest))


class _MovingAggregate:
    """One call's terms on disk, and for each block of them the one term that they merge into.

    Only the blocks in which some frame starts or ends are read; the others count as that one term.
    """

    def __init__(self, node: Window, call: AggregateCall, rows: StoredRows, context: Context):
        self._call, self._context = call, context
        counted = DiskArray(node, np.int64, context)
        arguments = self._arguments(rows, counted)
        if call.function == "string_agg":
            self._strings = interleave_on_disk(node, (args for _, args in arguments), context)
        elif call.function == "count":
            for _ in arguments:
                pass
        else:
            terms = (Batch(size, {0: sliding.terms_of(call, args)}) for size, args in arguments)
            self._terms = store_now(node, terms, [0], context)
        self._counted_before = counted.finish()

    def over(self, frames: sliding.Frames) -> Vector:
        return sliding.over_frames(self._call, frames, self._counted_before, self._merge)

    def _arguments(
        self, rows: StoredRows, counted_before: DiskArray
    ) -> Iterator[tuple[int, list[Vector]]]:
        """Of the rows that count. Writes how many of those come before each place."""
        total = 0
        counted_before.extend([0])
        for block in rows.read():
            counted, args = sliding.rows_that_count(self._call, block, self._context)
            counted_before.extend(
                total + sliding.counted_before(counted, block.rows)[1:].astype(int)
            )
            total += len(counted)
            if len(counted):
                yield len(counted), args

    @cached_property
    def _merged_blocks(self) -> Vector:
        merged = []
        for block in self._terms.read():
            whole = [Stretch(np.zeros(1, np.int32), np.full(1, block.rows, np.int32))]
            merged.append(sliding.merge_terms(self._call, block[0], whole, self._context).compact())
        return concat(merged)

    def _merge(self, frames: sliding.Frames) -> Vector:
        if self._call.function == "string_agg":
            return string_ranges(self._strings, frames)
        self._context.check_interrupt()
        terms, edges = self._terms, np.array(frames)  # by stretch, start or end, and row
        blocks = terms.block_of(edges)
        within = edges - terms.edges[blocks]
        opened = np.flatnonzero(np.bincount(blocks[within > 0])).tolist()
        if len(opened) > 4 * len(frames):  # the edges leap, as they may in RANGE and GROUPS frames
            halves = np.array_split(edges, 2, axis=2)
            return concat([self._merge([Stretch(*each) for each in half]) for half in halves])
        pieces, lengths, start = [], np.ones(len(terms.blocks), np.int64), 0
        for number in opened:
            pieces += [self._merged_blocks.take(slice(start, number)), terms.blocks[number][0]]
            lengths[number], start = terms.blocks[number].rows, number + 1
        pieces.append(self._merged_blocks.take(slice(start, None)))
        places = (np.append(0, lengths.cumsum())[blocks] + within).astype(np.int32)
        sequence = concat([piece for piece in pieces if len(piece)])
        shortened = [Stretch(*each) for each in places]
        return sliding.merge_terms(self._call, sequence, shortened, self._context)
