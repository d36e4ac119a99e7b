"""The transfer graph: which table filters which, and how many rows each has before and after.

It is plain data, made from the filters' names, so that a prediction can be drawn as a plan is.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mppsim.filters.spec import Pass
from mppsim.plan import nodes as n
from mppsim.plan.measurements import Measurements
from mppsim.plan.tree import descendants

_COLUMN = re.compile(r"(.+)\.[^.]+?( \([^()]*\))?")  # table.column, perhaps with an (alias)
_LINE_STYLES = {Pass.JOIN: "solid", Pass.FORWARD: "bold", Pass.BACKWARD: "dashed"}


class Use(NamedTuple):
    """One consumer. `source` and `target` are as in anser_last_query."""

    source: str
    target: str
    pass_name: Pass
    rows_in: float
    rows_out: float


class Table(NamedTuple):
    name: str
    rows_before: float | None  # that come to its first filter; None if it has none
    rows_after: float | None  # that leave its last


class Edge(NamedTuple):
    source: str  # names of tables
    target: str
    use: Use


class TransferGraph(NamedTuple):
    tables: list[Table]
    edges: list[Edge]


def transfer_graph(uses: Iterable[Use]) -> TransferGraph:
    edges = [
        Edge(source, target, use)
        for use in uses
        for source in _tables_in(use.source)
        for target in _tables_in(use.target)
    ]
    tables = []
    for name in dict.fromkeys(name for edge in edges for name in (edge.source, edge.target)):
        own = [edge.use for edge in edges if edge.target == name]
        before = max((use.rows_in for use in own), default=None)
        tables.append(Table(name, before, min((use.rows_out for use in own), default=None)))
    return TransferGraph(tables, edges)


def uses_in(plan: n.Plan, measurements: Measurements | None) -> list[Use]:
    """With the rows that were counted, or else with the planner's estimates."""
    nodes = [node for step in plan.steps for node in descendants(step.root)]
    consumers = [node for node in nodes if type(node) is n.FilterConsumer]
    next_rows = {consumer.input.number: consumer.rows_in for consumer in consumers}
    uses = []
    for node in sorted(consumers, key=lambda consumer: consumer.spec.cond):
        rows_in, rows_out = node.rows_in, next_rows.get(node.number, node.rows)
        if measurements is not None:
            summary = measurements.filters[node.number]
            rows_in = summary.rows_checked + summary.rows_unchecked
            rows_out = rows_in - summary.rows_pruned
        uses.append(Use(node.spec.source, node.target, node.spec.pass_name, rows_in, rows_out))
    return uses


def as_dot(graph: TransferGraph, is_counted: bool) -> Iterator[str]:
    """Lines for Graphviz."""
    caption = f"Rows before and after the filters, {'counted' if is_counted else 'estimated'}"
    yield "digraph transfer {"
    yield f"  label={_quoted(caption if graph.edges else 'No runtime filters')}; rankdir=LR;"
    yield "  node [shape=box];"
    for name, before, after in graph.tables:
        rows = [] if before is None or after is None else [_change(before, after)]
        yield f"  {_quoted(name)} [label={_quoted(name, *rows)}];"
    for source, target, use in graph.edges:
        label = _quoted(f"{use.pass_name}: {use.target}", _change(use.rows_in, use.rows_out))
        style = _LINE_STYLES[use.pass_name]
        yield f"  {_quoted(source)} -> {_quoted(target)} [label={label}, style={style}];"
    yield "}"


def _tables_in(key: str) -> list[str]:
    """A column that is computed, and so has no table, stands for itself."""
    columns = re.split(", | or ", key)
    found = [(column, _COLUMN.fullmatch(column)) for column in columns]
    return list(dict.fromkeys(m[1] + (m[2] or "") if m else column for column, m in found))


def _change(before: float, after: float) -> str:
    return f"{before:,.0f} → {after:,.0f}"


def _quoted(*lines: str) -> str:
    return '"' + r"\n".join(re.sub(r'["\\]', r"\\\g<0>", line) for line in lines) + '"'
