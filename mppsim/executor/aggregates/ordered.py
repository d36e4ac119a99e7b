"""Aggregates that need all the rows of a group in order: string_agg, percentiles and mode."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat, from_scalars
from mppsim.columns.pool import Pool
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import BIGINT, DOUBLE, TEXT, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.aggregates.accumulator import Groups
from mppsim.executor.aggregates.extremes import any_value
from mppsim.executor.aggregates.selection import rows_at
from mppsim.executor.arrays import run_starts, spread
from mppsim.executor.context import Context
from mppsim.executor.expressions import compile_expression
from mppsim.executor.ordering import OrderKey, sort_rows
from mppsim.plan.expressions import Call, Column, Constant, predicate
from mppsim.plan.nodes import AggregateCall


class Ordered:
    """string_agg and mode. Takes the call's arguments, then its order keys."""

    def __init__(self, call: AggregateCall, context: Context) -> None:
        self._call, self._context = call, context
        self._args: list[Sequence[Vector]] = []
        self._numbers: list[Rows] = []

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        self._args.append([arg.compact() for arg in args])
        self._numbers.append(groups.numbers)

    def result(self, count: int) -> Vector:
        call, check = self._call, self._context.check_interrupt
        args = [concat(pieces) for pieces in zip(*self._args, strict=True)]
        numbers = np.concatenate(self._numbers)
        keys = [OrderKey(Vector(numbers.view(np.int32)), BIGINT)]
        for vector, key in zip(args[len(call.args) :], call.order, strict=True):
            keys.append(OrderKey(vector, key.column.type, key.descending, key.nulls_first))
        rows, differs = sort_rows(keys, check)
        numbers = gather(numbers, rows)
        starts = run_starts(numbers)
        if call.function == "string_agg":
            values = _join_strings(args[0].take(rows), args[1].take(rows), starts)
        else:
            values = args[0].take(gather(rows, _longest_runs(differs, numbers, check)))
        return spread(values, gather(numbers, starts), count)


class Percentile:
    """Takes the fraction, which is the same throughout a group, and the value."""

    def __init__(self, call: AggregateCall, context: Context) -> None:
        self._call, self._context = call, context
        self._fractions = any_value()
        self._values: list[Vector] = []
        self._numbers: list[Rows] = []

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        self._fractions.add([Vector(checked_fractions(args[0]))], groups)
        self._values.append(args[1].compact())
        self._numbers.append(groups.numbers)

    def result(self, count: int) -> Vector:
        numbers = np.concatenate(self._numbers)
        groups = Groups(len(numbers), count, numbers)
        present = rows_where(groups.sizes > 0)
        fractions, sizes = self._fractions.result(count).values[present], groups.sizes[present]
        at = partial(self._at, sizes=sizes, groups=groups)
        return spread(percentiles(self._call, fractions, sizes, at, self._context), present, count)

    def _at(self, ranks: list[np.ndarray], sizes: np.ndarray, groups: Groups) -> list[Vector]:
        """For each array of ranks, the value with that rank in each group that has rows."""
        (order,), values, ends = self._call.order, concat(self._values), sizes.cumsum()
        places = ends - 1 - np.stack(ranks) if order.descending else ends - sizes + np.stack(ranks)
        key = OrderKey(values.with_nulls(None), order.column.type)
        rows = rows_at(key, groups, places.astype(np.uint32).ravel(), self._context.check_interrupt)
        return [key.vector.take(chosen) for chosen in rows.reshape(places.shape)]


def percentiles(
    call: AggregateCall,
    fractions: np.ndarray,
    sizes: np.ndarray,
    at: Callable[[list[np.ndarray]], list[Vector]],
    context: Context,
) -> Vector:
    """For groups of these sizes. `at` gives each group's value for each array of ranks."""
    nulls = np.isnan(fractions)
    shares = np.where(nulls, 0, fractions)
    if call.function == "percentile_disc":
        return at([np.maximum(np.ceil(shares * sizes) - 1, 0)])[0].with_nulls(nulls)
    ranks = shares * (sizes - 1)
    ends = at([np.floor(ranks), np.ceil(ranks)])
    return _interpolate([*ends, Vector(ranks % 1)], call.column.type, context).with_nulls(nulls)


def checked_fractions(fractions: Vector) -> np.ndarray:
    """With NaN for NULL."""
    shares, nulls = fractions.values, fractions.nulls
    known = shares if nulls is None else shares[~nulls]
    if len(known) and not 0 <= known.min() <= known.max() <= 1:
        outside = known[~((known >= 0) & (known <= 1))]
        message = f"percentile value {outside[0]:g} is not between 0 and 1"
        raise SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message)
    return shares if nulls is None else np.where(nulls, np.nan, shares)


def _interpolate(ends: Sequence[Vector], type: SqlType, context: Context) -> Vector:
    low, high, share = Column(0, type), Column(1, type), Column(2, DOUBLE)
    between = Call("+", (low, Call("*", (Call("-", (high, low), type), share), type)), type)
    exact = predicate("=", share, Constant(0.0, DOUBLE))
    compute = compile_expression(Call("case", (exact, low, between), type), context)
    return compute(Batch(len(ends[0]), dict(enumerate(ends))))


def check_length(length: int, context: Context) -> None:
    """Of one joined string, which whatever reads it needs in memory."""
    if length > context.workspace.share:
        raise SqlError(
            SqlState.OUT_OF_MEMORY,
            "the result of string_agg or array_agg is too large for the memory budget",
            detail=f"One value may have {context.workspace.share >> 20} MB.",
            hint='Aggregate smaller groups, or give "mppsim start" more --memory.',
        )


def _join_strings(values: Vector, separators: Vector, starts: Rows) -> Vector:
    joined = interleave(values, separators, starts)
    offsets = joined.offsets[2 * np.append(starts, len(values))]
    return Vector.of_pool(Pool(offsets, joined.data), len(starts))


def interleave(values: Vector, separators: Vector, starts: Rows | None = None) -> Pool:
    """Each value after its own separator, which is empty if it is NULL or one of `starts`."""
    count = len(values)
    parts = concat([values, separators.with_nulls(None), from_scalars([""], TEXT)])
    order = np.empty((count, 2), np.uint32)
    order[:, 1] = first_rows(count)
    order[:, 0] = order[:, 1] + count
    if starts is not None:
        order[starts, 0] = 2 * count
    if separators.nulls is not None:
        order[separators.nulls, 0] = 2 * count
    assert parts.pool is not None
    return parts.pool.take(gather(parts.values, order.reshape(-1)))


def _longest_runs(differs: np.ndarray, numbers: Rows, check: Callable[[], None]) -> Rows:
    """For each group, where the first of its longest runs of equal values starts."""
    runs = rows_where(differs)
    owners = gather(numbers, runs).view(np.int32)
    lengths = np.diff(runs, append=len(differs))
    keys = [OrderKey(Vector(owners), BIGINT), OrderKey(Vector(lengths), BIGINT, descending=True)]
    return gather(runs, gather(sort_rows(keys, check).rows, run_starts(owners)))
