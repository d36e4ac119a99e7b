"""Expressions that the catalog keeps as SQL text, and that read only one row of one table."""

from collections.abc import Callable, Sequence

import postgast
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.tables import Table
from mppsim.sql.context import Context
from mppsim.sql.parse import parse_stored_query
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.sources import Source

Reader = Callable[[int], Expression]  # a column's value, by its position

_CLAUSE = Clause("constraints and other stored expressions")


def parse_expression(sql: str) -> pg.Node:
    """The tree is shared, so it must not be changed."""
    if not (targets := parse_stored_query(f"SELECT {sql}").target_list):
        raise SqlError(SqlState.SYNTAX_ERROR, f'"{sql}" is not an expression')
    return targets[0].res_target.val


def statement_sql(statement: pg.Node) -> str:
    return postgast.deparse(pg.ParseResult(stmts=[pg.RawStmt(stmt=statement)]))


def expression_sql(node: pg.Node) -> str:
    select = pg.SelectStmt(
        target_list=[pg.Node(res_target=pg.ResTarget(val=node))],
        op=pg.SETOP_NONE,
        limit_option=pg.LIMIT_OPTION_DEFAULT,
    )
    return statement_sql(pg.Node(select_stmt=select)).removeprefix("SELECT ")


def by_position(table: Table) -> Reader:
    """Each column with its position as its id."""
    return lambda position: Column(position, table.columns[position].type)


def bind_over(
    node: pg.Node, names: Sequence[str], read: Reader, context: Context, construct: str = ""
) -> Expression:
    """With a `construct`, such as CHECK, it is a condition."""
    scope = Scope(Level(context, None, {}), [Source(None, names, read)], _CLAUSE)
    value = scope.bind_condition(node, construct) if construct else scope.bind(node)
    if scope.steps:
        raise unsupported(f"a subquery in {_CLAUSE.name}")
    return value


def bind_stored(
    sql: str, table: Table, read: Reader, context: Context, construct: str = ""
) -> Expression:
    names = [column.name for column in table.columns]
    with context.elsewhere(context.names):
        return bind_over(parse_expression(sql), names, read, context, construct)


def with_column_renamed(sql: str, old: str, new: str) -> str:
    tree = postgast.parse(f"SELECT {sql}")
    for reference in postgast.find_nodes(tree, pg.ColumnRef):
        if reference.fields[-1].string.sval == old:
            reference.fields[-1].string.sval = new
    return postgast.deparse(tree).removeprefix("SELECT ")
