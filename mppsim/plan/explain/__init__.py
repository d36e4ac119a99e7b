"""EXPLAIN, in Cloudberry's words.

`describe` turns a plan into nested dictionaries with the keys of PostgreSQL's JSON format, and
`text` lays those out as lines. Row counts are totals over all segments.
"""

import json

from mppsim.plan.explain.describe import Annotations, Describer, Options, identity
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
    description = Describer(plan, options, measurements, annotations).statement()
    return [json.dumps([description], indent=2)] if options.json else as_text(description)


def titles(plan: Plan) -> dict[int, str]:
    """What EXPLAIN calls each node, by its number."""
    slices = slice_numbers(plan)
    nodes = (node for step in plan.steps for node in descendants(step.root))
    return {
        node.number: title(identity(node, plan.segments, slices)).partition("  (")[0]
        for node in nodes
    }
