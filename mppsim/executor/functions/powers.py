"""exp, ln, log and power of numerics, with the digits that PostgreSQL shows.

They are computed on `pairs` of doubles. Only a row whose last digit that leaves in doubt, nearly
always because it shows more than 22 digits, is computed again in Python.
"""

import math
from collections.abc import Callable, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache, reduce

import numpy as np

from mppsim.columns.numeric import from_decimals, leading_places, shown_places, signs, to_decimals
from mppsim.columns.rows import rows_where
from mppsim.columns.strict import row_count, spread, take_rows
from mppsim.columns.types import BIGINT, NUMERIC_DIGITS, numeric_overflow
from mppsim.columns.vector import Vector
from mppsim.executor.functions import floats
from mppsim.executor.functions.site import Implementation, Site, integer, interleave
from mppsim.executor.keys.grouper import Grouper
from mppsim.values import arithmetic, pairs
from mppsim.values.arithmetic import SIGNIFICANT_DIGITS

_WORTH_GROUPING = 1000  # rows
_DECIMALS = Context(prec=NUMERIC_DIGITS + 24, rounding=ROUND_HALF_UP, traps=[])
_ONE, _TEN, _TENTH = integer(1), integer(10), from_decimals([Decimal("0.1")])


def _exp(site: Site, vector: Vector) -> Vector:
    exponents = pairs.from_numeric(vector)
    results = pairs.exp(exponents)
    places = _places(exponents[:, 0] / math.log(10), vector)
    return _rounded(site, results, results[:, 0], places, _DECIMALS.exp, [vector])


def _ln(site: Site, vector: Vector) -> Vector:
    results, magnitudes = _logarithms(vector)
    places = _places(magnitudes, vector)
    return _rounded(site, results, np.ones(len(results)), places, _DECIMALS.ln, [vector])


def _log(site: Site, *args: Vector) -> Vector:
    base, number = [_TEN, *args][-2:]
    (below, below_magnitudes), (above, magnitudes) = _logarithms(base), _logarithms(number)
    if not signs(arithmetic.subtract(base, _ONE)).all():
        raise arithmetic.division_by_zero()
    inverses = pairs.reciprocal(below)
    results = pairs.multiply(above, inverses)
    errors = (1 + abs(results[:, 0])) * abs(inverses[:, 0])
    places = _places(magnitudes - below_magnitudes, base, number)
    return _rounded(site, results, errors, places, _log_of_one, [base, number])


def _log_of_one(base: Decimal, number: Decimal) -> Decimal:
    return _DECIMALS.divide(_DECIMALS.ln(number), _DECIMALS.ln(base))


def _power(site: Site, base: Vector, exponent: Vector) -> Vector:
    is_constant = exponent.values.shape == (1,) and exponent.scale == 0
    if is_constant and base.values.ndim == 1 and base.scale <= SIGNIFICANT_DIGITS:
        factors = exponent.values.item()
        if 1 <= factors <= max(3, SIGNIFICANT_DIGITS // max(base.scale, 1)):  # so that it fits
            product = reduce(arithmetic.multiply, [base] * factors)
            return arithmetic.round_to(product, SIGNIFICANT_DIGITS)
    bases, exponents = pairs.from_numeric(base), pairs.from_numeric(exponent)
    sides, times = signs(base), exponents[:, 0]
    parities = arithmetic.remainder(exponent, integer(2))
    is_whole = signs(arithmetic.remainder(parities, _ONE)) == 0
    floats.check_power(sides, np.where(is_whole, np.rint(times), np.copysign(0.5, times)))
    logarithms = pairs.multiply(pairs.ln(bases * sides[:, None]), exponents)
    results = pairs.exp(logarithms)
    results[(sides < 0) & (signs(parities) != 0)] *= -1
    places = np.where(
        (sides == 0) | (is_whole & (abs(times) < 2**31)),
        _places(np.zeros(1), base),
        _places(times * np.log10(abs(bases[:, 0])), base, exponent),
    )
    errors = abs(results[:, 0]) * (1 + abs(times))
    return _rounded(site, results, errors, places, _power_of_one, [base, exponent])


def _power_of_one(base: Decimal, exponent: Decimal) -> Decimal:
    return _DECIMALS.power(base, exponent) if exponent else Decimal(1)


def _logarithms(vector: Vector) -> tuple[np.ndarray, np.ndarray]:
    """The natural logarithms, and PostgreSQL's estimates of their magnitudes."""
    floats.check_logarithm(signs(vector))
    logarithms = pairs.ln(pairs.from_numeric(vector))
    sizes = abs(logarithms[:, 0])
    magnitudes, near = np.trunc(np.log10(sizes)), rows_where(sizes < 0.11)
    if len(near):
        excess = arithmetic.subtract(vector.take(near), _ONE)
        distance = arithmetic.multiply(excess, Vector(signs(excess)))
        is_near = np.less_equal(*arithmetic.comparands(distance, _TENTH))
        magnitudes[near[is_near]] = leading_places(excess)[is_near]
    return logarithms, magnitudes


def _places(magnitudes: np.ndarray, *inputs: Vector) -> np.ndarray:
    """For 16 significant digits of results near 10**magnitude, and the places of any input."""
    wanted = (SIGNIFICANT_DIGITS - np.trunc(magnitudes)).clip(0, NUMERIC_DIGITS)
    return reduce(np.maximum, map(shown_places, inputs), wanted.astype(np.int64))


def _rounded(
    site: Site,
    results: np.ndarray,
    errors: np.ndarray,
    places: np.ndarray,
    exactly: Callable[..., Decimal],
    args: Sequence[Vector],
) -> Vector:
    """`errors` are in units of `pairs.ERROR`. `exactly` computes one row from `args`."""
    if places.max() >= NUMERIC_DIGITS:
        raise numeric_overflow()
    rounded = pairs.to_numeric(results, places, errors * pairs.ERROR)
    if rounded.nulls is None:
        return rounded

    @cache
    def compute(shown: int, *row: Decimal) -> Decimal:
        site.env.check_interrupt()
        result = exactly(*row)
        digits = max(result.adjusted() if result else 0, 0) + shown
        if not result.is_finite() or digits >= NUMERIC_DIGITS:
            raise numeric_overflow()
        return result.quantize(Decimal(f"1e-{shown}"), context=_DECIMALS)

    rows = rows_where(rounded.nulls)
    columns = [to_decimals(spread(take_rows(arg, rows), len(rows))) for arg in args]
    redone = from_decimals(list(map(compute, places[rows].tolist(), *columns)))
    everything = slice(0, len(rounded))
    return interleave([(everything, rounded.with_nulls(None)), (rows, redone)], len(rounded))


def _by_value(function: Implementation) -> Implementation:
    """Where only one argument varies, compute once for each of its values: amounts repeat."""

    @np.errstate(all="ignore")  # what is not finite is in doubt
    def apply(site: Site, *args: Vector) -> Vector:
        varying, *others = sorted(args, key=len, reverse=True)
        if len(varying) < _WORTH_GROUPING or varying.values.ndim > 1 or row_count(*others) > 1:
            return function(site, *args)
        grouper = Grouper([BIGINT])
        numbers = grouper.add([Vector(varying.values, bounds=varying.bounds)])
        distinct = Vector(grouper.keys()[0].values, scale=varying.scale)
        results = function(site, *[distinct if arg is varying else arg for arg in args])
        return results.take(numbers)

    return apply


FUNCTIONS: dict[str, Implementation] = {
    "exp": _by_value(_exp),
    "ln": _by_value(_ln),
    "log": _by_value(_log),
    "power": _by_value(_power),
}
