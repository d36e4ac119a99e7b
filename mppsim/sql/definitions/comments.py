"""COMMENT."""

from collections.abc import Sequence

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.definitions import Definition
from mppsim.plan.objects import Named
from mppsim.plan.tables import Relation, Table, View
from mppsim.sql.context import Context
from mppsim.sql.definitions.draft import (
    Draft,
    find_part,
    no_such_part,
    with_column,
    with_part_replaced,
)
from mppsim.sql.definitions.indexes import find_index
from mppsim.sql.definitions.user_types import existing_type
from mppsim.sql.names import check_not_system, column_position, no_such_schema
from mppsim.sql.skipped import TABLES
from mppsim.sql.statements import Define
from mppsim.sql.syntax import NOWHERE, name_parts, object_kind, relation_name


def bind_comment(node: pg.CommentStmt, context: Context) -> Define:
    draft, kind = Draft(context), object_kind(node.objtype)
    if commented := _commented(kind, name_parts(node.object), node.comment or None, draft):
        draft.put(commented)
    else:
        context.notify_no_effect(f"COMMENT on this {kind}")
    return draft.statement("COMMENT")


def _commented(
    kind: str, parts: Sequence[str], text: str | None, draft: Draft
) -> Definition | None:
    """None for something of which nothing is kept."""
    names, context = draft.names, draft.context
    found: Definition | None
    match kind:
        case "table" | "view" | "materialized view":
            found = _relation(parts, draft)
            if found.kind != kind and found.kind not in TABLES:
                raise SqlError(SqlState.WRONG_OBJECT_TYPE, f'"{found.name}" is not a {kind}')
        case "sequence":
            found = names.sequence(relation_name(parts))
        case "type" | "domain":
            found = existing_type(parts, context)
        case "extension":
            found = names.find_extension(parts[0])
        case "schema":
            if not names.has_schema(parts[0]):
                raise no_such_schema(parts[0], NOWHERE)
            found = names.find_object(kind, [parts[0], parts[0]])
            found = found or Named(draft.new_oid(), parts[0], parts[0], kind=kind)
        case "column":
            if len(parts) == 1:
                raise SqlError(SqlState.SYNTAX_ERROR, "column name must be qualified")
            is_field = not names.find(relation_name(parts[:-1])) and names.find_type(parts[:-1])
            return None if is_field else _on_column(_relation(parts[:-1], draft), parts[-1], text)
        case "index":
            if (index := find_index(relation_name(parts), context)) is None:
                if context.is_restoring:  # of a materialized view that was skipped
                    return None
                raise SqlError(SqlState.UNDEFINED_TABLE, f'relation "{parts[-1]}" does not exist')
            return with_part_replaced(*index, replace(index[1], comment=text))
        case "constraint" | "trigger" | "rule":
            if not isinstance(table := _relation(parts[:-1], draft), Table):
                return None
            if part := find_part(table, kind, parts[-1]):
                return with_part_replaced(table, part, replace(part, comment=text))
            if context.is_restoring:  # a named NOT NULL, or a constraint that is not enforced
                return None
            raise no_such_part(table, kind, parts[-1])
        case "domain constraint":
            domain = existing_type(parts[:-1], context)
            if not context.is_restoring and all(c.name != parts[-1] for c in domain.checks):
                message = f'constraint "{parts[-1]}" of domain "{domain.name}" does not exist'
                raise SqlError(SqlState.UNDEFINED_OBJECT, message)
            checks = (replace(c, comment=text) if c.name == parts[-1] else c for c in domain.checks)
            return replace(domain, checks=tuple(checks))
        case _:
            raise unsupported(f"COMMENT ON {kind.upper()}")
    return found and replace(found, comment=text)


def _relation(parts: Sequence[str], draft: Draft) -> Relation:
    check_not_system(relation := draft.names.relation(relation_name(parts)))
    return relation


def _on_column(relation: Relation, name: str, text: str | None) -> Relation | None:
    if isinstance(relation, View) and relation.refusal:
        return None
    return with_column(relation, column_position(relation, name), comment=text)
