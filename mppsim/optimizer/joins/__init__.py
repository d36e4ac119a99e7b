"""Choosing the order of joins.

`graph.JoinGraph` takes a run of joins apart into *relations*, and the conditions between them into
*classes* of expressions that are all equal. `search.Search` finds a cheap tree over sets of
relations, and `order.order_joins` turns it back into nodes. Where joins multiply rows and form a
cycle, `cycles.close_cycles` orders them again with `cycle_search.CycleSearch`. Which input of a
join is built, and which is moved, is settled afterwards in `motions`.
"""
