"""The binder's entry points."""

from collections.abc import Callable, Sequence
from typing import Any

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState, too_complex, unsupported
from mppsim.plan.interrupts import interruptible
from mppsim.plan.query import Query
from mppsim.plan.tables import Catalog, Table
from mppsim.settings import Settings
from mppsim.sql import changes, commands, reusable
from mppsim.sql.context import Binders, Context, Recording
from mppsim.sql.definitions import alterations, objects, tables
from mppsim.sql.expressions import BINDERS
from mppsim.sql.parse import ParsedStatement
from mppsim.sql.queries.query import bind_query
from mppsim.sql.sources import TableScan
from mppsim.sql.statements import Bound, Statement
from mppsim.sql.stored import with_times_in_zone
from mppsim.sql.syntax import content_of, kind_of
from mppsim.sql.tokens import character_position, leading_keywords

_BINDERS = Binders(BINDERS, bind_query)

# By kind of syntax node, the statements that need nothing but their tree.
_STATEMENTS: dict[str, Callable[[Any, Context], Statement]] = {
    "insert_stmt": changes.bind_insert,
    "update_stmt": changes.bind_update,
    "delete_stmt": changes.bind_delete,
    "create_schema_stmt": objects.bind_create_schema,
    "drop_stmt": objects.bind_drop,
    "truncate_stmt": objects.bind_truncate,
    "rename_stmt": alterations.bind_rename,
    "index_stmt": alterations.bind_create_index,
    "variable_show_stmt": commands.bind_show,
    "transaction_stmt": commands.bind_transaction,
    "deallocate_stmt": commands.bind_deallocate,
    "unlisten_stmt": commands.bind_unlisten,
    "execute_stmt": reusable.bind_execute,
    "fetch_stmt": reusable.bind_fetch,
    "close_portal_stmt": reusable.bind_close,
    "vacuum_stmt": commands.bind_analyze,
    "create_extension_stmt": commands.bind_create_extension,
    "copy_stmt": commands.bind_copy,
}


def new_context(catalog: Catalog, settings: Settings) -> Context:
    return Context(_BINDERS, catalog, settings)


@interruptible()
def bind(
    parsed: ParsedStatement,
    catalog: Catalog,
    settings: Settings,
    parameter_types: Sequence[SqlType | None] = (),
    literal_zone: str | None = None,
) -> Bound:
    """A parameter whose type is None or not given gets it from where it first stands.

    `literal_zone`: the time zone in which the statement was prepared, and its literals are read.
    """
    context = Context(_BINDERS, catalog, settings, parameter_types)
    try:
        if literal_zone not in (None, settings.timezone):
            first = Context(_BINDERS, catalog, settings, parameter_types)
            first.recording = Recording()
            _bind_statement(parsed.node, parsed, first)
            context.recording = with_times_in_zone(first.recording, str(literal_zone))
        statement = _bind_statement(parsed.node, parsed, context)
    except RecursionError:
        raise too_complex() from None
    except SqlError as error:
        if error.position is not None:
            error.position = character_position(parsed.source, error.position - 1)
        raise
    for number, type in enumerate(context.parameter_types, 1):
        if type.kind is Kind.UNKNOWN:
            message = f"could not determine data type of parameter ${number}"
            raise SqlError(SqlState.INDETERMINATE_DATATYPE, message)
    types, notices = tuple(context.parameter_types), tuple(context.notices)
    return Bound(statement, types, notices, frozenset(context.relations), context.is_recursive)


def _bind_statement(node: pg.Node, parsed: ParsedStatement, context: Context) -> Statement:
    if parsed.clauses.attaches or parsed.clauses.detaches:
        return objects.bind_attachment(parsed.clauses, context)
    match content := content_of(node):
        case pg.SelectStmt():
            if create := tables.select_into_as_create(content):
                return tables.bind_create_table_as(create, context, parsed.clauses)
            return commands.bind_select(content, context)
        case pg.ExplainStmt() if content.query.HasField("execute_stmt"):
            return reusable.bind_execute(content.query.execute_stmt, context, content)
        case pg.DeclareCursorStmt():
            return reusable.bind_declare(content, parsed, context)
        case pg.PrepareStmt():
            return reusable.bind_prepare(content, parsed)
        case pg.ExplainStmt():
            return commands.explain(_bind_statement(content.query, parsed, context), content)
        case pg.CreateStmt():
            return tables.bind_create_table(content, context, parsed.clauses)
        case pg.CreateTableAsStmt():
            return tables.bind_create_table_as(content, context, parsed.clauses)
        case pg.AlterTableStmt():
            return alterations.bind_alter_table(content, context, parsed.clauses)
        case pg.VariableSetStmt():
            return commands.bind_set(content, parsed.clauses)
        case pg.ViewStmt():
            return objects.bind_create_view(content, context, parsed.text)
    if kind_of(node) not in _STATEMENTS:
        raise unsupported(leading_keywords(parsed.text))
    return _STATEMENTS[kind_of(node)](content, context)


def bind_insert_from(
    table: Table, positions: Sequence[int], source: Table, catalog: Catalog, settings: Settings
) -> Query:
    """Insert all rows of `source`, whose columns go to `positions`; the others get defaults."""
    context = new_context(catalog, settings)
    scan = TableScan(source, source.name, context.ids)
    values = {position: scan.read(at) for at, position in enumerate(positions)}
    return changes.insertion(table, values, scan.node(), context)
