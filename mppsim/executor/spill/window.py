"""Operators that need all the rows of a key at once: windows, and the ordered aggregates."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from mppsim.executor.context import Batches, Context
from mppsim.executor.spill.holding import Appetite, Held
from mppsim.executor.spill.partitions import Partitions, pieces, plan_division
from mppsim.executor.spill.workspace import Claim
from mppsim.executor.windows.operator import window
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import Aggregate, Window
from mppsim.plan.tree import outputs

Keyed = TypeVar("Keyed", Window, Aggregate)


def run_window(node: Window, context: Context) -> Batches:
    columns = [column.id for column in outputs(node.input)]
    return by_whole_keys(window, node, columns, node.partition, context)


def by_whole_keys(
    operator: Callable[[Keyed, Batches, Context], Batches],
    node: Keyed,
    columns: Sequence[int],
    keys: Sequence[Column],
    context: Context,
) -> Batches:
    """Run `operator` on the whole input, or on parts that have no key in common."""
    if not keys:
        yield from operator(node, context.run(node.input), context)
        return
    appetite = Appetite(copies=2, row_bytes=48 + 24 * len(node.calls))
    with Claim(context.workspace) as claim:
        held = Held(context.run(node.input), columns, appetite, claim)
        if (yield from held.fill()):
            yield from operator(node, held.release(), context)
            return
        division = plan_division(held, keys, node.input, claim, context)
        partitions = Partitions(node, columns, keys, division, context)
        yield from partitions.fill(held.whole_input())
        for batches, rows in pieces(partitions, appetite, claim):
            yield from operator(replace(node, rows=min(node.rows, rows)), batches, context)
