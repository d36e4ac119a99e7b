"""Functions of integers and numerics."""

import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import reduce

import numpy as np

from mppsim.columns import arithmetic
from mppsim.columns.arithmetic import SIGNIFICANT_DIGITS, ZERO, Rounding
from mppsim.columns.literals import NUMERIC_DIGITS, numeric_overflow
from mppsim.columns.modifiers import check_range
from mppsim.columns.numeric import signs
from mppsim.columns.strict import take_rows
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.functions import floats
from mppsim.executor.functions.site import Implementation, Parts, Site, in_python, interleave, words

_ROUNDINGS = {
    "round": Rounding.NEAREST,
    "trunc": Rounding.TRUNCATE,
    "ceil": Rounding.CEILING,
    "floor": Rounding.FLOOR,
}
_DECIMALS = Context(prec=NUMERIC_DIGITS + 24, rounding=ROUND_HALF_UP, traps=[])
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
    values = vector.values
    return Vector(values[:, 4].copy() if values.ndim == 2 else np.full(len(values), vector.scale))


def _width_bucket(site: Site, value: Vector, low: Vector, high: Vector, count: Vector) -> Vector:
    span = arithmetic.subtract(high, low)
    floats.check_buckets(words(count), signs(span))
    ahead = arithmetic.subtract(value, low)
    is_before = signs(ahead) * signs(span) < 0
    is_after = signs(arithmetic.subtract(value, high)) * signs(span) >= 0
    inside = arithmetic.multiply(ahead, Vector((~(is_before | is_after)).view(np.int8)))
    bucket = words(arithmetic.divide_whole(arithmetic.multiply(inside, count), span))
    return _checked(site, Vector(np.where(is_after, words(count), bucket) + ~is_before))


def _power(site: Site, base: Vector, exponent: Vector) -> Vector:
    is_small = exponent.values.shape == (1,) and exponent.scale == 0
    if is_small and base.values.ndim == 1 and 1 <= exponent.values[0] <= 3 and base.scale <= 16:
        product = reduce(arithmetic.multiply, [base] * exponent.values.item())
        return arithmetic.round_to(product, SIGNIFICANT_DIGITS)
    return in_python(_power_of_one)(site, base, exponent)


def _rounded(result: Decimal, magnitude: int, *inputs: Decimal) -> str:
    """With 16 significant digits for a result near 10**magnitude, and the places of any input."""
    shown = [-int(number.as_tuple().exponent) for number in inputs]
    places = max(SIGNIFICANT_DIGITS - magnitude, 0, *shown)
    if (
        not result.is_finite()
        or max(result.adjusted() if result else 0, 0) + places >= NUMERIC_DIGITS
    ):
        raise numeric_overflow()
    return f"{result.quantize(Decimal(f'1e-{places}'), context=_DECIMALS):f}"


def _power_of_one(base_text: str, exponent_text: str) -> str:
    base, exponent = Decimal(base_text), Decimal(exponent_text)
    floats.check_power(np.array([float(base)]), np.array([float(exponent)]))
    result = _DECIMALS.power(base, exponent) if exponent else Decimal(1)
    if not base or (exponent == int(exponent) and abs(exponent) < 2**31):
        return _rounded(result, 0, base)
    return _rounded(result, int(float(exponent) * math.log10(abs(base))), base, exponent)


def _exp(text: str) -> str:
    return _rounded(_DECIMALS.exp(Decimal(text)), int(float(text) / math.log(10)), Decimal(text))


def _logarithm(number: Decimal) -> tuple[Decimal, int]:
    """The natural logarithm, and PostgreSQL's estimate of its magnitude."""
    floats.check_logarithm(np.array([float(number)]))
    logarithm = _DECIMALS.ln(number)
    if Decimal("0.9") <= number <= Decimal("1.1"):
        return logarithm, _DECIMALS.subtract(number, 1).adjusted() if logarithm else 0
    return logarithm, int(math.log10(abs(logarithm)))


def _ln(text: str) -> str:
    return _rounded(*_logarithm(Decimal(text)), Decimal(text))


def _log(*texts: str) -> str:
    base, number = map(Decimal, ["10", *texts][-2:])
    (below, below_magnitude), (above, above_magnitude) = _logarithm(base), _logarithm(number)
    if not below:
        raise arithmetic.division_by_zero()
    return _rounded(_DECIMALS.divide(above, below), above_magnitude - below_magnitude, base, number)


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
    "power": _power,
    "exp": in_python(_exp),
    "ln": in_python(_ln),
    "log": in_python(_log),
    "factorial": in_python(_factorial),
}
