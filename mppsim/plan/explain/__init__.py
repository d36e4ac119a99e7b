"""EXPLAIN, in Cloudberry's words.

`describe` turns a plan into nested dictionaries with the keys of PostgreSQL's JSON format, and
`text` lays those out as lines. Row counts are totals over all segments.
"""

import json

from mppsim.plan.explain.describe import Describer, Options
from mppsim.plan.explain.text import as_text
from mppsim.plan.measurements import Measurements
from mppsim.plan.nodes import Plan


def explain(plan: Plan, options: Options, measurements: Measurements | None) -> list[str]:
    """The rows of the result: one for each line of text, or one that holds all the JSON."""
    description = Describer(plan, options, measurements).statement()
    return [json.dumps([description], indent=2)] if options.json else as_text(description)
