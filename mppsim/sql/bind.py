"""The binder's entry points."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState, too_complex, unsupported
from mppsim.plan.definitions import FullCatalog
from mppsim.plan.interrupts import interruptible
from mppsim.plan.query import Query
from mppsim.plan.stand_ins import CAVEAT, forgiving, stand_in_names
from mppsim.plan.tables import Table
from mppsim.settings import Settings
from mppsim.sql import changes, commands, reusable
from mppsim.sql.context import Binders, Context, Recording
from mppsim.sql.definitions import (
    alterations,
    comments,
    drops,
    indexes,
    missing,
    objects,
    renames,
    sequences,
    tables,
    user_types,
    views,
)
from mppsim.sql.expressions import BINDERS
from mppsim.sql.parse import ParsedStatement
from mppsim.sql.queries.query import bind_query
from mppsim.sql.skipped import skipped
from mppsim.sql.sources import TableScan
from mppsim.sql.statements import Bound, Select, Statement
from mppsim.sql.stored import with_times_in_zone
from mppsim.sql.syntax import content_of, kind_of
from mppsim.sql.tokens import character_position, leading_keywords, scan

_BINDERS = Binders(BINDERS, bind_query)

# By kind of syntax node, the statements that need nothing but their tree.
_STATEMENTS: dict[str, Callable[[Any, Context], Statement]] = {
    "insert_stmt": changes.bind_insert,
    "update_stmt": changes.bind_update,
    "delete_stmt": changes.bind_delete,
    "create_schema_stmt": objects.bind_create_schema,
    "drop_stmt": drops.bind_drop,
    "truncate_stmt": drops.bind_truncate,
    "rename_stmt": renames.bind_rename,
    "index_stmt": indexes.bind_create_index,
    "comment_stmt": comments.bind_comment,
    "create_seq_stmt": sequences.bind_create_sequence,
    "alter_seq_stmt": sequences.bind_alter_sequence,
    "create_enum_stmt": user_types.bind_create_enum,
    "alter_enum_stmt": user_types.bind_alter_enum,
    "create_domain_stmt": user_types.bind_create_domain,
    "alter_domain_stmt": user_types.bind_alter_domain,
    "composite_type_stmt": user_types.bind_create_other_type,
    "create_range_stmt": user_types.bind_create_other_type,
    "define_stmt": user_types.bind_create_other_type,
    "refresh_mat_view_stmt": views.bind_refresh,
    "alter_owner_stmt": missing.bind_change_owner,
    "create_trig_stmt": missing.bind_create_trigger,
    "rule_stmt": missing.bind_create_trigger,
    "variable_show_stmt": commands.bind_show,
    "transaction_stmt": commands.bind_transaction,
    "deallocate_stmt": commands.bind_deallocate,
    "discard_stmt": commands.bind_discard,
    "unlisten_stmt": commands.bind_unlisten,
    "execute_stmt": reusable.bind_execute,
    "fetch_stmt": reusable.bind_fetch,
    "close_portal_stmt": reusable.bind_close,
    "vacuum_stmt": commands.bind_analyze,
    "create_extension_stmt": missing.bind_create_extension,
    "copy_stmt": commands.bind_copy,
}
_MAY_BE_SKIPPED = re.compile(r"(?is)(?!select|insert|update|delete|with|begin|commit|set)")


def new_context(catalog: FullCatalog, settings: Settings) -> Context:
    return Context(_BINDERS, catalog, settings)


@interruptible()
def bind(
    parsed: ParsedStatement,
    catalog: FullCatalog,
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
    text = parsed.text
    if _MAY_BE_SKIPPED.match(text) and (statement := skipped(text.encode(), scan(text))):
        return missing.bind_skipped(statement, context)
    match content := content_of(node):
        case pg.SelectStmt():
            if call := missing.skipped_call(content, context):
                return call
            if create := tables.select_into_as_create(content):
                return tables.bind_create_table_as(create, context, parsed.clauses)
            return _minding_stand_ins(commands.bind_select(content, context), context)
        case pg.ExplainStmt() if content.query.HasField("execute_stmt"):
            return reusable.bind_execute(content.query.execute_stmt, context, content)
        case pg.DeclareCursorStmt():
            return reusable.bind_declare(content, parsed, context)
        case pg.PrepareStmt():
            return reusable.bind_prepare(content, parsed, context)
        case pg.ExplainStmt():
            return commands.explain(_bind_statement(content.query, parsed, context), content)
        case pg.CreateStmt():
            return tables.bind_create_table(content, context, parsed.clauses)
        case pg.CreateTableAsStmt() if content.objtype == pg.OBJECT_MATVIEW:
            return views.bind_create_materialized(content, context, parsed.clauses)
        case pg.CreateTableAsStmt():
            return tables.bind_create_table_as(content, context, parsed.clauses)
        case pg.AlterTableStmt():
            return alterations.bind_alter_table(content, context, parsed.clauses)
        case pg.VariableSetStmt():
            return commands.bind_set(content, context, parsed.clauses)
        case pg.ViewStmt():
            return views.bind_create_view(content, context, parsed.text)
    if kind_of(node) not in _STATEMENTS:
        raise unsupported(leading_keywords(parsed.text))
    return _STATEMENTS[kind_of(node)](content, context)


def _minding_stand_ins(select: Select, context: Context) -> Select:
    if not (names := stand_in_names(context.relations.values())):
        return select
    context.notify(f"the rows of {names} are {CAVEAT}")
    return Select(forgiving(select.query), select.names, select.origins)


def bind_insert_from(
    table: Table,
    positions: Sequence[int],
    source: Table,
    catalog: FullCatalog,
    settings: Settings,
    are_new: bool,
) -> Query:
    """Insert all rows of `source`, whose columns go to `positions`; the others get defaults."""
    context = new_context(catalog, settings)
    scan = TableScan(source, source.name, context.ids)
    values = {position: scan.read(at) for at, position in enumerate(positions)}
    return changes.insertion(table, values, scan.node(), context, are_new)
