"""Plans as frozen data: what the binder makes, the optimizer rewrites and every process runs.

A *segment* is a process that holds a share of each table. A *motion* moves rows between
processes, and a *slice* is the part of a plan between motions. Every column has an id that is
unique in its statement, so a rewrite never renumbers anything.
"""
