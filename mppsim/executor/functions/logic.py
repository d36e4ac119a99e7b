"""Three-valued logic and the tests for NULL."""

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import rows_where
from mppsim.columns.vector import Vector, either_null
from mppsim.executor.functions.comparison import compare
from mppsim.executor.functions.membership import ALWAYS, NEVER, merge_ranges
from mppsim.executor.functions.site import Compile, Evaluator, Parts, Site, interleave
from mppsim.plan.expressions import Call
from mppsim.plan.functions import needs_guard


def is_true(vector: Vector) -> np.ndarray:
    return vector.values if vector.nulls is None else vector.values > vector.nulls


def connective(call: Call, compile: Compile) -> Evaluator:
    """AND or OR. An operand that can fail sees only the rows that are still undecided."""
    is_or = call.function == "or"
    args = call.args if is_or else merge_ranges(call.args)
    operands = [(compile(arg), needs_guard(arg)) for arg in args]
    neutral = NEVER if is_or else ALWAYS

    def evaluate(batch: Batch) -> Vector:
        decided, unknown = None, None
        for operand, is_risky in operands:
            if decided is None or not is_risky or not decided.any():
                vector = operand(batch)
            elif decided.all():
                break
            else:
                rows = rows_where(~decided)
                parts: Parts = [(slice(None), neutral), (rows, operand(batch.take(rows)))]
                vector = interleave(parts, batch.rows)
            decides = is_true(vector if is_or else Vector(~vector.values, vector.nulls))
            decided = decides if decided is None else decided | decides
            unknown = either_null(unknown, vector.nulls)
        assert decided is not None
        nulls = None if unknown is None else unknown > decided
        return Vector(decided if is_or else ~decided, nulls)

    return evaluate


def negation(site: Site, vector: Vector) -> Vector:
    return Vector(~vector.values)


def is_null(site: Site, vector: Vector) -> Vector:
    return NEVER if vector.nulls is None else Vector(vector.nulls)


def not_distinct(site: Site, left: Vector, right: Vector) -> Vector:
    equal = compare("=", left, right, site.call.args[0].type)
    left_nulls, right_nulls = is_null(site, left).values, is_null(site, right).values
    return Vector((equal > (left_nulls | right_nulls)) | (left_nulls & right_nulls))
