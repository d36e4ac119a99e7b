"""Binding of queries into plan nodes, in SQL's order of evaluation.

`query.bind_query` takes any query. For a plain one `select.bind_select` goes through FROM
(`from_clause`, `joins`, `pairing`), WHERE (`conditions`), GROUP BY (`grouping`), the select list
(`targets`), window functions (`windowing`), and DISTINCT, ORDER BY and LIMIT (`ordering`).

A scan has only the columns that are read, so it is built last: FROM gives an `Item` that can
build its node once every expression is bound.
"""
