"""Starting, stopping and using a cluster from outside it: the Python API.

`launch` starts and stops the coordinator's process, which starts the segments. A `Connection`
runs SQL over the PostgreSQL protocol and moves rows in both directions as Arrow; `sources` turns
what users load into Arrow batches. A `Cluster` is a connection that owns the cluster behind it.
Nothing here imports the engine, so that clients start quickly.
"""
