"""The JSON functions that take any type or return sets. The others are in `plan.signatures`.

A document is built by joining the JSON of its parts, and a set is an array that is unnested.
"""

from collections.abc import Sequence

from mppsim.columns.types import JSON, JSONB, TEXT, SqlType, array_of
from mppsim.errors import invalid_parameter, unsupported
from mppsim.plan.casts import can_coerce
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.plan.functions import no_such_function
from mppsim.sql.context import Context
from mppsim.sql.expressions import arrays
from mppsim.sql.scope import Scope

# For each function that returns a set, the function that gives each of its columns as an array.
_SETS = {
    "array_elements": ["json_elements"],
    "array_elements_text": ["json_elements_text"],
    "object_keys": ["json_keys"],
    "each": ["json_keys", "json_values"],
    "each_text": ["json_keys", "json_values_text"],
}
_OTHERS = ("build_object", "build_array", "extract_path", "extract_path_text")
JSON_FUNCTIONS = frozenset(
    {f"{type}_{name}" for type in (JSON, JSONB) for name in (*_SETS, *_OTHERS)}
    | {"to_json", "to_jsonb", "array_to_json"}
)


def result_type(function: str) -> SqlType:
    return JSONB if "jsonb" in function else JSON


def bind_json_call(name: str, args: Sequence[Expression], scope: Scope) -> Expression:
    context, type, action = scope.context, result_type(name), name.partition("_")[2]
    if action in _SETS:
        *keys, values = json_set_columns(name, args, scope)
        if keys:
            raise unsupported(f"{name} outside FROM")
        return values
    if action == "build_array":
        return document("[", _listed([item(arg, context) for arg in args]), "]", type)
    if action == "build_object":
        if len(args) % 2:
            raise invalid_parameter("argument list must have even number of elements")
        members = [member(*pair, context) for pair in zip(args[::2], args[1::2], strict=True)]
        return document("{", _listed(members), "}", type)
    if action.startswith("extract_path") and len(args) > 1:
        path = arrays.constructed([context.coerce(step, TEXT) for step in args[1:]], TEXT)
        operator = "#>>" if action.endswith("text") else "#>"
        return context.call(operator, context.coerce(args[0], type), path)
    if "to_json" not in name or len(args) != 1:
        raise no_such_function(name, args)
    return context.coerce(Call("to_json", (context.typed(args[0]),), JSON), type, "explicit")


def json_set_columns(name: str, args: Sequence[Expression], scope: Scope) -> list[Expression]:
    type = result_type(name)
    if len(args) != 1 or not can_coerce(args[0].type, type):
        raise no_such_function(name, args)
    source = scope.evaluated_once(scope.context.coerce(args[0], type))
    columns = []
    for function in _SETS[name.partition("_")[2]]:
        element = TEXT if function.endswith(("_text", "_keys")) else type
        columns.append(arrays.unnested(Call(function, (source,), array_of(element)), scope))
    return columns


def item(value: Expression, context: Context) -> Expression:
    """The value's JSON, as text."""
    written = Call("to_json", (context.typed(value),), TEXT)
    return Call("coalesce", (written, Constant("null", TEXT)), TEXT)


def member(key: Expression, value: Expression, context: Context) -> Expression:
    name = Call("json_key", (context.coerce(key, TEXT, "explicit"),), TEXT)
    parts = Call("to_json", (name,), TEXT), Constant(" : ", TEXT), item(value, context)
    return Call("concat", parts, TEXT)


def document(before: str, contents: Expression, after: str, type: SqlType) -> Expression:
    text = Call(
        "||", (Call("||", (Constant(before, TEXT), contents), TEXT), Constant(after, TEXT)), TEXT
    )
    return Call("relabel" if type == JSON else "cast", (text,), type)


def _listed(parts: Sequence[Expression]) -> Expression:
    return Call("concat_ws", (Constant(", ", TEXT), *parts), TEXT) if parts else Constant("", TEXT)
