"""Arrays. One is made by joining the text of its elements, and unnested by a series."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import BOOLEAN, INTEGER, SMALLINT, TEXT, Kind, Scalar, SqlType, array_of
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import nodes as n
from mppsim.plan.build import only_if
from mppsim.plan.casts import can_coerce, no_such_operator, require_comparable
from mppsim.plan.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    columns_in,
    placeholder,
    predicate,
)
from mppsim.plan.functions import computing_once, is_volatile, no_such_function
from mppsim.sql.building import ONE_ROW, Step
from mppsim.sql.context import Context, Rows
from mppsim.sql.expressions.comparisons import compare_rows, is_among
from mppsim.sql.expressions.signatures import are_untyped
from mppsim.sql.scope import Scope
from mppsim.values.parsing import elements_of

ARRAY_FUNCTIONS = frozenset(
    {"cardinality", "array_length", "array_lower", "array_upper", "array_ndims"}
    | {"array_to_string", "string_to_array", "array_position", "array_remove"}
    | {"array_cat", "array_append", "array_prepend", "unnest", "generate_subscripts"}
)
ARRAY_OPERATORS = frozenset({"||", "@>", "<@", "&&"})
SEPARATOR = Constant(",", TEXT)
_ZERO, _ONE = Constant(0, INTEGER), Constant(1, INTEGER)
_LAST = Constant(2**31 - 1, INTEGER)
_POSITIONS = "array position"  # labels the series that a select list's arrays share
_LONGEST_LISTED = 1000  # bytes of an array literal for which ANY is an IN list and not a join

_Test = Callable[[Expression, Expression], Expression]


def written(element: Expression) -> Expression:
    """The element as it stands in an array's text."""
    if element.type.is_array:
        return Call("coalesce", (Call("relabel", (_from_one(element),), TEXT), _text("NULL")), TEXT)
    return Call("array_item", (element,), TEXT)


def from_written(listed: Expression, element: SqlType) -> Expression:
    """The array of some elements that are `written` with `SEPARATOR` between them."""
    type = array_of(element.element if element.is_array else element)
    return Call("array_of_items", (listed,), type)


def constructed(items: Sequence[Expression], type: SqlType) -> Expression:
    return from_written(Call("concat_ws", (SEPARATOR, *map(written, items)), TEXT), type)


def bind_constructor(node: pg.A_ArrayExpr, scope: Scope) -> Expression:
    if not node.elements:
        raise SqlError(SqlState.INDETERMINATE_DATATYPE, "cannot determine type of empty array")
    return constructed(*scope.context.unify([scope.bind(item) for item in node.elements], "ARRAY"))


def bind_subscript(node: pg.A_Indirection, scope: Scope) -> Expression:
    if not all(step.HasField("a_indices") for step in node.indirection):
        raise unsupported("a field selection")
    steps, context = [step.a_indices for step in node.indirection], scope.context
    array, is_slice = scope.bind(node.arg), any(step.is_slice for step in steps)
    if array.type.kind is Kind.JSONB and not is_slice:
        keys = [context.coerce(scope.bind(step.uidx), TEXT, "assignment") for step in steps]
        return context.call("#>", array, constructed(keys, TEXT))
    if not array.type.is_array:
        message = (
            f"cannot subscript type {array.type.name} because it does not support subscripting"
        )
        raise SqlError(SqlState.DATATYPE_MISMATCH, message)

    def position(index: pg.Node, default: Expression = _ONE) -> Expression:
        if index.WhichOneof("node") is None:
            return default
        subscript = context.require(scope.bind(index), INTEGER, "a subscript")
        return subscript if _lower(array) else context.call("+", subscript, _ONE)

    flat = _from_one(array)
    if not is_slice:
        return Call(
            "subscript", (flat, *[position(step.uidx) for step in steps]), flat.type.element
        )
    if len(steps) > 1:
        raise unsupported("a slice of several dimensions")
    return Call("slice", (flat, position(steps[0].lidx), position(steps[0].uidx, _LAST)), flat.type)


def from_subquery(rows: Rows, scope: Scope) -> Expression:
    """ARRAY(SELECT ...)."""
    if len(rows.columns) != 1:
        raise SqlError(SqlState.SYNTAX_ERROR, "subquery must return only one column")
    node, (column,) = rows.node, rows.columns
    if isinstance(node, n.Project) and isinstance(node.input, n.Sort | n.Limit):
        node = node.input  # it only drops the sort keys
    top = node.input if isinstance(node, n.Limit) else node
    order = top.keys if isinstance(top, n.Sort) else ()
    listed, args = scope.context.ids.column(TEXT), (written(column), SEPARATOR)
    call = n.AggregateCall(listed, "string_agg", args, order=order)
    whole = n.Aggregate(node, (), (call,))
    scope.steps.append(n.Apply(n.ApplyKind.SCALAR, ONE_ROW, whole, guard=scope.guard()))
    return from_written(Call("coalesce", (listed, _text("")), TEXT), column.type)


def quantified(
    operator: str, value: Expression, array: Expression, is_all: bool, scope: Scope
) -> Expression:
    """ANY or ALL."""
    context = scope.context
    if array.type.kind is Kind.UNKNOWN:
        array = context.coerce(array, array_of(context.typed(value).type.plain))
    if not array.type.is_array:
        message = "op ANY/ALL (array) requires array on right side"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
    is_not_in = is_all and operator == "<>"

    def test(value: Expression, element: Expression) -> Expression:
        """Whether this element decides the answer."""
        holds = compare_rows("=" if is_not_in else operator, [value], [element], context)
        return predicate("not", holds) if is_all and not is_not_in else holds

    is_in_list = is_not_in or (operator == "=" and not is_all)
    literal = array.value if isinstance(array, Constant) else None
    is_short = literal is not None and len(str(literal)) <= _LONGEST_LISTED
    if is_in_list and is_short and (items := _elements(literal, array.type)):
        found = computing_once([value], partial(is_among, items=items, context=context))
    elif columns_in(array) or is_volatile(array) or is_short:
        found = _any_in_row(value, array, test)
    else:
        found = _any_by_join(value, array, test, scope)
    return predicate("not", found) if is_all else found


def _elements(literal: Scalar, type: SqlType) -> list[Constant]:
    values = elements_of(from_scalars([literal], TEXT), type).values
    return [Constant(value, type.element) for value in to_scalars(values, type.element)]


def _any_in_row(value: Expression, array: Expression, test: _Test) -> Expression:
    element = placeholder(0, array.type.element)
    if not isinstance(value, Column | Call):  # it may have no type yet
        return predicate("any_element", array, test(value, element))
    return predicate("any_element", array, value, test(placeholder(1, value.type), element))


def _any_by_join(value: Expression, array: Expression, test: _Test, scope: Scope) -> Expression:
    """For an array that is the same in every row. However long it is, = is then a hash join."""
    ids, value = scope.context.ids, scope.evaluated_once(value)
    element, mark = ids.column(array.type.element), ids.column(BOOLEAN)
    items = n.Series(ONE_ROW, element, array, _ONE, _ONE)
    step = n.Apply(n.ApplyKind.ANY, ONE_ROW, items, test(value, element), mark, scope.guard())
    scope.steps.append(step)
    return predicate("case", predicate("is_null", array), Constant(None, BOOLEAN), mark)


def array_operator(
    operator: str, left: Expression, right: Expression, context: Context
) -> Expression:
    """One of `ARRAY_OPERATORS`, with an array on at least one side."""
    array = left.type if left.type.is_array else right.type
    left, right = (
        context.coerce(side, array.plain) if side.type.kind is Kind.UNKNOWN else _from_one(side)
        for side in (left, right)
    )
    if operator == "||":
        return _concatenation(left, right, context)
    if not (can_coerce(left.type, right.type) or can_coerce(right.type, left.type)):
        raise no_such_operator(operator, [left, right])
    sides, type = context.unify([right, left] if operator == "<@" else [left, right], operator)
    require_comparable(type.element, "comparison")
    return predicate("arrayoverlap" if operator == "&&" else "arraycontains", *sides)


def _concatenation(left: Expression, right: Expression, context: Context) -> Expression:
    """Of two arrays, or of an array and an element."""
    types = [side.type.element if side.type.is_array else side.type for side in (left, right)]
    _, element = context.unify([Constant(None, type) for type in types], "||")

    def build(*sides: Expression) -> Expression:
        lists = [_listed(side, element, context) for side in sides]
        joined = from_written(Call("concat_ws", (SEPARATOR, *lists), TEXT), element)
        if not all(side.type.is_array for side in sides):
            return joined
        absent = predicate("and", *[predicate("is_null", side) for side in sides])
        return Call("case", (absent, Constant(None, joined.type), joined), joined.type)

    return computing_once([left, right], build)


def bind_array_call(name: str, args: Sequence[Expression], scope: Scope) -> Expression:
    context = scope.context
    match name, args:
        case "string_to_array", [_, _] | [_, _, _]:
            return computing_once([context.coerce(arg, TEXT) for arg in args], _string_to_array)
        case "array_cat", [left, right] if left.type.is_array or right.type.is_array:
            return array_operator("||", left, right, context)
        case "array_append", [array, value]:
            return _concatenation(*_array_and_element(name, array, value, context), context)
        case "array_prepend", [value, array]:
            array, value = _array_and_element(name, array, value, context)
            return _concatenation(value, array, context)
        case "array_position" | "array_remove", [array, value]:
            array, value = _array_and_element(name, array, value, context)
            require_comparable(value.type, "comparison")
            return Call(name, (array, value), INTEGER if name == "array_position" else array.type)
    if not args or not args[0].type.is_array:
        raise no_such_function(name, args, is_ambiguous=name == "unnest" and are_untyped(args))
    if name == "generate_subscripts":  # the series reads the array too
        return _array_call(name, [scope.evaluated_once(arg) for arg in args], scope)
    if name == "unnest" and len(args) == 1:
        return unnested(_from_one(scope.evaluated_once(args[0])), scope)
    return computing_once(args, lambda *operands: _array_call(name, operands, scope))


def _array_call(name: str, args: Sequence[Expression], scope: Scope) -> Expression:
    array, lower, context = _from_one(args[0]), _lower(args[0]), scope.context
    match name, args[1:]:
        case "cardinality" | "array_ndims", []:
            return Call(name, (array,), INTEGER)
        case "array_to_string", [_] | [_, _]:
            full = (array, *[context.coerce(arg, TEXT) for arg in args[1:]])
            forms = Call(name, full, TEXT), Call(name, full[:2], TEXT)
            return Call("coalesce", forms, TEXT) if args[2:] else forms[0]
        case "array_length" | "array_lower" | "array_upper" | "generate_subscripts", [dimension]:
            length = Call("array_length", (array, context.coerce(dimension, INTEGER)), INTEGER)
            if name == "array_length":
                return length
            place: Expression = _ONE if name == "array_lower" else length
            if name == "generate_subscripts":
                place = positions(scope, length)
            subscript = context.call("+", place, Constant(lower - 1, INTEGER))
            return only_if(predicate("<=", place, length), subscript)
    raise no_such_function(name, args)


def _array_and_element(
    name: str, array: Expression, value: Expression, context: Context
) -> tuple[Expression, Expression]:
    """Both converted to the type of element that they have in common."""
    if value.type.is_array or not (array.type.is_array or array.type.kind is Kind.UNKNOWN):
        raise no_such_function(name, [array, value])
    own = array.type.element if array.type.is_array else array.type
    (_, value), type = context.unify([Constant(None, own), value], name)
    return context.coerce(array, array_of(type.plain)), value


def _string_to_array(text: Expression, separator: Expression, *null: Expression) -> Expression:
    """A NULL separator cuts after each character, and a NULL third argument counts as none."""
    forms = [
        Call(name, (text, by, *rest), array_of(TEXT))
        for name, by in (("string_to_array", separator), ("characters_to_array", _text("")))
        for rest in dict.fromkeys([null, ()])
    ]
    return Call("coalesce", tuple(forms), array_of(TEXT))


def unnested(array: Expression, scope: Scope) -> Expression:
    """The arrays of one select list are read side by side, to the end of the longest."""
    scope.check_series_allowed()
    series = [step for step in scope.steps if isinstance(step, n.Series)]
    if series and series[-1].start == array:
        return series[-1].column
    if series and series[-1].column.id not in columns_in(array):
        return _element(array, positions(scope, _cardinality(array)))
    column = scope.context.ids.column(array.type.element)
    scope.steps.append(n.Series(ONE_ROW, column, array, _ONE, _ONE))
    return column


def positions(scope: Scope, size: Expression = _ZERO) -> Column:
    """The column that counts through the select list's arrays, and at least as far as `size`."""
    scope.check_series_allowed()
    ids, steps = scope.context.ids, scope.steps
    if not any(isinstance(step, n.Series) for step in steps):
        steps.append(n.Series(ONE_ROW, ids.column(INTEGER, _POSITIONS), _ONE, _ZERO, _ONE))
    if isinstance(last := steps[-1], n.Series) and last.start.type.is_array:
        position = ids.column(INTEGER, _POSITIONS)
        steps[-1:] = [
            n.Series(ONE_ROW, position, _ONE, _cardinality(last.start), _ONE),
            n.Project(ONE_ROW, (last.column,), (_element(last.start, position),)),
        ]
    at = len(steps) - 1 - _reads_positions(steps[-1])
    series = steps[at]
    if not isinstance(series, n.Series) or ids.labels.get(series.column.id) != _POSITIONS:
        raise unsupported("more than one set-returning function in a select list")
    if series.column.id in columns_in(size):
        raise unsupported("a set-returning function of several others")
    steps[at] = replace(series, stop=Call("greatest", (series.stop, size), INTEGER))
    return series.column


def _reads_positions(step: Step) -> bool:
    value = step.expressions[0] if isinstance(step, n.Project) else None
    return isinstance(value, Call) and value.function == "element"


def _listed(side: Expression, element: SqlType, context: Context) -> Expression:
    """What one side of || puts between the braces; NULL if nothing."""
    if not side.type.is_array:
        return written(context.coerce(side, element))
    text: Expression = Call("relabel", (context.coerce(side, array_of(element)),), TEXT)
    for end in ("left", "right"):  # each drops one brace
        text = context.call(end, text, Constant(-1, INTEGER))
    return context.call("nullif", text, _text(""))


def _lower(array: Expression) -> int:
    return 0 if array.type.kind is Kind.INT2VECTOR else 1


def _from_one(value: Expression) -> Expression:
    """An int2vector as an ordinary array. Anything else stays as it is."""
    return value if _lower(value) else Call("cast", (value,), array_of(SMALLINT))


def _cardinality(array: Expression) -> Expression:
    return Call("cardinality", (array,), INTEGER)


def _element(array: Expression, position: Expression) -> Expression:
    return Call("element", (array, position), array.type.element)


def _text(value: str) -> Constant:
    return Constant(value, TEXT)
