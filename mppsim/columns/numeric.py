"""The two forms of a numeric vector.

A narrow vector is scaled integers, all shown with the vector's scale. A wide one has five words a
row: a 256-bit scaled integer, low word first as in Arrow, and the scale that the value shows.
Integer vectors are narrow vectors of scale 0. `arithmetic` computes on both forms.
"""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from mppsim.columns import wide
from mppsim.columns.rows import Rows, rows_where
from mppsim.columns.types import NUMERIC_DIGITS, numeric_overflow
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.kernels.jit import kernel

WIDE_WORDS = 5

# Every integer of this many digits fits a word.
WORD_DIGITS = 18

_FRACTION_MIXER = 0x1E3779B97F4A7C15


def from_decimals(numbers: Sequence[Decimal], nulls: np.ndarray | None = None) -> Vector:
    parts = [f"{number:f}".partition(".") for number in numbers]
    shown = [len(fraction) for _, _, fraction in parts]
    scale = max(shown, default=0)
    if any(len(whole.lstrip("-0")) + scale > NUMERIC_DIGITS for whole, _, _ in parts):
        raise numeric_overflow()
    scaled = [int(whole + fraction.ljust(scale, "0")) for whole, _, fraction in parts]
    bounds = min(scaled, default=0), max(scaled, default=0)
    present = shown if nulls is None else np.array(shown)[~nulls]
    if min(present, default=scale) == scale and fits_word(*bounds):
        return Vector(np.array(scaled, np.int64), nulls, scale, None, bounds)
    packed = bytearray().join(
        value.to_bytes(32, "little", signed=True) + digits.to_bytes(8, "little")
        for value, digits in zip(scaled, shown, strict=True)
    )
    return Vector(np.frombuffer(packed, np.int64).reshape(-1, WIDE_WORDS), nulls, scale)


def to_decimals(vector: Vector) -> list[Decimal]:
    scale = vector.scale
    if vector.values.ndim == 1:
        return [Decimal(f"{value}e-{scale}") for value in vector.values.tolist()]
    scaled = [int.from_bytes(row.tobytes(), "little", signed=True) for row in vector.values[:, :4]]
    shown = vector.values[:, 4].clip(0, scale).tolist()
    return [Decimal(f"{v // 10 ** (scale - n)}e-{n}") for v, n in zip(scaled, shown, strict=True)]


def fits_word(low: int, high: int) -> bool:
    return low >= -(2**63) and high < 2**63


def operand(vector: Vector) -> np.ndarray:
    """The values as the kernels of `wide` take them."""
    values = vector.values
    return values if values.ndim == 2 else values.astype(np.int64, copy=False).reshape(-1, 1)


def empty_wide(count: int) -> np.ndarray:
    return np.empty((count, WIDE_WORDS), np.int64)


def from_wide(words: np.ndarray, scale: int, nulls: np.ndarray | None = None) -> Vector:
    """Narrow if it can be."""
    if scale > NUMERIC_DIGITS:
        raise numeric_overflow()
    return Vector(words[:, 0].copy() if _all_narrow(words, scale) else words, nulls, scale)


def widen(vector: Vector, scale: int) -> Vector:
    """The wide form, held at a scale that is no smaller. Values show what they showed."""
    if vector.values.ndim == 2 and vector.scale == scale:
        return vector
    words = empty_wide(len(vector))
    if not _widen(operand(vector), vector.scale, scale, words):
        raise numeric_overflow()
    return Vector(words, vector.nulls, scale)


def pad_scale(vector: Vector, scale: int) -> Vector:
    """Every value shown with `scale` places, which is no fewer than it has."""
    if vector.values.ndim == 1:
        if scale == vector.scale:
            return vector
        factor = 10 ** (scale - vector.scale)
        low, high = (bound * factor for bound in vector.known_bounds())
        if fits_word(low, max(high, factor)):
            values = vector.values.astype(narrowest_dtype(low, max(high, factor)))
            values *= factor
            return Vector(values, vector.nulls, scale, None, (low, high))
    words = widen(vector, scale).values.copy()
    words[:, 4] = scale
    return from_wide(words, scale, vector.nulls)


def align(vectors: Sequence[Vector]) -> list[Vector]:
    """The same numbers in one form and at one scale, so that their words compare."""
    if len({(vector.scale, vector.values.ndim) for vector in vectors}) == 1:
        return list(vectors)
    shaping = [vector for vector in vectors if not _has_no_value(vector)] or vectors[:1]
    scale = max(vector.scale for vector in shaping)
    is_narrow = all(vector.values.ndim == 1 and vector.scale == scale for vector in shaping)
    vectors = [
        Vector(np.zeros(len(v), np.int8), v.nulls, scale, None, (0, 0)) if _has_no_value(v) else v
        for v in vectors
    ]
    return vectors if is_narrow else [widen(vector, scale) for vector in vectors]


def order_words(vector: Vector) -> list[np.ndarray]:
    """Words, most significant first, whose signed order is the order of the values."""
    values = vector.values
    if values.ndim == 1:
        return [values.astype(np.int64, copy=False)]
    top = 3
    while top and (values[:, top] == values[:, top - 1] >> 63).all():  # it only repeats the sign
        top -= 1
    return [values[:, top].copy(), *[values[:, at] ^ -(2**63) for at in reversed(range(top))]]


def signs(vector: Vector) -> np.ndarray:
    values = vector.values
    if values.ndim == 1:
        return np.sign(values)
    is_set = (values[:, 0] | values[:, 1] | values[:, 2] | values[:, 3]) != 0
    return np.where(values[:, 3] < 0, np.int8(-1), is_set)


def shown_places(vector: Vector) -> np.ndarray:
    values = vector.values
    return values[:, 4].copy() if values.ndim == 2 else np.full(len(values), vector.scale)


def leading_places(vector: Vector) -> np.ndarray:
    """The power of ten of each value's first digit; 0 for zero."""
    places = np.empty(len(vector), np.int64)
    _leading_places(operand(vector), vector.scale, places)
    return places


def numeric_words(vector: Vector) -> np.ndarray:
    """One word a value, the same at any scale and width; a bigint's is the bigint itself.

    It mixes the whole part with the first 18 decimal places.
    """
    if vector.values.ndim == 1 and vector.scale == 0:
        return vector.values
    words = np.empty(len(vector), np.int64)
    is_simple = vector.values.ndim == 1 and vector.scale <= WORD_DIGITS
    (_narrow_words if is_simple else _wide_words)(operand(vector), vector.scale, words)
    return words


def sum_by_group(vector: Vector, groups: Rows, group_count: int) -> Vector:
    """The exact sum of each group's values; NULL for a group that has none."""
    if vector.nulls is not None:
        present = rows_where(~vector.nulls)
        vector, groups = vector.with_nulls(None).take(present), groups[present]
    empty = np.ones(group_count, np.bool_)
    if vector.values.ndim == 1 and fits_word(*[b * len(vector) for b in vector.known_bounds()]):
        totals = np.zeros(group_count, np.int64)
        _sum_narrow(vector.values, groups, totals, empty)
        return Vector(totals, empty if empty.any() else None, vector.scale)
    totals = np.zeros((group_count, WIDE_WORDS), np.int64)
    if not _sum_wide(operand(vector), vector.scale, groups, totals, empty):
        raise numeric_overflow()
    totals[empty, 4] = vector.scale
    return from_wide(totals, vector.scale, empty if empty.any() else None)


def _has_no_value(vector: Vector) -> bool:
    return len(vector) == 0 or (vector.nulls is not None and bool(vector.nulls.all()))


@kernel
def _all_narrow(words: np.ndarray, scale: int) -> bool:
    row = 0
    while row < len(words) and words[row, 4] == scale and wide.is_narrow(wide.value_at(words, row)):
        row += 1
    return row == len(words)


@kernel
def _widen(values: np.ndarray, scale: int, new_scale: int, out: np.ndarray) -> bool:
    factor = wide.power_of_ten(new_scale - scale)
    limit = wide.power_of_ten(max(NUMERIC_DIGITS - new_scale + scale, 0))
    fits = True
    for row in range(len(out)):
        value = wide.value_at(values, row)
        fits &= wide.below(wide.magnitude(value), limit)
        wide.put(out, row, wide.times(value, factor), wide.shown_at(values, row, scale))
    return fits


@kernel
def _leading_places(values: np.ndarray, scale: int, places: np.ndarray) -> None:
    for row in range(len(places)):
        size = wide.magnitude(wide.value_at(values, row))
        places[row] = 0 if wide.same(size, 0) else wide.digit_count(size) - 1 - scale


@kernel
def _narrow_words(values: np.ndarray, scale: int, words: np.ndarray) -> None:
    unit, padding = np.uint64(10**scale), np.uint64(10 ** (WORD_DIGITS - scale))
    for row in range(len(words)):
        size = np.uint64(abs(values[row, 0]))
        word = np.int64(size // unit) + np.int64(size % unit * padding) * _FRACTION_MIXER
        words[row] = -word if values[row, 0] < 0 else word


@kernel
def _wide_words(values: np.ndarray, scale: int, words: np.ndarray) -> None:
    padding = wide.power_of_ten(max(WORD_DIGITS - scale, 0))
    excess = wide.power_of_ten(max(scale - WORD_DIGITS, 0))
    for row in range(len(words)):
        value = wide.value_at(values, row)
        whole, fraction = wide.divide_sizes(wide.magnitude(value), wide.power_of_ten(scale))
        fraction = wide.divide_sizes(wide.times(fraction, padding), excess)[0]
        word = wide.word_at_bit(whole, 0) + wide.word_at_bit(fraction, 0) * _FRACTION_MIXER
        words[row] = -word if wide.below(value, 0) else word


@kernel
def _sum_narrow(values: np.ndarray, groups: Rows, totals: np.ndarray, empty: np.ndarray) -> None:
    for row in range(len(groups)):
        totals[groups[row]] += values[row]
        empty[groups[row]] = False


@kernel
def _sum_wide(
    values: np.ndarray, scale: int, groups: Rows, totals: np.ndarray, empty: np.ndarray
) -> bool:
    for row in range(len(groups)):
        group = np.int64(groups[row])
        total = wide.plus(wide.value_at(totals, group), wide.value_at(values, row))
        if wide.is_too_large(total):
            return False
        wide.put(totals, group, total, max(totals[group, 4], wide.shown_at(values, row, scale)))
        empty[group] = False
    return True
