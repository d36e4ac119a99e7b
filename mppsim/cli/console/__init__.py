"""The workings of `mppsim shell`, which behaves and prints as psql does.

`cluster.scanner` cuts input into SQL statements and backslash commands and fills in variables. The
`interpreter` sends statements to the `server` and prints results with `tables`; backslash
commands are listed in `commands`, and those that read the catalog are in `describe`. `terminal`
reads from a person, with history, editing and completion.
"""
