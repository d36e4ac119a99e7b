"""Cursors and prepared statements. The statement inside one is bound when the session makes it."""

from collections.abc import Sequence
from dataclasses import replace

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.casts import coerce
from mppsim.plan.expressions import Expression
from mppsim.sql import statements as s
from mppsim.sql.commands import bind_select
from mppsim.sql.context import Context
from mppsim.sql.parse import ParsedStatement
from mppsim.sql.row_expressions import statement_sql
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.syntax import first_select
from mppsim.sql.type_names import value_type_named

# PostgreSQL's bits for a cursor's options, and its count for ALL.
_BINARY, _SCROLL, _HOLD = 0x1, 0x2, 0x20
_ALL = 2**63 - 1


def bind_declare(
    node: pg.DeclareCursorStmt, parsed: ParsedStatement, context: Context
) -> s.DeclareCursor:
    if node.options & _BINARY:
        raise unsupported("DECLARE BINARY")
    if first_select(node.query.select_stmt).HasField("into_clause"):
        raise SqlError(SqlState.SYNTAX_ERROR, "DECLARE CURSOR cannot specify INTO")
    bind_select(node.query.select_stmt, context)  # for the types of its parameters
    scroll, hold = bool(node.options & _SCROLL), bool(node.options & _HOLD)
    return s.DeclareCursor(node.portalname, _with_node(parsed, node.query), scroll, hold)


def bind_fetch(node: pg.FetchStmt, context: Context) -> s.Fetch:
    direction = pg.FetchDirection.Name(node.direction).removeprefix("FETCH_").lower()
    count = None if node.how_many == _ALL else node.how_many
    if count is not None and count < 0 and direction in ("forward", "backward"):
        direction, count = "forward" if direction == "backward" else "backward", -count
    return s.Fetch(node.portalname, direction, count, node.ismove)


def bind_close(node: pg.ClosePortalStmt, context: Context) -> s.CloseCursor:
    return s.CloseCursor(node.portalname or None)


def bind_prepare(node: pg.PrepareStmt, parsed: ParsedStatement, context: Context) -> s.Prepare:
    types = tuple(value_type_named(name.type_name, context.names).plain for name in node.argtypes)
    return s.Prepare(node.name, _with_node(parsed, node.query), types)


def bind_execute(
    node: pg.ExecuteStmt, context: Context, explain: pg.ExplainStmt | None = None
) -> s.Execute:
    scope = Scope(Level(context, None, {}), [], Clause("EXECUTE parameters"))
    arguments = tuple(scope.bind(argument) for argument in node.params)
    if scope.steps:
        raise unsupported("a subquery in a parameter of EXECUTE")
    return s.Execute(node.name, arguments, explain)


def arguments_for(statement: s.Execute, types: Sequence[SqlType]) -> list[Expression]:
    if len(statement.arguments) != len(types):
        raise SqlError(
            SqlState.SYNTAX_ERROR,
            f'wrong number of parameters for prepared statement "{statement.name}"',
            detail=f"Expected {len(types)} parameters but got {len(statement.arguments)}.",
        )
    return [coerce(*pair, "assignment") for pair in zip(statement.arguments, types, strict=True)]


def explained(parsed: ParsedStatement, explain: pg.ExplainStmt) -> ParsedStatement:
    node = pg.ExplainStmt(query=parsed.node, options=explain.options)
    return _with_node(parsed, pg.Node(explain_stmt=node))


def _with_node(parsed: ParsedStatement, node: pg.Node) -> ParsedStatement:
    return replace(parsed, text=statement_sql(node), node=node)
