"""Starting, stopping and using a cluster from outside it: the Python API.

`launch` starts and stops the coordinator's process, which starts the segments. A `Connection`
runs SQL over the PostgreSQL protocol and moves rows in both directions as Arrow; files are read by
the segments, as `files.plan` tells them. A `Cluster` is a connection that owns its cluster.
Nothing here imports the engine, so that clients start quickly.
"""
