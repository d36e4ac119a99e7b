"""array_agg, json_agg and the like. Each is a string_agg of its items' text, put in brackets."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from mppsim.columns.types import TEXT, Kind
from mppsim.plan.expressions import Constant, Expression
from mppsim.plan.functions import no_such_function
from mppsim.sql.context import Context
from mppsim.sql.expressions import arrays, json

COLLECTING = frozenset(
    {"array_agg", "json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg"}
)


class Collection(NamedTuple):
    arguments: tuple[Expression, Expression]  # of the string_agg
    finish: Callable[[Expression], Expression]


def collection(name: str, args: Sequence[Expression], context: Context) -> Collection:
    if len(args) != 1 + name.endswith("object_agg"):
        raise no_such_function(name, args)
    value, type = context.typed(args[-1]), json.result_type(name)
    if name == "array_agg":
        element = value.type if value.type.kind is Kind.CHAR else value.type.plain
        arguments = arrays.written(value), arrays.SEPARATOR
        return Collection(arguments, partial(arrays.from_written, element=element))
    separator = Constant(", \n " if name == "json_agg" and value.type.is_array else ", ", TEXT)
    if name.endswith("object_agg"):
        arguments = json.member(args[0], value, context), separator
        return Collection(arguments, lambda listed: json.document("{ ", listed, " }", type))
    arguments = json.item(value, context), separator
    return Collection(arguments, lambda listed: json.document("[", listed, "]", type))
