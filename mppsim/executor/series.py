"""generate_series, and unnest: a series whose start is an array goes through its elements."""

import itertools
from collections.abc import Iterator

import numpy as np

from mppsim.columns import numeric
from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.sizes import BATCH_BYTES, slices_within
from mppsim.columns.strict import any_null
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, invalid_parameter, unsupported
from mppsim.executor.arrays import expand_ranges
from mppsim.executor.context import Batches, Context, stream
from mppsim.executor.expressions import compile_condition, compile_expression, compile_expressions
from mppsim.plan.expressions import Call, Column, Constant, predicate
from mppsim.plan.nodes import Series
from mppsim.values.calendar import DAY
from mppsim.values.infinity import infinite_signs
from mppsim.values.parsing import elements_of
from mppsim.values.text import byte_lengths

_LONGEST = np.uint64(2**57)  # more rows than anyone will read, and safe to multiply by a segment
_MOST_STEPS_HELD, _MOST_ROWS_HELD = 1 << 12, 1 << 20

Pieces = Iterator[tuple[Rows, Vector]]  # input rows, and a value for each


def run_series(node: Series, context: Context) -> Batches:
    arguments = compile_expressions([node.start, node.stop, node.step], context)

    def apply(batch: Batch) -> Iterator[Batch]:
        vectors = arguments(batch)
        nulls = any_null(vectors)
        if nulls is not None:
            present = rows_where(~nulls)
            batch = batch.take(present)
            vectors = [vector.take(present).with_nulls(None) for vector in vectors]
        for rows, values in _series(node, context, *vectors) if batch.rows else ():
            context.check_interrupt()
            yield from batch.take(rows).beside(Batch(len(rows), {node.column.id: values})).split()

    yield from stream(context.run(node.input), apply)


def _series(node: Series, context: Context, start: Vector, stop: Vector, step: Vector) -> Pieces:
    share = (context.segment, context.segments) if node.split else (0, 1)
    if node.start.type.is_array:
        return _unnest(start, node.start.type, share)
    kind = node.column.type.kind
    if any(infinite_signs(end, kind) is not None for end in (start, stop)):
        raise unsupported("generate_series from or to an infinite timestamp")
    if kind is Kind.NUMERIC:
        scale = max(start.scale, stop.scale, step.scale)
        first, last, stride = (numeric.pad_scale(v, scale) for v in (start, stop, step))
        if all(vector.values.ndim == 1 for vector in (start, step, first, last, stride)):
            return _as_if_added(_evenly_spaced(first, last, stride, share), start, first, step)
    elif node.step.type.kind is not Kind.INTERVAL:
        return _evenly_spaced(start, stop, step, share)
    else:
        months, days, microseconds = step.values.T
        days_are_even = kind is Kind.TIMESTAMP or context.settings.timezone == "UTC"
        if not months.any() and (days_are_even or not days.any()):
            return _evenly_spaced(start, stop, Vector(days * DAY + microseconds), share)
    return _by_addition(
        node, context, Batch(len(start), dict(enumerate([start, stop, step]))), share
    )


def _unnest(arrays: Vector, type: SqlType, share: tuple[int, int]) -> Pieces:
    # An element of two bytes takes some twenty once it is read.
    for rows in slices_within(byte_lengths(arrays).cumsum(), BATCH_BYTES // 16):
        elements = elements_of(arrays.take(rows), type)
        (part, parts), count = share, len(elements.values)
        own = slice(count * part // parts, count * (part + 1) // parts)
        if own.start < own.stop:
            yield elements.owners[own] + np.uint32(rows.start), elements.values.take(own)


def _zero_step() -> SqlError:
    return invalid_parameter("step size cannot equal zero")


def _evenly_spaced(start: Vector, stop: Vector, step: Vector, share: tuple[int, int]) -> Pieces:
    starts, stops, steps = (vector.values.astype(np.int64) for vector in (start, stop, step))
    if not steps.all():
        raise _zero_step()
    lows, highs = np.where(steps > 0, starts, stops), np.where(steps > 0, stops, starts)
    gaps = (highs - lows).view(np.uint64) // np.abs(steps).view(np.uint64)
    counts = np.where(lows <= highs, np.minimum(gaps, _LONGEST).view(np.int64) + 1, 0)
    part, parts = share
    firsts = counts * part // parts
    bounds = (int(min(starts.min(), stops.min())), int(max(starts.max(), stops.max())))
    for rows, values in expand_ranges(firsts, counts * (part + 1) // parts - firsts):
        values *= steps if len(steps) == 1 else gather(steps, rows)
        values += starts if len(starts) == 1 else gather(starts, rows)
        yield rows, Vector(values, scale=start.scale, bounds=bounds)


def _as_if_added(pieces: Pieces, start: Vector, first: Vector, step: Vector) -> Pieces:
    """Show numerics as PostgreSQL does: the first like `start`, the rest like `start + step`."""
    scale = max(start.scale, step.scale)
    for rows, padded in pieces:
        values = Vector(padded.values // 10 ** (padded.scale - scale), scale=scale)
        is_first = padded.values == gather(first.values, rows)
        if start.scale < scale and is_first.any():
            sources = np.where(is_first, rows + np.uint32(len(rows)), first_rows(len(rows)))
            values = concat([values, start]).take(sources)
        yield rows, values


def _by_addition(node: Series, context: Context, state: Batch, share: tuple[int, int]) -> Pieces:
    """For steps of no fixed length, such as months. `state` has start, stop and step as 0, 1, 2."""
    value, stop = Column(0, node.column.type), Column(1, node.column.type)
    step = Column(2, node.step.type)
    zero = Constant((0, 0, 0) if step.type.kind is Kind.INTERVAL else "0", step.type)
    zeros = compile_condition(predicate("=", step, zero), context)(state)
    if zeros is None or len(zeros):
        raise _zero_step()
    rising = predicate("and", predicate(">", step, zero), predicate("<=", value, stop))
    falling = predicate("and", predicate("<", step, zero), predicate(">=", value, stop))
    within = compile_condition(predicate("or", rising, falling), context)
    advance = compile_expression(Call("+", (value, step), value.type), context)
    rows, pieces = first_rows(state.rows), []
    for turn in itertools.count():
        context.check_interrupt()
        going = within(state)
        if going is not None:
            state, rows = state.take(going).fetch(range(3)), gather(rows, going)
        if not state.rows:
            break
        if turn % share[1] == share[0]:
            pieces.append((rows, state[0]))
        state = Batch(state.rows, state.vectors | {0: advance(state)})
        if len(pieces) >= min(_MOST_STEPS_HELD, _MOST_ROWS_HELD // state.rows):
            yield from _in_row_order(pieces)
            pieces = []
    yield from _in_row_order(pieces)


def _in_row_order(pieces: list[tuple[Rows, Vector]]) -> Pieces:
    if pieces:
        rows = np.concatenate([rows for rows, _ in pieces])
        order = np.argsort(rows, kind="stable").astype(np.uint32)
        yield gather(rows, order), concat([values for _, values in pieces]).take(order)
