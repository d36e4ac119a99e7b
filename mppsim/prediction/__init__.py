"""Predicting a statement's time on another engine and cluster, the *target*.

1. `target` reads the `target.*` settings. `planning` plans for that target, with the table sizes
   of `scaled`, and adapts the plan so that it runs here.
2. `counting` turns the rows that the run counted into `work`: plain data with no times in it.
   `growth` scales them to the target. Another server's EXPLAIN gives the same.
3. `filters` sizes each filter for the target, and `exchange` times its journey with the cluster's
   own exchange code on a virtual clock. `flow` works out the rows that then pass each operator.
4. `pricing` says which priced steps each operator takes, `pipelines` groups the operators into
   tasks, and `simulator` runs those on shared cores and links.
5. `predict.predict` does steps 3 and 4, and returns a `result.Prediction`.
"""
