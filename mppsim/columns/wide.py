"""256-bit integers inside kernels.

Each operation takes wide or ordinary integers. An *operand* is the values of a numeric vector in
two dimensions: one word a row if narrow and five if wide. A single row stands for every row.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir

from mppsim.columns.types import NUMERIC_DIGITS
from mppsim.kernels.intrinsics import ARRAY, INT64, address, instruction, intrinsic, multiply_high
from mppsim.kernels.jit import inline

Wide = Any

_WIDE = numba.types.Integer("int256")
_BITS = ir.IntType(256)
_POWERS = np.frombuffer(
    b"".join((10**n).to_bytes(32, "little") for n in range(NUMERIC_DIGITS + 1)), np.int64
)
_TOP_WORD_LIMIT = 10**NUMERIC_DIGITS >> 192

_arithmetic = instruction(_WIDE, _WIDE, _WIDE)
_comparison = instruction(numba.boolean, _WIDE, _WIDE)

plus = _arithmetic(lambda builder, a, b: builder.add(a, b))
minus = _arithmetic(lambda builder, a, b: builder.sub(a, b))
times = _arithmetic(lambda builder, a, b: builder.mul(a, b))
shift_left = _arithmetic(lambda builder, a, b: builder.shl(a, b))
shift_right = _arithmetic(lambda builder, a, b: builder.ashr(a, b))
below = _comparison(lambda builder, a, b: builder.icmp_signed("<", a, b))
same = _comparison(lambda builder, a, b: builder.icmp_signed("==", a, b))


@instruction(numba.int64, _WIDE, _WIDE)
def word_at_bit(builder: Any, value: Any, bit: Any) -> Any:
    return builder.trunc(builder.ashr(value, bit), INT64)


@intrinsic
def leading_zeros(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = builder.ctlz(arguments[0], ir.IntType(1)(0))
        return context.cast(builder, count, value, numba.int64)

    return numba.int64(value), generate


@instruction(_WIDE, ARRAY, numba.intp)
def _load(builder: Any, words: Any, at: Any) -> Any:
    return builder.load(address(builder, words, at, _BITS), align=8)


@instruction(numba.void, ARRAY, numba.intp, _WIDE)
def _store(builder: Any, words: Any, at: Any, value: Any) -> None:
    builder.store(value, address(builder, words, at, _BITS), align=8)


@inline
def value_at(operand: np.ndarray, row: int) -> Wide:
    at = np.uint64(row if len(operand) > 1 else 0)
    if operand.shape[1] == 1:
        return plus(operand[at, 0], 0)
    return _load(operand, at * np.uint64(5))


@inline
def shown_at(operand: np.ndarray, row: int, scale: int) -> int:
    """How many decimal places a value shows."""
    if operand.shape[1] == 1:
        return scale
    return min(max(operand[np.uint64(row if len(operand) > 1 else 0), 4], 0), scale)


@inline
def put(out: np.ndarray, row: int, value: Wide, shown: int) -> None:
    _store(out, row * 5, value)
    out[np.uint64(row), 4] = shown


@inline
def power_of_ten(exponent: int) -> Wide:
    return _load(_POWERS, 4 * min(exponent, NUMERIC_DIGITS))


@inline
def negate_if(condition: bool, value: Wide) -> Wide:
    return minus(0, value) if condition else value


@inline
def magnitude(value: Wide) -> Wide:
    return negate_if(below(value, 0), value)


@inline
def is_narrow(value: Wide) -> bool:
    return same(value, word_at_bit(value, 0))


@inline
def product(left: Wide, right: Wide) -> Wide:
    """`times`, with 2 machine multiplications in place of 16 where both are narrow."""
    if is_narrow(left) and is_narrow(right):
        return times(word_at_bit(left, 0), word_at_bit(right, 0))
    return times(left, right)


@inline
def shift_digits(size: Wide, digits: int) -> Wide:
    """A value that is not negative, times a power of ten. Short factors take fewer instructions."""
    factor = power_of_ten(digits)
    if digits <= 38 and same(shift_right(size, 128), 0):
        return times(low_half(size), low_half(factor))
    return times(size, factor)


@inline
def low_half(value: Wide) -> Wide:
    return plus(shift_left(np.uint64(word_at_bit(value, 64)), 64), np.uint64(word_at_bit(value, 0)))


@inline
def is_too_large(total: Wide) -> bool:
    """For a sum of two numerics, which cannot wrap."""
    return abs(word_at_bit(total, 192)) > _TOP_WORD_LIMIT


@inline
def digit_count(size: Wide) -> int:
    guess = (256 - leading_zeros(size)) * 1262611 >> 22  # times log10(2)
    return guess + 1 - below(size, power_of_ten(guess))


@inline
def approximate(size: Wide) -> float:
    high = word_at_bit(size, 192) * 2.0**64 + np.uint64(word_at_bit(size, 128))
    return (high * 2.0**64 + np.uint64(word_at_bit(size, 64))) * 2.0**64 + np.uint64(
        word_at_bit(size, 0)
    )


@inline
def _divide_two_words(
    high: np.uint64, low: np.uint64, divisor: np.uint64
) -> tuple[np.uint64, np.uint64]:
    """For `high < divisor < 2**63`. Two estimates in doubles, each sure not to be too high, leave
    the quotient at most one short."""
    reciprocal = (1 - 2.0**-50) / divisor
    first = np.uint64((high * 2.0**64 + low) * reciprocal)
    taken = first * divisor
    high, low = high - multiply_high(first, divisor) - np.uint64(low < taken), low - taken
    second = np.uint64((high * 2.0**64 + low) * reciprocal)
    rest = low - second * divisor
    short = np.uint64(rest >= divisor)
    return first + second + short, rest - short * divisor


@inline
def divide_by_word(dividend: Wide, divisor: np.uint64) -> tuple[Wide, np.uint64]:
    """Quotient and remainder of the lower two words, by a divisor below 2**63."""
    high, low = np.uint64(word_at_bit(dividend, 64)), np.uint64(word_at_bit(dividend, 0))
    lower, rest = _divide_two_words(high % divisor, low, divisor)
    return plus(shift_left(high // divisor, 64), lower), rest


@inline
def divide_sizes(dividend: Wide, divisor: Wide) -> tuple[Wide, Wide]:
    """Quotient and remainder of a value that is not negative by one that is positive."""
    if same(shift_right(dividend, 128), 0) and is_narrow(divisor):
        quotient, rest = divide_by_word(dividend, np.uint64(word_at_bit(divisor, 0)))
        return quotient, plus(rest, 0)
    quotient = plus(0, 0)
    # Each round takes off about 48 bits, by an estimate that is sure to be too low.
    reciprocal = (1 - 2.0**-48) / approximate(divisor)
    while not below(dividend, divisor):
        estimate, unit, units = max(approximate(dividend) * reciprocal, 1.0), divisor, plus(1, 0)
        while estimate >= 2.0**64:
            estimate, unit, units = estimate / 2.0**16, shift_left(unit, 16), shift_left(units, 16)
        dividend = minus(dividend, times(unit, np.uint64(estimate)))
        quotient = plus(quotient, times(units, np.uint64(estimate)))
    return quotient, dividend
