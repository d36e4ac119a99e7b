"""Placing runtime filters in a plan whose motions are settled.

A filter's *source* is the node whose keys it holds, and a *target* is a node on the join's other
side whose rows may be tested against it. A source paired with a target is a *candidate*. Its
*selectivity* is the fraction of the target's rows that pass.

`placement.place_all_filters` is the pass. For each step of the plan:

1. `walks` follows each join's key down to the legal targets, and to the scans that produce it.
2. Candidates come from `join_filters` (build side to probe side; `anser` has Anser's own rules),
   from `transfer` (scan to scan, in any direction) and from `ctes` (readers to a shared CTE).
3. `candidates` estimates the reach and selectivity of each, `savings` the time that a pruned row
   saves, and `gate` whether that exceeds the filter's cost. `model` has their records.
4. `placement` adds the producers and consumers to the plan, and `aliases` names them for EXPLAIN.
"""
