"""Giving equal keys one number: the machinery under joins, aggregates and windows.

`encoding` turns a key column of any type into integers, and `packing` folds a row's integers into
as few words as their ranges allow. A table then numbers the distinct words: one of `tables` or a
`bitmap` for one word, `strings` for more. `Grouper` does all this for rows as they stream in,
without a table while they come in `runs`, and `KeyIndex` for rows that are all known and then
looked up. A small hash table that is looked up often makes a `perfect` copy of itself. An
aggregate whose keys are dense takes their `places` as their numbers, and one that groups by
much text spares hashing it where integer `anchors` determine it.
"""
