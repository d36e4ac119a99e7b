"""The nodes that compute a level's window functions."""

from collections.abc import Callable

from msgspec.structs import replace

from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import Node
from mppsim.plan.tree import map_expressions
from mppsim.sql.building import Computed, attach
from mppsim.sql.scope import Level


class Windows:
    """One Window node for each way of partitioning and ordering.

    `lift` rewrites an expression to read the groups, if the query has any.
    """

    def __init__(self, level: Level, lift: Callable[[Expression], Expression]) -> None:
        self.steps = [map_expressions(step, lift) for step in level.before_windows]
        self.keys = Computed(level.context.ids, level.foreign)
        self.calls: dict[tuple[tuple[Column, ...], tuple[n.SortKey, ...]], list[n.WindowCall]] = {}
        for use, column in level.windows.items():
            partition = tuple(self.keys.column(lift(key)) for key in use.partition)
            order = tuple(n.SortKey(self.keys.column(lift(key)), *how) for key, *how in use.order)
            call = replace(map_expressions(use.call, lift), column=column)
            self.calls.setdefault((partition, order), []).append(call)

    def add_to(self, node: Node) -> Node:
        node = self.keys.add_to(attach(node, self.steps))
        for (partition, order), calls in self.calls.items():
            node = n.Window(node, partition, order, tuple(calls))
        return node
