"""Reading a table: skip blocks by min/max, then narrow row numbers test by test.

No column is copied here. A batch that leaves the scan is a selection of one mapped file.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from mppsim.columns.batch import Batch, compose
from mppsim.columns.rows import BATCH_ROWS, Rows, length_of
from mppsim.columns.vector import Vector
from mppsim.exchange.consumer import Consumer
from mppsim.executor.context import Batches, Context
from mppsim.executor.expressions import compile_condition
from mppsim.executor.partitions import ruled_out
from mppsim.executor.ranges import column_ranges
from mppsim.executor.runtime_filters import consumer_of, wait_for
from mppsim.executor.spill.tape import to_disk
from mppsim.executor.workspace import Claim
from mppsim.plan.expressions import TRUE, Column, columns_in
from mppsim.plan.nodes import FilterConsumer, Scan
from mppsim.plan.tables import ROW_ID, SEGMENT_ID
from mppsim.storage.encoding import BLOCK_ROWS
from mppsim.storage.table_file import TableFile

Selection = Rows | slice
Test = Callable[[Batch], Rows | None]

# For each slot, and each file of its table, the rows that earlier scans let through.
Survivors = dict[int, list[list[Selection]]]

# A test reads one or two narrow columns, so it can take longer runs than other operators.
_RUN_ROWS = 2 * BATCH_ROWS


def scan(
    node: Scan,
    filters: Sequence[FilterConsumer],
    files: Iterable[TableFile],
    survivors: Survivors,
    context: Context,
) -> Batches:
    """The rows that meet the scan's condition and pass `filters`, which apply in order."""
    consumers = [consumer_of(consumer, context) for consumer in filters]
    for consumer in consumers:
        yield from wait_for(consumer)
        if consumer.rules_out_all():
            break
    earlier = None if node.slot is None else survivors.get(node.slot)
    reader = _Reader(node, filters, consumers, context, resumes=earlier is not None)
    positions = {column.id: at for column, at in zip(node.columns, node.positions, strict=True)}
    keys = (key for consumer in filters for key in consumer.keys)
    tested = columns_in(node.condition, *keys) & positions.keys()
    kept: list[list[Selection]] = []
    claim = Claim(context.workspace)  # like the survivors, it stays until the statement ends
    for index, file in enumerate(files):
        kept.append([])
        selections: list[Selection] = [slice(0, file.rows)] if earlier is None else earlier[index]
        selections = reader.skip_blocks(file, selections) if file.rows else []
        if not selections:
            if file.partition:
                context.measure(node, "Partition Files Skipped", 1)
            continue
        columns = {id: _column(file, index, positions[id], context.segment) for id in tested}
        for selection in reader.select(columns, selections):
            # Reading a column may verify all of it, so the others wait until a row has passed.
            for id in positions.keys() - columns.keys():
                columns[id] = _column(file, index, positions[id], context.segment)
            if node.slot is not None:
                kept[-1].append(selection)
            yield _batch(columns, selection)
        if kept[-1]:
            kept[-1] = _held(node, kept[-1], claim, context)
    if node.slot is not None:
        survivors[node.slot] = kept


def _held(
    node: Scan, selections: list[Selection], claim: Claim, context: Context
) -> list[Selection]:
    """One file's survivors, on disk if they do not fit."""
    arrays, before = [each for each in selections if not isinstance(each, slice)], claim.size
    if not arrays or claim.resize(before + sum(rows.nbytes for rows in arrays)):
        return selections
    claim.resize(before)
    copies = iter(to_disk(node, context, arrays))
    return [each if isinstance(each, slice) else next(copies) for each in selections]


class _Reader:
    def __init__(
        self,
        node: Scan,
        filters: Sequence[FilterConsumer],
        consumers: Sequence[Consumer],
        context: Context,
        resumes: bool,
    ) -> None:
        self._context = context
        self._blocker = next((c for c in consumers if c.rules_out_all()), None)
        positions = {
            c.id: at for c, at in zip(node.columns, node.positions, strict=True) if at >= 0
        }
        self._ranges: list[tuple[int, int, int]] = []
        self._tests: list[Test] = [consumer.select for consumer in consumers]
        if node.condition != TRUE and not resumes:
            self._tests.insert(node.filters_first, _condition_test(node, context))
            self._ranges = [
                (positions[column], low, high)
                for column, (low, high) in column_ranges(node.condition, context).items()
                if column in positions
            ]
        keyed = [(each.keys, consumer) for each, consumer in zip(filters, consumers, strict=True)]
        self._ruled_out = (
            ruled_out(node, keyed, context) if node.partitions and not self._blocker else {}
        )
        self._keyed = [
            (positions[key.id], consumer)
            for (key, *more), consumer in keyed
            if not more and isinstance(key, Column) and key.type.is_ordinal and key.id in positions
        ]

    def skip_blocks(self, file: TableFile, selections: list[Selection]) -> list[Selection]:
        if self._blocker is not None or file.partition in self._ruled_out:
            if blocker := self._blocker or self._ruled_out[file.partition]:
                blocker.skipped(sum(map(length_of, selections)))
            return []
        for position, low, high in self._ranges:
            if zones := file.zones(position):
                selections = _within(selections, (zones[0] <= high) & (zones[1] >= low))
            if low == high and selections and (index := file.index(position)):
                rows = index.find(low, sum(map(length_of, selections)))
                if rows is not None:
                    selections = [rows] if len(rows) else []
        for position, consumer in self._keyed:
            zones = file.zones(position) if selections else None
            blocks = None if zones is None else consumer.blocks_to_read(*zones)
            if blocks is not None:
                before = sum(map(length_of, selections))
                selections = _within(selections, blocks)
                consumer.skipped(before - sum(map(length_of, selections)))
        return selections

    def select(
        self, columns: dict[int, Vector], selections: list[Selection]
    ) -> Iterator[Selection]:
        stage = _in_runs(selections)
        for test in self._tests:
            stage = _merged(self._passing(test, columns, stage))
        return stage

    def _passing(
        self, test: Test, columns: dict[int, Vector], selections: Iterator[Selection]
    ) -> Iterator[Selection]:
        for selection in selections:
            self._context.check_interrupt()
            batch = _batch(columns, selection)
            rows = test(batch)
            if rows is None or len(rows) == batch.rows:
                yield selection
            elif len(rows):
                yield compose(selection, rows)


def _condition_test(node: Scan, context: Context) -> Test:
    select = compile_condition(node.condition, context)

    def test(batch: Batch) -> Rows | None:
        rows = select(batch)
        if rows is not None:
            context.measure(node, "Rows Removed by Filter", batch.rows - len(rows))
        return rows

    return test


def _column(file: TableFile, index: int, position: int, segment: int) -> Vector:
    if position == SEGMENT_ID:
        return Vector(np.full(file.rows, segment, np.int8), bounds=(segment, segment))
    if position == ROW_ID:
        return Vector(np.arange(index << 32, (index << 32) + file.rows))
    return file.column(position)


def _batch(columns: dict[int, Vector], selection: Selection) -> Batch:
    return Batch(length_of(selection), {}, [(columns, selection)])


def _within(selections: list[Selection], blocks: np.ndarray) -> list[Selection]:
    """What lies in the chosen blocks."""
    if blocks.all():
        return selections
    if not blocks.any():
        return []
    padded = np.concatenate(([False], blocks, [False]))
    edges = (padded[1:] != padded[:-1]).nonzero()[0] * BLOCK_ROWS
    within: list[Selection] = []
    for selection in selections:
        if isinstance(selection, slice):
            ends = edges.clip(selection.start, selection.stop).tolist()
        else:
            ends = selection.searchsorted(edges.astype(np.uint32)).tolist()
        for start, stop in zip(ends[::2], ends[1::2], strict=True):
            if start < stop:
                run = slice(start, stop)
                within.append(run if isinstance(selection, slice) else selection[run])
    return within


def _in_runs(selections: list[Selection]) -> Iterator[Selection]:
    for selection in _merged(iter(selections)):
        if isinstance(selection, slice):
            for start in range(selection.start, selection.stop, _RUN_ROWS):
                yield slice(start, min(start + _RUN_ROWS, selection.stop))
        else:
            yield selection


def _merged(selections: Iterator[Selection]) -> Iterator[Selection]:
    """Joins sparse selections, so that the next step's cost per batch stays small."""
    pending: list[np.ndarray] = []
    rows = 0
    for selection in selections:
        if isinstance(selection, slice) or len(selection) >= BATCH_ROWS // 4:
            if pending:
                yield np.concatenate(pending)
                pending, rows = [], 0
            yield selection
            continue
        pending.append(selection)
        rows += len(selection)
        if rows >= BATCH_ROWS // 2:
            yield np.concatenate(pending)
            pending, rows = [], 0
    if pending:
        yield np.concatenate(pending)
