"""Casts of whole vectors. NULL flags are ignored; see `strict`."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

from mppsim.columns.combine import from_scalars
from mppsim.columns.numeric import from_decimals
from mppsim.columns.strict import apply_to_present
from mppsim.columns.types import NUMERIC, Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, invalid_parameter, unsupported
from mppsim.values import calendar
from mppsim.values.arithmetic import multiply, round_to
from mppsim.values.calendar import DAY
from mppsim.values.formatting import decimal_text, to_text
from mppsim.values.infinity import finite_part, infinite_signs, with_infinities
from mppsim.values.literals import INTEGER_LIMITS
from mppsim.values.modifiers import check_range, fit, out_of_range
from mppsim.values.parsing import arrays_of, elements_of, from_text
from mppsim.values.text import array_values, choose, matches, to_strings

ONE_DAY = Vector(np.array([DAY]), bounds=(DAY, DAY))

# The digits of a float that survive a cast to numeric.
_SURE_DIGITS = {Kind.REAL: 6, Kind.DOUBLE: 15}

# Powers of ten up to this one are exact as doubles.
_EXACT_POWER = 22
_EXACT_POWERS = np.array([float(10**power) for power in range(_EXACT_POWER + 1)])
_SPLITTER = 2.0**27 + 1


def convert(
    vector: Vector, source: SqlType, target: SqlType, time_zone: str, truncates: bool = True
) -> Vector:
    """Text that is too long for the target is cut short if `truncates`, and otherwise fails."""
    if source.is_array and target.is_array:
        return _convert_elements(vector, source, target, time_zone, truncates)
    if target.is_string:
        if source.kind is Kind.BOOLEAN:
            vector = choose(["false", "true"], vector.values)
        elif not source.is_string:
            vector = to_text(vector, source, time_zone)
    elif source.kind is Kind.JSONB and not target.is_text:
        return _from_jsonb(vector, target)
    elif source.is_text:
        if target.is_array and truncates:
            vector = from_text(vector, target.plain, time_zone)
            return _convert_elements(vector, target.plain, target, time_zone, truncates)
        return from_text(vector, target, time_zone)
    elif source.kind is not target.kind:
        if (signs := infinite_signs(vector, source.kind)) is not None:
            finite = convert(finite_part(vector, signs), source, target, time_zone)
            if target.kind is Kind.TIME:
                return finite.with_nulls(signs != 0)
            return with_infinities(finite, signs, target.kind)
        vector = _change_kind(vector, source, target, time_zone)
    return fit(vector, target, truncates)


def float_out_of_range(how: str) -> SqlError:
    return SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, f"value out of range: {how}")


def intervals(months: np.ndarray | int, days: np.ndarray | int, time: np.ndarray | int) -> Vector:
    words = np.stack(np.broadcast_arrays(months, days, time), axis=1).astype(np.int64)
    if ((words[:, :2] < -(2**31)) | (words[:, :2] >= 2**31)).any():
        raise out_of_range(Kind.INTERVAL)
    return Vector(words)


def _convert_elements(
    arrays: Vector, source: SqlType, target: SqlType, time_zone: str, truncates: bool
) -> Vector:
    if source == target:
        return arrays
    elements = elements_of(arrays, source)

    def change(values: Vector) -> Vector:
        return convert(values, source.element, target.element, time_zone, truncates)

    if not len(elements.values):
        return arrays_of(elements._replace(values=from_scalars([], target.element)), target)
    values = apply_to_present(change, [elements.values], target.element)
    return arrays_of(elements._replace(values=values), target)


def _from_jsonb(documents: Vector, target: SqlType) -> Vector:
    is_boolean = target.kind is Kind.BOOLEAN
    if not matches(documents, "^[tf]" if is_boolean else r"^[-\d]").all():
        wanted = "boolean" if is_boolean else "number"
        message = f"cannot cast jsonb that is not a {wanted} to type {target.kind}"
        raise invalid_parameter(message)
    if not target.is_integer:
        return from_text(documents, target, "UTC")
    return convert(from_text(documents, NUMERIC, "UTC"), NUMERIC, target, "UTC")


def _change_kind(vector: Vector, source: SqlType, target: SqlType, time_zone: str) -> Vector:
    values = vector.values
    if target.kind is Kind.BOOLEAN:
        return Vector(values != 0)
    if source.kind is Kind.BOOLEAN:
        return Vector(values.view(np.int8), bounds=(0, 1))
    if target.is_float:
        return Vector(_to_floats(vector, source, target))
    if target.kind is Kind.NUMERIC:
        return _float_to_numeric(values, source.kind) if source.is_float else vector
    if not target.is_integer:
        return _change_time(vector, source.kind, target.kind, time_zone)
    if not source.is_float:
        return check_range(round_to(vector, 0), target.kind)
    rounded, limit = np.rint(values), float(INTEGER_LIMITS[target.kind])
    if not ((rounded >= -limit) & (rounded < limit)).all():
        raise out_of_range(target.kind)
    return Vector(rounded.astype(target.dtype))


def _to_floats(vector: Vector, source: SqlType, target: SqlType) -> np.ndarray:
    values = vector.values
    if source.kind is Kind.NUMERIC:
        # A quotient of two exact doubles is correctly rounded, as PostgreSQL's result is.
        is_exact = values.ndim == 1 and max(map(abs, vector.known_bounds())) <= 2**53
        if is_exact and vector.scale <= _EXACT_POWER:
            values = values / float(10**vector.scale)
        else:
            values = array_values(to_strings(decimal_text(vector)).cast(pa.float64()))
    with np.errstate(over="ignore"):
        floats = values.astype(target.dtype, copy=False)
    if target.kind is Kind.REAL and not source.is_integer:
        if (np.isinf(floats) != np.isinf(values)).any():
            raise float_out_of_range("overflow")
        if ((floats == 0) != (values == 0)).any():
            raise float_out_of_range("underflow")
    return floats


def _float_to_numeric(values: np.ndarray, kind: Kind) -> Vector:
    if not np.isfinite(values).all():
        raise unsupported("NaN or infinity as a numeric")
    significand, exponent = _round_significant(values.astype(np.float64), _SURE_DIGITS[kind])
    exponent[significand == 0] = 0
    for zeros in (8, 4, 2, 1):
        is_round = (significand % 10**zeros == 0) & (exponent + zeros <= 0)
        significand = np.where(is_round, significand // 10**zeros, significand)
        exponent += is_round * zeros
    low, high = int(exponent.min(initial=0)), int(exponent.max(initial=0))
    powers = from_decimals([Decimal(f"1e{power}") for power in range(low, high + 1)])
    return multiply(Vector(significand), powers.take((exponent - low).astype(np.uint32)))


def _round_significant(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Integers of `count` digits, and the powers of ten that bring them nearest to the values."""
    with np.errstate(all="ignore"):
        exponent = np.floor(np.log10(np.where(values == 0, 1, abs(values)))).astype(int) - count + 1
        factor = _EXACT_POWERS.take(-exponent, mode="clip")
        scaled = values * factor
        significand = np.rint(scaled)
        excess = scaled - significand + _product_error(values, factor, scaled)
        significand += np.sign(excess) * (abs(excess) > 0.5)
    is_sure = (abs(scaled) >= 10.0 ** (count - 1)) & (-exponent <= _EXACT_POWER) & (exponent <= 0)
    for row in np.flatnonzero(~is_sure & (values != 0)).tolist():
        mantissa, _, power = f"{values[row]:.{count - 1}e}".partition("e")
        significand[row], exponent[row] = int(mantissa.replace(".", "")), int(power) - count + 1
    return significand.astype(np.int64), exponent


def _product_error(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> np.ndarray:
    """Exactly what rounding took from a product (Dekker, 1971): halves multiply without error."""
    a, b = (values * _SPLITTER - (values * _SPLITTER - values) for values in (left, right))
    rest_a, rest_b = left - a, right - b
    return a * b - product + a * rest_b + rest_a * b + rest_a * rest_b


def _change_time(vector: Vector, source: Kind, target: Kind, time_zone: str) -> Vector:
    if source is Kind.INTERVAL:
        return Vector(vector.values[:, 2] % DAY)
    if source is Kind.DATE:
        vector = check_range(multiply(vector, ONE_DAY), Kind.TIMESTAMP)
    local = vector.values.astype(np.int64, copy=False)
    if source is Kind.TIMESTAMPTZ:
        local = calendar.to_local(local, time_zone)
    if target is Kind.INTERVAL:
        return intervals(0, 0, local)
    if target is Kind.DATE:
        return Vector((local // DAY).astype(np.int32))
    if target is Kind.TIME:
        return Vector(local % DAY)
    return Vector(calendar.to_utc(local, time_zone) if target is Kind.TIMESTAMPTZ else local)
