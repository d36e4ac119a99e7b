"""The rows of a window, in partitions and in order."""

from functools import cached_property, partial

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat
from mppsim.columns.rows import first_rows, gather, rows_where
from mppsim.columns.types import BIGINT, SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.accumulator import Groups
from mppsim.executor.arrays import scattered
from mppsim.executor.context import Context
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.keys.grouper import Grouper
from mppsim.executor.ordering import Ordering, OrderKey, order_keys, sort_rows
from mppsim.plan.casts import comparable
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import SortKey, Window, WindowCall


class Runs:
    """Stretches of neighbouring places. Each property has an entry for every place."""

    def __init__(self, starts: np.ndarray, count: int) -> None:
        # Run i is the places from edge i to edge i + 1.
        self.edges = np.append(starts, count).astype(np.int32)

    @cached_property
    def numbers(self) -> np.ndarray:
        return self._for_each_place(first_rows(len(self.edges) - 1).view(np.int32))

    @cached_property
    def starts(self) -> np.ndarray:
        return self._for_each_place(self.edges[:-1])

    @cached_property
    def ends(self) -> np.ndarray:
        return self._for_each_place(self.edges[1:])

    def _for_each_place(self, values: np.ndarray) -> np.ndarray:
        all_single = len(values) == self.edges[-1]
        return values if all_single else values.repeat(np.diff(self.edges))


class Layout:
    """A row's *place* is its position in the window's order. Nothing is sorted until needed."""

    def __init__(self, node: Window, batch: Batch, context: Context) -> None:
        self.node, self.context, self.count = node, context, batch.rows
        self._batch = batch
        self.groups = Groups(batch.rows)  # the partition of each row
        if node.partition:
            grouper = Grouper([column.type for column in node.partition])
            numbers = []
            for piece in batch.split():
                context.check_interrupt()
                numbers.append(grouper.add([piece[column.id] for column in node.partition]))
            self.groups = Groups(batch.rows, grouper.count, np.concatenate(numbers))

    @cached_property
    def _ordering(self) -> Ordering:
        keys = order_keys(self._batch, self.node.order)
        if self.groups.count > 1 or not keys:
            keys.insert(0, OrderKey(Vector(self.groups.numbers.view(np.int32)), BIGINT))
        return sort_rows(keys, self.context.check_interrupt)

    @cached_property
    def sorted(self) -> Batch:
        return self._batch.take(self._ordering.rows)

    @cached_property
    def places(self) -> np.ndarray:
        return first_rows(self.count).view(np.int32)

    @cached_property
    def partitions(self) -> Runs:
        sizes = self.groups.sizes
        return Runs(sizes.cumsum() - sizes, self.count)

    @cached_property
    def peers(self) -> Runs:
        return Runs(rows_where(self._ordering.differs), self.count)

    @cached_property
    def first_peers(self) -> np.ndarray:
        """The number of the peer group with which each place's partition starts."""
        return self.peers.numbers[self.partitions.starts]

    def argument_at(self, call: WindowCall, argument: Vector, places: np.ndarray) -> Vector:
        """Values of the call's first argument, of which `argument` has those for `self.places`."""
        return argument.take(places.astype(np.uint32))

    def range_edges(self, offset: Expression, is_end: bool) -> np.ndarray:
        """For each place, where a RANGE frame with this offset starts or ends."""
        key = self.node.order[0]
        sides = comparable(key.column, offset)
        keys, bounds = compile_expressions(sides, self.context)(self.sorted)
        partitions = [OrderKey(Vector(np.tile(self.partitions.numbers, 2)), BIGINT)]
        edges = keys_before(bounds, keys, sides[0].type, key, is_end, partitions, self.context)
        # Month arithmetic can step back at the end of a month; PostgreSQL's edges only advance.
        return np.maximum.accumulate(edges)

    def unsort(self, vector: Vector) -> Vector:
        """From a value for each place to one for each row."""
        by_row = partial(scattered, rows=self._ordering.rows, count=self.count)
        if vector.values.ndim > 1:
            return vector.take(by_row(first_rows(self.count)))
        return vector.rearranged(by_row)


def keys_before(
    bounds: Vector,
    keys: Vector,
    type: SqlType,
    order: SortKey,
    is_end: bool,
    leading: list[OrderKey],
    context: Context,
) -> np.ndarray:
    """Sort the bounds in among the keys, ends after equal keys and starts before them.

    `leading` are more significant sort keys, with entries for both.
    """
    values = concat([keys, bounds] if is_end else [bounds, keys])
    by_value = OrderKey(values, type, order.descending, order.nulls_first)
    rows = sort_rows([*leading, by_value], context.check_interrupt).rows
    positions = rows_where(rows >= len(keys) if is_end else rows < len(bounds))
    bound_rows = gather(rows, positions) - np.uint32(len(keys) * is_end)
    return scattered((positions - first_rows(len(bounds))).view(np.int32), bound_rows, len(bounds))
