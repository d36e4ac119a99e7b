"""Window functions.

`layout` sorts the rows into partitions and peer groups, and `frames` finds each row's frame in that
order. `positional` has the functions that count or pick rows, and `sliding` the aggregates over
frames that move, with `strings` for string_agg. `operator` returns the results in the order in
which the rows came.
"""
