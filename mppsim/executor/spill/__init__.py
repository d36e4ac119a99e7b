"""Keeping a statement within `statement_mem`, and within what other statements have left.

Each operator that holds rows has a `workspace.Claim` on the statement's memory. While its claim
fits, the module here of the same name only hands the input to the in-memory operator. Beyond that
the rows go to a `tape.Tape`, and the same operator runs on a piece of them at a time: `join` and
`aggregate` cut pieces by hash with `partitions`, and `sort` merges sorted runs.
`whole_keys` does so for windows and ordered aggregates. The rows of one key that do not fit become
`stored.StoredRows`, on which `window` and `ordered` work.
"""
