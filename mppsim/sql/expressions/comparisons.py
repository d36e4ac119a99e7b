"""Comparisons of bound values and of rows of them."""

from collections.abc import Sequence

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, SqlType
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.casts import common_type
from mppsim.plan.expressions import Call, Expression, columns_in, predicate
from mppsim.sql.building import connect
from mppsim.sql.context import Context
from mppsim.sql.scope import Scope

Row = Sequence[Expression]


def is_row(node: pg.Node) -> bool:
    return node.HasField("row_expr")


def bind_row(node: pg.Node, scope: Scope) -> list[Expression]:
    """The fields of a row constructor; anything else is a row of one."""
    return [scope.bind(field) for field in (node.row_expr.args if is_row(node) else [node])]


def _pairs(left: Row, right: Row) -> list[tuple[Expression, Expression]]:
    if len(left) != len(right):
        raise SqlError(SqlState.SYNTAX_ERROR, "unequal number of entries in row expressions")
    if not left:
        raise unsupported("a comparison of empty rows")
    return list(zip(left, right, strict=True))


def compare_rows(operator: str, left: Row, right: Row, context: Context) -> Expression:
    pairs = _pairs(left, right)
    if len(pairs) == 1 or operator in ("=", "<>"):
        tests = [context.call(operator, *pair) for pair in pairs]
        if tests[0].type != BOOLEAN:
            message = f"row comparison operator must yield type boolean, not type {tests[0].type}"
            raise SqlError(SqlState.DATATYPE_MISMATCH, message)
        return connect("or" if operator == "<>" else "and", tests)
    if operator not in ("<", "<=", ">", ">="):
        raise unsupported(f"operator {operator} on rows")
    result = context.call(operator, *pairs[-1])
    for pair in reversed(pairs[:-1]):
        tied = predicate("and", context.call("=", *pair), result)
        result = predicate("or", context.call(operator[0], *pair), tied)
    return result


def not_distinct(left: Row, right: Row, context: Context) -> Expression:
    tests = [context.call("=", *pair) for pair in _pairs(left, right)]
    return connect("and", [predicate("not_distinct", *operands(test)) for test in tests])


def operands(comparison: Expression) -> tuple[Expression, ...]:
    """The two sides of a comparison, as it has converted them."""
    assert isinstance(comparison, Call)
    return comparison.args


def is_among(value: Expression, items: Sequence[Expression], context: Context) -> Expression:
    """IN with a list. As in PostgreSQL, the items that read no column first take one type."""
    fixed = [item for item in items if not columns_in(item)]
    varying = [item for item in items if columns_in(item)]
    if len(fixed) > 1 and (common := _common_kind([value, *fixed])):
        fixed = [i if i.type.kind is common.kind else context.coerce(i, common) for i in fixed]
    by_value: dict[Expression, list[Expression]] = {}
    for item in fixed:
        converted, item = operands(context.call("=", value, item))
        by_value.setdefault(converted, []).append(item)
    tests: list[Expression] = [
        predicate("in" if len(group) > 1 else "=", converted, *group)
        for converted, group in by_value.items()
    ]
    return connect("or", tests + [context.call("=", value, item) for item in varying])


def _common_kind(values: Row) -> SqlType | None:
    try:
        return common_type([value.type for value in values], "IN").plain
    except SqlError:
        return None  # the comparisons will say what is wrong, if anything is
