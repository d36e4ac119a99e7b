"""Numbers held as the sum of two doubles, good for 31 digits; their exp and ln are good for 24.

An array of *pairs* has two columns, the larger part first. A single row stands for every row.
"""

from collections.abc import Iterable
from decimal import Context, Decimal

import numpy as np

from mppsim.columns import wide
from mppsim.columns.numeric import empty_wide, from_wide, operand
from mppsim.columns.types import NUMERIC_DIGITS
from mppsim.columns.vector import Vector
from mppsim.columns.wide import Wide
from mppsim.kernels.intrinsics import multiply_add
from mppsim.kernels.jit import inline, kernel

Pair = tuple[float, float]

# A bound on the error: relative for exp, absolute for ln. It has a margin of about twenty times.
ERROR = 2.0**-80

_DIGITS = Context(prec=40)
_STEP_BITS = 8
_STEPS = 1 << _STEP_BITS  # in each of the two tables that exp looks up
_LARGEST_DOUBLING = 256  # no numeric is that large, or that small


def _table(numbers: Iterable[Decimal]) -> np.ndarray:
    return np.array([(float(n), float(_DIGITS.subtract(n, Decimal(float(n))))) for n in numbers])


_STEP = _DIGITS.divide(_DIGITS.ln(2), _STEPS**2)
_STEP_HIGH, _STEP_LOW = _table([_STEP])[0]
_FINE, _COARSE = (
    _table(_DIGITS.exp(_DIGITS.multiply(_STEP, unit * step)) for step in range(_STEPS))
    for unit in (1, _STEPS)
)
_TWOS = 2.0 ** np.arange(-_LARGEST_DOUBLING, _LARGEST_DOUBLING + 1)
_TENS = _table(Decimal(f"1e{n}") for n in range(-NUMERIC_DIGITS, NUMERIC_DIGITS + 1))


def from_numeric(vector: Vector) -> np.ndarray:
    out = np.empty((len(vector), 2))
    _from_numeric(operand(vector), vector.scale, out)
    return out


def to_numeric(pairs: np.ndarray, places: np.ndarray, errors: np.ndarray) -> Vector:
    """Rounded to `places`, or NULL where an error as large as `errors` could change a digit."""
    out, in_doubt = empty_wide(len(pairs)), np.empty(len(pairs), np.bool_)
    scale = int(places.max())
    _to_numeric(pairs, places, errors, scale, out, in_doubt)
    return from_wide(out, scale, in_doubt if in_doubt.any() else None)


def exp(pairs: np.ndarray) -> np.ndarray:
    """NaN beyond the range of numerics."""
    out = np.empty_like(pairs)
    _exp_all(pairs, out)
    return out


def ln(pairs: np.ndarray) -> np.ndarray:
    """One step of Newton's method from the logarithm of the larger part."""
    guesses = np.zeros_like(pairs)
    guesses[:, 0] = np.log(pairs[:, 0])
    quotients = multiply(pairs, exp(-guesses))
    guesses[:, 1] = quotients[:, 0] - 1 + quotients[:, 1]
    return guesses


def reciprocal(pairs: np.ndarray) -> np.ndarray:
    """One step of Newton's method from the reciprocal as a double."""
    guesses = np.zeros_like(pairs)
    guesses[:, 0] = 1 / pairs.sum(axis=1)
    products = multiply(pairs, guesses)
    guesses[:, 1] = (1 - products[:, 0] - products[:, 1]) * guesses[:, 0]
    return guesses


def multiply(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    out = np.empty((max(len(left), len(right)), 2))
    _multiply_all(left, right, out)
    return out


@inline
def _at(pairs: np.ndarray, row: int) -> Pair:
    at = np.uint64(row if len(pairs) > 1 else 0)
    return pairs[at, 0], pairs[at, 1]


@inline
def _sum(left: float, right: float) -> Pair:
    """Exact, by Knuth's method."""
    total = left + right
    moved = total - left
    return total, (left - (total - moved)) + (right - moved)


@inline
def _product(left: Pair, right: Pair) -> Pair:
    high = left[0] * right[0]
    low = multiply_add(left[0], right[0], -high) + left[0] * right[1]
    return _sum(high, low + left[1] * (right[0] + right[1]))


@inline
def _whole(number: float) -> Wide:
    """Of a double without a fraction."""
    shift = 0
    while abs(number) >= 2.0**63:
        number, shift = number / 2.0**10, shift + 10
    value = wide.plus(np.int64(number), 0)
    return wide.shift_left(value, shift) if shift else value


@kernel
def _from_numeric(values: np.ndarray, scale: int, out: np.ndarray) -> None:
    unit = _at(_TENS, NUMERIC_DIGITS - scale)
    for row in range(len(out)):
        value = wide.value_at(values, row)
        word = wide.word_at_bit(value, 0)
        if wide.is_narrow(value) and -(2**53) < word < 2**53:
            out[row, 0], out[row, 1] = _product((float(word), 0.0), unit)
            continue
        size = wide.magnitude(value)
        high = wide.approximate(size)
        rest = wide.minus(size, _whole(high))
        low = wide.approximate(wide.magnitude(rest)) * (-1 if wide.below(rest, 0) else 1)
        sign = -1 if wide.below(value, 0) else 1
        out[row, 0], out[row, 1] = _product((sign * high, sign * low), unit)


@kernel
def _to_numeric(
    pairs: np.ndarray,
    places: np.ndarray,
    errors: np.ndarray,
    scale: int,
    out: np.ndarray,
    in_doubt: np.ndarray,
) -> None:
    largest = _TENS[2 * NUMERIC_DIGITS - 1 - scale, 0]
    for row in range(len(out)):
        unit = _at(_TENS, NUMERIC_DIGITS + places[row])
        high, low = _product(_at(pairs, row), unit)
        whole = np.rint(high)
        rest = high - whole + low
        margin = 0.5 - abs(rest - np.rint(rest))
        is_sure = margin > errors[row] * unit[0] + 2.0**-40 and abs(pairs[row, 0]) < largest
        value = wide.plus(_whole(whole), np.int64(np.rint(rest))) if is_sure else wide.plus(0, 0)
        if places[row] < scale:
            value = wide.product(value, wide.power_of_ten(scale - places[row]))
        wide.put(out, row, value, places[row])
        in_doubt[row] = not is_sure


@kernel
def _multiply_all(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row, 0], out[row, 1] = _product(_at(left, row), _at(right, row))


@kernel
def _exp_all(pairs: np.ndarray, out: np.ndarray) -> None:
    """Whole steps come from the tables, and the rest, below 2**-17, from the series."""
    for row in range(len(out)):
        steps = np.rint(pairs[row, 0] * (1 / _STEP_HIGH))
        if not abs(steps) < _LARGEST_DOUBLING * _STEPS**2:
            out[row, 0] = out[row, 1] = np.nan
            continue
        taken = _product((steps, 0.0), (_STEP_HIGH, _STEP_LOW))
        z, z_low = _sum(pairs[row, 0] - taken[0], pairs[row, 1] - taken[1])
        high, low = _sum(1.0, z)
        rest = high, low + (z_low + z * z * (1 / 2 + z * (1 / 6 + z * (1 / 24))))
        step = np.int64(steps)
        fine, coarse = step & (_STEPS - 1), (step >> _STEP_BITS) & (_STEPS - 1)
        high, low = _product(_product(_at(_FINE, fine), _at(_COARSE, coarse)), rest)
        doubling = _TWOS[(step >> 2 * _STEP_BITS) + _LARGEST_DOUBLING]
        out[row, 0], out[row, 1] = high * doubling, low * doubling
