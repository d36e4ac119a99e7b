"""Reading a table: skip blocks by min/max, then narrow row numbers test by test.

Only what is tested is decoded here. A batch that leaves the scan is a selection of one mapped file.
"""

import resource
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from mppsim.columns.batch import Batch, Fetchable, compose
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
from mppsim.storage.table_file import MappedFile, TableFile

Selection = Rows | slice
Test = Callable[[Batch], Rows | None]

# For each slot, and each file of its table, the rows that earlier scans let through.
Survivors = dict[int, dict[int, list[Selection]]]

# A file, after its number among the table's, and the rows of it that must be tested.
_Part = tuple[int, TableFile, list[Selection]]

# A test reads one or two narrow columns, so it can take longer runs than other operators.
_RUN_ROWS = 4 * BATCH_ROWS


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
    kept: dict[int, list[Selection]] = {}
    claim = Claim(context.workspace)  # like the survivors, it stays until the statement ends
    wanted = {positions[id] for id in tested}  # of the next file, going by the latest
    for index, file, selections in _reading_ahead(reader.parts_to_read(files, earlier), wanted):
        columns = {id: _column(file, index, positions[id], context.segment) for id in tested}
        for selection in reader.select(columns, selections):
            # Reading a column may verify all of it, so the others wait until a row has passed.
            for id in positions.keys() - columns.keys():
                columns[id] = _column(file, index, positions[id], context.segment)
            if node.slot is not None:
                kept.setdefault(index, []).append(selection)
            yield _batch(columns, selection)
        wanted.clear()
        wanted.update(positions[id] for id in columns)
        if index in kept:
            kept[index] = _held(node, kept[index], claim, context)
    if node.slot is not None:
        survivors[node.slot] = kept


def _reading_ahead(parts: Iterator[_Part], positions: set[int]) -> Iterator[_Part]:
    """Once this thread has had to wait for the disk, each file is read during the one before."""
    faults, following = _disk_faults(), None
    while part := following or next(parts, None):
        following = None
        if isinstance(part[1], MappedFile) and _disk_faults() > faults:
            following = next(parts, None)
            if following and isinstance(following[1], MappedFile):
                following[1].read_ahead(position for position in positions if position >= 0)
        yield part


def _disk_faults() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_majflt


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
        self._node, self._context = node, context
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

    def parts_to_read(
        self, files: Iterable[TableFile], earlier: dict[int, list[Selection]] | None
    ) -> Iterator[_Part]:
        for index, file in enumerate(files):
            selections: list[Selection] = [slice(0, file.rows)] if file.rows else []
            if earlier is not None:
                selections = earlier.get(index, [])
            if selections := selections and self._skip_blocks(file, selections):
                yield index, file, selections
            elif file.partition:
                self._context.measure(self._node, "Partition Files Skipped", 1)

    def _skip_blocks(self, file: TableFile, selections: list[Selection]) -> list[Selection]:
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
        self, columns: dict[int, Fetchable], selections: list[Selection]
    ) -> Iterator[Selection]:
        stage = _in_runs(selections)
        for test in self._tests:
            stage = _merged(self._passing(test, columns, stage))
        return stage

    def _passing(
        self, test: Test, columns: dict[int, Fetchable], selections: Iterator[Selection]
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


def _column(file: TableFile, index: int, position: int, segment: int) -> Fetchable:
    if position == SEGMENT_ID:
        return Vector(np.full(file.rows, segment, np.int8), bounds=(segment, segment))
    if position == ROW_ID:
        return Vector(np.arange(index << 32, (index << 32) + file.rows))
    return file.column(position)


def _batch(columns: dict[int, Fetchable], selection: Selection) -> Batch:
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
