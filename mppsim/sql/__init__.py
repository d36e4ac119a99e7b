"""From SQL text to bound statements.

`parse.parse` runs PostgreSQL's own grammar; `cloudberry` first lifts out the clauses that only
Cloudberry has. `bind.bind` then resolves names and types against a catalog, and returns one of
the plain records in `statements`. Nothing here changes anything.

A query becomes a tree of `plan.nodes` in SQL's order of evaluation. The package `queries`
goes through the clauses, and `expressions` binds each expression in a `Scope`,
which says what names it sees and collects the subqueries that must run before it. `changes` binds
INSERT, UPDATE and DELETE, `definitions` the statements that define things, `commands` the rest.
"""
