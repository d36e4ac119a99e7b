"""What \\d and its relatives show: what psql shows, and each table's distribution."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mppsim.cli.console.server import Server
from mppsim.cli.console.tables import Grid

_KINDS = {"r": "table", "v": "view"}
_SYSTEM_SCHEMAS = ("pg_catalog", "information_schema")
_WILDCARDS = {"*": "[^\0]*", "?": "[^\0]", ".": "\0"}  # a NUL stands between schema and name

_RELATIONS = """
SELECT nspname, relname, c.oid, relkind, pg_get_userbyid(relowner), pg_table_is_visible(c.oid)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace ORDER BY 1, 2
"""
_SIZES = "SELECT oid, pg_size_pretty(pg_table_size(oid)) FROM pg_catalog.pg_class"
_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), '',
    CASE WHEN attnotnull THEN 'not null' END, adbin
FROM pg_catalog.pg_attribute
LEFT JOIN pg_catalog.pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = {oid} ORDER BY attnum
"""
_KEYS = """
SELECT conname, contype, pg_get_constraintdef(oid) FROM pg_catalog.pg_constraint
WHERE conrelid = {oid} ORDER BY contype, conname
"""
_SCHEMAS = """
SELECT nspname, pg_get_userbyid(nspowner) FROM pg_catalog.pg_namespace
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 1
"""
_NAMES = """
SELECT relname, attname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute ON attrelid = c.oid
WHERE relkind <> 'i'
    AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
"""


class Relation(NamedTuple):
    schema: str
    name: str
    oid: str
    kind: str
    owner: str
    visible: str


def find_relations(server: Server, kinds: Sequence[str], pattern: str | None) -> list[Relation]:
    """A pattern without a schema finds what the search path does. None omits the system's own."""
    found = [
        relation for row in server.fetch(_RELATIONS) if (relation := Relation(*row)).kind in kinds
    ]
    if pattern is None:
        return [r for r in found if r.visible == "t" and r.schema not in _SYSTEM_SCHEMAS]
    parts = _pattern_parts(pattern)
    matcher = re.compile("".join(parts))
    if _WILDCARDS["."] in parts:
        return [r for r in found if matcher.fullmatch(f"{r.schema}\0{r.name}")]
    return [r for r in found if r.visible == "t" and matcher.fullmatch(r.name)]


def _pattern_parts(pattern: str) -> list[str]:
    """psql's patterns: [schema.]name with * and ?, in lower case outside double quotes."""
    return [
        re.escape(quoted.replace('""', '"')) or _WILDCARDS.get(plain, re.escape(plain.lower()))
        for quoted, plain in re.findall(r'"((?:[^"]|"")+)"|(.)', pattern.removesuffix(";"))
    ]


def relation_list(server: Server, relations: Sequence[Relation], with_sizes: bool) -> Grid:
    headings = ["Schema", "Name", "Type", "Owner"]
    rows = [[r.schema, r.name, _KINDS[r.kind], r.owner] for r in relations]
    if with_sizes:
        sizes = {row[0]: row[1] for row in server.fetch(_SIZES)}
        headings.append("Size")
        rows = [[*row, sizes.get(r.oid, "")] for row, r in zip(rows, relations, strict=True)]
    return Grid(headings, rows, title="List of relations")


def schema_list(server: Server) -> Grid:
    return Grid(["Name", "Owner"], server.fetch(_SCHEMAS), title="List of schemas")


def relation_columns(server: Server, relation: Relation) -> Grid:
    oid = int(relation.oid)
    return Grid(
        ["Column", "Type", "Collation", "Nullable", "Default"],
        server.fetch(_COLUMNS.format(oid=oid)),
        title=f'{_KINDS[relation.kind].capitalize()} "{relation.schema}.{relation.name}"',
        footers=[*_indexes(server, oid), *_distribution(server, oid)],
    )


def _indexes(server: Server, oid: int) -> list[str]:
    lines = [
        f'    "{name}" {"PRIMARY KEY" if kind == "p" else "UNIQUE CONSTRAINT"}, '
        f"btree {definition[definition.index('(') :]}"
        for name, kind, definition in server.fetch(_KEYS.format(oid=oid))
    ]
    return ["Indexes:", *lines] if lines else []


def _distribution(server: Server, oid: int) -> list[str]:
    """In the words of Cloudberry's psql."""
    ((clause,),) = server.fetch(f"SELECT pg_get_table_distributedby({oid})")
    words, parenthesis, key = clause.partition(" (")
    return [words.capitalize() + (f":{parenthesis}{key}" if key else "")] if clause else []


def catalog_names(server: Server) -> set[str]:
    """The names of the user's tables, views and columns."""
    return {name for row in server.fetch(_NAMES) for name in row}
