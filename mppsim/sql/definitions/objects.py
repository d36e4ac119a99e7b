"""CREATE VIEW, CREATE SCHEMA, DROP and TRUNCATE."""

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.remote import RemoteTable
from mppsim.plan.tables import TEMPORARY_SCHEMA, Relation, Table, View
from mppsim.sql import statements as s
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.definitions.alterations import object_kind
from mppsim.sql.definitions.tables import columns_for
from mppsim.sql.names import BUILT_IN_SCHEMAS, DATABASE, check_not_system, no_such_schema, written
from mppsim.sql.stored import fixed_view
from mppsim.sql.syntax import NOWHERE, refuse, strings
from mppsim.sql.tokens import text_after_as


def bind_create_view(node: pg.ViewStmt, context: Context, text: str) -> s.CreateView:
    refuse(node, options="a view with options")
    if node.with_check_option != pg.NO_CHECK_OPTION:
        raise unsupported("WITH CHECK OPTION")
    names, name = context.names, node.view.relname
    context.expands_views = False
    rows = context.binders.query(node.query.select_stmt, context)
    if context.parameter_types:
        raise SqlError(SqlState.UNDEFINED_PARAMETER, "a view cannot have parameters")
    columns = columns_for(rows, node.aliases)
    view = View(0, "", name, columns, text_after_as(text), names.search_path, depends_on=())
    view = fixed_view(view, context)
    if any(isinstance(used, RemoteTable) for used in context.relations.values()):
        raise unsupported("a view of an attached database")
    schema = names.creation_schema(node.view)
    reads_temporary = any(used.schema == TEMPORARY_SCHEMA for used in context.relations.values())
    if reads_temporary and schema != TEMPORARY_SCHEMA:
        if node.view.schemaname:
            message = "cannot create temporary relation in non-temporary schema"
            raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
        context.notify(f'view "{name}" will be a temporary view')
        schema = TEMPORARY_SCHEMA
    replaced = names.catalog.relation(schema, name) if node.replace else None
    if isinstance(replaced, Table):
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, f'"{name}" is not a view')
    return s.CreateView(replace(view, schema=schema, oid=replaced.oid if replaced else 0))


def bind_attachment(clauses: Clauses, context: Context) -> s.Attach | s.Detach:
    attached = context.names.catalog.attached
    if (source := clauses.attaches) is None:
        if clauses.detaches is None or clauses.detaches not in attached:
            message = f'database "{clauses.detaches}" is not attached'
            raise SqlError(SqlState.INVALID_CATALOG_NAME, message)
        return s.Detach(clauses.detaches)
    if source.name in (*attached, DATABASE) or context.names.catalog.has_schema(source.name):
        message = f'a database or schema named "{source.name}" already exists'
        raise SqlError(SqlState.DUPLICATE_OBJECT, message)
    return s.Attach(source)


def bind_create_schema(node: pg.CreateSchemaStmt, context: Context) -> s.CreateSchema:
    refuse(node, authrole="AUTHORIZATION", schema_elts="a statement within CREATE SCHEMA")
    if node.schemaname.startswith("pg_") or node.schemaname in BUILT_IN_SCHEMAS:
        raise SqlError(
            SqlState.RESERVED_NAME,
            f'unacceptable schema name "{node.schemaname}"',
            detail='The prefix "pg_" is reserved for system schemas.',
        )
    return s.CreateSchema(node.schemaname, node.if_not_exists)


def bind_drop(node: pg.DropStmt, context: Context) -> s.DropRelations | s.DropSchemas:
    kind, cascade = object_kind(node.remove_type), node.behavior == pg.DROP_CASCADE
    if kind == "SCHEMA":
        schemas = dict.fromkeys(strings(node.objects))
        existing = tuple(name for name in schemas if _schema_exists(name, node, context))
        return s.DropSchemas(existing, cascade)
    if kind not in ("TABLE", "VIEW"):
        raise unsupported(f"DROP {kind}")
    found = [_to_drop(strings(name.list.items), node, context) for name in node.objects]
    return s.DropRelations(f"DROP {kind}", tuple(dict.fromkeys(filter(None, found))), cascade)


def _schema_exists(schema: str, node: pg.DropStmt, context: Context) -> bool:
    if schema in BUILT_IN_SCHEMAS:
        message = f"cannot drop schema {schema} because it is required by the database system"
        raise SqlError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, message)
    if context.names.has_schema(schema):
        return True
    if not node.missing_ok:
        raise no_such_schema(schema, NOWHERE)
    context.notify(f'schema "{schema}" does not exist, skipping')
    return False


def _to_drop(parts: list[str], node: pg.DropStmt, context: Context) -> Relation | None:
    *database, schema, relname = ["", *parts] if len(parts) == 1 else parts
    name = pg.RangeVar(
        catalogname=".".join(database), schemaname=schema, relname=relname, location=NOWHERE
    )
    kind, relation = object_kind(node.remove_type).lower(), context.names.find(name)
    if relation is None:
        message = f'{kind} "{written(name)}" does not exist'
        if node.missing_ok:
            context.notify(f"{message}, skipping")
            return None
        if schema and not context.names.has_schema(schema):
            raise no_such_schema(schema, NOWHERE)
        raise SqlError(SqlState.UNDEFINED_TABLE, message)
    actual = "table" if isinstance(relation, Table) else "view"
    if actual != kind:
        hint = f"Use DROP {actual.upper()} to remove a {actual}."
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, f'"{relname}" is not a {kind}', hint=hint)
    check_not_system(relation)
    return relation


def bind_truncate(node: pg.TruncateStmt, context: Context) -> s.Truncate:
    tables = [context.names.user_table(name.range_var) for name in node.relations]
    return s.Truncate(tuple(dict.fromkeys(tables)))
