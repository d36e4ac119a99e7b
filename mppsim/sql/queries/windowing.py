"""The nodes that compute a level's window functions."""

from collections.abc import Callable

from msgspec.structs import replace

from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import Node
from mppsim.sql.building import Computed, attach, map_step
from mppsim.sql.scope import Level, WindowUse

Lift = Callable[[Expression], Expression]


class Windows:
    """One Window node for each way of partitioning and ordering. `lift` is the grouping's."""

    def __init__(self, level: Level, lift: Lift) -> None:
        self.steps = [map_step(step, lift) for step in level.before_windows]
        self.keys = Computed(level.context.ids, level.foreign)
        self.calls: dict[tuple[tuple[Column, ...], tuple[n.SortKey, ...]], list[n.WindowCall]] = {}
        for use, column in level.windows.items():
            partition = tuple(self.keys.column(lift(key)) for key in use.partition)
            order = tuple(n.SortKey(self.keys.column(lift(key)), *how) for key, *how in use.order)
            self.calls.setdefault((partition, order), []).append(_call(use, column, lift))

    def add_to(self, node: Node) -> Node:
        node = self.keys.add_to(attach(node, self.steps))
        for (partition, order), calls in self.calls.items():
            node = n.Window(node, partition, order, tuple(calls))
        return node


def _call(use: WindowUse, column: Column, lift: Lift) -> n.WindowCall:
    call, frame = use.call, use.call.frame
    start, end = (
        bound if bound.offset is None else n.FrameBound(bound.direction, lift(bound.offset))
        for bound in (frame.start, frame.end)
    )
    args, frame = tuple(map(lift, call.args)), replace(frame, start=start, end=end)
    return n.WindowCall(column, call.function, args, frame, lift(call.filter))
