"""The rows of a window, in partitions and in order."""

from functools import cached_property

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import BIGINT
from mppsim.columns.vector import Vector
from mppsim.executor.aggregates.accumulator import Groups
from mppsim.executor.arrays import run_starts, scatter
from mppsim.executor.context import Context
from mppsim.executor.keys.grouper import Grouper
from mppsim.executor.ordering import Ordering, OrderKey, order_keys, sort_rows
from mppsim.plan.nodes import Window


class Runs:
    """Stretches of neighbouring places. Each property has an entry for every place."""

    def __init__(self, starts: Rows, count: int) -> None:
        self.edges = np.append(starts, count)  # run i is the places from edge i to edge i + 1
        self._lengths = np.diff(self.edges)

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.arange(len(self._lengths)).repeat(self._lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        return self.edges[:-1].repeat(self._lengths)

    @cached_property
    def ends(self) -> np.ndarray:
        return self.edges[1:].repeat(self._lengths)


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
        return np.arange(self.count)

    @cached_property
    def partitions(self) -> Runs:
        return Runs(run_starts(gather(self.groups.numbers, self._ordering.rows)), self.count)

    @cached_property
    def peers(self) -> Runs:
        return Runs(rows_where(self._ordering.differs), self.count)

    @cached_property
    def place_of_row(self) -> Rows:
        places = np.empty(self.count, np.uint32)
        scatter(places, self._ordering.rows, first_rows(self.count))
        return places
