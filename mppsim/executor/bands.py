"""Narrowing a join without keys by its inequalities, such as `a.x BETWEEN b.low AND b.high`.

The right rows are sorted by one of the limits that they set. The rows that may suit a left value
are then one stretch, which the join still tests; it has only true partners if no bands overlap.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.rows import Rows, gather
from mppsim.columns.strict import any_null
from mppsim.columns.types import DOUBLE, Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError
from mppsim.executor.context import Context
from mppsim.executor.expressions import compile_expressions
from mppsim.executor.ordering import OrderKey, sort_rows
from mppsim.kernels.jit import kernel
from mppsim.plan.expressions import Call, Expression, columns_in, conjuncts
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import Join
from mppsim.plan.tree import output_ids
from mppsim.values.conversion import convert

_FEW_ROWS = 4  # so many right rows are as quickly tried in turn
_SLACK = 2.0**-48  # more than the error of a conversion to double
_LARGEST = 1e300  # stands for infinity and NaN, so that slack can be added


class _Limit(NamedTuple):
    """`left >= right` if `is_floor`, and otherwise `left <= right`."""

    left: Expression
    right: Expression
    is_floor: bool


def find_bands(node: Join, right: Batch, context: Context) -> "Bands | None":
    limits = list(_limits(node)) if right.rows > _FEW_ROWS else []
    try:
        return Bands(limits, right, context) if limits else None
    except SqlError:
        return None  # perhaps from a row that the rest of the condition rules out


class Bands:
    def __init__(self, limits: Sequence[_Limit], right: Batch, context: Context) -> None:
        self._limits = limits
        self._compute_left = compile_expressions([limit.left for limit in limits], context)
        vectors = compile_expressions([limit.right for limit in limits], context)(right)
        nulls, edges = any_null(vectors), []
        for limit, vector in zip(limits, vectors, strict=True):
            numbers, outwards = _doubles(vector, limit.right.type), -1 if limit.is_floor else 1
            edges.append(numbers + outwards * _SLACK * abs(numbers))
            if nulls is not None:
                edges[-1][nulls] = -outwards * np.inf
        self.order = sort_rows([OrderKey(Vector(edges[0]), DOUBLE)], context.check_interrupt).rows
        # The lowest floor from each place on, and the highest ceiling up to it. Neither falls.
        self._edges = [
            np.minimum.accumulate(gather(edge, self.order)[::-1])[::-1].copy()
            if limit.is_floor
            else np.maximum.accumulate(gather(edge, self.order))
            for limit, edge in zip(limits, edges, strict=True)
        ]

    def stretches(self, left: Batch) -> tuple[Rows, Rows]:
        """For each left row, where in `order` its candidates start, and how many there are."""
        firsts = np.zeros(left.rows, np.uint32)
        ends = np.full(left.rows, len(self.order), np.uint32)
        try:
            vectors = self._compute_left(left)
        except SqlError:
            return firsts, ends
        for limit, edge, vector in zip(self._limits, self._edges, vectors, strict=True):
            places = np.zeros(left.rows, np.uint32)
            _count_before(edge, _doubles(vector, limit.left.type), limit.is_floor, places)
            if limit.is_floor:
                np.minimum(ends, places, out=ends)
            else:
                np.maximum(firsts, places, out=firsts)
            if vector.nulls is not None:
                ends *= ~vector.nulls
        return firsts, np.maximum(ends, firsts) - firsts


def _limits(node: Join) -> Iterator[_Limit]:
    right_ids = output_ids(node.right)
    for part in conjuncts(node.condition):
        if not isinstance(part, Call) or part.function not in ("<", "<=", ">", ">="):
            continue
        lesser, greater = part.args if part.function[0] == "<" else part.args[::-1]
        if is_volatile(part) or not _are_numbers(lesser.type, greater.type):
            continue
        for limit in (_Limit(greater, lesser, True), _Limit(lesser, greater, False)):
            left, right = columns_in(limit.left), columns_in(limit.right)
            if left and right and right_ids.isdisjoint(left) and right <= right_ids:
                yield limit


def _are_numbers(one: SqlType, other: SqlType) -> bool:
    """Whether both compare as their `_doubles` do, or finer."""
    if one.kind is not other.kind:
        return (one.is_integer and other.is_integer) or (one.is_float and other.is_float)
    return one.is_ordinal or one.is_float or one.kind is Kind.NUMERIC


def _doubles(vector: Vector, type: SqlType) -> np.ndarray:
    if type.is_ordinal:
        return vector.values.astype(np.float64)
    numbers = convert(vector, type, DOUBLE, "UTC").values
    return np.maximum(np.fmin(numbers, _LARGEST), -_LARGEST)


@kernel
def _count_before(edges: np.ndarray, values: np.ndarray, or_equal: bool, counts: Rows) -> None:
    """Binary searches, each step for all values in turn, so that none waits for its last."""
    size = len(edges) + 1
    while size > 1:
        half = size // 2
        probed = edges[half - 1 :]
        for i in range(len(values)):
            edge = probed[counts[i]]
            counts[i] += np.uint32(half) * (edge <= values[i] if or_equal else edge < values[i])
        size -= half
