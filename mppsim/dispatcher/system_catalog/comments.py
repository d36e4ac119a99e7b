"""What COMMENT has said."""

from collections.abc import Iterator
from typing import NamedTuple

from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog import parts
from mppsim.dispatcher.system_catalog.registry import Rows, system_table

_CATALOGS = {"sequence": "pg_class", "type": "pg_type"}


class Comment(NamedTuple):
    text: str | None
    catalog: str  # that lists the object
    oid: int
    column: int = 0


def comments(objects: o.Objects) -> list[Comment]:
    return [comment for comment in _possible_comments(objects) if comment.text is not None]


def _possible_comments(objects: o.Objects) -> Iterator[Comment]:
    for relation in objects.own:
        yield Comment(relation.comment, "pg_class", relation.oid)
        for number, column in enumerate(parts.declared_columns(relation), 1):
            if column.comment:
                yield Comment(column.comment, "pg_class", relation.oid, number)
    for index in objects.indexes:
        if not (index.key and index.key.is_constraint):
            yield Comment(index.comment, "pg_class", index.oid)
    for constraint in objects.constraints:
        yield Comment(constraint.part.comment, "pg_constraint", constraint.oid)
    for table in objects.tables:
        for oid, trigger in parts.triggers_of(table):
            yield Comment(trigger.comment, "pg_trigger", oid)
    for each in objects.others:
        if each.kind == "schema":
            yield Comment(each.comment, "pg_namespace", o.schema_oid(each.name))
        elif each.kind in _CATALOGS:
            yield Comment(each.comment, _CATALOGS[each.kind], each.oid)


@system_table("objoid classoid oid, objsubid integer, description text")
def pg_description(objects: o.Objects) -> Rows:
    for text, catalog, oid, column in comments(objects):
        yield {
            "objoid": oid,
            "classoid": o.catalog_oid(catalog),
            "objsubid": column,
            "description": text,
        }
