"""Making vectors: from single values, and from other vectors end to end."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from mppsim.columns import numeric
from mppsim.columns.effort import spend
from mppsim.columns.pool import Pool
from mppsim.columns.types import Kind, Scalar, SqlType
from mppsim.columns.vector import Vector


def from_scalars(scalars: Sequence[Scalar], type: SqlType) -> Vector:
    nulls = np.array([value is None for value in scalars]) if None in scalars else None
    if type.is_text:
        pool = Pool.of([str(value or "") for value in scalars], distinct=len(scalars) == 1)
        return Vector.of_pool(pool, len(scalars), nulls)
    if type.kind is Kind.NUMERIC:
        zero = Decimal(0).scaleb(-(type.scale or 0))
        numbers = [zero if value is None else Decimal(str(value)) for value in scalars]
        return numeric.from_decimals(numbers, nulls)
    if type.kind is Kind.INTERVAL:
        words = np.array([value or (0, 0, 0) for value in scalars], np.int64)
        return Vector(words.reshape(-1, 3), nulls)
    return Vector(np.array([0 if value is None else value for value in scalars], type.dtype), nulls)


def to_scalars(vector: Vector, type: SqlType) -> list[Scalar]:
    scalars: list[Any]
    if vector.pool is not None:
        spend(vector.pool.bytes_at(vector.values))
        scalars = [vector.pool[code] for code in vector.values.tolist()]
    elif type.kind is Kind.NUMERIC:
        scalars = [f"{number:f}" for number in numeric.to_decimals(vector)]
    elif type.kind is Kind.INTERVAL:
        scalars = [tuple(words) for words in vector.values.tolist()]
    else:
        scalars = vector.values.tolist()
    if vector.nulls is None:
        return scalars
    return [None if null else value for value, null in zip(scalars, vector.nulls, strict=True)]


def repeat(value: Scalar, type: SqlType, count: int) -> Vector:
    one = from_scalars([value], type)
    nulls = np.ones(count, np.bool_) if value is None else None
    return Vector(one.values.repeat(count, axis=0), nulls, one.scale, one.pool)


def concat(vectors: Sequence[Vector]) -> Vector:
    """At least one vector of one SQL type, end to end."""
    first = vectors[0]
    if len(vectors) == 1:
        return first
    nulls = None
    if any(vector.nulls is not None for vector in vectors):
        nulls = np.concatenate(
            [np.zeros(len(v), np.bool_) if v.nulls is None else v.nulls for v in vectors]
        )
    if first.pool is not None:
        return _concat_text(vectors, nulls)
    form = (first.scale, first.values.ndim)
    if any((vector.scale, vector.values.ndim) != form for vector in vectors):
        vectors = numeric.align(vectors)
    known = [vector.bounds for vector in vectors if vector.bounds is not None]
    bounds = None
    if len(known) == len(vectors):
        bounds = (min(low for low, _ in known), max(high for _, high in known))
    values = np.concatenate([vector.values for vector in vectors])
    return Vector(values, nulls, vectors[0].scale, None, bounds)


def _concat_text(vectors: Sequence[Vector], nulls: np.ndarray | None) -> Vector:
    first = vectors[0].pool
    if all(vector.pool is first for vector in vectors):
        return Vector(np.concatenate([vector.values for vector in vectors]), nulls, 0, first)
    uses: dict[Pool | None, int] = {}
    for vector in vectors:
        uses[vector.pool] = uses.get(vector.pool, 0) + len(vector)
    starts: dict[Pool, int] = {}
    codes = np.empty(sum(uses.values()), np.int32)
    row = strings = 0
    for vector in vectors:
        if len(vector.pool or ()) > uses[vector.pool]:
            vector = vector.compact()
        pool = vector.pool
        assert pool is not None
        if pool not in starts:
            starts[pool] = strings
            strings += len(pool)
        np.add(vector.values, starts[pool], out=codes[row : row + len(vector)], dtype=np.int32)
        row += len(vector)
    return Vector(codes, nulls, 0, Pool.concat(list(starts)))
