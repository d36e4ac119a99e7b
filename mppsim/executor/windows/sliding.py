"""Aggregates over frames that move, in time that does not depend on how wide they are."""

from collections.abc import Callable, Sequence

import numpy as np

from mppsim.columns import numeric, wide
from mppsim.columns.batch import Batch
from mppsim.columns.combine import repeat
from mppsim.columns.numeric import WIDE_WORDS
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import BIGINT, Kind, SqlType, numeric_overflow
from mppsim.columns.vector import INT64_MAX, Vector
from mppsim.executor.aggregates.ordered import interleave
from mppsim.executor.aggregates.sums import as_sum_of_type, merge_moments, row_moments
from mppsim.executor.arrays import scatter, scattered
from mppsim.executor.context import Context
from mppsim.executor.expressions import compile_condition, compile_expressions
from mppsim.executor.ordering import OrderKey, sort_rows
from mppsim.executor.windows.frames import Stretch, total_between
from mppsim.executor.windows.strings import string_ranges
from mppsim.kernels.jit import Kernel, inline, kernel
from mppsim.plan.expressions import TRUE
from mppsim.plan.nodes import AggregateCall

Frames = Sequence[Stretch]


def aggregate_frames(call: AggregateCall, batch: Batch, frames: Frames, context: Context) -> Vector:
    rows, args = rows_that_count(call, batch, context)
    before = counted_before(rows, batch.rows) if len(rows) < batch.rows else None

    def merge(frames: Frames) -> Vector:
        if call.function == "string_agg":
            return string_ranges(interleave(args[0], args[1]), frames)
        return merge_terms(call, terms_of(call, args), frames, context)

    return over_frames(call, frames, before, merge)


def over_frames(
    call: AggregateCall,
    frames: Frames,
    before: np.ndarray | None,
    merge: Callable[[Frames], Vector],
) -> Vector:
    """`merge`, if needed, gets frames of the rows that count. `before` is None if all do."""
    if before is not None:
        frames = [Stretch(before[starts], before[ends]) for starts, ends in frames]
    sizes = total_between(None, frames)
    if call.function == "count":
        return Vector(sizes)
    if not sizes.any():
        return repeat(None, call.column.type, len(sizes))
    merged = merge(frames)
    result = Vector(merged.values[:, 3].copy()) if call.function == "comoment" else merged
    return result.with_nulls(None if sizes.all() else sizes == 0)


def counted_before(rows: Rows, count: int) -> np.ndarray:
    """For each place up to `count`, how many of `rows` come before it."""
    counted = np.zeros(count + 1, np.bool_)
    scatter(counted[1:], rows, True)
    return counted.cumsum(dtype=np.int32)


def rows_that_count(
    call: AggregateCall, batch: Batch, context: Context
) -> tuple[Rows, list[Vector]]:
    """Those that pass the filter and have no NULL to skip, and the arguments in them."""
    rows = None if call.filter == TRUE else compile_condition(call.filter, context)(batch)
    rows, batch = (first_rows(batch.rows), batch) if rows is None else (rows, batch.take(rows))
    args = compile_expressions(call.args, context)(batch) if batch.rows else []
    for at in range(min(len(args), 1) if call.function == "string_agg" else len(args)):
        nulls = args[at].nulls
        if nulls is not None:
            present = rows_where(~nulls)
            rows, args = gather(rows, present), [arg.take(present) for arg in args]
            args[at] = args[at].with_nulls(None)
    return rows, args


def terms_of(call: AggregateCall, args: Sequence[Vector]) -> Vector:
    return Vector(row_moments(args)) if call.function == "comoment" else args[0]


def merge_terms(call: AggregateCall, vector: Vector, frames: Frames, context: Context) -> Vector:
    """One term for each frame, which can be merged again. For an empty one it means nothing."""
    type = call.column.type
    match call.function:
        case "sum":
            return _sum(vector, type, frames)
        case "comoment":
            return Vector(_slide(_slide_moments, vector.values, 0, frames))
        case "bit_or":
            return Vector(_slide_words(_slide_or, vector.values, 0, frames))
        case "bit_and":
            return Vector(~_slide_words(_slide_or, ~vector.values, 0, frames))
    greatest = call.function in ("max", "bool_or")
    if vector.values.ndim == 1 and (type.is_ordinal or type.kind is Kind.NUMERIC):
        flip = -1 if greatest else 0
        least = _slide_words(_slide_least, vector.values ^ flip, INT64_MAX, frames) ^ flip
        return Vector(
            least.clip(*vector.known_bounds()).astype(vector.values.dtype), scale=vector.scale
        )
    rows = sort_rows([OrderKey(vector, type, greatest)], context.check_interrupt).rows
    ranks = scattered(first_rows(len(rows)), rows, len(rows))
    return vector.take(rows[_slide_words(_slide_least, ranks, len(rows) - 1, frames)])


def _sum(vector: Vector, type: SqlType, frames: Frames) -> Vector:
    values = vector.values
    if type.is_float:  # a difference of running totals would lose small values, and infinities
        return Vector(_slide(_slide_sum, values.astype(type.dtype)[:, None], 0, frames)[:, 0])
    if type.kind is Kind.INTERVAL:
        parts = [_sum(Vector(words.copy()), BIGINT, frames).values for words in values.T]
        return Vector(np.stack(parts, axis=1))
    if values.ndim == 1 and max(map(abs, vector.known_bounds())) * len(values) <= INT64_MAX:
        running = np.zeros(len(values) + 1, np.int64)
        np.cumsum(values, dtype=np.int64, out=running[1:])
        return Vector(total_between(running, frames), scale=vector.scale)
    return as_sum_of_type(_wide_sum(vector, frames), type)


def _wide_sum(vector: Vector, frames: Frames) -> Vector:
    values, running = numeric.operand(vector), np.zeros((len(vector) + 1, WIDE_WORDS), np.int64)
    if not _run_wide_total(values, running):
        raise numeric_overflow()
    sums = np.zeros((len(frames[0].starts), WIDE_WORDS), np.int64)
    for starts, ends in frames:
        _add_wide_growth(running, starts, ends, vector.scale, sums)
    if vector.values.ndim > 1:  # a sum shows as many places as the longest of its terms
        sums[:, 4] = -_slide_words(_slide_least, -values[:, 4], 0, frames)
    return numeric.from_wide(sums, vector.scale)


@kernel
def _run_wide_total(values: np.ndarray, running: np.ndarray) -> bool:
    for i in range(len(values)):
        total = wide.plus(wide.value_at(running, i), wide.value_at(values, i))
        if wide.is_too_large(total):
            return False
        wide.put(running, i + 1, total, 0)
    return True


@kernel
def _add_wide_growth(
    running: np.ndarray, starts: np.ndarray, ends: np.ndarray, scale: int, sums: np.ndarray
) -> None:
    for i in range(len(sums)):
        growth = wide.minus(wide.value_at(running, ends[i]), wide.value_at(running, starts[i]))
        wide.put(sums, i, wide.plus(wide.value_at(sums, i), growth), scale)


def _slide_words(slide: Kernel, values: np.ndarray, neutral: int, frames: Frames) -> np.ndarray:
    return _slide(slide, values.astype(np.int64)[:, None], neutral, frames)[:, 0]


def _slide(slide: Kernel, states: np.ndarray, neutral: int, frames: Frames) -> np.ndarray:
    results = np.full((len(frames[0].starts), states.shape[1]), neutral, states.dtype)
    for starts, ends in frames:
        slide(states, starts, ends, states.copy(), np.empty_like(states[:1]), results)
    return results


def _sliding(merge: Callable[..., None]) -> Kernel:
    """A kernel that merges into each result the states in its frame, without ever unmerging.

    The frame is split at `middle`. Each entry of `suffixes` before it covers the rest of the way to
    it, and `tail` covers what has come since. When the start passes the middle, the split moves.
    """

    def slide(
        states: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
        suffixes: np.ndarray,
        tail: np.ndarray,
        results: np.ndarray,
    ) -> None:
        middle = reached = 0
        for i in range(len(starts)):
            start, end = starts[i], ends[i]
            if start == end:
                continue
            if start >= middle:
                middle = reached = end
                for place in range(end - 2, start - 1, -1):
                    merge(suffixes, place, suffixes, place + 1)
            for place in range(reached, end):
                if place == middle:
                    for part in range(states.shape[1]):
                        tail[0, part] = states[place, part]
                else:
                    merge(tail, 0, states, place)
            reached = end
            merge(results, i, suffixes, start)
            if end > middle:
                merge(results, i, tail, 0)

    return kernel(slide)


@inline
def _merge_sum(into: np.ndarray, at: int, other: np.ndarray, other_at: int) -> None:
    into[at, 0] += other[other_at, 0]


@inline
def _merge_least(into: np.ndarray, at: int, other: np.ndarray, other_at: int) -> None:
    into[at, 0] = min(into[at, 0], other[other_at, 0])


@inline
def _merge_or(into: np.ndarray, at: int, other: np.ndarray, other_at: int) -> None:
    into[at, 0] |= other[other_at, 0]


_slide_sum = _sliding(_merge_sum)
_slide_least = _sliding(_merge_least)
_slide_or = _sliding(_merge_or)
_slide_moments = _sliding(merge_moments)
