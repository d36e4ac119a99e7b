"""Running trials.

A `trials.Contender` is anything that answers SQL: a `session` under some settings, or another
engine (`peers`). `trials.race` runs one query on all of them in turns, and `answers` compares what
they return. A `testbed` is the server behind the sessions: mppsim, or a Cloudberry, Greenplum or
PostgreSQL, which `server` tells apart and `foreign` talks to, with its own form of the `ddl`.
`predictions` asks mppsim about a target. `resources` measures memory and disk from outside.
`saved_trials` and `saved_work` keep results for a later command.
"""
