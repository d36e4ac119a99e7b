"""Functions of integers and numerics."""

import math
from collections.abc import Callable

import numpy as np

from mppsim.columns.numeric import shown_places, signs
from mppsim.columns.strict import take_rows
from mppsim.columns.types import NUMERIC_DIGITS, numeric_overflow
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.functions import floats, powers
from mppsim.executor.functions.site import Implementation, Parts, Site, in_python, interleave, words
from mppsim.values import arithmetic
from mppsim.values.arithmetic import ZERO, Rounding
from mppsim.values.modifiers import check_range

_ROUNDINGS = {
    "round": Rounding.NEAREST,
    "trunc": Rounding.TRUNCATE,
    "ceil": Rounding.CEILING,
    "floor": Rounding.FLOOR,
}
_LARGEST_FACTORIAL = 56


def _checked(site: Site, result: Vector) -> Vector:
    return check_range(result, site.type.kind) if site.type.is_integer else result


def _operator(operation: Callable[[Vector, Vector], Vector]) -> Implementation:
    return lambda site, left, right: _checked(site, operation(left, right))


def _minus(site: Site, *args: Vector) -> Vector:
    return _checked(site, arithmetic.subtract(*[ZERO, *args][-2:]))


def _divide(site: Site, left: Vector, right: Vector) -> Vector:
    divide = arithmetic.divide_whole if site.type.is_integer else arithmetic.divide
    return _checked(site, divide(left, right))


def _sign(site: Site, vector: Vector) -> Vector:
    return Vector(signs(vector), bounds=(-1, 1))


def _abs(site: Site, vector: Vector) -> Vector:
    return _checked(site, arithmetic.multiply(vector, _sign(site, vector)))


def _round(site: Site, vector: Vector, places: Vector = ZERO) -> Vector:
    rounding = _ROUNDINGS[site.name]
    if len(places) == 1:
        return arithmetic.round_to(vector, places.values.item(), rounding)
    counts = words(places).clip(-2 * NUMERIC_DIGITS, 2 * NUMERIC_DIGITS)
    parts: Parts = []
    for count in np.unique(counts).tolist():
        rows = np.flatnonzero(counts == count).astype(np.uint32)
        parts.append((rows, arithmetic.round_to(take_rows(vector, rows), count, rounding)))
    return interleave(parts, len(places))


def _bitwise(operation: np.ufunc) -> Implementation:
    return lambda site, *args: Vector(operation(*[arg.values for arg in args]))


def _shift(site: Site, vector: Vector, bits: Vector) -> Vector:
    shift = np.left_shift if site.name == "<<" else np.right_shift
    distance = words(bits) & (63 if site.type.dtype.itemsize == 8 else 31)
    return Vector(shift(words(vector), distance).astype(site.type.dtype))


def _gcd(site: Site, left: Vector, right: Vector) -> Vector:
    return _abs(site, Vector(np.gcd(words(left), words(right))))


def _lcm(site: Site, left: Vector, right: Vector) -> Vector:
    common = np.gcd(words(left), words(right))
    share = arithmetic.divide_whole(left, Vector(common + (common == 0)))
    return _abs(site, arithmetic.multiply(share, right))


def _square_root(site: Site, vector: Vector) -> Vector:
    floats.check_square_root(signs(vector))
    return arithmetic.square_root(vector, keeps_scale=site.name == "variance_root")


def _scale(site: Site, vector: Vector) -> Vector:
    return Vector(shown_places(vector))


def _width_bucket(site: Site, value: Vector, low: Vector, high: Vector, count: Vector) -> Vector:
    span = arithmetic.subtract(high, low)
    floats.check_buckets(words(count), signs(span))
    ahead = arithmetic.subtract(value, low)
    is_before = signs(ahead) * signs(span) < 0
    is_after = signs(arithmetic.subtract(value, high)) * signs(span) >= 0
    inside = arithmetic.multiply(ahead, Vector((~(is_before | is_after)).view(np.int8)))
    bucket = words(arithmetic.divide_whole(arithmetic.multiply(inside, count), span))
    return _checked(site, Vector(np.where(is_after, words(count), bucket) + ~is_before))


def _factorial(number: int) -> str:
    if number < 0:
        message = "factorial of a negative number is undefined"
        raise SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message)
    if number > _LARGEST_FACTORIAL:
        raise numeric_overflow()
    return str(math.factorial(number))


FUNCTIONS: dict[str, Implementation] = {
    "+": _operator(arithmetic.add),
    "-": _minus,
    "*": _operator(arithmetic.multiply),
    "/": _divide,
    "%": _operator(arithmetic.remainder),
    "div": _operator(arithmetic.divide_whole),
    "&": _bitwise(np.bitwise_and),
    "|": _bitwise(np.bitwise_or),
    "#": _bitwise(np.bitwise_xor),
    "~": _bitwise(np.invert),
    "<<": _shift,
    ">>": _shift,
    "abs": _abs,
    "sign": _sign,
    **dict.fromkeys(_ROUNDINGS, _round),
    "gcd": _gcd,
    "lcm": _lcm,
    "sqrt": _square_root,
    "variance_root": _square_root,
    "scale": _scale,
    "width_bucket": _width_bucket,
    **powers.FUNCTIONS,
    "factorial": in_python(_factorial),
}
