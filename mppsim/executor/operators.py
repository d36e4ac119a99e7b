"""The operator for each kind of node that needs neither storage nor the network."""

from collections.abc import Callable
from typing import Any

from mppsim.executor import simple
from mppsim.executor.context import Batches, Context
from mppsim.executor.series import run_series
from mppsim.executor.spill.aggregate import run_aggregate
from mppsim.executor.spill.join import run_join
from mppsim.executor.spill.sort import run_sort
from mppsim.executor.spill.window import run_window
from mppsim.plan import nodes

OPERATORS: dict[type, Callable[[Any, Context], Batches]] = {
    nodes.Values: simple.run_values,
    nodes.Series: run_series,
    nodes.Filter: simple.run_filter,
    nodes.Project: simple.run_project,
    nodes.Join: run_join,
    nodes.Aggregate: run_aggregate,
    nodes.Expand: simple.run_expand,
    nodes.Window: run_window,
    nodes.Sort: run_sort,
    nodes.Limit: simple.run_limit,
    nodes.Append: simple.run_append,
}
