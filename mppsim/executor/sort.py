"""Sort, and its top-N form, which keeps only the rows that can still be among the first."""

from collections.abc import Callable, Sequence

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.combine import to_scalars
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows
from mppsim.columns.sizes import BATCH_BYTES
from mppsim.executor.context import Batches, Context
from mppsim.executor.expressions import compile_condition
from mppsim.executor.ordering import order_keys, sort_rows
from mppsim.executor.workspace import bytes_of
from mppsim.plan.expressions import FALSE, TRUE, Constant, Expression, conjunction, predicate
from mppsim.plan.nodes import Sort, SortKey
from mppsim.plan.tree import outputs

_FEW_ROWS = 2048  # keeping fewer rows than this costs less than sorting them to drop some
_BOUND_KEYS = 8  # ties on so many keys are left to the sort


def sort(node: Sort, source: Batches, context: Context) -> Batches:
    """`source` is in memory already, and never waits."""
    columns = [column.id for column in outputs(node.input)]
    if batches := list(source):
        whole = concat_batches(batches, columns)
        batches.clear()
        # The more rows are fetched at once, the more of them share a page.
        for piece in sorted_batch(whole, node, context).split(max(whole.rows // 16, BATCH_ROWS)):
            yield from piece.fetch(columns).split()


def sorted_batch(batch: Batch, node: Sort, context: Context) -> Batch:
    return batch.take(row_order(batch, node.keys, context, node.limit))


def row_order(
    batch: Batch, keys: Sequence[SortKey], context: Context, limit: int | None = None
) -> Rows:
    if not keys:
        return first_rows(batch.rows)[:limit]
    return sort_rows(order_keys(batch, keys), context.check_interrupt, limit).rows


class TopN:
    """The rows that may yet be among the first `limit`. Once there are enough, the last of those
    is a bound that filters the later batches."""

    def __init__(self, node: Sort, columns: Sequence[int], context: Context) -> None:
        self._node, self._columns, self._context = node, columns, context
        self._limit = node.limit or 0
        self._batches: list[Batch] = []
        self.nbytes = 0
        self._rows = self._seen = 0
        self._precedes: Callable[[Batch], Rows | None] | None = None

    def add(self, batch: Batch) -> None:
        if not self._limit:
            return
        is_worth_sorting = self._seen > _FEW_ROWS or self.nbytes > BATCH_BYTES
        if is_worth_sorting and self._rows >= self._limit * (2 if self._precedes else 1):
            self._tighten()
        self._seen += batch.rows
        batch, trial = self._within_bound(batch), max(self._limit, _FEW_ROWS)
        if batch.rows > 8 * trial:
            # The bound lags, as when the best rows come last. The batch's end gives a better one.
            self._keep(batch.take(slice(batch.rows - trial, batch.rows)))
            self._tighten()
            batch = self._within_bound(batch.take(slice(0, batch.rows - trial)))
        self._keep(batch)

    def _keep(self, batch: Batch) -> None:
        if batch.rows > max(2 * self._limit, _FEW_ROWS):
            batch = sorted_batch(batch, self._node, self._context)
        if batch.rows:
            self._hold(batch)

    def release(self) -> Batches:
        """The rows so far, letting go of each batch."""
        while self._batches:
            yield self._batches.pop(0)

    def _hold(self, batch: Batch) -> None:
        vectors = {column: batch[column].compact() for column in self._columns}
        self._batches.append(Batch(batch.rows, vectors))
        self._rows += batch.rows
        self.nbytes += bytes_of(vectors.values())

    def _within_bound(self, batch: Batch) -> Batch:
        return batch.subset(self._precedes(batch)) if self._precedes else batch

    def _tighten(self) -> None:
        kept = concat_batches(self._batches, self._columns)
        kept = sorted_batch(kept, self._node, self._context)
        self._batches, self._rows, self._seen, self.nbytes = [], 0, 0, 0
        self._hold(kept)
        last = kept.take(slice(kept.rows - 1, kept.rows))
        self._precedes = compile_condition(_before(last, self._node.keys), self._context)


def _before(row: Batch, keys: Sequence[SortKey]) -> Expression:
    """A condition that every row meets that sorts before `row`."""
    condition: Expression = TRUE if len(keys) > _BOUND_KEYS else FALSE
    for key in reversed(keys[:_BOUND_KEYS]):
        column = key.column
        bound = Constant(to_scalars(row[column.id], column.type)[0], column.type)
        is_null = predicate("is_null", column)
        earlier: Expression
        if bound.value is None:
            earlier = FALSE if key.nulls_first else predicate("not", is_null)
            no_later: Expression = is_null if key.nulls_first else TRUE
        else:
            sign = ">" if key.descending else "<"
            earlier, no_later = predicate(sign, column, bound), predicate(sign + "=", column, bound)
            if key.nulls_first:
                earlier = predicate("or", earlier, is_null)
                no_later = predicate("or", no_later, is_null)
        if condition == FALSE:
            condition = earlier
        else:
            condition = conjunction([no_later, predicate("or", earlier, condition)])
    return condition
