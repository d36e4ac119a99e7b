"""From a bound query to a plan that says what runs where. `planner.plan_query` lists the passes.

`rewrite` applies the rules that are always worth it. The rest goes by cost: `estimates` counts
rows, `skew` finds busy keys, `costs` prices work, `joins` orders joins, `eager` groups rows early,
`placement` derives where rows are, `motions` moves them between processes, and `filters` places
runtime filters.
"""

from mppsim.optimizer.planner import plan_query

__all__ = ["plan_query"]
