"""Views, materialized or not."""

from collections.abc import Sequence

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.remote import RemoteTable
from mppsim.plan.tables import TEMPORARY_SCHEMA, Table, TableColumn, View
from mppsim.sql.changes import insertion
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.definitions.draft import Draft
from mppsim.sql.definitions.tables import bind_create_table_as, columns_for
from mppsim.sql.parse import parse_stored_query
from mppsim.sql.row_expressions import statement_sql
from mppsim.sql.statements import CreateTable, Define, NoEffect
from mppsim.sql.stored import fixed_view
from mppsim.sql.tokens import text_after_as

_MATERIALIZED = "materialized view"


def _view(
    kind: str, name: str, query: pg.Node, aliases: Sequence[pg.Node], sql: str, context: Context
) -> View:
    """Without its oid and schema. In a dump, one that cannot be bound is kept, and refuses use."""
    view = View(0, "", name, (), sql, context.names.search_path, depends_on=())
    context.expands_views = False
    with context.unless_restoring(f'{kind} "{name}" cannot be read') as attempt:
        rows = context.binders.query(query.select_stmt, context)
        view = fixed_view(replace(view, columns=columns_for(rows, aliases)), context)
    context.expands_views = True
    if context.parameter_types:
        raise SqlError(SqlState.UNDEFINED_PARAMETER, "a view cannot have parameters")
    if any(isinstance(used, RemoteTable) for used in context.relations.values()):
        raise unsupported("a view of an attached database")
    if attempt.refusal:
        return replace(view, kind=kind, refusal=attempt.refusal, references=())
    return view


def bind_create_view(node: pg.ViewStmt, context: Context, text: str) -> Define:
    """Its options concern privileges and changes through it, so they mean nothing here."""
    names, name, draft = context.names, node.view.relname, Draft(context)
    is_as_written = (
        node.with_check_option == pg.NO_CHECK_OPTION
        and not node.query.select_stmt.with_clause.recursive
    )
    sql = text_after_as(text) if is_as_written else statement_sql(node.query)
    view = _view("view", name, node.query, node.aliases, sql, context)
    schema = names.creation_schema(node.view)
    reads_temporary = any(used.schema == TEMPORARY_SCHEMA for used in context.relations.values())
    if reads_temporary and schema != TEMPORARY_SCHEMA:
        if node.view.schemaname:
            message = "cannot create temporary relation in non-temporary schema"
            raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
        context.notify(f'view "{name}" will be a temporary view')
        schema = TEMPORARY_SCHEMA
    old = names.catalog.relation(schema, name) if node.replace else None
    if isinstance(old, Table):
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, f'"{name}" is not a view')
    view = replace(view, schema=schema, oid=old.oid if old else draft.new_oid())
    draft.put(_replacing(old, view, context) if old else view)
    return draft.statement("CREATE VIEW")


def _replacing(old: View, new: View, context: Context) -> View:
    """A dump breaks a cycle with a view of NULLs, whose types may differ a little from ours."""

    def shape(column: TableColumn) -> object:
        return column.name if context.is_restoring else (column.name, column.type)

    kept = new.columns[: len(old.columns)]
    if not new.refusal and list(map(shape, kept)) != list(map(shape, old.columns)):
        message = "cannot drop, rename or retype the columns of a view"
        raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
    if not context.definitions.with_readers({old.oid}).isdisjoint(new.depends_on):
        raise SqlError(SqlState.INVALID_TABLE_DEFINITION, f'view "{new.name}" would read itself')
    kept = tuple(replace(c, comment=was.comment) for c, was in zip(kept, old.columns, strict=False))
    return replace(new, columns=kept + new.columns[len(kept) :], comment=old.comment)


def bind_create_materialized(
    node: pg.CreateTableAsStmt, context: Context, clauses: Clauses
) -> CreateTable | Define:
    into, draft = node.into, Draft(context)
    sql = statement_sql(node.query)
    view = _view(_MATERIALIZED, into.rel.relname, node.query, into.col_names, sql, context)
    if any(used.schema == TEMPORARY_SCHEMA for used in context.relations.values()):
        raise unsupported("a materialized view of a temporary table")
    tag = "CREATE MATERIALIZED VIEW"
    if view.refusal:
        draft.put(
            replace(view, oid=draft.new_oid(), schema=context.names.creation_schema(into.rel))
        )
        return draft.statement(tag)
    context.before.clear()
    context.expands_views = not into.skip_data
    created = bind_create_table_as(node, context, clauses)
    table = replace(created.table, query=view, is_populated=not into.skip_data)
    return CreateTable(table, created.if_not_exists, created.query, tag)


def bind_refresh(node: pg.RefreshMatViewStmt, context: Context) -> Define | NoEffect:
    tag, draft = "REFRESH MATERIALIZED VIEW", Draft(context)
    table = context.names.relation(node.relation)
    if table.kind != _MATERIALIZED:
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, f'"{table.name}" is not a materialized view')
    with context.unless_restoring(f'{_MATERIALIZED} "{table.name}" stays empty'):
        if isinstance(table, View):
            table.check_is_readable()
        assert isinstance(table, Table) and table.query is not None
        query = None
        if not node.skip_data:
            with context.elsewhere(context.names.inside(table.query)):
                rows = context.binders.query(parse_stored_query(table.query.sql), context)
            query = insertion(table, dict(enumerate(rows.columns)), rows.node, context)
        draft.put(replace(table, is_populated=not node.skip_data))
        return draft.statement(tag, emptied=frozenset({table.oid}), filling=query)
    return NoEffect(tag)
