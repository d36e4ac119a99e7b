"""Binding of CREATE, ALTER, DROP and COMMENT. Each collects what it changes in a `draft.Draft`.

`tables` binds CREATE TABLE, and `alterations` ALTER TABLE. Both use `columns`, `constraints`,
`distribution`, `options` and `partitions`. `indexes`, `views`, `sequences` and `user_types` bind
their own statements, `renames`, `drops` and `comments` those for every kind of object, and
`missing` those about what mppsim lacks, such as functions and triggers.
"""
