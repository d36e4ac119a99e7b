"""Fast readers for the plainest spellings of numbers and dates. NULL flags are ignored."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mppsim.columns.numeric import WORD_DIGITS
from mppsim.columns.vector import Vector
from mppsim.kernels.jit import kernel
from mppsim.values.text import buffer_values, pool_of

_POWERS = 10 ** np.arange(WORD_DIGITS + 1)
_YEAR_ONE = -719162


class NumberShape(NamedTuple):
    """The most digits that any of some numbers has."""

    whole: int
    places: int
    significant: int
    has_leading_zero: bool


def number_shape(text: Vector) -> NumberShape | None:
    """None unless every string is like 12 or -12.50."""
    read = _read(text)
    return read and read[0]


def plain_numbers(text: Vector, scale: int | None) -> Vector | None:
    """Numbers at `scale`, or at the one that they all show. None unless every string is like 12 or
    -12.50, with no leading zero, and fits a word at that scale."""
    read = _read(text)
    if read is None or read[0].has_leading_zero:
        return None
    shape, values, places = read
    is_even = shape.places == 0 or places.min() == shape.places
    if scale is None and is_even:
        scale = shape.places
    if scale is None or shape.places > scale or shape.whole + scale > WORD_DIGITS:
        return None
    if not is_even or scale > shape.places:
        values *= _POWERS.take(scale - places)
    return Vector(values, None, scale)


def iso_dates(strings: pa.Array) -> Vector | None:
    """None unless every string is like 2024-01-31."""
    try:
        strings[:1].cast(pa.date32())  # a cast that fails reads on to the end
        days = buffer_values(strings.cast(pa.date32()).buffers()[1], np.int32)[: len(strings)]
    except pa.ArrowInvalid:
        return None
    vector = Vector(days)
    return vector if vector.known_bounds()[0] >= _YEAR_ONE else None


def _read(text: Vector) -> tuple[NumberShape, np.ndarray, np.ndarray] | None:
    pool, codes = pool_of(text), text.values.astype(np.int32, copy=False)
    values, places = np.empty(len(codes), np.int64), np.empty(len(codes), np.int32)
    shape = np.zeros(4, np.int64)
    if not _read_numbers(pool.offsets, pool.data, codes, values, places, shape):
        return None
    whole, most_places, significant, has_leading_zero = shape.tolist()
    return NumberShape(whole, most_places, significant, bool(has_leading_zero)), values, places


@kernel
def _read_numbers(
    offsets: np.ndarray,
    data: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    shape: np.ndarray,
) -> bool:
    """Write each number's digits without their point, which wrap around if there are too many."""
    most_whole = most_places = most_significant = leading_zero = 0
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        start, stop = offsets[code], offsets[code + np.uint64(1)]
        is_negative = start < stop and data[np.uint64(start)] == ord("-")
        start += is_negative
        value, point, zeros = np.int64(0), stop, 0
        for at in range(start, stop):
            digit = np.int64(data[np.uint64(at)]) - ord("0")
            if np.uint64(digit) <= np.uint64(9):
                value = value * 10 + digit
                zeros += value == 0
            elif digit == ord(".") - ord("0") and point == stop and at + 1 < stop:
                point = at
            else:
                return False
        whole, shown = point - start, max(stop - point - 1, 0)
        if whole == 0:
            return False
        values[row], places[row] = -value if is_negative else value, shown
        most_whole, most_places = max(most_whole, whole), max(most_places, shown)
        most_significant = max(most_significant, whole + shown - zeros)
        leading_zero |= (whole > 1) & (data[np.uint64(start)] == ord("0"))
    shape[0], shape[1], shape[2], shape[3] = most_whole, most_places, most_significant, leading_zero
    return True
