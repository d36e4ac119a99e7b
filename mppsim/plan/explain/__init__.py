"""EXPLAIN, in Cloudberry's words.

`describe` turns a plan into nested dictionaries with the keys of PostgreSQL's JSON format, and
`text` lays those out as lines. `graph` shows only the filters, as a graph of tables. Row counts
are totals over all segments.
"""

import msgspec

from mppsim.plan.explain.describe import Annotations, Describer, Options, identity
from mppsim.plan.explain.graph import as_dot, transfer_graph, uses_in
from mppsim.plan.explain.text import as_text, title
from mppsim.plan.measurements import Measurements
from mppsim.plan.nodes import Plan
from mppsim.plan.slices import slice_numbers
from mppsim.plan.tree import descendants


def explain(
    plan: Plan,
    options: Options,
    measurements: Measurements | None,
    annotations: Annotations | None = None,
) -> list[str]:
    """The rows of the result: one for each line of text, or one that holds all the JSON."""
    if options.dot:
        return list(as_dot(transfer_graph(uses_in(plan, measurements)), measurements is not None))
    description = Describer(plan, options, measurements, annotations).statement()
    if options.json:
        return [msgspec.json.format(msgspec.json.encode([description]), indent=2).decode()]
    return as_text(description)


def titles(plan: Plan) -> dict[int, str]:
    """What EXPLAIN calls each node, by its number."""
    slices = slice_numbers(plan)
    nodes = (node for step in plan.steps for node in descendants(step.root))
    return {
        node.number: title(identity(node, plan.segments, slices)).partition("  (")[0]
        for node in nodes
    }
