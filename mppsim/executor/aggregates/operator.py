"""The Aggregate operator."""

from collections.abc import Iterator

from mppsim.columns.batch import Batch
from mppsim.columns.rows import BATCH_ROWS, first_rows
from mppsim.executor.aggregates.accumulator import Groups
from mppsim.executor.aggregates.calls import Calls
from mppsim.executor.context import Batches, Context, coalesce, consume, rows_here, stream
from mppsim.executor.keys.grouper import Grouper
from mppsim.plan.expressions import Expression, columns_in
from mppsim.plan.nodes import Aggregate, Phase

_TRIAL_GROUPS = 1 << 17  # until it has so many, a partial aggregate is cheap whatever it gains


def run_aggregate(node: Aggregate, context: Context) -> Batches:
    calls = Calls(node.calls, context)
    if node.keys:
        grouping = _Grouping(node, calls, context)
        batches = coalesce(context.run(node.input), _columns_read(node), grouping.batch_rows)
        yield from stream(batches, grouping.add)
        yield from grouping.flush()
    else:
        yield from consume(context.run(node.input), lambda b: calls.add(b, Groups(b.rows)))
        yield Batch(1, calls.finish(1))


def _columns_read(node: Aggregate) -> list[int]:
    read: list[Expression] = [*node.keys]
    for call in node.calls:
        read += [*call.args, call.filter, *[key.column for key in call.order]]
    return list(columns_in(*read))


class _Grouping:
    def __init__(self, node: Aggregate, calls: Calls, context: Context) -> None:
        self._node, self._calls, self._context = node, calls, context
        types = [key.type for key in node.keys]
        self._grouper: Grouper | None = Grouper(types, rows_here(node, context))
        self._rows = 0

    def batch_rows(self) -> int:
        rows = self._grouper.batch_rows if self._grouper else 0
        return rows if rows > BATCH_ROWS else 0

    def add(self, batch: Batch) -> Iterator[Batch]:
        grouper, keys = self._grouper, {key.id: batch[key.id] for key in self._node.keys}
        if grouper is None:
            self._calls.add(batch, Groups(batch.rows, batch.rows, first_rows(batch.rows)))
            yield Batch(batch.rows, keys | self._calls.finish(batch.rows))
            return
        numbers = grouper.add([keys[key.id] for key in self._node.keys])
        self._calls.add(batch, Groups(batch.rows, grouper.count, numbers))
        self._rows += batch.rows
        if self._node.phase is Phase.PARTIAL and self._is_futile(grouper.count):
            yield from self.flush()

    def flush(self) -> Iterator[Batch]:
        """Return the groups. Each later row is a group of its own."""
        grouper, self._grouper = self._grouper, None
        if grouper is None or not grouper.count:
            return
        self._context.measure(self._node, "Memory Usage", grouper.nbytes)
        keys = dict(zip([key.id for key in self._node.keys], grouper.keys(), strict=True))
        count = grouper.count
        del grouper
        yield from Batch(count, keys | self._calls.finish(count)).split()

    def _is_futile(self, groups: int) -> bool:
        """Whether the input seems to have fewer than two rows a group.

        Among n rows drawn from g groups, about n * n / 2g repeat an earlier one while n is small.
        """
        if groups < _TRIAL_GROUPS or 4 * groups < 3 * self._rows:
            return False
        all_groups = self._rows**2 / (2 * (self._rows - groups) + 1)
        return 2 * all_groups > rows_here(self._node.input, self._context)
