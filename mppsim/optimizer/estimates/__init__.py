"""How many rows a node returns, and how many distinct values are among them.

`samples` runs a scan's condition on its table's sample. `domains` describes the values that an
expression can take and how those of two keys overlap. `selectivity` guesses at the conditions that
no sample can answer, and `estimator.Estimator` puts the three together for whole plans.
"""
