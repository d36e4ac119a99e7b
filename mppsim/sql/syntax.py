"""Small readers of syntax trees."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported

NOWHERE = -1
_OBJECT_KINDS = {
    "matview": "materialized view",
    "tabconstraint": "constraint",
    "domconstraint": "domain constraint",
}


def kind_of(node: pg.Node) -> str:
    """Which of its fields a node has, such as "column_ref"; empty for an absent node."""
    return node.WhichOneof("node") or ""


def content_of(node: pg.Node) -> Any:
    return getattr(node, kind_of(node))


def location_of(node: pg.Node) -> int:
    return getattr(content_of(node), "location", NOWHERE)


def strings(nodes: Iterable[pg.Node]) -> list[str]:
    return [node.string.sval for node in nodes]


def name_parts(node: pg.Node) -> list[str]:
    """The name of the object in DROP or COMMENT, which the grammar gives in several forms."""
    match content := content_of(node):
        case pg.List():
            return [part for item in content.items for part in name_parts(item)]
        case pg.TypeName():
            return strings(content.names)
    return [node.string.sval]


def relation_name(parts: Sequence[str]) -> pg.RangeVar:
    *database, schema, name = ["", *parts] if len(parts) == 1 else parts
    return pg.RangeVar(
        catalogname=".".join(database), schemaname=schema, relname=name, location=NOWHERE
    )


def object_kind(kind: int) -> str:
    name = pg.ObjectType.Name(kind).removeprefix("OBJECT_").replace("_", " ").lower()
    return _OBJECT_KINDS.get(name, name)


def bare_name(node: pg.Node) -> str | None:
    """The name, if the node is an unqualified column reference."""
    fields = node.column_ref.fields
    return (fields[0].string.sval or None) if len(fields) == 1 else None


def builtin_name(nodes: Iterable[pg.Node]) -> str:
    """The name of a type, function or operator, without the only schema that has any."""
    return ".".join(strings(nodes)).removeprefix("pg_catalog.")


def error_at(location: int, state: SqlState, message: str) -> SqlError:
    """Its position counts bytes until `bind` converts it."""
    return SqlError(state, message, position=location + 1 or None)


def unsupported_at(location: int, feature: str) -> SqlError:
    return unsupported(feature, location + 1 or None)


def locate(error: SqlError, location: int) -> None:
    """Give an error a position, unless it has a closer one."""
    error.position = error.position or location + 1 or None


@contextmanager
def errors_at(location: int) -> Iterator[None]:
    try:
        yield
    except SqlError as error:
        locate(error, location)
        raise


def first_location(query: pg.SelectStmt) -> int:
    """Where a query's select list begins."""
    targets = first_select(query).target_list
    return targets[0].res_target.location if targets else NOWHERE


def first_select(query: pg.SelectStmt) -> pg.SelectStmt:
    while query.HasField("larg"):
        query = query.larg
    return query


def refuse(node: Any, location: int = NOWHERE, **features: str) -> None:
    """Refuse by name whichever of these fields the node has set."""
    for field, _ in node.ListFields():
        if field.name in features:
            raise unsupported_at(location, features[field.name])
