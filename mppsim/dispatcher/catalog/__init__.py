"""The committed database, and the transactions that change it. Nothing here talks to a segment.

A `database` is an immutable snapshot of all tables and their files. A `transaction` changes its own
copy. It takes `locks`, tells other writers of its files through `claims`, follows their commits by
`rebase`, and commits through the `shared` catalog, which keeps a `reserve` for a full disk. Files
that are no longer in any table are `garbage`, which is removed once no reader pins it.
"""
