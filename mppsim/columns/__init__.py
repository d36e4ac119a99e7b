"""Values in columns: what every other package computes on.

A `vector.Vector` holds one column of some rows, and a `batch.Batch` a set of vectors by column id.
Neither knows its `types.SqlType`; the plan does. Text lies in a `pool`, and `numeric` has two
forms. `hashing` decides which values are equal as keys, and `packing` turns vectors into bytes.
`dense_set` is the bitmap that joins, filters and IN lists probe; `masks` hold its answers.
"""
