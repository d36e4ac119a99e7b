"""Functions of vectors that give NULL for NULL, written without a thought for NULLs.

Among the arguments of such a function, a vector of one row stands for every row.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mppsim.columns.combine import repeat
from mppsim.columns.rows import Rows, first_rows, rows_where
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import SqlError

VectorFunction = Callable[..., Vector]


def row_count(*vectors: Vector) -> int:
    for vector in vectors:
        if len(vector.values) != 1:
            return len(vector.values)
    return 1


def spread(vector: Vector, count: int) -> Vector:
    """The vector with `count` rows, if its one row stands for them all."""
    if len(vector.values) == count:
        return vector
    nulls = None if vector.nulls is None else vector.nulls.repeat(count)
    values = vector.values.repeat(count, axis=0)
    return Vector(values, nulls, vector.scale, vector.pool, vector.bounds)


def take_rows(vector: Vector, rows: Rows) -> Vector:
    return vector if len(vector.values) == 1 else vector.take(rows)


def any_null(vectors: Sequence[Vector]) -> np.ndarray | None:
    nulls = None
    for vector in vectors:
        nulls = either_null(nulls, vector.nulls)
    if nulls is not None and len(nulls) == 1:
        return nulls.repeat(row_count(*vectors))
    return nulls


def apply_strictly(function: VectorFunction, args: Sequence[Vector], type: SqlType) -> Vector:
    """Call `function`, letting no error come from under a NULL. `type` is that of the result.

    Computing on whatever lies under the NULLs is faster than leaving it out, so that comes first.
    """
    nulls = any_null(args)
    if nulls is None:
        return function(*args)
    try:
        result = spread(function(*args), len(nulls))
    except SqlError:
        return apply_to_present(function, args, type)
    return result.with_nulls(either_null(nulls, result.nulls))


def apply_to_present(function: VectorFunction, args: Sequence[Vector], type: SqlType) -> Vector:
    """Call `function` on just the rows that have no NULL."""
    nulls = any_null(args)
    if nulls is None:
        return function(*args)
    rows = rows_where(~nulls)
    if not len(rows):
        return repeat(None, type, len(nulls))
    result = function(*[take_rows(arg.with_nulls(None), rows) for arg in args])
    positions = np.zeros(len(nulls), np.uint32)
    positions[rows] = first_rows(len(rows))
    result = spread(result, len(rows)).take(positions)
    return result.with_nulls(either_null(nulls, result.nulls))
