"""Another server's EXPLAIN, as the `Work` of a prediction, with or without filters.

1. `pasted` finds the plans in a text, `text` parses the text format into the form of the JSON one,
   and `printed` checks either.
2. `totals` turns one process's rows into totals. `operators` says what each node has to do, with
   `scans`, `calls` and `expressions`. `own_filters` links the filters that the plan has, or takes
   them off, and `resizing` fits it to a larger target.
3. `skeleton` rebuilds the plan from our own nodes, and `keys` estimates for it from its joins'
   rows. `placing` has the optimizer put a strategy's filters on that, and `pruning` bounds them.

`plan.ServerPlan` offers all of this, `pruned_rows` gives each filter's range from the predictions,
and `advised_settings` says how to try a strategy on the server.
"""

from mppsim.server_plans.advised_settings import server_settings
from mppsim.server_plans.placing import Bounds
from mppsim.server_plans.plan import ServerPlan, read_plans
from mppsim.server_plans.pruned_rows import PruningRange, pruning_ranges

__all__ = [
    "Bounds",
    "PruningRange",
    "ServerPlan",
    "pruning_ranges",
    "read_plans",
    "server_settings",
]
