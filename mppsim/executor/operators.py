"""The operator for each kind of node that needs neither storage nor the network."""

from typing import assert_never

from mppsim.executor import runtime_filters, simple
from mppsim.executor.context import Batches, Context
from mppsim.executor.cycles.operator import CycleJoin
from mppsim.executor.series import run_series
from mppsim.executor.spill.aggregate import run_aggregate
from mppsim.executor.spill.join import run_join
from mppsim.executor.spill.sort import run_sort
from mppsim.executor.spill.window import run_window
from mppsim.plan import nodes as n
from mppsim.plan.cycles import cycle_of


def operate(
    node: n.Values
    | n.Series
    | n.Filter
    | n.Project
    | n.Join
    | n.Aggregate
    | n.Expand
    | n.Window
    | n.Sort
    | n.Limit
    | n.Append
    | n.FilterProducer
    | n.FilterConsumer,
    context: Context,
) -> Batches:
    match node:
        case n.Project():
            return simple.run_project(node, context)
        case n.Values():
            return simple.run_values(node, context)
        case n.Filter():
            return simple.run_filter(node, context)
        case n.Join():
            cycle = cycle_of(node)
            return CycleJoin(node, cycle, context).batches() if cycle else run_join(node, context)
        case n.Aggregate():
            return run_aggregate(node, context)
        case n.Sort():
            return run_sort(node, context)
        case n.Limit():
            return simple.run_limit(node, context)
        case n.Append():
            return simple.run_append(node, context)
        case n.Series():
            return run_series(node, context)
        case n.Expand():
            return simple.run_expand(node, context)
        case n.Window():
            return run_window(node, context)
        case n.FilterProducer():
            return runtime_filters.produce(node, context)
        case n.FilterConsumer():
            return runtime_filters.consume(node, context)
    assert_never(node)
