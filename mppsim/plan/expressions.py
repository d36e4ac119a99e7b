"""Typed scalar expressions. The binder has made every cast explicit."""

import operator
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import islice
from typing import TypeVar, final

import msgspec

from mppsim.columns.types import BOOLEAN, Scalar, SqlType
from mppsim.plan.interrupts import check_interrupt

T = TypeVar("T")


class _Expression(
    msgspec.Struct, frozen=True, tag_field="form", array_like=True, cache_hash=True, gc=False
):
    pass


@final
class Column(_Expression, frozen=True):
    id: int
    type: SqlType


@final
class Constant(_Expression, frozen=True):
    value: Scalar
    type: SqlType


@final
class Parameter(_Expression, frozen=True):
    """A value that is fixed before the node that reads it starts.

    Positive ids are the client's $1, $2, ...; negative ones are set by a `SetParameters` step.
    """

    id: int
    type: SqlType


@final
class Call(_Expression, frozen=True):
    """A function or operator of `plan.functions`, or one of these forms:

    and, or              two or more booleans
    not                  one boolean
    = <> < <= > >=       two values of one kind, of two integer kinds, or of two text kinds
    is_null              one value
    not_distinct         IS NOT DISTINCT FROM; arguments as for =
    in                   a value, then the values to compare it with; arguments as for =
    case                 condition, result, condition, result, ..., ELSE result
    coalesce             one or more values
    cast                 one value, explicitly converted to `type`
    assign               as cast, but text that is too long is an error
    let                  values, then a body that reads each of them as its `placeholder`
    any_element          an array, values, then a test that reads an element and the values likewise
    """

    function: str
    args: "tuple[Expression, ...]"
    type: SqlType


Expression = Column | Constant | Parameter | Call

TRUE = Constant(True, BOOLEAN)
FALSE = Constant(False, BOOLEAN)


def placeholder(position: int, type: SqlType) -> Column:
    """Stands for a value of the nearest `let` whose body it is in. Only these ids are negative."""
    return Column(-1 - position, type)


def has_more_parts(expression: Expression, limit: int) -> bool:
    """Whether it has more than `limit` parts, found without visiting the rest."""
    return next(islice(walk(expression), limit, None), None) is not None


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and everything in it but placeholders, parents first."""
    check_interrupt()
    pending = [expression]
    while pending:
        current = pending.pop()
        if type(current) is Call:
            pending += current.args[::-1]
        elif type(current) is Column and current.id < 0:
            continue
        yield current


def columns_in(*expressions: Expression) -> set[int]:
    found = set()
    pending = [*expressions]
    while pending:
        current = pending.pop()
        if type(current) is Column:
            if current.id >= 0:
                found.add(current.id)
        elif type(current) is Call:
            check_interrupt()
            pending += current.args
    return found


def calls_in(expression: Expression) -> list[Call]:
    """Parents first."""
    if type(expression) is not Call:
        return []
    check_interrupt()
    calls = [expression]
    for call in calls:
        for arg in call.args:
            if type(arg) is Call:
                calls.append(arg)
    return calls


def calls_any(expression: Expression, functions: Container[str]) -> bool:
    if type(expression) is not Call:
        return False
    check_interrupt()
    for arg in expression.args:
        if type(arg) is Call and calls_any(arg, functions):
            return True
    return expression.function in functions


def parameters_in(*expressions: Expression) -> set[int]:
    return {part.id for each in expressions for part in walk(each) if type(part) is Parameter}


def rewrite(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply `change` to every part, children first."""
    if type(expression) is Call:
        args = tuple([rewrite(arg, change) for arg in expression.args])
        if any(map(operator.is_not, args, expression.args)):
            expression = Call(expression.function, args, expression.type)
    return change(expression)


def substitute(expression: Expression, by_column: Mapping[int, Expression]) -> Expression:
    if type(expression) is Column:
        return by_column.get(expression.id, expression)
    if type(expression) is Call:
        check_interrupt()
        args = tuple([substitute(arg, by_column) for arg in expression.args])
        return Call(expression.function, args, expression.type)
    return expression


def by_id(columns: Iterable[Column], values: Iterable[T]) -> dict[int, T]:
    """The value at each column's position, as `substitute` takes them."""
    return {column.id: value for column, value in zip(columns, values, strict=True)}


def predicate(function: str, *args: Expression) -> Call:
    return Call(function, args, BOOLEAN)


def is_known(value: Expression) -> Expression:
    return predicate("not", predicate("is_null", value))


def conjuncts(condition: Expression) -> list[Expression]:
    if type(condition) is not Call or condition.function != "and":
        return [] if condition == TRUE else [condition]
    parts = []
    for arg in condition.args:
        parts += conjuncts(arg)
    return parts


def conjunction(conditions: Iterable[Expression]) -> Expression:
    parts = []
    for condition in conditions:
        parts += conjuncts(condition)
    if len(parts) > 1:
        return Call("and", tuple(parts), BOOLEAN)
    return parts[0] if parts else TRUE
