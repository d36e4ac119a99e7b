"""Benchmarks: the same SQL on mppsim and on its peers, timed in turns and checked.

A `timing.Contender` is anything that answers SQL: a connection with some settings (`testbed`) or
another engine (`peers`). `timing.race` runs one query on all of them, and `report` prints the
outcome. `join` is Anser's join benchmark over the rows of `join_cells`, and `memory` measures its
peak memory. `suite` runs a directory of queries over `suite_data`, checked by `answers`.
`mixed` is such a suite, of `mixed_queries/` over `mixed_data`. `kernels` times single loops,
and `clients` times fetches and lookups against PostgreSQL.

A testbed's `server` may be a Cloudberry, Greenplum or PostgreSQL, reached through `foreign` with
its own form of the `ddl`. `write_up` turns a report into Markdown, with a `verdict`.

`sweep` reads a user's file (`sql_files`), measures each query (`sweep_trials`) under each
combination of settings (`sweep_grid`), and says what came of it (`sweep_report`, `sweep_effects`).
"""
