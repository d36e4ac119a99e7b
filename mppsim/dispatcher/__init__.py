"""The coordinator process. Each of these parts imports only from those listed after it.

`frontend`        talks to clients, and gives each a session.
`session`         takes a statement through binding, locking and its transaction.
`coordinator`     starts the cluster, and holds what all sessions share.
`statements`      does what each kind of statement asks, by planning and running queries.
`system_catalog`  is pg_catalog and information_schema.
`running`         runs a plan on the segments.
`catalog`         is the committed database, and the transactions that change it.
`hosting`         starts and restarts the segments.
"""
