"""The coordinator process.

`coordinator` starts the segments and accepts clients. `client` speaks PostgreSQL's protocol to
one of them and drives its `session`, which binds and plans each statement against a snapshot of
the `database`. `dispatch` sends the plan to the session's `gang` and runs the wait loop, in which
`channels` folds filters while rows arrive. `segments` says where the segments run, and who restarts
them: `local_segments`, or `ray_segments` on `ray_nodes`.

A `transaction` takes `locks`, tells other writers of its files through `claims`, follows their
commits by `rebase`, and commits through the `catalog`. The files that it made dead are `garbage`,
which the `janitor` removes once no reader pins them.

`system_catalog` is pg_catalog, and `session_objects` keeps `cursors` and prepared statements.
"""
