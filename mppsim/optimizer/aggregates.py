"""Splitting aggregates in two, so that partial results of any subsets of a group can be merged."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, DOUBLE, Kind, SqlType
from mppsim.plan.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    conjunction,
    conjuncts,
    is_known,
)
from mppsim.plan.nodes import Aggregate, AggregateCall, Node, Phase, Project
from mppsim.plan.query import ColumnIds

IGNORE_REPEATS = frozenset({"min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "any_value"})
_SPLITTABLE = IGNORE_REPEATS | {"sum", "count", "comoment"}

# Partial sums that several comoments share, by their argument and filter.
_Totals = dict[tuple[Expression, Expression], AggregateCall]


class Split(NamedTuple):
    partial: tuple[AggregateCall, ...]
    final: tuple[AggregateCall, ...]  # over the columns of `partial`; a row of NULLs is ignored
    projection: dict[Column, Expression]  # each original call's column, from those of `final`


def can_split(calls: Sequence[AggregateCall]) -> bool:
    return not any(call.distinct or call.function not in _SPLITTABLE for call in calls)


def split(calls: Sequence[AggregateCall], ids: ColumnIds) -> Split | None:
    """None if some call must see all the rows of its group."""
    if not can_split(calls):
        return None
    totals: _Totals = {}
    pieces = [_split_call(call, ids, totals) for call in calls]
    return Split(
        (*[call for piece in pieces for call in piece.partial], *totals.values()),
        tuple(call for piece in pieces for call in piece.final),
        {column: value for piece in pieces for column, value in piece.projection.items()},
    )


def merge(
    partials: Node, keys: tuple[Column, ...], halves: Split, phase: Phase, rows: float = 0.0
) -> Node:
    """The second half of a split: returns `keys`, then the original calls' columns."""
    merged = Aggregate(partials, keys, halves.final, phase, rows=rows)
    columns, values = tuple(halves.projection), tuple(halves.projection.values())
    if columns == values:
        return merged
    return Project(merged, keys + columns, keys + values, rows=rows)


def sum_type(type: SqlType) -> SqlType:
    if type.kind in (Kind.SMALLINT, Kind.INTEGER):
        return BIGINT
    if type.kind in (Kind.BIGINT, Kind.NUMERIC):
        return SqlType(Kind.NUMERIC, None, 0 if type.is_integer else type.scale)
    return type


def zero_if_null(count: Expression) -> Expression:
    return Call("coalesce", (count, Constant(0, BIGINT)), BIGINT)


def where_known(condition: Expression, *values: Expression) -> Expression:
    """`condition`, narrowed to the rows in which none of `values` is NULL."""
    return conjunction(dict.fromkeys([*conjuncts(condition), *map(is_known, values)]))


def _split_call(call: AggregateCall, ids: ColumnIds, totals: _Totals) -> Split:
    if call.function == "comoment":
        return _split_comoment(call, ids, totals)
    partial = replace(call, column=ids.like(call.column), order=())
    if call.function == "count":
        total = AggregateCall(ids.like(call.column), "sum", (partial.column,))
        return Split((partial,), (total,), {call.column: zero_if_null(total.column)})
    final = AggregateCall(call.column, call.function, (partial.column,))
    return Split((partial,), (final,), {call.column: call.column})


def _split_comoment(call: AggregateCall, ids: ColumnIds, totals: _Totals) -> Split:
    """The comoments within the parts, plus that of the parts' means (Chan, Golub and LeVeque)."""

    def double(function: str, *args: Expression) -> Expression:
        return Call(function, args, DOUBLE)

    def total(value: Expression) -> Column:
        if (value, known) not in totals:
            totals[value, known] = AggregateCall(ids.column(DOUBLE), "sum", (value,), filter=known)
        return totals[value, known].column

    def weighted(value: Expression) -> Expression:
        return value if weight == Constant(1.0, DOUBLE) else double("*", value, weight)

    x, y, weight = call.args
    known = where_known(call.filter, x, y)
    partial = replace(call, column=ids.column(DOUBLE), order=())
    means = [double("/", total(weighted(value)), total(weight)) for value in (x, y)]
    within = AggregateCall(ids.column(DOUBLE), "sum", (partial.column,))
    between = AggregateCall(ids.column(DOUBLE), "comoment", (*means, total(weight)))
    return Split(
        (partial,), (within, between), {call.column: double("+", within.column, between.column)}
    )
