"""Logical rewrites: each module is one rule, a function of its name from a query to a query.

A rule keeps the query's answer, and never makes it fail where PostgreSQL would answer. It knows
nothing of costs or of where rows are. `optimizer.rewrite` lists the rules in order, and `common`
holds what several of them use. A rule marked `for_each` is written as a change to one node.
"""
