"""Statements about the session, and COPY and ANALYZE."""

from collections.abc import Sequence

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, invalid_parameter, unsupported
from mppsim.plan.tables import NO_ORIGIN, Table
from mppsim.settings import SETTINGS, find_setting
from mppsim.sql import statements as s
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.names import column_position, column_positions
from mppsim.sql.queries.ctes import finish_query
from mppsim.sql.queries.stored_rows import check_is_populated
from mppsim.sql.row_rules import check_may_change, has_made_up_rows
from mppsim.sql.sources import TableScan
from mppsim.sql.syntax import NOWHERE, content_of, error_at, kind_of, refuse, strings
from mppsim.values.identifiers import quote_identifier

Options = dict[str, str | tuple[str, ...]]

_ACTIONS = {
    pg.TRANS_STMT_BEGIN: "BEGIN",
    pg.TRANS_STMT_START: "START TRANSACTION",
    pg.TRANS_STMT_COMMIT: "COMMIT",
    pg.TRANS_STMT_ROLLBACK: "ROLLBACK",
    pg.TRANS_STMT_SAVEPOINT: "SAVEPOINT",
    pg.TRANS_STMT_RELEASE: "RELEASE",
    pg.TRANS_STMT_ROLLBACK_TO: "ROLLBACK TO",
}
_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
# Dumps set these before check_function_bodies, after which any unknown setting is accepted.
_IGNORED_SETTINGS = (
    "default_table_access_method", "escape_string_warning", "gp_default_storage_options",
    "idle_in_transaction_session_timeout", "lock_timeout", "session_replication_role",
    "transaction_timeout",
)  # fmt: skip
_IN_A_DUMP = (
    "restoring a dump: each owner, privilege, storage option, index that is not unique, "
    "foreign key and unknown setting"
)
_EXPLAIN_SWITCHES = ("analyze", "verbose", "costs", "timing", "summary")
_EXPLAIN_IGNORED = ("buffers", "settings", "wal")


def _text(node: pg.Node) -> str:
    """The value of an option or setting, as it would be written in quotes."""
    value = content_of(node)
    if isinstance(value, pg.A_Const):
        value = getattr(value, value.WhichOneof("val") or "sval")
    match value:
        case pg.String():
            return value.sval
        case pg.Integer():
            return str(value.ival)
        case pg.Float():
            return value.fval
        case pg.Boolean():
            return str(value.boolval).lower()
        case pg.TypeName():  # how the grammar reads a bare word among a table's options
            return ".".join(strings(value.names))
        case pg.TypeCast():  # SET TIME ZONE INTERVAL '2:30'
            return f"INTERVAL '{_text(value.arg)}'"
        case pg.A_Star():
            return "*"
    raise unsupported("a value that is not a word, a string or a number")


def _options(nodes: Sequence[pg.Node]) -> Options:
    """An option without a value is "true", and a list of columns is a tuple."""
    options: Options = {}
    for node in nodes:
        option = node.def_elem
        if option.defname in options:
            message = "conflicting or redundant options"
            raise error_at(option.location, SqlState.SYNTAX_ERROR, message)
        options[option.defname] = option_value(option)
    return options


def option_value(option: pg.DefElem) -> str | tuple[str, ...]:
    if kind_of(option.arg) == "list":
        return tuple(strings(option.arg.list.items))
    return _text(option.arg) if kind_of(option.arg) else "true"


def bind_set(node: pg.VariableSetStmt, context: Context, clauses: Clauses) -> s.Set | s.NoEffect:
    if node.kind == pg.VAR_RESET_ALL:
        return s.Set(None, None, tag="RESET")
    if node.kind == pg.VAR_SET_MULTI:
        if node.name == "TRANSACTION SNAPSHOT":
            raise unsupported("SET TRANSACTION SNAPSHOT")
        if (read_only := _is_read_only(node.args)) is None:
            return s.NoEffect("SET")
        prefix = "" if node.name == "TRANSACTION" else "default_"
        return s.Set(f"{prefix}transaction_read_only", str(read_only))
    if node.kind == pg.VAR_SET_CURRENT:
        raise unsupported("SET ... FROM CURRENT")
    name, values = node.name.lower(), [_text(arg) for arg in node.args]
    if name in _IGNORED_SETTINGS or (context.is_restoring and name not in SETTINGS):
        if set(values) - {"0", ""}:  # those switch off a feature that we lack anyway
            context.notify_no_effect(f"SET {name}")
        return s.NoEffect("RESET" if node.kind == pg.VAR_RESET else "SET")
    find_setting(node.name)
    if name == "check_function_bodies" and values in (["false"], ["off"]):
        context.notify_no_effect(_IN_A_DUMP)
    if clauses.keyword_value:
        values = [clauses.keyword_value]
    if node.kind != pg.VAR_SET_VALUE:
        return s.Set(name, None, node.is_local, "RESET" if node.kind == pg.VAR_RESET else "SET")
    if name == "search_path":
        values = list(map(quote_identifier, values))
    elif len(values) > 1 and name != "datestyle":
        raise invalid_parameter(f"SET {name} takes only one argument")
    return s.Set(name, ", ".join(values), node.is_local)


def bind_show(node: pg.VariableShowStmt, context: Context) -> s.Show:
    return s.Show(None if node.name == "all" else find_setting(node.name).name.lower())


def bind_transaction(node: pg.TransactionStmt, context: Context) -> s.Transaction:
    refuse(node, chain="AND CHAIN")
    if node.kind not in _ACTIONS:
        raise unsupported("two-phase commit")
    return s.Transaction(
        _ACTIONS[node.kind], node.savepoint_name or None, _is_read_only(node.options)
    )


def _is_read_only(modes: Sequence[pg.Node]) -> bool | None:
    options = _options(modes)
    level = str(options.get("transaction_isolation", "read committed"))
    if level not in ("read committed", "read uncommitted"):
        raise unsupported(f"isolation level {level.upper()}")
    return _TRUTHS.get(str(options.get("transaction_read_only")))


def bind_deallocate(node: pg.DeallocateStmt, context: Context) -> s.Deallocate:
    return s.Deallocate(node.name or None)


def bind_discard(node: pg.DiscardStmt, context: Context) -> s.DiscardAll:
    if node.target != pg.DISCARD_ALL:
        raise unsupported("DISCARD of anything but ALL")
    return s.DiscardAll()


def bind_unlisten(node: pg.UnlistenStmt, context: Context) -> s.NoEffect:
    """LISTEN is refused, so there is nothing to end. Connection pools send this."""
    return s.NoEffect("UNLISTEN")


def bind_analyze(node: pg.VacuumStmt, context: Context) -> s.Analyze:
    tables = []
    for item in node.rels:
        table = context.names.user_table(item.vacuum_relation.relation)
        for name in strings(item.vacuum_relation.va_cols):
            column_position(table, name)
        tables.append(table)
    return s.Analyze("VACUUM" if node.is_vacuumcmd else "ANALYZE", tuple(tables))


def bind_select(node: pg.SelectStmt, context: Context) -> s.Select:
    rows = context.binders.query(node, context)
    origins = tuple(context.origins.get(column.id, NO_ORIGIN) for column in rows.columns)
    return s.Select(finish_query(rows.node, rows.columns, context), rows.names, origins)


def bind_copy(node: pg.CopyStmt, context: Context) -> s.CopyFrom | s.CopyTo:
    refuse(node, is_program="COPY with PROGRAM", where_clause="COPY with WHERE")
    path, options = node.filename or None, _options(node.options)
    if node.HasField("query"):
        if not node.query.HasField("select_stmt"):
            raise unsupported("COPY of a statement that changes rows")
        return s.CopyTo(bind_select(node.query.select_stmt, context), path, options)
    named = [(name, NOWHERE) for name in strings(node.attlist)]
    if node.is_from:
        table = context.names.user_table(node.relation)
        context.use(table)
        check_may_change(table, "INSERT", context)
        positions = _copied(table, named, takes_generated=has_made_up_rows(table, context))
        return s.CopyFrom(table, positions, path, options)
    relation = context.names.relation(node.relation)
    if not isinstance(relation, Table):
        message, hint = f'cannot copy from view "{relation.name}"', "Try COPY (SELECT ...) TO."
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message, hint=hint)
    context.use(relation)
    check_is_populated(relation, context)
    scan = TableScan(relation, relation.name, context.ids)
    positions = _copied(relation, named)
    columns = tuple(map(scan.read, positions))
    names = tuple(relation.columns[position].name for position in positions)
    return s.CopyTo(s.Select(finish_query(scan.node(), columns, context), names), path, options)


def _copied(
    table: Table, named: list[tuple[str, int]], takes_generated: bool = False
) -> tuple[int, ...]:
    positions = column_positions(table, named)
    generated = [] if takes_generated else [at for at in positions if table.columns[at].generated]
    if named and generated:
        message = f'column "{table.columns[generated[0]].name}" is a generated column'
        raise SqlError(SqlState.INVALID_COLUMN_REFERENCE, message)
    return tuple(at for at in positions if at not in generated)


def explain(statement: s.Statement, node: pg.ExplainStmt) -> s.Explain:
    has_plan = not isinstance(statement, s.CreateTable) or statement.query
    if not (isinstance(statement, s.Select | s.Modify | s.CreateTable) and has_plan):
        raise unsupported("EXPLAIN of a statement that has no plan")
    options = {name: str(value).lower() for name, value in _options(node.options).items()}
    output = options.pop("format", "text")
    if output in ("xml", "yaml"):
        raise unsupported(f"EXPLAIN (FORMAT {output.upper()})")
    if output not in ("text", "json", "dot"):
        raise invalid_parameter(f'unrecognized value for EXPLAIN option "format": "{output}"')
    for name, value in options.items():
        if name not in _EXPLAIN_SWITCHES + _EXPLAIN_IGNORED:
            raise SqlError(SqlState.SYNTAX_ERROR, f'unrecognized EXPLAIN option "{name}"')
        if value not in _TRUTHS:
            raise SqlError(SqlState.SYNTAX_ERROR, f"{name} requires a Boolean value")
    switches = {name: _TRUTHS[options[name]] for name in _EXPLAIN_SWITCHES if name in options}
    switches.setdefault("summary", switches.get("analyze", False))
    return s.Explain(statement, json=output == "json", dot=output == "dot", **switches)
