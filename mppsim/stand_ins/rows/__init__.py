"""The generator: from table profiles and joins to rows. It needs no cluster.

`generate.stand_ins` goes through four steps:

1. `domains` groups the columns that are joined, directly or not. Each group draws on one set of
   keys, that of its *owner*: the dimension's key, or else the column with the most values.
2. `sizes` chooses how many rows each table gets.
3. `frequencies` chooses each column's values and how often each occurs. It works on an *axis*
   (`axes`, `text_axis`), which maps the values of any type to integers in the same order.
4. `generate` puts the values in row order, and `composite_keys` makes the keys of several columns
   match and stay unique.
"""
