"""The four experiments that Anser's authors ask for, by their method and their decision rule.

A `task.Task` is one question: the changes to Anser that it compares. `tasks` has the four, with
their Level 1 studies and the words of their reports. `runner.run_experiments` takes tasks through
Level 1, `joins` (Level 2) and `tpcds` (Level 3); `trial` races their variants on the benchmarks'
harness. Every result goes to a `journal` at once, so that an interrupted run resumes. `findings`
applies the decision rule to the journals, and `report` fills report.md and the task's own text.
"""
