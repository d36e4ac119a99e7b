"""Placing runtime filters in a plan whose motions are settled.

A join's *source* is the input whose keys make a filter, and a *target* is a node on its other side
whose rows may be tested against it. `walks` finds the legal targets, and the scans that a key comes
from. `join_filters` takes each build side's filter to its probe side, as far as `anser` allows, and
`transfer` adds steps that carry filters the other way too. `offers` pairs a source with a target,
`savings` and `gate` price the pair, and `placement.place_filters` writes the chosen ones into the
plan.
"""
