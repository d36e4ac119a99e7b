"""Aggregation.

`operator` numbers each batch's groups and hands it to `calls`, which applies filters, drops NULLs
and feeds one accumulator for each call. Those in `sums` and `extremes` keep a little state for each
group; those in `ordered` keep every row.
"""
