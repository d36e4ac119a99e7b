"""The order of values of every type."""

import numpy as np

from mppsim.columns.combine import concat
from mppsim.columns.hashing import one_spelling
from mppsim.columns.strict import row_count
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.functions.site import Site
from mppsim.executor.ordering import value_order_words
from mppsim.kernels.jit import kernel
from mppsim.values.arithmetic import comparands
from mppsim.values.calendar import interval_span
from mppsim.values.text import pool_of

_OPERATORS = {
    "=": np.equal,
    "<>": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def comparison(site: Site, left: Vector, right: Vector) -> Vector:
    return Vector(compare(site.name, left, right, site.call.args[0].type))


def compare(operator: str, left: Vector, right: Vector, type: SqlType) -> np.ndarray:
    """Where `left operator right` holds, whatever the NULL flags say."""
    holds = _OPERATORS[operator]
    is_equality = operator in ("=", "<>")
    if type.sorts_as_text or (type.is_text and is_equality):
        left, right = one_spelling(left, type), one_spelling(right, type)
        return holds(*_text_comparands(left, right, is_equality))
    if type.is_text:
        (ranks,) = value_order_words(concat([left, right]), type)
        return holds(ranks[: len(left)], ranks[len(left) :])
    a, b = comparands(left, right) if type.kind is Kind.NUMERIC else (left.values, right.values)
    if type.kind is Kind.INTERVAL:
        (days, time), (other_days, other_time) = interval_span(a), interval_span(b)
        return np.where(days == other_days, holds(time, other_time), holds(days, other_days))
    if type.is_float:
        a_is_nan, b_is_nan = np.isnan(a), np.isnan(b)
        if a_is_nan.any() or b_is_nan.any():  # NaN equals itself and follows everything else
            return np.where(a_is_nan | b_is_nan, holds(a_is_nan, b_is_nan), holds(a, b))
    # A Python number takes the array's type, where an array of one would widen the other.
    return holds(a, b.item() if len(b) == 1 and not type.is_float else b)


def _text_comparands(
    left: Vector, right: Vector, is_equality: bool
) -> tuple[np.ndarray, np.ndarray | int]:
    first, second = pool_of(left), pool_of(right)
    if is_equality and first is second and first.distinct:
        return left.values, right.values
    order = np.empty(row_count(left, right), np.int8)
    _compare_strings(
        (first.offsets, first.data, left.values.astype(np.int32, copy=False)),
        (second.offsets, second.data, right.values.astype(np.int32, copy=False)),
        is_equality,
        order,
    )
    return order, 0


@kernel
def _compare_strings(
    left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...], by_length: bool, order: np.ndarray
) -> None:
    """Write the sign of each comparison. With `by_length`, only whether it is zero is right."""
    (offsets, data, codes), (other_offsets, other_data, other_codes) = left, right
    one = np.uint64(1)
    for row in range(len(order)):
        code = np.uint64(codes[row if len(codes) > 1 else 0])
        other_code = np.uint64(other_codes[row if len(other_codes) > 1 else 0])
        at, other_at = offsets[code], other_offsets[other_code]
        size, other_size = offsets[code + one] - at, other_offsets[other_code + one] - other_at
        difference = size - other_size
        if difference == 0 or not by_length:
            for step in range(min(size, other_size)):
                byte, other_byte = (
                    data[np.uint64(at + step)],
                    other_data[np.uint64(other_at + step)],
                )
                if byte != other_byte:
                    difference = np.int64(byte) - np.int64(other_byte)
                    break
        order[row] = min(max(difference, -1), 1)
