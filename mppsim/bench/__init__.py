"""Benchmarks and sweeps: the same SQL on several contenders, timed in turns and checked.

`harness` runs trials, `report` writes them down, and `workloads` says what to run. Each imports
only those named before it. `mppsim.experiments` is built on all three.
"""
