"""Predicate transfer: filters that pass from scan to scan before any join runs.

`graph` finds which scan may filter which, and puts the scans in order. `passes` goes along that
order and back, and keeps the *visits* that pay. Each becomes a step that scans a table only to make
filters; the table's next scan resumes from the rows that survived it. `rpt_plus` is what
Cloudberry's extension does on the same graph.
"""
