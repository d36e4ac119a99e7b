"""Functions of real and double precision."""

from collections.abc import Callable

import numpy as np

from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.functions.site import Implementation, Site, words
from mppsim.values.arithmetic import division_by_zero
from mppsim.values.conversion import float_out_of_range
from mppsim.values.modifiers import check_range


def check_square_root(values: np.ndarray) -> None:
    if (values < 0).any():
        message = "cannot take square root of a negative number"
        raise SqlError(SqlState.INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)


def check_logarithm(values: np.ndarray) -> None:
    if (values <= 0).any():
        message = (
            f"cannot take logarithm of {'a negative number' if (values < 0).any() else 'zero'}"
        )
        raise SqlError(SqlState.INVALID_ARGUMENT_FOR_LOGARITHM, message)


def check_power(base: np.ndarray, exponent: np.ndarray) -> None:
    if ((base == 0) & (exponent < 0)).any():
        message = "zero raised to a negative power is undefined"
    elif ((base < 0) & (np.floor(exponent) < exponent)).any():
        message = "a negative number raised to a non-integer power yields a complex result"
    else:
        return
    raise SqlError(SqlState.INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)


def check_buckets(counts: np.ndarray, spans: np.ndarray) -> None:
    if (counts <= 0).any():
        message = "count must be greater than zero"
    elif not spans.all():
        message = "lower bound cannot equal upper bound"
    elif not np.isfinite(spans).all():
        message = "lower and upper bounds must be finite"
    else:
        return
    raise SqlError(SqlState.INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, message)


def _check_divisor(dividend: np.ndarray, divisor: np.ndarray) -> None:
    if not divisor.all() and ((divisor == 0) & ~np.isnan(dividend)).any():
        raise division_by_zero()


def _between(low: float, high: float) -> Callable[[np.ndarray], None]:
    def check(values: np.ndarray) -> None:
        if ((values < low) | (values > high)).any():
            raise SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range")

    return check


def _function(
    compute: Callable[..., np.ndarray], check: Callable[..., None] | None = None
) -> Implementation:
    """`compute`, with the processor's overflow and underflow flags turned into errors."""

    def apply(site: Site, *args: Vector) -> Vector:
        values = [arg.values for arg in args]
        if check is not None:
            check(*values)
        raised: list[str] = []
        with np.errstate(
            all="ignore", over="call", under="call", call=lambda how, _: raised.append(how)
        ):
            result = compute(*values)
        if "overflow" in raised:
            raise float_out_of_range("overflow")
        if raised and ((result == 0) & (values[0] != 0) & (values[-1] != 0)).any():
            raise float_out_of_range("underflow")
        return Vector(result)

    return apply


def _width_bucket(site: Site, value: Vector, low: Vector, high: Vector, count: Vector) -> Vector:
    counts = words(count)
    with np.errstate(all="ignore"):
        span = high.values - low.values
        check_buckets(counts, span)
        position = counts * (value.values - low.values) / span
    if np.isnan(position).any():
        message = "operand, lower bound, and upper bound cannot be NaN"
        raise SqlError(SqlState.INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, message)
    return check_range(Vector(np.floor(position).clip(-1, counts).astype(int) + 1), site.type.kind)


_ANY_FINITE = _between(np.finfo(float).min, np.finfo(float).max)
_RADIANS_PER_DEGREE = np.pi / 180

FUNCTIONS: dict[str, Implementation] = {
    "+": _function(np.add),
    "-": _function(lambda left, right=None: -left if right is None else left - right),
    "*": _function(np.multiply),
    "/": _function(np.divide, _check_divisor),
    "abs": _function(np.abs),
    "sign": _function(lambda values: (values > 0).astype(float) - (values < 0)),
    "round": _function(np.rint),
    "trunc": _function(np.trunc),
    "ceil": _function(np.ceil),
    "floor": _function(np.floor),
    "sqrt": _function(np.sqrt, check_square_root),
    "cbrt": _function(np.cbrt),
    "exp": _function(np.exp),
    "ln": _function(np.log, check_logarithm),
    "log": _function(np.log10, check_logarithm),
    "power": _function(np.power, check_power),
    "degrees": _function(lambda values: values / _RADIANS_PER_DEGREE),
    "radians": _function(lambda values: values * _RADIANS_PER_DEGREE),
    "sin": _function(np.sin, _ANY_FINITE),
    "cos": _function(np.cos, _ANY_FINITE),
    "tan": _function(np.tan, _ANY_FINITE),
    "cot": _function(lambda values: 1 / np.tan(values), _ANY_FINITE),
    "asin": _function(np.arcsin, _between(-1, 1)),
    "acos": _function(np.arccos, _between(-1, 1)),
    "atan": _function(np.arctan),
    "atan2": _function(np.arctan2),
    "sinh": _function(np.errstate(over="ignore")(np.sinh)),
    "cosh": _function(np.errstate(over="ignore")(np.cosh)),
    "tanh": _function(np.tanh),
    "asinh": _function(np.arcsinh),
    "acosh": _function(np.arccosh, _between(1, np.inf)),
    "atanh": _function(np.arctanh, _between(-1, 1)),
    "width_bucket": _width_bucket,
}
