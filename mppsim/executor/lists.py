"""The rows of a whole input, as one list for each key."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import Rows, among, first_rows, rows_where
from mppsim.columns.strict import any_null
from mppsim.executor.arrays import scattered
from mppsim.executor.context import Context
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.keys.index import KeyIndex
from mppsim.plan.nodes import JoinKey


class Lists:
    """Of the right input of `keys`. List i is `rows[starts[i]:starts[i + 1]]`.

    List `count` is empty, and stands for every key that no row has.
    """

    def __init__(self, keys: Sequence[JoinKey], right: Batch, context: Context) -> None:
        self._compute_left = compile_expressions([key.left for key in keys], context)
        self._size = right.rows
        vectors = compile_expressions([key.right for key in keys], context)(right)
        nulls = any_null([v for v, key in zip(vectors, keys, strict=True) if not key.null_safe])
        self._matchable = None if nulls is None else rows_where(~nulls)
        if self._matchable is not None:
            vectors = [vector.take(self._matchable) for vector in vectors]
        self._index: KeyIndex | None = None
        if len(vectors[0]):
            types = [key.right.type for key in keys]
            self._index = KeyIndex(types, [vectors], right.rows, context.check_interrupt)
        self.count = self._index.count if self._index else 0

    @cached_property
    def rows(self) -> Rows:
        order = self._index.order() if self._index else first_rows(0)
        return among(self._matchable, first_rows(self.starts[-1]) if order is None else order)

    @cached_property
    def starts(self) -> Rows:
        starts = self._index.starts if self._index else None
        starts = first_rows(self.count + 1) if starts is None else starts
        return np.append(starts, starts[-1:])

    @cached_property
    def sizes(self) -> Rows:
        return np.diff(self.starts)

    def of_left(self, left: Batch) -> Rows:
        """The list that each left row matches."""
        if self._index is None:
            return np.zeros(left.rows, np.uint32)
        rows, numbers = self._index.match(self._compute_left(left))
        if len(rows) == left.rows:
            return numbers
        return scattered(numbers, rows, left.rows, self.count)

    def of_right(self) -> Rows:
        """The list that each right row is in. For a NULL key, a number that no left row gets."""
        numbers = self._index.row_numbers() if self._index else first_rows(0)
        if self._matchable is None:
            return numbers
        return scattered(numbers, self._matchable, self._size, self.count + 1)
