"""string_agg over frames that move.

The results together can be as large as the square of the input. So each is first only some ranges
of one long text, and is copied out when its row is returned.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.pool import Pool
from mppsim.columns.rows import BATCH_ROWS
from mppsim.columns.sizes import BATCH_BYTES, slices_within
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.ordered import check_length
from mppsim.executor.context import Context
from mppsim.executor.windows.frames import Stretch


def string_ranges(joined: Pool, frames: Sequence[Stretch]) -> Vector:
    """For `with_strings` only: each row has a start and an end in `joined.data` for each stretch.

    `joined` holds each value after its separator, which is left out for a frame's first value.
    """
    ends_of_ranges, is_empty = [], np.ones(len(frames[0].starts), np.bool_)
    for starts, ends in frames:
        has_rows = starts < ends
        first = 2 * starts.astype(np.int64) + (is_empty & has_rows)
        ends_of_ranges += [joined.offsets[first], joined.offsets[2 * ends.astype(np.int64)]]
        is_empty &= ~has_rows
    return Vector(np.stack(ends_of_ranges, axis=1), pool=joined)


def with_strings(batch: Batch, results: dict[int, Vector], context: Context) -> Iterator[Batch]:
    """The batch beside the results, in pieces in which any `string_ranges` have become text."""
    ranges = {id: v for id, v in results.items() if v.pool is not None and v.values.ndim > 1}
    batch = batch.beside(Batch(batch.rows, {id: results[id] for id in results.keys() - ranges}))
    if not ranges:
        yield from batch.split()
        return
    lengths = [(v.values[:, 1::2] - v.values[:, ::2]).sum(axis=1) for v in ranges.values()]
    check_length(max(int(each.max()) for each in lengths), context)
    sizes = np.sum(lengths, axis=0).clip(BATCH_BYTES // BATCH_ROWS)  # which bounds the rows too
    for rows in slices_within(sizes.cumsum(), BATCH_BYTES):
        texts = {id: _copied(vector.take(rows)) for id, vector in ranges.items()}
        yield batch.take(rows).beside(Batch(rows.stop - rows.start, texts))


def _copied(ranges: Vector) -> Vector:
    assert ranges.pool is not None
    # As offsets, the ranges are every other string of a pool.
    ends = ranges.values.reshape(-1)
    copies = Pool(ends, ranges.pool.data).take(np.arange(0, len(ends), 2))
    offsets = copies.offsets[:: ranges.values.shape[1] // 2].copy()
    return Vector.of_pool(Pool(offsets, copies.data), len(ranges), ranges.nulls)
