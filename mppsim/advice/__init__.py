"""`mppsim predict`: what a statement takes on the target, and which filters to give it.

1. A `subject.Subject` is a statement that can be predicted under any settings: a query that
   `scripts` runs on a cluster, or another server's plan from `plans`.
2. `comparison` predicts it under each strategy, and `verdict` says which to use.
3. `survey` repeats that over the values of `--vary`, and finds the break-even points.
4. `tables` lays the results out, for both `terminal` and the page; `export` writes JSON and HTML.
"""
