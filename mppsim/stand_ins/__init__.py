"""Tables of made-up rows, for predicting queries on data of which only the statistics are at hand.

`reading` collects DDL, statistics and queries in a `dump.Dump`. `importing.import_dump` has the
cluster run the DDL, and reads back what it made. `statistics` turns the rest into `profiles`,
`binding` and `queries` add what the queries ask of each column, and `rows` generates the rows.
"""
