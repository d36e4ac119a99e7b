"""What \\d and its relatives show, read from the system tables."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mppsim.cli.console.server import Server
from mppsim.cli.console.tables import Grid

ALL_KINDS = ("table", "view")
_WILDCARDS = {"*": "[^\0]*", "?": "[^\0]", ".": "\0"}  # a NUL stands between schema and name


class Relation(NamedTuple):
    schema: str
    name: str
    oid: str
    kind: str
    distribution: str
    rows: str


def find_relations(server: Server, kinds: Sequence[str], pattern: str | None) -> list[Relation]:
    """Without a pattern, all but the system's own."""
    rows = server.fetch(f"SELECT {', '.join(Relation._fields)} FROM pg_catalog.mppsim_relations")
    relations = sorted(relation for row in rows if (relation := Relation(*row)).kind in kinds)
    if pattern is None:
        return [relation for relation in relations if relation.schema != "pg_catalog"]
    matcher = _compile_pattern(pattern)
    return [r for r in relations if matcher.fullmatch(f"{r.schema}\0{r.name}")]


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """psql's patterns: [schema.]name with * and ?, in lower case outside double quotes."""
    parts = [
        re.escape(quoted.replace('""', '"')) or _WILDCARDS.get(plain, re.escape(plain.lower()))
        for quoted, plain in re.findall(r'"((?:[^"]|"")+)"|(.)', pattern.removesuffix(";"))
    ]
    any_schema = "" if _WILDCARDS["."] in parts else _WILDCARDS["*"] + _WILDCARDS["."]
    return re.compile(any_schema + "".join(parts))


def relation_list(relations: Sequence[Relation]) -> Grid:
    return Grid(
        ["Schema", "Name", "Type", "Distribution", "Rows"],
        [[r.schema, r.name, r.kind, r.distribution, r.rows] for r in relations],
        right_aligned=frozenset({4}),
        title="List of relations",
    )


def relation_columns(server: Server, relation: Relation) -> Grid:
    columns = server.fetch(
        'SELECT name, type, not_null, "default" FROM pg_catalog.mppsim_columns '
        f"WHERE oid = {int(relation.oid)} ORDER BY position"
    )
    return Grid(
        ["Column", "Type", "Collation", "Nullable", "Default"],
        [
            [name, type, "", "not null" if not_null == "t" else "", default]
            for name, type, not_null, default in columns
        ],
        title=f'{relation.kind.capitalize()} "{relation.schema}.{relation.name}"',
        footers=[_as_footer(relation.distribution)] if relation.distribution else [],
    )


def _as_footer(distribution: str) -> str:
    """In the words of Cloudberry's psql."""
    words, parenthesis, key = distribution.partition(" (")
    return words.capitalize() + (f":{parenthesis}{key}" if key else "")


def catalog_names(server: Server) -> set[str]:
    """The names of all tables, views and columns."""
    return {
        name
        for table in ("mppsim_relations", "mppsim_columns")
        for (name,) in server.fetch(f"SELECT name FROM pg_catalog.{table}")
    }
