"""Tables of made-up rows, for predicting queries on data of which only the statistics are at hand.

`profiles` say what is known of each table, and `rows` generates the rows.
"""
