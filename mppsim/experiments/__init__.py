"""The four experiments that Anser's authors ask for, by their method and their decision rule.

A `task.Task` is one question: the changes to Anser that it compares, its Level 1 studies and the
words of its report. They are in `tasks`. `runner.run_experiments` takes tasks through Level 1,
`joins` (Level 2) and `tpcds` (Level 3); both of those time their variants with `trial`. Every
result goes to a `journal` at once, so that an interrupted run resumes. `findings` applies the
decision rule to the journals, and `report` fills report.md and the task's own Markdown file.
"""
