"""Choosing among values: CASE, COALESCE, GREATEST and LEAST."""

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import Rows, among, rows_where
from mppsim.columns.strict import spread, take_rows
from mppsim.columns.vector import Vector, either_null
from mppsim.executor.functions.comparison import compare
from mppsim.executor.functions.logic import is_true
from mppsim.executor.functions.membership import NEVER
from mppsim.executor.functions.site import Compile, Evaluator, Parts, Site, interleave
from mppsim.plan.expressions import Call, Expression, placeholder

_ALL = slice(None)


def case(call: Call, compile: Compile) -> Evaluator:
    """Each condition and each result sees only the rows that get as far as it."""
    *pairs, otherwise = map(compile, call.args)
    branches = list(zip(pairs[::2], pairs[1::2], strict=True))
    has_free_else = _is_free(call.args[-1])
    if len(branches) == 1 and has_free_else and _is_free(call.args[1]):
        test, result = branches[0]
        return lambda batch: select(is_true(test(batch)), result(batch), otherwise(batch))

    def evaluate(batch: Batch) -> Vector:
        parts: Parts = [(_ALL, otherwise(batch))] if has_free_else else []
        rest, rows = batch, None
        for number, (test, result) in enumerate(branches, 1):
            mask = is_true(test(rest))
            if mask.all():
                return _finish(parts, rows, result(rest), batch.rows)
            if mask.any():
                chosen = rows_where(mask)
                parts.append((among(rows, chosen), result(rest.take(chosen))))
                if number < len(branches) or not has_free_else:
                    others = rows_where(~mask)
                    rest, rows = rest.take(others), among(rows, others)
        if has_free_else:
            return interleave(parts, batch.rows) if len(parts) > 1 else parts[0][1]
        return _finish(parts, rows, otherwise(rest), batch.rows)

    return evaluate


def coalesce(call: Call, compile: Compile) -> Evaluator:
    first, *others = map(compile, call.args)
    is_free = [_is_free(arg) for arg in call.args[1:]]

    def evaluate(batch: Batch) -> Vector:
        vector = first(batch)
        for other, costs_nothing in zip(others, is_free, strict=True):
            nulls = vector.nulls
            if nulls is None or not nulls.any():
                return vector.with_nulls(None)
            if nulls.all():
                vector = other(batch)
            elif costs_nothing:
                vector = select(nulls, other(batch), vector.with_nulls(None))
            else:
                rows = rows_where(nulls)
                parts: Parts = [(_ALL, vector.with_nulls(None)), (rows, other(batch.take(rows)))]
                vector = interleave(parts, batch.rows)
        return vector

    return evaluate


def let(call: Call, compile: Compile) -> Evaluator:
    *values, body = map(compile, call.args)
    ids = [placeholder(position, arg.type).id for position, arg in enumerate(call.args[:-1])]

    def evaluate(batch: Batch) -> Vector:
        vectors = [spread(value(batch), batch.rows) for value in values]
        return body(batch.beside(Batch(batch.rows, dict(zip(ids, vectors, strict=True)))))

    return evaluate


def extreme(site: Site, best: Vector, *others: Vector) -> Vector:
    """GREATEST or LEAST, which pass over NULLs."""
    for other in others:
        wins = compare(">" if site.name == "greatest" else "<", other, best, site.type)
        if best.nulls is not None:
            wins = wins | best.nulls
        best = select(is_true(Vector(wins, other.nulls)), other, best)
    return best


def select(mask: np.ndarray, yes: Vector, no: Vector) -> Vector:
    if len(mask) == 1:
        return yes if mask[0] else no
    count = len(mask)
    for kept, other, hidden in ((yes, no, np.logical_not), (no, yes, np.asarray)):
        if len(other) == 1 and other.nulls is not None and other.nulls[0]:
            return spread(kept, count).with_nulls(either_null(hidden(mask), kept.nulls))
    if not (_is_plain(yes) and _is_plain(no) and yes.scale == no.scale):
        rows = rows_where(mask)
        return interleave([(_ALL, no), (rows, take_rows(yes, rows))], count)
    bounds = None
    if yes.bounds and no.bounds:
        bounds = (min(yes.bounds[0], no.bounds[0]), max(yes.bounds[1], no.bounds[1]))
    nulls = None
    if yes.nulls is not None or no.nulls is not None:
        nulls = _blend(mask, *[NEVER.values if v.nulls is None else v.nulls for v in (yes, no)])
    return Vector(_blend(mask, yes.values, no.values), nulls, yes.scale, None, bounds)


def _blend(mask: np.ndarray, yes: np.ndarray, no: np.ndarray) -> np.ndarray:
    """`np.where` without its branch, which is mispredicted on most data."""
    blended = (yes ^ no) * mask
    blended ^= no
    return blended


def _is_plain(vector: Vector) -> bool:
    return vector.pool is None and vector.values.ndim == 1 and vector.values.dtype.kind != "f"


def _is_free(expression: Expression) -> bool:
    """Whether there is nothing to gain by evaluating it on fewer rows."""
    return not isinstance(expression, Call)


def _finish(parts: Parts, rows: Rows | None, last: Vector, count: int) -> Vector:
    return last if rows is None else interleave([*parts, (rows, last)], count)
