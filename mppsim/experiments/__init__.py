"""The questions that Anser's authors ask, by their method and their decision rule.

A `task.Task` is one question: a baseline, the changes to it, and the cases that they meet. `tasks`
has the six, with their Level 1 studies and the words of their reports; `cells` and `stars` make
their cases. `runner.run_experiments` takes tasks through Level 1, `cases` (Level 2) and `suites`
(Level 3). In those, `measuring` times variants here, and `pricing` predicts them for each cluster.
Every result goes to a `journal` at once, so that an interrupted run resumes. `findings` applies
`decision` to the journals, and `report` fills report.md and the task's own text.
`recounting` picks the suites that a run counts itself, in place of those that come with mppsim.
"""
