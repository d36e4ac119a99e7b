"""Operators, and the predicates that SQL writes with keywords."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, UNKNOWN
from mppsim.errors import SqlError, unsupported
from mppsim.plan.expressions import FALSE, TRUE, Constant, Expression, predicate
from mppsim.plan.functions import computing_once
from mppsim.sql.building import connect
from mppsim.sql.expressions import arrays
from mppsim.sql.expressions.comparisons import (
    Row,
    bind_row,
    compare_rows,
    is_among,
    is_row,
    not_distinct,
)
from mppsim.sql.expressions.subqueries import bind_row_subquery, bind_subquery
from mppsim.sql.parse import parse_stored_query
from mppsim.sql.scope import Scope
from mppsim.sql.syntax import builtin_name, locate, location_of
from mppsim.sql.type_names import value_type_named

_DATA_EXCEPTIONS = "22"
_NEGATED = (pg.AEXPR_NOT_BETWEEN, pg.AEXPR_NOT_BETWEEN_SYM)
_SYMMETRIC = (pg.AEXPR_BETWEEN_SYM, pg.AEXPR_NOT_BETWEEN_SYM)


def bind_operator(node: pg.A_Expr, scope: Scope) -> Expression:
    return _FORMS[node.kind](builtin_name(node.name), node, scope)


def _plain(operator: str, node: pg.A_Expr, scope: Scope) -> Expression:
    left, right = node.lexpr, node.rexpr
    if not node.HasField("lexpr"):
        return scope.context.call(operator, scope.bind(right))
    if is_row(left):
        row, other = bind_row(left, scope), _other_row(right, scope)
        if operator in ("=", "<>"):
            return compare_rows(operator, row, other, scope.context)
        return _with_rows([row, other], partial(compare_rows, operator, context=scope.context))
    first, second = scope.bind(left), scope.bind(right)
    if operator in arrays.ARRAY_OPERATORS and (first.type.is_array or second.type.is_array):
        return arrays.array_operator(operator, first, second, scope.context)
    try:
        return scope.context.call(operator, first, second)
    except SqlError as error:
        if error.state.startswith(_DATA_EXCEPTIONS):  # a literal is no value of the other's type
            locate(error, location_of(left if first.type == UNKNOWN else right))
        raise


def _with_rows(rows: Sequence[Row], build: Callable[..., Expression]) -> Expression:
    """`build(*rows)`, which may use their fields several times."""

    def regrouped(*fields: Expression) -> Expression:
        remaining = iter(fields)
        return build(*[list(islice(remaining, len(row))) for row in rows])

    return computing_once([field for row in rows for field in row], regrouped)


def _other_row(node: pg.Node, scope: Scope) -> list[Expression]:
    if node.sub_link.sub_link_type == pg.EXPR_SUBLINK:
        return list(bind_row_subquery(node.sub_link, scope))
    return bind_row(node, scope)


def _distinct(operator: str, node: pg.A_Expr, scope: Scope) -> Expression:
    left, right = bind_row(node.lexpr, scope), bind_row(node.rexpr, scope)
    same = not_distinct(left, right, scope.context)
    return same if node.kind == pg.AEXPR_NOT_DISTINCT else predicate("not", same)


def _null_if(operator: str, node: pg.A_Expr, scope: Scope) -> Expression:
    return scope.context.call("nullif", scope.bind(node.lexpr), scope.bind(node.rexpr))


def _in_list(operator: str, node: pg.A_Expr, scope: Scope) -> Expression:
    items, context = node.rexpr.list.items, scope.context
    if is_row(node.lexpr):
        fields, rows = bind_row(node.lexpr, scope), [bind_row(item, scope) for item in items]
        found = computing_once(
            fields, lambda *row: connect("or", [compare_rows("=", row, r, context) for r in rows])
        )
    else:
        value, listed = scope.bind(node.lexpr), [scope.bind(item) for item in items]
        found = computing_once([value], partial(is_among, items=listed, context=context))
    return found if operator == "=" else predicate("not", found)


def _quantified(operator: str, node: pg.A_Expr, scope: Scope) -> Expression:
    """ANY or ALL. Over ARRAY[...] or ARRAY(SELECT ...) it needs no array."""
    context, is_all = scope.context, node.kind == pg.AEXPR_OP_ALL
    cast = node.rexpr.type_cast  # pg_dump writes an IN list of varchar as (ARRAY[...])::text[]
    if node.rexpr.sub_link.sub_link_type == pg.ARRAY_SUBLINK:
        return _over_query(node, node.rexpr.sub_link.subselect, scope)
    if cast.arg.HasField("sub_link"):
        return _over_queried_array(node, scope)
    elements = node.rexpr.a_array_expr.elements or cast.arg.a_array_expr.elements
    value = scope.bind(node.lexpr)
    if not elements:
        return arrays.quantified(operator, value, scope.bind(node.rexpr), is_all, scope)
    items, type = context.unify([scope.bind(element) for element in elements], "ARRAY")
    target = value_type_named(cast.type_name, context.names) if cast.HasField("arg") else None
    if type.is_array or (target and not target.is_array):
        array = arrays.constructed(items, type)
        array = context.coerce(array, target or array.type, "explicit")
        return arrays.quantified(operator, value, array, is_all, scope)
    if target:
        items = [context.coerce(item, target.element, "explicit") for item in items]

    def compare(*row: Expression) -> Expression:
        tests = [compare_rows(operator, row, [item], context) for item in items]
        return connect("and" if is_all else "or", tests)

    return computing_once([value], compare)


def _over_query(node: pg.A_Expr, query: pg.Node, scope: Scope) -> Expression:
    kind = pg.ALL_SUBLINK if node.kind == pg.AEXPR_OP_ALL else pg.ANY_SUBLINK
    link = pg.SubLink(sub_link_type=kind, testexpr=node.lexpr, oper_name=node.name, subselect=query)
    return bind_subquery(link, scope)


def _over_queried_array(node: pg.A_Expr, scope: Scope) -> Expression:
    """ANY ((SELECT ...)::type[]). Unnested within a subquery, it is not carried by every row."""
    with scope.context.measured() as extent:
        array = scope.bind(node.rexpr)
    if not extent.may_repeat:
        operator, is_all = builtin_name(node.name), node.kind == pg.AEXPR_OP_ALL
        return arrays.quantified(operator, scope.bind(node.lexpr), array, is_all, scope)
    is_absent = predicate("is_null", array)
    query = pg.Node(select_stmt=parse_stored_query("SELECT unnest(NULL)"))
    query.select_stmt.target_list[0].res_target.val.func_call.args[0].CopyFrom(node.rexpr)
    return predicate("case", is_absent, Constant(None, BOOLEAN), _over_query(node, query, scope))


def _between(operator: str, node: pg.A_Expr, scope: Scope) -> Expression:
    value = bind_row(node.lexpr, scope)
    low, high = (bind_row(bound, scope) for bound in node.rexpr.list.items)
    above, below, inner, outer = (
        ("<", ">", "or", "and") if node.kind in _NEGATED else (">=", "<=", "and", "or")
    )

    def within(row: Row, first: Row = low, last: Row = high) -> Expression:
        return predicate(
            inner,
            compare_rows(above, row, first, scope.context),
            compare_rows(below, row, last, scope.context),
        )

    def either_way(row: Row, first: Row, last: Row) -> Expression:
        return predicate(outer, within(row, first, last), within(row, last, first))

    if node.kind in _SYMMETRIC:
        return _with_rows([value, low, high], either_way)
    # A comparison of rows repeats their fields, so there the bounds are copied too.
    return _with_rows([value, low, high] if len(value) > 1 else [value], within)


_FORMS = {
    **dict.fromkeys((pg.AEXPR_OP, pg.AEXPR_LIKE, pg.AEXPR_ILIKE, pg.AEXPR_SIMILAR), _plain),
    **dict.fromkeys((pg.AEXPR_DISTINCT, pg.AEXPR_NOT_DISTINCT), _distinct),
    **dict.fromkeys((pg.AEXPR_OP_ANY, pg.AEXPR_OP_ALL), _quantified),
    **dict.fromkeys((pg.AEXPR_BETWEEN, *_NEGATED, *_SYMMETRIC), _between),
    pg.AEXPR_NULLIF: _null_if,
    pg.AEXPR_IN: _in_list,
}


def bind_null_test(node: pg.NullTest, scope: Scope) -> Expression:
    fields = [scope.context.typed(field) for field in bind_row(node.arg, scope)]
    if not fields:
        raise unsupported("an empty row")
    tests = [predicate("is_null", field) for field in fields]
    if node.nulltesttype == pg.IS_NOT_NULL:
        tests = [predicate("not", test) for test in tests]
    return connect("and", tests)


def bind_boolean_test(node: pg.BooleanTest, scope: Scope) -> Expression:
    test = pg.BoolTestType.Name(node.booltesttype).replace("_", " ")
    value = scope.bind_condition(node.arg, test)
    if test.endswith("UNKNOWN"):
        result = predicate("is_null", value)
    elif test.endswith("TRUE"):
        result = predicate("coalesce", value, FALSE)
    else:
        result = predicate("not", predicate("coalesce", value, TRUE))
    return predicate("not", result) if "NOT" in test else result
