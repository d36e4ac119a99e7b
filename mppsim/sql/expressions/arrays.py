"""Arrays. One is made by writing its text, and read through a series of its positions."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, INTEGER, TEXT, Kind, SqlType, array_of
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Column, Constant, Expression, columns_in, predicate
from mppsim.plan.functions import computing_once, may_copy
from mppsim.sql.building import ONE_ROW, project
from mppsim.sql.context import Context, Rows
from mppsim.sql.expressions.comparisons import compare_rows
from mppsim.sql.expressions.signatures import no_such_function
from mppsim.sql.scope import Scope
from mppsim.values.array_literals import NEEDS_QUOTES

ARRAY_FUNCTIONS = frozenset(
    {"cardinality", "array_length", "array_lower", "array_upper", "array_to_string"}
    | {"unnest", "generate_subscripts"}
)
SEPARATOR = Constant(",", TEXT)
_ZERO, _ONE = Constant(0, INTEGER), Constant(1, INTEGER)
_POSITIONS = "array position"  # labels the series that a select list's arrays share


def written(element: Expression, context: Context) -> Expression:
    """The element as it stands in an array's text."""
    return computing_once([element], partial(_written, context=context))


def _written(element: Expression, context: Context) -> Expression:
    text: Expression = Call("output", (element,), TEXT)
    if element.type.is_text or element.type.kind is Kind.TIMESTAMP:
        escaped = text
        for special in '\\"':
            escaped = context.call("replace", escaped, _text(special), _text("\\" + special))
        quoted = _enclosed('"', escaped, '"')
        text = Call("case", (context.call("~*", text, _text(NEEDS_QUOTES)), quoted, text), TEXT)
    return Call("coalesce", (text, _text("NULL")), TEXT)


def from_written(listed: Expression, element: SqlType) -> Expression:
    """The array of some elements that are `written` with `SEPARATOR` between them."""
    return Call("relabel", (_enclosed("{", listed, "}"),), array_of(element))


def bind_constructor(node: pg.A_ArrayExpr, scope: Scope) -> Expression:
    if not node.elements:
        raise SqlError(SqlState.INDETERMINATE_DATATYPE, "cannot determine type of empty array")
    context = scope.context
    items, type = context.unify([scope.bind(item) for item in node.elements], "ARRAY")
    texts = [written(item, context) for item in items]
    return from_written(Call("concat_ws", (SEPARATOR, *texts), TEXT), type)


def bind_subscript(node: pg.A_Indirection, scope: Scope) -> Expression:
    step, *more = node.indirection
    if more or not step.HasField("a_indices") or step.a_indices.is_slice:
        raise unsupported("a slice, a second subscript or a field selection")
    array = scope.bind(node.arg)
    if not array.type.is_array:
        message = (
            f"cannot subscript type {array.type.kind} because it does not support subscripting"
        )
        raise SqlError(SqlState.DATATYPE_MISMATCH, message)
    index = scope.context.require(scope.bind(step.a_indices.uidx), INTEGER, "a subscript")
    return _element(array, scope.context.call("+", index, Constant(1 - _lower(array), INTEGER)))


def from_subquery(rows: Rows, scope: Scope) -> Expression:
    """ARRAY(SELECT ...)."""
    if len(rows.columns) != 1:
        raise SqlError(SqlState.SYNTAX_ERROR, "subquery must return only one column")
    node, (column,) = rows.node, rows.columns
    if isinstance(node, n.Project) and isinstance(node.input, n.Sort | n.Limit):
        node = node.input  # it only drops the sort keys
    top = node.input if isinstance(node, n.Limit) else node
    order = top.keys if isinstance(top, n.Sort) else ()
    listed, args = scope.context.ids.column(TEXT), (written(column, scope.context), SEPARATOR)
    call = n.AggregateCall(listed, "string_agg", args, order=order)
    whole = n.Aggregate(node, (), (call,))
    scope.steps.append(n.Apply(n.ApplyKind.SCALAR, ONE_ROW, whole, guard=scope.guard()))
    return from_written(Call("coalesce", (listed, _text("")), TEXT), column.type)


def quantified(
    operator: str, value: Expression, array: Expression, is_all: bool, scope: Scope
) -> Expression:
    """ANY or ALL, as a subquery over the elements, so that a long list is a hash join."""
    context = scope.context
    if array.type.kind is Kind.UNKNOWN:
        array = context.coerce(array, array_of(context.typed(value).type))
    if not array.type.is_array:
        message = "op ANY/ALL (array) requires array on right side"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
    value, array = scope.evaluated_once(value), scope.evaluated_once(array)
    if (columns_in(array) or not may_copy(array)) and not isinstance(array, Column):
        computed = context.ids.column(array.type)
        scope.steps.append(n.Project(ONE_ROW, (computed,), (array,)))
        array = computed
    position, mark = context.ids.column(INTEGER), context.ids.column(BOOLEAN)
    series = n.Series(ONE_ROW, position, _ONE, _cardinality(array), _ONE)
    items = project(series, [_element(array, position)], context.ids)
    is_not_in = is_all and operator == "<>"
    test = compare_rows("=" if is_not_in else operator, [value], items.columns, context)
    if is_all and not is_not_in:
        test = predicate("not", test)
    scope.steps.append(n.Apply(n.ApplyKind.ANY, ONE_ROW, items, test, mark, scope.guard()))
    result = predicate("not", mark) if is_all else mark
    return predicate("case", predicate("is_null", array), Constant(None, BOOLEAN), result)


def concatenation(left: Expression, right: Expression, context: Context) -> Expression:
    """Of two arrays, or of an array and an element."""
    return computing_once([left, right], partial(_concatenation, context=context))


def _concatenation(left: Expression, right: Expression, context: Context) -> Expression:
    array = left.type if left.type.is_array else right.type
    sides = [
        context.coerce(side, array) if side.type.kind is Kind.UNKNOWN else side
        for side in (left, right)
    ]
    kinds = [side.type.element if side.type.is_array else side.type for side in sides]
    _, element = context.unify([Constant(None, type) for type in kinds], "||")
    lists = [_listed(side, element, context) for side in sides]
    joined = from_written(Call("concat_ws", (SEPARATOR, *lists), TEXT), element)
    absent = [predicate("is_null", side) for side in sides if side.type.is_array]
    if len(absent) < 2:
        return joined
    return Call(
        "case", (predicate("and", *absent), Constant(None, joined.type), joined), joined.type
    )


def bind_array_call(name: str, args: Sequence[Expression], scope: Scope) -> Expression:
    if not args or not args[0].type.is_array:
        raise no_such_function(name, args)
    if name in ("unnest", "generate_subscripts"):  # the series reads the array too
        return _array_call(name, [scope.evaluated_once(arg) for arg in args], scope)
    return computing_once(args, lambda *operands: _array_call(name, operands, scope))


def _array_call(name: str, args: Sequence[Expression], scope: Scope) -> Expression:
    array, context = args[0], scope.context
    size, lower = _cardinality(array), _lower(array)
    match name, args[1:]:
        case "cardinality", []:
            return size
        case "array_to_string", [separator]:
            return Call(name, (array, context.coerce(separator, TEXT)), TEXT)
        case "array_to_string", [_, _]:
            full = (array, *[context.coerce(arg, TEXT) for arg in args[1:]])
            return Call("coalesce", (Call(name, full, TEXT), Call(name, full[:2], TEXT)), TEXT)
        case "unnest", []:
            return _element(array, _positions(size, scope))
        case "generate_subscripts", [dimension]:
            size = _in_dimension(size, size, dimension, context)
            position = _positions(size, scope)
            index = context.call("+", position, Constant(lower - 1, INTEGER))
            within = predicate("<=", position, size)
            return Call("case", (within, index, Constant(None, INTEGER)), INTEGER)
        case "array_length", [dimension]:
            return _in_dimension(size, size, dimension, context)
        case "array_lower", [dimension]:
            return _in_dimension(Constant(lower, INTEGER), size, dimension, context)
        case "array_upper", [dimension]:
            upper = context.call("+", size, Constant(lower - 1, INTEGER))
            return _in_dimension(upper, size, dimension, context)
    raise no_such_function(name, args)


def _positions(size: Expression, scope: Scope) -> Column:
    """The arrays of one select list are read side by side, to the end of the longest."""
    scope.check_series_allowed()
    ids, steps = scope.context.ids, scope.steps
    if not any(isinstance(step, n.Series) for step in steps):
        steps.append(n.Series(ONE_ROW, ids.column(INTEGER, _POSITIONS), _ONE, _ZERO, _ONE))
    series = steps[-1]
    if not isinstance(series, n.Series) or ids.labels.get(series.column.id) != _POSITIONS:
        raise unsupported("more than one set-returning function in a select list")
    steps[-1] = replace(series, stop=Call("greatest", (series.stop, size), INTEGER))
    return series.column


def _in_dimension(
    value: Expression, size: Expression, dimension: Expression, context: Context
) -> Expression:
    exists = predicate("and", context.call("=", dimension, _ONE), predicate(">", size, _ZERO))
    return Call("case", (exists, value, Constant(None, INTEGER)), INTEGER)


def _listed(side: Expression, element: SqlType, context: Context) -> Expression:
    """What one side of || puts between the braces; NULL if nothing."""
    if not side.type.is_array:
        return written(context.coerce(side, element), context)
    text = Call("relabel", (context.coerce(side, array_of(element)),), TEXT)
    inner = context.call(
        "right", context.call("left", text, Constant(-1, INTEGER)), Constant(-1, INTEGER)
    )
    return context.call("nullif", inner, _text(""))


def _lower(array: Expression) -> int:
    return 0 if array.type.kind is Kind.INT2VECTOR else 1


def _cardinality(array: Expression) -> Expression:
    return Call("cardinality", (array,), INTEGER)


def _element(array: Expression, position: Expression) -> Expression:
    return Call("element", (array, position), array.type.element)


def _enclosed(before: str, text: Expression, after: str) -> Expression:
    return Call("||", (Call("||", (_text(before), text), TEXT), _text(after)), TEXT)


def _text(value: str) -> Constant:
    return Constant(value, TEXT)
