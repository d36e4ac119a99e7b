"""Subqueries in expressions. Each becomes an `Apply` step, and stands for one of its columns."""

import re

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN
from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import TRUE, Column, Expression, predicate
from mppsim.plan.nodes import Apply, ApplyKind
from mppsim.sql.building import ONE_ROW
from mppsim.sql.context import Rows
from mppsim.sql.expressions import arrays
from mppsim.sql.expressions.comparisons import bind_row, compare_rows
from mppsim.sql.scope import Clause, Scope
from mppsim.sql.syntax import builtin_name

GROUP_BY = Clause("GROUP BY")
_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def bind_subquery(node: pg.SubLink, scope: Scope) -> Expression:
    groups = scope.level.groups
    is_key = scope.clause is GROUP_BY
    if groups is None or not (is_key or (groups.subqueries and scope.clause.aggregates)):
        return _bind(node, scope)
    # A subquery that GROUP BY has too must give the same expression, to be recognised as a key.
    text = str(node)
    syntax = re.sub(r"(?m)^ *(location|\w*list_start|\w*list_end): -?\d+\n", "", text)
    locations = [int(number) for number in re.findall(r"(?m)^ *location: (-?\d+)$", text)]
    if syntax in groups.subqueries:
        result, key_locations = groups.subqueries[syntax]
        if recording := scope.context.recording:
            recording.repeat(dict(zip(key_locations, locations, strict=True)))
        return result
    result = _bind(node, scope)
    if is_key:
        groups.subqueries[syntax] = result, locations
    return result


def _bind(node: pg.SubLink, scope: Scope) -> Expression:
    if node.sub_link_type == pg.EXPR_SUBLINK:
        columns = bind_row_subquery(node, scope)
        if len(columns) != 1:
            raise SqlError(SqlState.SYNTAX_ERROR, "subquery must return only one column")
        return columns[0]
    rows = _rows(node, scope)
    if node.sub_link_type == pg.ARRAY_SUBLINK:
        return arrays.from_subquery(rows, scope)
    if node.sub_link_type == pg.EXISTS_SUBLINK:
        return _marked(ApplyKind.EXISTS, rows, TRUE, scope)
    left = [scope.evaluated_once(field) for field in bind_row(node.testexpr, scope)]
    if len(left) != len(rows.columns):
        amount = "many" if len(left) < len(rows.columns) else "few"
        raise SqlError(SqlState.SYNTAX_ERROR, f"subquery has too {amount} columns")
    operator = builtin_name(node.oper_name) or "="
    test = compare_rows(operator, left, rows.columns, scope.context)
    if node.sub_link_type == pg.ANY_SUBLINK:
        return _marked(ApplyKind.ANY, rows, test, scope)
    if operator in _OPPOSITES:  # so that <> ALL can be a hash join
        fails = compare_rows(_OPPOSITES[operator], left, rows.columns, scope.context)
    else:
        fails = predicate("not", test)
    return predicate("not", _marked(ApplyKind.ANY, rows, fails, scope))


def bind_row_subquery(node: pg.SubLink, scope: Scope) -> tuple[Column, ...]:
    """The columns of a subquery that may return at most one row."""
    rows = _rows(node, scope)
    scope.steps.append(Apply(ApplyKind.SCALAR, ONE_ROW, rows.node, guard=scope.guard()))
    return rows.columns


def _rows(node: pg.SubLink, scope: Scope) -> Rows:
    """An uncorrelated subquery draws its volatile values once, whatever it is nested in."""
    context, level = scope.context, scope.level
    outer_reads = len(scope.subquery_reads) + level.outer_read_count()
    with context.measured() as extent:
        rows = scope.bind_subquery(node.subselect.select_stmt)
    if not extent.is_volatile or node.sub_link_type == pg.ARRAY_SUBLINK:
        return rows
    is_correlated = len(scope.subquery_reads) + level.outer_read_count() > outer_reads
    if is_correlated or not (scope.premises or level.outer):
        return rows
    return Rows.of(context.read(context.share(rows.node, "subquery"), "subquery"), rows.names)


def _marked(kind: ApplyKind, rows: Rows, condition: Expression, scope: Scope) -> Column:
    mark = scope.context.ids.column(BOOLEAN)
    scope.steps.append(Apply(kind, ONE_ROW, rows.node, condition, mark, scope.guard()))
    return mark
