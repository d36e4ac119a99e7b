"""Array routines that several operators share."""

from collections.abc import Iterator

import numpy as np

from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, rows_where
from mppsim.columns.vector import Vector
from mppsim.kernels.jit import kernel
from mppsim.kernels.regions import plan_reordering, scatter_directly


def with_room(array: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    """`array`, or a copy that is at least twice as long, so that it has `size` entries."""
    if size <= len(array):
        return array
    grown = np.zeros((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    if fill:
        grown[len(array) :] = fill
    return grown


def is_sorted(values: np.ndarray) -> bool:
    return not (values[1:] < values[:-1]).any()


def rows_without(rows: Rows, count: int) -> Rows:
    """The rows below `count` that are not among `rows`."""
    absent = np.ones(count, np.bool_)
    scatter(absent, rows, False)
    return rows_where(absent)


def scatter(target: np.ndarray, rows: Rows, values: np.ndarray | bool) -> None:
    """`target[rows] = values`, unchecked."""
    reordering = plan_reordering(rows, len(target), target.nbytes)
    if not isinstance(values, np.ndarray):
        _mark(target, rows if reordering is None else reordering.indexes, values)
    elif reordering is None:
        scatter_directly(target, rows, values)
    else:
        scatter_directly(target, reordering.indexes, reordering.apply(values))


def scattered(values: np.ndarray, rows: Rows, count: int, fill: int | None = None) -> np.ndarray:
    """`count` entries, with `values` at `rows`. `fill` is for any that `rows` leave out."""
    out = np.empty(count, values.dtype) if fill is None else np.full(count, fill, values.dtype)
    scatter(out, rows, values)
    return out


def spread(vector: Vector, rows: Rows, count: int) -> Vector:
    """A vector of `count` rows with `vector`, which is not empty, at `rows` and NULL elsewhere."""
    sources, absent = scattered(first_rows(len(rows)), rows, count, 0), np.ones(count, np.bool_)
    scatter(absent, rows, False if vector.nulls is None else vector.nulls)
    return vector.take(sources).with_nulls(absent if absent.any() else None)


def run_starts(values: np.ndarray) -> Rows:
    """The rows that differ from the one before, and row 0."""
    return rows_where(np.concatenate([[True], values[1:] != values[:-1]]))


def expand_ranges(firsts: np.ndarray, counts: np.ndarray) -> Iterator[tuple[Rows, np.ndarray]]:
    """Pair each row i with the `counts[i]` numbers from `firsts[i]` on, a batch at a time."""
    row = done = 0
    while row < len(counts):
        rows, numbers = np.empty(BATCH_ROWS + 4, np.uint32), np.empty(BATCH_ROWS + 4, firsts.dtype)
        size, row, done = _expand(firsts, counts, row, done, rows, numbers)
        if size:
            yield rows[:size], numbers[:size]


def count_ids(ids: Rows, count: int) -> Rows:
    """How often each id below `count` occurs."""
    sizes = np.zeros(count, np.uint32)
    reordering = plan_reordering(ids, count, sizes.nbytes)
    _count_ids(ids if reordering is None else reordering.indexes, sizes)
    return sizes


def cluster_rows(ids: Rows, count: int, labels: Rows | None = None) -> tuple[Rows, Rows]:
    """A counting sort: the rows with id i are `rows[starts[i]:starts[i + 1]]`, in order.

    `labels` are returned in place of the rows' numbers.
    """
    starts, rows = np.zeros(count + 2, np.uint32), np.empty(len(ids), np.uint32)
    labels = first_rows(len(ids)) if labels is None else labels
    if reordering := plan_reordering(ids, count, starts.nbytes + rows.nbytes):
        ids, labels = reordering.indexes, reordering.apply(labels)
    _cluster(ids, labels, starts, rows)
    return starts[:-1], rows


@kernel
def _mark(target: np.ndarray, rows: Rows, value: bool) -> None:
    for i in range(len(rows)):
        target[rows[i]] = value


@kernel
def _expand(
    firsts: np.ndarray, counts: np.ndarray, row: int, done: int, rows: Rows, numbers: np.ndarray
) -> tuple[int, int, int]:
    size, room = 0, len(rows) - 4
    while row < len(counts):
        left = int(np.int64(counts[np.uint64(row)])) - done
        first = np.int64(firsts[np.uint64(row)]) + done
        count = min(left, room - size)
        # Writing four whatever the count spares short ranges a mispredicted branch.
        for step in range(4):
            rows[np.uint64(size + step)] = row
            numbers[np.uint64(size + step)] = first + step
        if count > 4:
            long_rows, long_numbers = rows[size : size + count], numbers[size : size + count]
            for step in range(len(long_rows)):
                long_rows[step], long_numbers[step] = row, first + step
        size += count
        if count < left:
            return size, row, done + count
        row, done = row + 1, 0
    return size, row, 0


@kernel
def _count_ids(ids: Rows, sizes: Rows) -> None:
    for i in range(len(ids)):
        sizes[ids[i]] += 1


@kernel
def _cluster(ids: Rows, labels: Rows, starts: Rows, rows: Rows) -> None:
    sizes, cursors = starts[2:], starts[1:]
    for i in range(len(ids)):
        sizes[ids[i]] += 1
    total = 0
    for i in range(len(sizes)):
        total += sizes[i]
        sizes[i] = total
    for i in range(len(ids)):
        at = cursors[ids[i]]
        rows[at] = labels[i]
        cursors[ids[i]] = at + 1
