"""Scalar functions, and the compiler that strings them together.

`compiler` folds constants and turns each call into a closure over the closures of its arguments.
The forms that see NULLs or skip arguments are in `logic` and `branches`. Every other function is
listed in `catalog`: it takes a `Site` and vectors, and leaves NULLs to `columns.strict`.

Throughout this package a vector of one row stands for every row, so constants are never copied.
`conditions` orders the conjuncts of a WHERE, and `pools` computes on a dictionary in place of rows.
"""
