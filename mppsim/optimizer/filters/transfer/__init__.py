"""Predicate transfer: filters that pass from scan to scan before any join runs.

`graph` finds which scan may filter which, and puts the scans in order. `passes` *visits* them in
that order, then in reverse, and keeps the filters that pay. A visit becomes a step that scans a
table only to make filters; the table's next scan reads only the rows that survived it. `rpt_plus`
is what Cloudberry's extension does on the same graph.
"""
