"""Fitting an engine's prices to measured times; `command` is `mppsim calibrate`.

`measuring` times the queries of `workload` on a server. `fitting` takes statements' work and times,
and gives an engine. `scoring` compares an engine's predictions with measured times.
"""
