"""The coordinator process.

`coordinator` starts the segments and accepts clients. `client` speaks PostgreSQL's protocol to
one of them and drives its `session`, which binds and plans each statement against a snapshot of
the `database`. `dispatch` sends the plan to the session's `gang` and runs the wait loop, in which
`channels` folds filters while rows arrive. A `transaction` commits through the `catalog`, and the
`janitor` removes the files that it made dead. `segments` says where those run, and who restarts
them: `local_segments`, or `ray_segments` on `ray_nodes`.
`system_catalog` is pg_catalog, and `session_objects` keeps `cursors` and prepared statements.
"""
