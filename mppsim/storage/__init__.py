"""The data directory and the table files in it.

A table's share on a segment is a list of immutable files (`table_file`), which a `Store` writes
and maps. A file becomes part of its table only when the coordinator's catalog names it, so a write
that fails leaves nothing behind but garbage. `encoding` chooses each column's stored form from
`arrays`, `bit_packing` and `words`; a scan decodes only the rows that it takes. `summary` gathers
statistics while rows are written, `value_index` serves repeated lookups, and `statement_files`
checks what a statement reads. `node` is the share of a data directory on a Ray node.
"""
