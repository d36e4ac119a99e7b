"""Running a plan on the segments. Nothing here binds or plans.

A `job` is one run of a plan. A session's `dispatch.Dispatcher` waits in the `statement_queue` until
there is a slot and the job's `memory_demand` fits. It leases a `gang` of connections from the
`gang_pool`, sends the plan, and runs the top slice itself in the `coordinator_loop`. If its client
stops reading, the rest can go to a `spool`. `attachments` are other databases that a plan may read.

The rows come back as a `result`, which `cursors` can pause; `session_objects` keeps both cursors
and prepared statements by name. The `janitor` has segments remove the files that nobody can read.
At the start, `migration` has them rewrite the files of an older format.
"""
