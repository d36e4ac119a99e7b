"""What the calendar's functions make of an infinite date or timestamp. None of them sees one."""

import numpy as np

from mppsim.columns.strict import row_count, spread
from mppsim.columns.types import Kind
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import SqlError, SqlState
from mppsim.executor.functions.site import Implementation, Site, by_option
from mppsim.values.infinity import INFINITIES, by_sign, finite_part, infinite_signs, with_infinities
from mppsim.values.literals import time_unit

# The result is the same infinity as the first date or timestamp among the arguments.
_KEEPING = {"+", "-", "timezone", "date_trunc", "date_bin"}
# These fields of an infinite time are infinite. The others, which go in cycles, are NULL.
_GROWING_FIELDS = {"epoch", "julian", "year", "isoyear", "decade", "century", "millennium"}


def guarded(function: Implementation) -> Implementation:
    """`function` for any times, given that it is right for finite ones."""

    def apply(site: Site, *args: Vector) -> Vector:
        kinds = site.kinds
        signs = list(map(infinite_signs, args, kinds))
        if all(each is None for each in signs):
            return function(site, *args)
        first, *others = (s for s, kind in zip(signs, kinds, strict=True) if kind in INFINITIES)
        if first is None or any(each is not None for each in others):
            raise _refusal(site)
        count = row_count(*args)
        result = spread(function(site, *map(finite_part, args, signs)), count)
        return _at_infinity(site, result, np.broadcast_to(first, count), args)

    return apply


def _at_infinity(site: Site, result: Vector, signs: np.ndarray, args: tuple[Vector, ...]) -> Vector:
    if site.name in _KEEPING and site.type.kind in INFINITIES:
        return with_infinities(result, signs, site.type.kind)
    if site.name == "to_char":
        return result.with_nulls(either_null(result.nulls, signs != 0))
    if site.name not in ("extract", "date_part"):
        raise _refusal(site)
    grows = by_option(_grows, args[:1], args[0]).values
    if site.type.is_float:
        result = Vector(by_sign(signs, result.values, (-np.inf, np.inf)))
    elif (grows & (signs != 0)).any():
        raise SqlError(
            SqlState.FEATURE_NOT_SUPPORTED,
            "this field of an infinite date or timestamp is infinite, which a numeric cannot be",
            hint="Use date_part, or leave such rows out with isfinite.",
        )
    return result.with_nulls(~grows & (signs != 0))


def _grows(rows: Vector, unit: str) -> Vector:
    return Vector(np.full(len(rows), time_unit(unit) in _GROWING_FIELDS))


def _refusal(site: Site) -> SqlError:
    things = "dates" if site.kinds[0] is Kind.DATE else "timestamps"
    action = "subtract" if site.name == "-" else f"compute {site.name} with"
    return SqlError(SqlState.DATETIME_FIELD_OVERFLOW, f"cannot {action} infinite {things}")


def _isfinite(site: Site, value: Vector) -> Vector:
    signs = infinite_signs(value, site.kinds[0])
    return Vector(np.ones(len(value), np.bool_) if signs is None else signs == 0)


FUNCTIONS: dict[str, Implementation] = {"isfinite": _isfinite}
