"""Keeping a statement within `statement_mem`.

Each operator that holds rows has a `workspace.Claim` on the statement's memory. While its claim
fits, the module here of the same name only hands the input to the in-memory operator. Beyond that
the rows go to a `tape.Tape`, and the same operator runs on one piece of them at a time: `join`,
`aggregate` and `window` cut pieces by hash with `partitions`, and `sort` merges sorted runs.
"""
