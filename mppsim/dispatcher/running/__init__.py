"""Running a plan on the segments. Nothing here binds or plans.

A `job` is one run of a plan. A session's `dispatch.Dispatcher` waits in the `memory_queue` until
the job's `memory_demand` fits, sends the plan over a `gang` of connections, one to each segment,
and runs the top slice itself. `attachments` are the other databases that a plan may read.

The rows come back as a `result`, which `cursors` can pause; `session_objects` keeps both cursors
and prepared statements by name. The `janitor` has segments remove the files that nobody can read.
"""
