"""Another server's EXPLAIN, as the `Work` of a prediction.

`pasted` finds the plans in a text, `text` parses the text format into the form of the JSON one, and
`printed` checks either. `totals` turns one process's rows into totals, and `operators` says what
each node has to do, with the help of `expressions`. `plan.ServerPlan` holds the result.
"""

from mppsim.server_plans.plan import ServerPlan, read_plans

__all__ = ["ServerPlan", "read_plans"]
