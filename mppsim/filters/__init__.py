"""Runtime filters as data structures and decisions. Nothing here has a socket or a clock.

A filter holds key *words* (see `columns.hashing`) and answers "no" or "maybe". Its `Shape` says
which kind it is and how large. `base.Filter` is what a kind implements; the kinds are in `exact`
and `bloom`, and `kinds.KINDS` finds them by name. `static` carries plug-ins that cannot be ORed.

`sizing.Sizing` picks shapes from the settings and a `Census` of the keys. `building` collects one
producer's keys and `merging` puts the producers' parts together, with a loop from `folds`. A rule
from `give_up` may end either, by the prices in `costs`. `channel.Channel` knows who has reported
and who is waiting. Sizing, costs and channels need only counts, so trace replay runs them too.
"""
