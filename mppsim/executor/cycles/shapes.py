"""Triangles and squares as groups of lists to intersect."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, gather, rows_where
from mppsim.executor.arrays import cluster_rows, expand_ranges
from mppsim.executor.context import Context
from mppsim.executor.cycles.intersect import Intersection, ListGroups
from mppsim.executor.lists import Lists
from mppsim.plan.cycles import Cycle


class _Far(NamedTuple):
    """A far input, in the order of its lists."""

    lists: Lists
    ends: Rows
    payload: Batch


class _Shape:
    """`read`: the columns that are wanted of each cycle found."""

    def __init__(self, cycle: Cycle, inputs: Sequence[Batch], read: set[int], context: Context):
        """`inputs`: all of the cycle's but the first, whose batches `join` takes."""
        self._read, self._context = read, context
        self.entries = 0  # of lists, that have been marked or sought
        self._counts_only = all(read.isdisjoint(batch.vectors) for batch in inputs)
        left, right = inputs[0], inputs[-1]
        ends = Lists(cycle.far, right, context)
        self._end_count = ends.count + 2
        keys = [path.keys for path in cycle.paths] + [cycle.near]
        self._left = self._far(Lists(keys[0], left, context), left, ends.of_left(left))
        self._right = self._far(Lists(keys[1], right, context), right, ends.of_right())

    def _far(self, lists: Lists, batch: Batch, ends: Rows) -> _Far:
        return _Far(lists, gather(ends, lists.rows), self._payload(batch, lists.rows))

    def _payload(self, batch: Batch, rows: Rows) -> Batch:
        return batch.take(rows).fetch(self._read.intersection(batch.vectors))

    def _intersect(
        self,
        near: Batch,
        groups: Rows,
        lists: Rows,
        sought: _Far,
        marked: ListGroups,
        *payloads: Batch,
    ) -> Iterator[Batch]:
        """Near row i seeks the ends of its list `lists[i]` in the marks of group `groups[i]`.

        `payloads` have a row for each marked list, and for each marked place.
        """
        if not near.rows:
            return
        starts, order = cluster_rows(groups, len(marked.starts) - 1)
        near, lists = near.take(order).fetch(near.vectors), gather(lists, order)
        firsts, sizes = gather(sought.lists.starts, lists), gather(sought.lists.sizes, lists)
        self.entries += int(sizes.sum()) + int(marked.sizes.sum())
        seeking = ListGroups(starts, firsts, sizes, sought.ends)
        intersection = Intersection(seeking, marked, self._end_count, self._context.check_interrupt)
        if self._counts_only:
            yield from _repeated(near, intersection.counts())
            return
        for found in intersection.meetings():
            parts = zip((near, sought.payload, *payloads), found, strict=True)
            sources = [(part.vectors, rows) for part, rows in parts if part.vectors]
            yield Batch(len(found.sought_lists), {}, sources)


class Triangles(_Shape):
    def join(self, near: Batch) -> Iterator[Batch]:
        """Each row has two lists. The longer is marked, once for all rows that have it, so a row
        costs only as much as its shorter list. That is what bounds the work by rows ** 1.5."""
        sides = self._left, self._right
        lists = [side.lists.of_left(near) for side in sides]
        left, right = (gather(side.lists.sizes, at) for side, at in zip(sides, lists, strict=True))
        for long, is_chosen in enumerate(
            [(left >= right) & (right > 0), (right > left) & (left > 0)]
        ):
            rows, side = rows_where(is_chosen), sides[long]
            each_alone = first_rows(side.lists.count + 1)
            yield from self._intersect(
                self._payload(near, rows),
                gather(lists[long], rows),
                gather(lists[1 - long], rows),
                sides[1 - long],
                ListGroups(each_alone, side.lists.starts, side.lists.sizes, side.ends),
                Batch(side.lists.count),
                side.payload,
            )


class Squares(_Shape):
    def __init__(self, cycle: Cycle, inputs: Sequence[Batch], read: set[int], context: Context):
        super().__init__(cycle, inputs, read, context)
        near, far = inputs[1], self._right
        self._corners = corners = Lists(cycle.near, near, context)
        lists = gather(far.lists.of_left(near), corners.rows)
        firsts, sizes = gather(far.lists.starts, lists), gather(far.lists.sizes, lists)
        self._marked = ListGroups(corners.starts, firsts, sizes, far.ends)
        self._near_payload = self._payload(near, corners.rows)

    def join(self, near: Batch) -> Iterator[Batch]:
        """For each corner, the ends of the right side's paths of two steps are marked."""
        return self._intersect(
            self._payload(near, first_rows(near.rows)),
            self._corners.of_left(near),
            self._left.lists.of_left(near),
            self._left,
            self._marked,
            self._near_payload,
            self._right.payload,
        )


def _repeated(batch: Batch, counts: np.ndarray) -> Iterator[Batch]:
    if not batch.vectors:
        yield from Batch(int(counts.sum())).split(16 * BATCH_ROWS)
        return
    for rows, _ in expand_ranges(first_rows(batch.rows), counts):
        yield batch.take(rows)
