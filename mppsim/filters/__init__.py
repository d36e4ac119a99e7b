"""Runtime filters as data structures. `exchange` moves them, and `prices` says what they cost.

A filter holds a join's build keys as *words*: integers, or hashes of any other key (see `keys`).
Asked about a probe key, it answers "no" or "maybe". The plan describes it in a `spec.FilterSpec`.

1. `building.KeyBuffer` collects one producer's words, and counts and bounds them in a
   `base.Census`.
2. From that and the settings, `sizing.Sizing` picks a `base.Shape`: a kind and a size. It needs no
   keys, so the planner and trace replay use it too.
3. `kinds.build` makes the `base.Filter`. The kinds are in `exact` and `bloom`, and `static` is the
   base of plug-ins that cannot be ORed.
4. `merging` makes one filter of all producers' parts. `folds` has the loops that OR their bits.

At each step a rule from `give_up` may abandon the filter. `audit` counts its false positives.
"""
