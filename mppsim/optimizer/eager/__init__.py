"""Eager aggregation: grouping the inputs of joins before the joins (Yan and Larson, 1994).

`rewrite.aggregate_eagerly` is the pass. Where joins multiply rows, `many_to_many` chooses any
number of inputs to group, and `running` turns a join with an inequality into running totals.
Elsewhere `candidates` finds single inputs, and `gate` says whether grouping one pays.

Either way `grouping.Grouping` rebuilds the joins. `pending.Pending` keeps what the aggregate above
has left to do, as `terms`, and `safety` says which expressions may be computed early.
"""
