"""UNION, INTERSECT and EXCEPT, in terms of Append, Aggregate, Join and Window."""

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.expressions import conjunction, predicate
from mppsim.plan.nodes import Node
from mppsim.sql.building import distinct, keep, numbered, project
from mppsim.sql.context import Context, Rows
from mppsim.sql.scope import Level
from mppsim.sql.syntax import errors_at, first_location


def has_own_clauses(node: pg.SelectStmt) -> bool:
    return bool(node.sort_clause) or node.HasField("limit_count") or node.HasField("limit_offset")


def bind_set_operation(node: pg.SelectStmt, level: Level) -> Rows:
    context = level.context
    arms = [
        context.binders.query(arm, context, level.outer, level.ctes, leave_untyped=True)
        for arm in _arms(node)
    ]
    with errors_at(first_location(node.rarg)):
        if node.op == pg.SETOP_UNION:
            rows = union_all(arms, context)
            return rows if node.all else Rows.of(distinct(rows.node, rows.columns), rows.names)
        operation = pg.SetOperation.Name(node.op).removeprefix("SETOP_")
        (left, right), _ = of_common_types(arms, operation, context)
    kind = n.JoinKind.SEMI if node.op == pg.SETOP_INTERSECT else n.JoinKind.ANTI
    return Rows(_match(kind, left, right, node.all, context), left.columns, left.names)


def union_all(arms: list[Rows], context: Context) -> Rows:
    arms, types = of_common_types(arms, "UNION", context)
    labels = [context.ids.labels.get(column.id) for column in arms[0].columns]
    columns = tuple(map(context.ids.column, types, labels))
    append = n.Append(tuple(arm.node for arm in arms), columns, tuple(arm.columns for arm in arms))
    return Rows(append, columns, arms[0].names)


def _arms(node: pg.SelectStmt) -> list[pg.SelectStmt]:
    """A chain of unions is one operation, as far as it removes no duplicates that are to stay."""
    arms, left = [node.rarg], node.larg
    while (
        node.op == left.op == pg.SETOP_UNION
        and (left.all or not node.all)
        and not (has_own_clauses(left) or left.HasField("with_clause") or left.locking_clause)
    ):
        arms.append(left.rarg)
        left = left.larg
    return [left, *reversed(arms)]


def of_common_types(
    arms: list[Rows], operation: str, context: Context
) -> tuple[list[Rows], list[SqlType]]:
    if any(len(arm.columns) != len(arms[0].columns) for arm in arms):
        message = f"each {operation} query must have the same number of columns"
        raise SqlError(SqlState.SYNTAX_ERROR, message)
    values = [arm.values() for arm in arms]
    unified = [context.unify(column, operation) for column in zip(*values, strict=True)]
    converted = []
    for at, arm in enumerate(arms):
        wanted = tuple(column[at] for column, _ in unified)
        if wanted != arm.columns:
            arm = Rows.of(project(arm.node, wanted, context.ids), arm.names)
        converted.append(arm)
    return converted, [type for _, type in unified]


def _match(kind: n.JoinKind, left: Rows, right: Rows, keeps_all: bool, context: Context) -> Node:
    """With ALL, the n-th copy of a row on the left is matched by the n-th on the right."""
    pairs = zip(left.columns, right.columns, strict=True)
    tests = [predicate("not_distinct", *pair) for pair in pairs]
    if not keeps_all:
        matched = n.Join(kind, left.node, right.node, condition=conjunction(tests))
        return distinct(matched, left.columns)
    left_node, left_copy = numbered(left.node, left.columns, (), context.ids)
    right_node, right_copy = numbered(right.node, right.columns, (), context.ids)
    condition = conjunction([*tests, predicate("=", left_copy, right_copy)])
    return keep(n.Join(kind, left_node, right_node, condition=condition), left.columns)
