"""What the implementation of a function knows about the call, and ways to apply Python to it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat, from_scalars, to_scalars
from mppsim.columns.effort import checkpoint
from mppsim.columns.numeric import pad_scale
from mppsim.columns.rows import Rows
from mppsim.columns.strict import row_count, spread, take_rows
from mppsim.columns.types import Kind, Scalar, SqlType
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.executor.context import Environment
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.values.text import as_dictionary, first_string, pool_of

Evaluator = Callable[[Batch], Vector]

Compile = Callable[[Expression], Evaluator]

Parts = list[tuple[Rows | slice, Vector]]

# Takes a `Site`, then a vector for each argument.
Implementation = Callable[..., Vector]


class Site(NamedTuple):
    call: Call
    env: Environment

    @property
    def name(self) -> str:
        return self.call.function

    @property
    def type(self) -> SqlType:
        return self.call.type

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple([arg.type.kind for arg in self.call.args])

    @property
    def zone(self) -> str:
        return str(self.env.settings.timezone)


def constant_vector(constant: Constant) -> Vector:
    value, type = constant.value, constant.type
    if type.is_ordinal and isinstance(value, int):
        return integer(value)
    vector = from_scalars([value], type)
    if type.scale is not None and type.scale > vector.scale:
        return pad_scale(vector, type.scale)
    return vector


def integer(value: int) -> Vector:
    return Vector(np.array([value], narrowest_dtype(value, value)), bounds=(value, value))


def words(vector: Vector) -> np.ndarray:
    return vector.values.astype(np.int64, copy=False)


def interleave(parts: Parts, count: int) -> Vector:
    """Put each vector at its rows. Between them they cover all, and later ones win."""
    whole = concat([vector for _, vector in parts])
    values = np.empty((count, *whole.values.shape[1:]), whole.values.dtype)
    nulls = None if whole.nulls is None else np.empty(count, np.bool_)
    start = 0
    for rows, vector in parts:
        piece = slice(start, start := start + len(vector))
        values[rows] = whole.values[piece]
        if nulls is not None:
            nulls[rows] = False if vector.nulls is None else vector.nulls
    return Vector(values, nulls, whole.scale, whole.pool, whole.bounds)


def by_option(function: Callable[..., Vector], options: Sequence[Vector], *args: Vector) -> Vector:
    """`function(*args, *strings)`, for text arguments such as patterns that seldom vary by row."""
    count = row_count(*options)
    if count == 1:
        return function(*args, *map(first_string, options))
    options = [as_dictionary(spread(option, count)) for option in options]
    codes = np.stack([option.values for option in options])
    order = np.lexsort(codes).astype(np.uint32)
    parts: Parts = []
    for rows in np.split(order, np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1):
        checkpoint()
        strings = [pool_of(option)[option.values[rows[0]]] for option in options]
        parts.append((rows, function(*[take_rows(arg, rows) for arg in args], *strings)))
    return interleave(parts, count)


def with_options(function: Callable[..., Vector]) -> Implementation:
    """A function of one vector and then of such options, which it takes as strings."""
    return lambda site, value, *options: by_option(function, options, value)


def in_python(function: Callable[..., Scalar], every_row: bool = False) -> Implementation:
    """A rare function, written for single values and called for each distinct row, or all."""

    def apply(site: Site, *args: Vector) -> Vector:
        count = row_count(*args)
        columns = [
            to_scalars(spread(vector, count), arg.type)
            for vector, arg in zip(args, site.call.args, strict=False)
        ]

        def compute(*row: Any) -> Scalar:
            site.env.check_interrupt()
            return None if None in row else function(*row)

        return from_scalars(
            list(map(compute if every_row else cache(compute), *columns)), site.type
        )

    return apply
