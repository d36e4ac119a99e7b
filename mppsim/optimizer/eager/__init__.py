"""Eager aggregation: grouping one input of a join before the join (Yan and Larson, 1994).

`candidates` finds the inputs that may legally be grouped early, `gate` says whether that pays, and
`rewrite.aggregate_eagerly` puts a partial aggregate there and leaves the merging where it was.
"""
