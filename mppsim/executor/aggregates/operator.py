"""The Aggregate operator."""

from collections.abc import Callable, Iterator

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, rows_where
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.accumulator import Groups
from mppsim.executor.aggregates.calls import Calls
from mppsim.executor.arrays import scatter
from mppsim.executor.context import Batches, Context, coalesce, consume, rows_here, stream
from mppsim.executor.keys.dependent import DependentGrouper, plan_dependent
from mppsim.executor.keys.grouper import Grouper
from mppsim.executor.keys.offsets import OffsetGroups, plan_offsets
from mppsim.executor.pieces import MOST_VALUES
from mppsim.plan.nodes import Aggregate, Phase
from mppsim.plan.tree import columns_read

_TRIAL_GROUPS = 1 << 17  # until it has so many, a partial aggregate is cheap whatever it gains
_BATCH_ROWS_PER_KEY = 8192  # smaller batches are merged: each key column has a cost per batch
_MOST_OFFSET_STATES = 1 << 25  # groups times calls: they are allocated before the rows come


def aggregate(node: Aggregate, source: Batches, context: Context) -> Batches:
    calls = Calls(node.calls, context)
    if node.keys:
        grouping = Grouping(node, calls, rows_here(node, context), context)
        batches = input_batches(node, source, grouping.batch_rows)
        yield from stream(batches, grouping.add)
        yield from grouping.flush()
    else:
        yield from consume(_few_values(node, source), lambda b: calls.add(b, Groups(b.rows)))
        yield Batch(1, calls.finish(1))


def input_batches(node: Aggregate, source: Batches, rows: Callable[[], int]) -> Batches:
    """The input of a grouping, in batches of about `rows()` rows."""
    return _few_values(node, coalesce(source, list(columns_read(node)), rows))


def _few_values(node: Aggregate, source: Batches) -> Batches:
    """Each row brings an argument for each call, and perhaps a new group's state for each too."""
    rows = max(MOST_VALUES // max(len(node.calls), 1), 1)
    return stream(source, lambda batch: batch.split(rows))


class Grouping:
    def __init__(self, node: Aggregate, calls: Calls, expected: float, context: Context) -> None:
        self._expected = expected  # groups
        self._node, self._calls, self._context = node, calls, context
        self._types = [key.type for key in node.keys]
        self._grouper: Grouper | DependentGrouper | None = Grouper(self._types, expected)
        self._offsets: OffsetGroups | None = None
        self._used: np.ndarray | None = None  # with offsets, which groups have had rows
        self.rows = 0
        self._history: list[tuple[int, int]] = []  # rows and groups after each batch

    @property
    def count(self) -> int:
        """Of the groups that have a state, with rows or without."""
        return self._first + self._grouper.count if self._grouper else 0

    @property
    def nbytes(self) -> int:
        return self._grouper.nbytes + self._calls.text_bytes if self._grouper else 0

    def known_keys(self) -> Iterator[tuple[list[Vector], Rows]]:
        """In pieces: the keys that have had rows so far, and the numbers of their groups."""
        if self._offsets and self._used is not None:
            used = rows_where(self._used[: self._first])
            if len(used):
                yield self._offsets.keys(used), used
        if self._grouper and self._grouper.count:
            yield self._grouper.keys(), first_rows(self.count)[self._first :]

    def add_known(self, batch: Batch, numbers: Rows) -> None:
        self._calls.add(batch, Groups(batch.rows, self.count, numbers, self._used))

    def batch_rows(self) -> int:
        rows = self._grouper.batch_rows if self._grouper else 0
        return (
            rows if rows > BATCH_ROWS else min(_BATCH_ROWS_PER_KEY * len(self._types), BATCH_ROWS)
        )

    def add(self, batch: Batch) -> Iterator[Batch]:
        grouper, keys = self._grouper, {key.id: batch[key.id] for key in self._node.keys}
        if grouper is None:
            self._calls.add(batch, Groups(batch.rows, batch.rows, first_rows(batch.rows)))
            yield Batch(batch.rows, keys | self._calls.finish(batch.rows))
            return
        vectors = [keys[key.id] for key in self._node.keys]
        if not self.rows:
            grouper = plan_dependent(self._types, vectors, self._expected) or grouper
            self._grouper = grouper
        numbers = self._number(vectors, grouper)
        groups = Groups(batch.rows, self._first + grouper.count, numbers, self._used)
        self._calls.add(batch, groups)
        if self._used is not None:
            self._used = groups.mark(self._used)
        self.rows += batch.rows
        if self._node.phase is Phase.PARTIAL and self._is_futile(grouper.count):
            yield from self.flush()

    @property
    def _first(self) -> int:
        """The number of the grouper's first group; those numbered by offset come before it."""
        return self._offsets.size if self._offsets else 0

    def _number(self, keys: list[Vector], grouper: Grouper | DependentGrouper) -> Rows:
        if not self.rows and all(key.type.is_ordinal for key in self._node.keys):
            offsets = plan_offsets(keys, self._expected)
            if offsets and offsets.size * len(self._node.calls) <= _MOST_OFFSET_STATES:
                self._offsets = offsets
            self._used = np.zeros(self._first, np.bool_) if self._offsets else None
        if self._offsets is None:
            return grouper.add(keys)
        numbers, outside = self._offsets.number(keys)
        if len(outside):
            others = grouper.add([key.take(outside) for key in keys])
            scatter(numbers, outside, others + np.uint32(self._first))
        return numbers

    def flush(self) -> Iterator[Batch]:
        """Return the groups. Each later row is a group of its own."""
        grouper, self._grouper = self._grouper, None
        if grouper is None or not self.rows:
            return
        self._context.measure(self._node, "Memory Usage", self._first + grouper.nbytes)
        ids, first, count = [key.id for key in self._node.keys], self._first, grouper.count
        keys = dict(zip(ids, grouper.keys(), strict=True)) if count else {}
        del grouper
        results = Batch(first + count, self._calls.finish(first + count))
        if self._offsets and self._used is not None:
            used = rows_where(self._used[:first])
            by_offset = Batch(len(used), dict(zip(ids, self._offsets.keys(used), strict=True)))
            yield from results.take(used).beside(by_offset).split()
            results = results.take(slice(first, first + count))
        yield from results.beside(Batch(count, keys)).split()

    def _is_futile(self, groups: int) -> bool:
        """Whether most of the rows that are still to come seem set to start a group.

        That share is taken to fall on as it has from the first half of the rows to the second:
        exponentially if keys are drawn at random, and not at all if equal keys come together.
        """
        rows, history = self.rows, self._history
        history.append((rows, groups))
        if groups < _TRIAL_GROUPS or len(history) < 2:
            return False
        half_rows, half_groups = history[len(history) // 2 - 1]
        before, now = half_groups / half_rows, (groups - half_groups) / (rows - half_rows)
        left = max(rows_here(self._node.input, self._context) - rows, rows)
        # Halfway through those rows is so many halves on from the middle of the second.
        halves = left / rows + 0.5
        return (now if now >= before else now * (now / before) ** halves) > 0.5
