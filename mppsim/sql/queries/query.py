"""Any query: a SELECT, VALUES or a set operation, with its WITH, ORDER BY and LIMIT."""

from collections.abc import Mapping
from functools import partial

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlState, unsupported
from mppsim.plan.interrupts import check_interrupt
from mppsim.sql.context import Context, Extent, Rows
from mppsim.sql.queries.ctes import define_cte
from mppsim.sql.queries.recursion import define_recursive
from mppsim.sql.queries.select import bind_select, order_and_limit
from mppsim.sql.queries.set_operations import bind_set_operation, has_own_clauses
from mppsim.sql.queries.values import bind_values
from mppsim.sql.scope import Cte, Level, Scope
from mppsim.sql.syntax import error_at, unsupported_at


def bind_query(
    node: pg.SelectStmt,
    context: Context,
    outer: Scope | None = None,
    ctes: Mapping[str, Cte] | None = None,
    leave_untyped: bool = False,
) -> Rows:
    """With `leave_untyped`, the caller gives the select list's bare literals and $n their types."""
    check_interrupt()
    context.count_query()
    if node.locking_clause:
        raise unsupported("FOR UPDATE or FOR SHARE")
    if node.HasField("into_clause"):
        message = "SELECT ... INTO is not allowed here"
        raise error_at(node.into_clause.rel.location, SqlState.SYNTAX_ERROR, message)
    level = Level(context, outer, define_ctes(node.with_clause, context, outer, ctes or {}))
    if node.op != pg.SETOP_NONE:
        rows = bind_set_operation(node, level)
    elif node.values_lists:
        rows = bind_values(node, level)
    else:
        return bind_select(node, level, leave_untyped)
    return order_and_limit(rows, node, level) if has_own_clauses(node) else rows


def define_ctes(
    clause: pg.WithClause, context: Context, outer: Scope | None, visible: Mapping[str, Cte]
) -> Mapping[str, Cte]:
    nodes, defined = [item.common_table_expr for item in clause.ctes], set()
    if clause.recursive:  # where a later query of the list hides a table of its name
        visible = {
            **visible,
            **{node.ctename: Cte(_too_early, (), None, Extent()) for node in nodes},
        }
    for node in nodes:
        if node.ctename in defined:
            message = f'WITH query name "{node.ctename}" specified more than once'
            raise error_at(node.location, SqlState.DUPLICATE_ALIAS, message)
        if not node.ctequery.HasField("select_stmt"):
            raise unsupported_at(node.location, "a data-modifying statement in WITH")
        defined.add(node.ctename)
        level = Level(context, outer, visible)
        bind = partial(bind_query, node.ctequery.select_stmt, context, outer, visible)
        cte = define_recursive(node, level) if clause.recursive else define_cte(node, level, bind)
        visible = {**visible, node.ctename: cte}
    return visible


def _too_early() -> Rows:
    raise unsupported("a WITH query that reads a later one")
