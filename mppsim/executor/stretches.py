"""Making a join's pairs by copying columns, where keys repeat.

The right rows of one key lie together, in a *stretch*. Copying a stretch whole, and repeating the
left value beside it, takes a third of the time of listing each pair's rows and fetching by those.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import BATCH_ROWS, Rows
from mppsim.kernels.intrinsics import copy_bytes, fill_eight, prefetch
from mppsim.kernels.jit import kernel

MOST_PAIRS = 2 * BATCH_ROWS  # in one batch; no stretch may be longer
# So much is written however short a stretch is, which spares a mispredicted branch.
_VALUES_AT_ONCE, _BYTES_AT_ONCE = 8, 32
_PREFETCH_ROWS = 32


def copied_pairs(
    left: Batch, left_ids: Sequence[int], right: Batch, starts: Rows, numbers: Rows
) -> Iterator[Batch]:
    """Pairs left row i with the stretch from `starts[numbers[i]]` to the next start.

    The columns of `right` must be fetched.
    """
    done = 0
    while done < left.rows:
        room = min(left.rows - done, MOST_PAIRS)
        firsts, counts = np.empty(room, np.uint32), np.empty(room, np.uint32)
        size, pairs = _find_stretches(starts, numbers[done : done + room], firsts, counts)
        piece, firsts, counts = left.subset(slice(done, done + size)), firsts[:size], counts[:size]
        repeat, copy = partial(_repeated, counts, pairs), partial(_copied, firsts, counts, pairs)
        vectors = {id: piece[id].rearranged(repeat) for id in left_ids}
        vectors |= {id: vector.rearranged(copy) for id, vector in right.vectors.items()}
        yield Batch(pairs, vectors)
        done += size


def _repeated(counts: Rows, pairs: int, values: np.ndarray) -> np.ndarray:
    if values.ndim > 1:
        return values.repeat(counts, axis=0)
    out, integers = np.empty(pairs + _VALUES_AT_ONCE, values.dtype), f"i{values.itemsize}"
    _repeat(values.view(integers), counts, out.view(integers))
    return out[:pairs]


def _copied(firsts: Rows, counts: Rows, pairs: int, values: np.ndarray) -> np.ndarray:
    out = np.empty((pairs + _BYTES_AT_ONCE, *values.shape[1:]), values.dtype)
    _copy(
        values.ravel().view(np.uint8), values[:1].nbytes, firsts, counts, out.ravel().view(np.uint8)
    )
    return out[:pairs]


@kernel
def _find_stretches(starts: Rows, numbers: Rows, firsts: Rows, counts: Rows) -> tuple[int, int]:
    """As many as fit a batch. Returns their count, and that of their rows."""
    pairs, last = 0, len(numbers) - 1
    for i in range(len(numbers)):
        prefetch(starts, numbers[np.uint64(min(i + _PREFETCH_ROWS, last))])
        number = np.uint64(numbers[i])
        first = starts[number]
        count = int(np.int64(starts[number + np.uint64(1)] - first))
        if pairs + count > MOST_PAIRS:
            return i, pairs
        firsts[i], counts[i] = first, count
        pairs += count
    return len(numbers), pairs


@kernel
def _repeat(values: np.ndarray, counts: Rows, out: np.ndarray) -> None:
    at = np.uint64(0)
    for i in range(len(counts)):
        value, end = values[i], at + counts[i]
        while True:
            fill_eight(out, at, value)
            at += np.uint64(_VALUES_AT_ONCE)
            if at >= end:
                break
        at = end


@kernel
def _copy(data: np.ndarray, width: int, firsts: Rows, counts: Rows, out: np.ndarray) -> None:
    at, last = 0, len(firsts) - 1
    for i in range(len(firsts)):
        prefetch(data, firsts[np.uint64(min(i + _PREFETCH_ROWS, last))] * width)
        first, size, done = firsts[i] * width, counts[i] * width, 0
        if first + _BYTES_AT_ONCE <= len(data):
            copy_bytes(out, at, data, first, _BYTES_AT_ONCE)
            done = _BYTES_AT_ONCE
        if size > done:
            copy_bytes(out, at, data, first, size)
        at += size
