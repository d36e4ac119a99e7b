"""Turn subqueries into joins and parameters, so that none runs once for each row.

The *outer* rows are the input of an `Apply`, and a subquery is *correlated* where it reads their
columns. `rule` takes the outermost subquery first and makes it a plain relation plus conditions
that pair its rows with the outer ones. `lift` does that cheaply where the conditions can simply
be moved up; `domain` does it for any subquery. `membership` makes the joins for EXISTS and ANY.
"""

from mppsim.optimizer.rules.decorrelate.rule import decorrelate

__all__ = ["decorrelate"]
