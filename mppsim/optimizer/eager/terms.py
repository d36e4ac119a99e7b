"""An aggregate's calls as terms, whose operands can be aggregated in different places.

`sum(a.x * b.y + 1)` has two terms: the sum of the products of `a.x` and `b.y`, and the sum of 1
where neither is NULL. Grouping `a` early replaces the operands that read only `a` by their sum in
each group, and gives a term that has none the group's count as an operand. So a joined row always
holds the total of all the rows that it stands for. min and max do the same with addends.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, DOUBLE, INTEGER, NUMERIC, Kind, SqlType
from mppsim.optimizer.aggregates import IGNORE_REPEATS, Split, sum_type, zero_if_null
from mppsim.optimizer.rules.common.logic import disjunction
from mppsim.plan.build import only_if
from mppsim.plan.casts import coerce
from mppsim.plan.expressions import (
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    conjunction,
    conjuncts,
    is_known,
    predicate,
)
from mppsim.plan.functions import resolve_call
from mppsim.plan.nodes import AggregateCall
from mppsim.plan.query import ColumnIds

_MOST_TERMS = 16  # of one call; a product of sums doubles them with each factor
_ARITHMETIC = ("+", "-", "*")

Spans = Callable[[Expression], bool]  # whether an expression reads more than one input


class Term(NamedTuple):
    column: Column  # of the call that this is a part of
    function: str
    operands: tuple[Expression, ...]  # added up for min and max, and otherwise multiplied
    guards: tuple[Expression, ...] = ()  # a row counts only if all are true
    pair: tuple[Expression, ...] = ()  # a comoment's x and y; the operands make its weight

    @property
    def parts(self) -> tuple[Expression, ...]:
        return (*self.operands, *self.guards, *self.pair)

    @property
    def value(self) -> Expression:
        """For one row. Computed as numerics, since the total of a part need not fit the whole's
        type: the group may be one that a later join removes."""
        if len(self.operands) == 1:
            return self.operands[0]
        type = next((each.type for each in self.operands if each.type.is_float), NUMERIC)
        operator = "+" if self.function in IGNORE_REPEATS else "*"
        typed = [coerce(each, type, "explicit") for each in self.operands]
        return reduce(lambda x, y: resolve_call(operator, (x, y)), typed)

    def as_call(self, column_for: Callable[[SqlType], Column]) -> AggregateCall:
        filter = conjunction(self.guards)
        if self.pair:
            weight = self.value if self.operands else Constant(1.0, DOUBLE)
            args = (*self.pair, coerce(weight, DOUBLE, "explicit"))
            return AggregateCall(column_for(DOUBLE), "comoment", args, filter=filter)
        if not self.operands:
            match self.guards:
                case (*others, Call("not", (Call("is_null", tested),))):
                    return AggregateCall(
                        column_for(BIGINT), "count", tested, filter=conjunction(others)
                    )
            return AggregateCall(column_for(BIGINT), "count", (), filter=filter)
        value = self.value
        function = "sum" if self.function == "count" else self.function
        type = sum_type(value.type) if function == "sum" else value.type
        return AggregateCall(column_for(type), function, (value,), filter=filter)


def whole_term(call: AggregateCall) -> Term:
    """The call as one term, whatever its argument reads."""
    guards = tuple(conjuncts(call.filter))
    if call.function == "count":
        return Term(call.column, "count", (), (*guards, *map(is_known, call.args)))
    return Term(call.column, call.function, call.args[-1:], guards, call.args[:-1])


def terms_of(call: AggregateCall, spans: Spans) -> list[Term]:
    """With its argument, which must not fail, taken apart where it reads several inputs."""
    whole = whole_term(call)
    if call.function == "sum":
        return _products(whole._replace(operands=()), call.args[0], spans)
    if call.function in ("min", "max"):
        return [whole._replace(operands=tuple(_addends(call.args[0], spans)))]
    if call.function == "count" and call.args:
        return [whole._replace(guards=(*whole.guards[:-1], *_known(call.args[0], spans)))]
    return [whole]


def finish(calls: Sequence[AggregateCall], terms: Iterable[Term], ids: ColumnIds) -> Split:
    """The aggregates of the terms, and each original call's result from those."""
    by_column = defaultdict(list)
    for term in terms:
        by_column[term.column].append(term)
    finals: list[AggregateCall] = []
    results: dict[Column, Expression] = {}
    for call in calls:
        column = call.column
        made = [term.as_call(ids.column) for term in by_column[column]]
        is_all = len(made) == 1 and (
            not _is_exact(column)
            or made[0].column.type.kind is column.type.kind
            or (made[0].function == "sum" and made[0].args[0].type.is_integer)
        )
        if is_all:
            result = ids.like(column) if call.function == "count" else column
            made = [replace(made[0], column=result)]
            total: Expression = result
        else:
            total = _total([each.column for each in made])
            if total.type.kind is not column.type.kind:
                total = coerce(total, SqlType(column.type.kind), "explicit")
        finals += made
        results[column] = zero_if_null(total) if call.function == "count" else total
    return Split((), tuple(finals), results)


def _total(sums: Sequence[Expression]) -> Expression:
    """NULL only if all are."""
    if len(sums) == 1:
        return sums[0]
    typed = [coerce(each, NUMERIC) if each.type.is_integer else each for each in sums]
    zeros = [coerce(Constant(0, INTEGER), each.type, "explicit") for each in typed]
    addends: list[Expression] = [
        Call("coalesce", pair, pair[0].type) for pair in zip(typed, zeros, strict=True)
    ]
    total = reduce(lambda x, y: resolve_call("+", (x, y)), addends)
    return only_if(disjunction(map(is_known, sums)), total)


def _products(term: Term, value: Expression, spans: Spans) -> list[Term]:
    """Terms that add up to `term` times `value`."""

    def where(guards: Iterable[Expression], base: Term = term) -> Term:
        return base._replace(guards=tuple(dict.fromkeys((*base.guards, *guards))))

    whole = [term._replace(operands=(*term.operands, value))]
    if type(value) is not Call or not spans(value):
        return whole
    negated = term._replace(operands=(*term.operands, Constant(-1, INTEGER)))
    match value.function, value.args:
        case "case", (*arms, otherwise):
            found, rest = [], term
            for test, result in zip(arms[::2], arms[1::2], strict=True):
                found += _products(where(conjuncts(test), rest), result, spans)
                rest = where([predicate("not", predicate("not_distinct", test, TRUE))], rest)
            found += _products(rest, otherwise, spans)
        case _ if not _is_exact_arithmetic(value):
            return whole
        case "*", (x, y):
            found = []
            for each in _products(term, x, spans):
                found += _products(each, y, spans)
                if len(found) > _MOST_TERMS:
                    break
        case "+" | "-" as sign, (x, y):
            found = _products(where(_known(y, spans)), x, spans)
            found += _products(where(_known(x, spans), negated if sign == "-" else term), y, spans)
        case function, args:
            found = _products(negated if function == "-" else term, args[0], spans)
    return found if len(found) <= _MOST_TERMS else whole


def _addends(value: Expression, spans: Spans) -> list[Expression]:
    if type(value) is Call and spans(value) and _is_exact_arithmetic(value):
        match value.function, value.args:
            case "+" | "cast", args:
                return [addend for arg in args for addend in _addends(arg, spans)]
            case "-", (x, y):
                negated = [resolve_call("-", [coerce(e, NUMERIC)]) for e in _addends(y, spans)]
                return _addends(x, spans) + negated
    return [value]


def _known(value: Expression, spans: Spans) -> list[Expression]:
    """Conditions that together say that it is not NULL."""
    if type(value) is Call and spans(value) and _is_exact_arithmetic(value):
        return [test for arg in value.args for test in _known(arg, spans)]
    return [] if type(value) is Constant and value.value is not None else [is_known(value)]


def _is_exact(value: Expression) -> bool:
    return value.type.is_integer or value.type.kind is Kind.NUMERIC


def _is_exact_arithmetic(call: Call) -> bool:
    is_arithmetic = call.function in _ARITHMETIC or call.function == "cast"
    return is_arithmetic and all(map(_is_exact, (call, *call.args)))
