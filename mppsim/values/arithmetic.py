"""Exact arithmetic on integer and numeric vectors, with PostgreSQL's digits.

A vector of one row stands for every row. NULL flags are ignored; see `strict`.
"""

from enum import Enum

import numpy as np

from mppsim.columns import wide
from mppsim.columns.numeric import (
    empty_wide,
    fits_word,
    from_wide,
    operand,
    pad_scale,
    shown_places,
    signs,
)
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.strict import any_null, row_count, take_rows
from mppsim.columns.types import NUMERIC_DIGITS, numeric_overflow
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.columns.wide import Wide
from mppsim.errors import SqlError, SqlState
from mppsim.kernels.jit import inline, kernel

ZERO = Vector(np.zeros(1, np.int8), bounds=(0, 0))

# PostgreSQL gives quotients and roots at least this many significant digits.
SIGNIFICANT_DIGITS = 16

_NEVER, _FROM_HALF, _ALWAYS = range(3)
_DIGIT_BITS = 14  # enough for a digit in base 10,000
_WORD_POWERS = 10 ** np.arange(20, dtype=np.uint64)


class Rounding(Enum):
    """Each value says when to round away from zero: for positive numbers, and for negative."""

    NEAREST = (_FROM_HALF, _FROM_HALF)
    TRUNCATE = (_NEVER, _NEVER)
    CEILING = (_ALWAYS, _NEVER)
    FLOOR = (_NEVER, _ALWAYS)


def division_by_zero() -> SqlError:
    return SqlError(SqlState.DIVISION_BY_ZERO, "division by zero")


def add(left: Vector, right: Vector) -> Vector:
    return _add_or_subtract(left, right, subtracts=False)


def subtract(left: Vector, right: Vector) -> Vector:
    return _add_or_subtract(left, right, subtracts=True)


def multiply(left: Vector, right: Vector) -> Vector:
    scale = left.scale + right.scale
    if left.values.ndim == right.values.ndim == 1 and scale <= NUMERIC_DIGITS:
        corners = [a * b for a in left.known_bounds() for b in right.known_bounds()]
        if fits_word(min(corners), max(corners)):
            return _narrow(np.multiply, left, right, scale, (min(corners), max(corners)))
    out = empty_wide(row_count(left, right))
    if not _multiply(operand(left), left.scale, operand(right), right.scale, out):
        raise numeric_overflow()
    return from_wide(out, scale)


def divide(left: Vector, right: Vector) -> Vector:
    """Quotients, each with the scale that PostgreSQL picks for it in select_div_scale."""
    # The quotient's weight is taken to be one lower unless the dividend's first digit is greater.
    weights = (_leading_digits(left) - _leading_digits(right) - 1) >> _DIGIT_BITS
    places = np.maximum(SIGNIFICANT_DIGITS - 4 * weights, _places(left))
    return _quotients(left, right, np.maximum(places, _places(right), out=places), _FROM_HALF)


def divide_whole(left: Vector, right: Vector) -> Vector:
    """Quotients truncated towards zero."""
    if pair := _narrow_pair(left, right):
        left, right = pair
        (low, high), (least, most) = left.known_bounds(), right.known_bounds()
        if least <= 0 and not right.values.all():
            raise division_by_zero()
        if low >= 0 and least > 0:
            return _narrow(np.floor_divide, left, right, 0, (low // most, high // least))
        size = max(-low, high)
        if fits_word(0, size):
            exact = _narrow(np.subtract, left, remainder(left, right), 0, (-size, size))
            return _narrow(np.floor_divide, exact, right, 0, (-size, size))
    return _quotients(left, right, np.zeros(row_count(left, right), np.int32), _NEVER)


def remainder(left: Vector, right: Vector) -> Vector:
    if not (pair := _narrow_pair(left, right)):
        return subtract(left, multiply(divide_whole(left, right), right))
    left, right = pair
    (low, high), (least, most) = left.known_bounds(), right.known_bounds()
    if least <= 0 and not right.values.all():
        raise division_by_zero()
    size = max(-least, most, 1) - 1
    bounds = (min(max(low, -size), 0), max(min(high, size), 0))
    if low >= 0 and len(right) == 1 and 0 < (divisor := int(right.values[0])) <= high:
        # numpy divides by a constant without a division instruction, but only to get quotients.
        rests = left.values // divisor
        rests *= divisor
        np.subtract(left.values, rests, out=rests)
    else:
        rests = np.fmod(left.values, right.values)
    return Vector(
        rests.astype(narrowest_dtype(*bounds), copy=False), None, left.scale, None, bounds
    )


def round_to(vector: Vector, places: int, rounding: Rounding = Rounding.NEAREST) -> Vector:
    """Values with exactly `places` decimal places. Negative places round to tens and beyond."""
    if places > NUMERIC_DIGITS:
        raise numeric_overflow()
    if places >= vector.scale:
        return pad_scale(vector, places)
    dropped = vector.scale - places
    if dropped > NUMERIC_DIGITS:
        return Vector(np.zeros(len(vector), np.int8))
    rounded = _drop_digits(vector, dropped, rounding)
    shifted = pad_scale(rounded, max(-places, 0))
    if shifted.values.ndim == 2:
        shifted.values[:, 4] = max(places, 0)
    return Vector(shifted.values, None, max(places, 0), None, shifted.bounds)


def square_root(vector: Vector, keeps_scale: bool) -> Vector:
    """Roots of values that are not negative, with PostgreSQL's scale or with their own."""
    out = empty_wide(len(vector))
    weights = None if keeps_scale else _leading_digits(vector) >> _DIGIT_BITS
    needed = 0 if weights is None else SIGNIFICANT_DIGITS - 2 * weights - 1
    out[:, 4] = np.maximum(needed, _places(vector))
    scale = int(out[:, 4].max(initial=0))
    if not _square_roots(operand(vector), vector.scale, scale, out):
        raise numeric_overflow()
    return from_wide(out, scale)


def comparands(left: Vector, right: Vector) -> tuple[np.ndarray, np.ndarray]:
    """Integers that compare with each other as the values do."""
    if pair := _narrow_pair(left, right):
        return pair[0].values, pair[1].values
    return signs(subtract(left, right)), ZERO.values


def _narrow_pair(left: Vector, right: Vector) -> tuple[Vector, Vector] | None:
    if left.scale != right.scale and left.values.ndim == right.values.ndim == 1:
        scale = max(left.scale, right.scale)
        left, right = pad_scale(left, scale), pad_scale(right, scale)
    return (left, right) if left.values.ndim == right.values.ndim == 1 else None


def _narrow(
    operation: np.ufunc, left: Vector, right: Vector, scale: int, bounds: tuple[int, int]
) -> Vector:
    """Compute in the narrowest type that is sure not to wrap: SIMD does more of those at once."""
    ends = (*bounds, *left.known_bounds(), *right.known_bounds())
    dtype = narrowest_dtype(min(ends), max(ends))
    values = operation(left.values, right.values, dtype=dtype, casting="unsafe")
    return Vector(values, None, scale, None, bounds)


def _add_or_subtract(left: Vector, right: Vector, subtracts: bool) -> Vector:
    scale = max(left.scale, right.scale)
    if pair := _narrow_pair(left, right):
        (low, high), (least, most) = pair[0].known_bounds(), pair[1].known_bounds()
        bounds = (low - most, high - least) if subtracts else (low + least, high + most)
        if fits_word(*bounds):
            return _narrow(np.subtract if subtracts else np.add, *pair, scale, bounds)
    out = empty_wide(row_count(left, right))
    if not _add(operand(left), left.scale, operand(right), right.scale, subtracts, out):
        raise numeric_overflow()
    return from_wide(out, scale)


def _places(vector: Vector) -> np.ndarray | int:
    return vector.scale if vector.values.ndim == 1 else shown_places(vector).astype(np.int32)


def _leading_digits(vector: Vector) -> np.ndarray:
    """Each value's first digit in base 10,000, which is how PostgreSQL holds numerics, and in the
    bits above it that digit's position, or *weight*. Both are 0 for zero."""
    digits = np.empty(len(vector), np.int32)
    _find_leading_digits(operand(vector), vector.scale, digits)
    return digits


def _quotients(left: Vector, right: Vector, places: np.ndarray, rounds: int) -> Vector:
    """Dividing is so slow that it pays to leave out the rows with a NULL."""
    nulls = any_null([left, right])
    rows = first_rows(len(places)) if nulls is None else rows_where(~nulls)
    if not signs(right).all() and not signs(take_rows(right, rows)).all():
        raise division_by_zero()
    scale = int((places if nulls is None else gather(places, rows)).max(initial=0))
    out = empty_wide(len(places))
    if nulls is not None:
        out.fill(0)
        out[:, 4] = scale
    gap = right.scale - left.scale
    arguments = operand(left), operand(right), rows, places, gap, scale, rounds, out
    are_narrow = left.values.ndim == right.values.ndim == 1
    if not (are_narrow and _divide_words(*arguments)) and not _divide(*arguments):
        raise numeric_overflow()
    return from_wide(out, scale)


def _drop_digits(vector: Vector, count: int, rounding: Rounding) -> Vector:
    """Integers: the scaled values divided by a power of ten."""
    unit = 10**count
    if vector.values.ndim == 1:
        low, high = vector.known_bounds()
        if fits_word(low, max(high, 0) + unit):
            upwards, downwards = ((0, unit // 2, unit - 1)[when] for when in rounding.value)
            values = vector.values.astype(np.int64)
            values += upwards if low >= 0 else np.where(values < 0, unit - 1 - downwards, upwards)
            values //= unit
            return Vector(values, bounds=(low // unit, high // unit + 1))
    out = empty_wide(len(vector))
    _round(operand(vector), count, *rounding.value, out)
    return from_wide(out, 0)


@kernel
def _add(
    left: np.ndarray,
    left_scale: int,
    right: np.ndarray,
    right_scale: int,
    subtracts: bool,
    out: np.ndarray,
) -> bool:
    gap = abs(left_scale - right_scale)
    factor, limit = wide.power_of_ten(gap), wide.power_of_ten(max(NUMERIC_DIGITS - gap, 0))
    for row in range(len(out)):
        fine = wide.value_at(left, row)
        coarse = wide.negate_if(subtracts, wide.value_at(right, row))
        if left_scale < right_scale:
            fine, coarse = coarse, fine
        total = wide.plus(fine, wide.product(coarse, factor) if gap else coarse)
        if wide.is_too_large(total) or not wide.below(wide.magnitude(coarse), limit):
            return False
        shown = max(wide.shown_at(left, row, left_scale), wide.shown_at(right, row, right_scale))
        wide.put(out, row, total, shown)
    return True


@kernel
def _multiply(
    left: np.ndarray, left_scale: int, right: np.ndarray, right_scale: int, out: np.ndarray
) -> bool:
    for row in range(len(out)):
        a, b = wide.value_at(left, row), wide.value_at(right, row)
        if wide.approximate(wide.magnitude(a)) * wide.approximate(wide.magnitude(b)) >= 1e76:
            return False
        shown = wide.shown_at(left, row, left_scale) + wide.shown_at(right, row, right_scale)
        wide.put(out, row, wide.product(a, b), shown)
    return True


@inline
def _leading_digit(size: np.uint64, scale: int) -> int:
    """As `_leading_digits`, for one word."""
    guess = np.uint64((64 - wide.leading_zeros(size)) * 1233 >> 12)  # times log10(2)
    weight = (np.int64(guess) - (size < _WORD_POWERS[guess]) - scale) >> 2
    behind = scale + 4 * weight
    power = _WORD_POWERS[np.uint64(abs(behind))]
    first = np.int64(size // power if behind > 0 else size * power)
    return (weight << _DIGIT_BITS) + first if size else 0


@kernel
def _find_leading_digits(values: np.ndarray, scale: int, digits: np.ndarray) -> None:
    if values.shape[1] == 1:
        for row in range(len(digits)):
            digits[row] = _leading_digit(np.uint64(abs(values[row, 0])), scale)
        return
    for row in range(len(digits)):
        size = wide.magnitude(wide.value_at(values, row))
        dropped = 0 if wide.is_narrow(size) else wide.digit_count(size) - 4
        size = wide.divide_sizes(size, wide.power_of_ten(dropped))[0]
        digits[row] = _leading_digit(np.uint64(wide.word_at_bit(size, 0)), scale - dropped)


@inline
def _moves_away(rest: Wide, divisor: Wide, when: int) -> bool:
    if when == _FROM_HALF:
        return not wide.below(wide.plus(rest, rest), divisor)
    return when == _ALWAYS and not wide.same(rest, 0)


@inline
def _long_division(rest: Wide, divisor: Wide, zeros: int, at_once: bool) -> tuple[Wide, Wide]:
    """Divide `rest` followed by `zeros` zeros, bringing down as many at a time as fit."""
    quotient = wide.plus(0, 0)
    while True:
        step = zeros if at_once else min(zeros, max(NUMERIC_DIGITS - wide.digit_count(rest), 1))
        digits, rest = wide.divide_sizes(wide.shift_digits(rest, step), divisor)
        if at_once:
            return digits, rest
        quotient = wide.plus(wide.shift_digits(quotient, step), digits)
        zeros -= step
        if zeros == 0:
            return quotient, rest


@kernel
def _divide(
    left: np.ndarray,
    right: np.ndarray,
    rows: Rows,
    places: np.ndarray,
    scale_gap: int,
    scale: int,
    rounds: int,
    out: np.ndarray,
) -> bool:
    """Divide each of `rows` to its own `places`, and hold that at `scale`."""
    short = wide.power_of_ten(max(NUMERIC_DIGITS - 1 - scale - scale_gap, 0))
    for row in rows:
        a, b, shown = wide.value_at(left, row), wide.value_at(right, row), places[row]
        dividend, divisor, zeros = wide.magnitude(a), wide.magnitude(b), shown + scale_gap
        is_short = zeros >= 0 and wide.below(dividend, short)
        if not is_short:
            length = wide.digit_count(divisor)
            quotient_length = wide.digit_count(dividend) - length + scale + scale_gap
            if max(quotient_length, length - min(zeros, 0)) >= NUMERIC_DIGITS:
                return False
            divisor, zeros = wide.shift_digits(divisor, max(-zeros, 0)), max(zeros, 0)
        quotient, rest = _long_division(dividend, divisor, zeros, is_short)
        quotient = wide.plus(quotient, np.uint64(_moves_away(rest, divisor, rounds)))
        quotient = wide.shift_digits(quotient, scale - shown)
        wide.put(out, row, wide.negate_if(wide.below(a, 0) != wide.below(b, 0), quotient), shown)
    return True


@kernel
def _divide_words(
    left: np.ndarray,
    right: np.ndarray,
    rows: Rows,
    places: np.ndarray,
    scale_gap: int,
    scale: int,
    rounds: int,
    out: np.ndarray,
) -> bool:
    """As `_divide`, in a third of the time. False if some step does not fit two words."""
    for row in rows:
        a, b = left[row if len(left) > 1 else 0, 0], right[row if len(right) > 1 else 0, 0]
        shown = places[row]
        size, divisor, zeros = np.uint64(abs(a)), np.uint64(abs(b)), shown + scale_gap
        bits = 64 - wide.leading_zeros(size) + (zeros * 3402 >> 10)  # times log2(10)
        if zeros < 0 or bits > 126 or divisor >= 2**63 or scale - shown >= len(_WORD_POWERS):
            return False
        quotient, rest = wide.divide_by_word(wide.times(size, wide.power_of_ten(zeros)), divisor)
        moves = (rounds == _FROM_HALF) & (rest + rest >= divisor)
        quotient = wide.low_half(wide.plus(quotient, np.uint64(moves)))
        quotient = wide.times(quotient, _WORD_POWERS[np.uint64(scale - shown)])
        wide.put(out, row, wide.negate_if((a < 0) != (b < 0), quotient), shown)
    return True


@kernel
def _round(values: np.ndarray, dropped: int, upwards: int, downwards: int, out: np.ndarray) -> None:
    unit = wide.power_of_ten(dropped)
    for row in range(len(out)):
        value = wide.value_at(values, row)
        is_negative = wide.below(value, 0)
        size, rest = wide.divide_sizes(wide.magnitude(value), unit)
        moves = _moves_away(rest, unit, downwards if is_negative else upwards)
        wide.put(out, row, wide.negate_if(is_negative, wide.plus(size, np.int64(moves))), 0)


@kernel
def _square_roots(values: np.ndarray, scale: int, new_scale: int, out: np.ndarray) -> bool:
    """Find each root's digits as on paper, so that no value is twice as long as the root."""
    for row in range(len(out)):
        shown, own = out[row, 4], wide.shown_at(values, row, scale)
        square = wide.divide_sizes(wide.value_at(values, row), wide.power_of_ten(scale - own))[0]
        zeros = 2 * shown - own
        length = wide.digit_count(square)
        if (length + zeros) // 2 + new_scale - shown > NUMERIC_DIGITS - 4 or length > 74:
            return False
        at_once = min(zeros, NUMERIC_DIGITS - 1 - length)
        at_once -= (zeros - at_once) % 2
        square = wide.times(square, wide.power_of_ten(at_once))
        root = _whole_root(square)
        rest = wide.minus(square, wide.times(root, root))
        for _ in range((zeros - at_once) // 2):
            root, rest = wide.times(root, 10), wide.times(rest, 100)
            while wide.below(wide.plus(root, root), rest):
                root, rest = wide.plus(root, 1), wide.minus(rest, wide.plus(wide.times(root, 2), 1))
        root = wide.plus(root, np.int64(wide.below(root, rest)))
        wide.put(out, row, wide.times(root, wide.power_of_ten(new_scale - shown)), shown)
    return True


@inline
def _whole_root(square: Wide) -> Wide:
    """Newton's method, from a guess that is just too high."""
    guess = np.sqrt(wide.approximate(square)) * (1 + 2.0**-48)
    shift = max(int(np.log2(guess + 1)) - 60, 0)
    root = wide.shift_left(np.int64(guess / 2.0**shift) + 1, shift)
    while wide.below(square, wide.times(root, root)):
        root = wide.shift_right(wide.plus(root, wide.divide_sizes(square, root)[0]), 1)
    return root
