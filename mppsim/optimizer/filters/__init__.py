"""Placing runtime filters in a plan whose motions are settled.

A filter's *source* is the node whose keys it holds, and a *target* is a node on the join's other
side whose rows may be tested against it. A source paired with a target is a *candidate*.

`walks` follows a join's key down the plan, to the legal targets and to the scans that it comes
from. `join_filters` makes candidates from each build side to its probe side, as far as `anser`
allows, `transfer` adds some that go the other way, and `shares` some that go into a CTE.
`candidates` works out how far each must travel and what share it prunes, `savings` what a pruned
row saves, and `gate` whether that pays. `placement.place_all_filters` writes the chosen ones into
the plan, under the names from `aliases`.
"""
