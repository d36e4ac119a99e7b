"""Values in columns: what every other package computes on.

A `Vector` holds one column of some rows, and a `Batch` a set of vectors by column id. Neither
knows its `SqlType`; the plan does. `hashing` decides which values are equal as keys, `arrow`
converts to and from Arrow, and `kernel` compiles the hot loops.
"""
