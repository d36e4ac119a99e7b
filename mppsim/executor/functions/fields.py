"""The fields of dates, times and intervals: extract, date_part and date_trunc."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mppsim.columns.types import NUMERIC, Kind
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.executor.functions.site import Implementation, Site, by_option, integer, words
from mppsim.executor.functions.times import truncated_quotient, wall_clock
from mppsim.values import arithmetic, calendar
from mppsim.values.calendar import DAY, HOUR, MINUTE, SECOND, civil_from_days, days_from_civil
from mppsim.values.conversion import convert, intervals
from mppsim.values.literals import INTERVAL_UNITS, time_unit


def _year(days: np.ndarray) -> np.ndarray:
    return civil_from_days(days)[0]


def _counted_from_one(years: np.ndarray, length: int = 1) -> np.ndarray:
    """Years, centuries or millennia, of which there is no number 0."""
    return np.where(years > 0, (years + length - 1) // length, -((length - years) // length))


DAY_FIELDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "millennium": lambda days: _counted_from_one(_year(days), 1000),
    "century": lambda days: _counted_from_one(_year(days), 100),
    "decade": lambda days: _year(days) // 10,
    "year": lambda days: _counted_from_one(_year(days)),
    "isoyear": lambda days: _counted_from_one(calendar.iso_week(days)[0]),
    "quarter": lambda days: (civil_from_days(days)[1] + 2) // 3,
    "month": lambda days: civil_from_days(days)[1],
    "week": lambda days: calendar.iso_week(days)[1],
    "day": lambda days: civil_from_days(days)[2],
    "doy": lambda days: days - days_from_civil(_year(days), 1, 0),
    "dow": lambda days: (calendar.weekday(days) + 1) % 7,
    "isodow": lambda days: calendar.weekday(days) + 1,
    "julian": lambda days: days + calendar.JULIAN_1970,
}
_SECOND_SCALES = {"second": 6, "millisecond": 3, "microsecond": 0}
_CLOCK_FIELDS = {"hour", "minute", *_SECOND_SCALES}
_ZONE_FIELDS = {"timezone", "timezone_hour", "timezone_minute"}
_KNOWN_TO_EXTRACT = {*DAY_FIELDS, *_CLOCK_FIELDS, *_ZONE_FIELDS}
_KNOWN_TO_TRUNCATE = _KNOWN_TO_EXTRACT - {"dow", "isodow", "doy", "isoyear", "julian"}
_MONTHS_IN = {"quarter": 3} | {unit: n for unit, (n, _, _) in INTERVAL_UNITS.items() if n}


def _extract(site: Site, unit: Vector, value: Vector) -> Vector:
    kind, zone = site.kinds[1], site.zone
    if site.name == "date_part" and kind is Kind.DATE:
        kind, value = Kind.TIMESTAMP, Vector(wall_clock(value, kind, zone))
    field = by_option(partial(_field, kind, zone), [unit], value)
    return field if site.name == "extract" else convert(field, NUMERIC, site.type, zone)


def _field(kind: Kind, zone: str, value: Vector, spelling: str) -> Vector:
    unit = time_unit(spelling)
    if kind is Kind.INTERVAL:
        return _interval_field(unit, value.values)
    if unit == "epoch":
        is_date = kind is Kind.DATE
        return Vector(words(value) * 86400) if is_date else Vector(words(value), None, 6)
    if unit in _CLOCK_FIELDS and kind is not Kind.DATE:
        local = wall_clock(value, kind, zone)
        return _clock_field(unit, local if kind is Kind.TIME else local % DAY)
    if unit in _ZONE_FIELDS and kind is Kind.TIMESTAMPTZ:
        offsets = calendar.utc_offsets(words(value), zone)
        part = unit.removeprefix("timezone_")
        return Vector(offsets // SECOND) if unit == "timezone" else _clock_field(part, offsets)
    if unit not in DAY_FIELDS or kind is Kind.TIME:
        raise _bad_unit(unit, kind)
    if kind is Kind.DATE:
        return Vector(calendar.tabulated(DAY_FIELDS[unit], value.values))
    local = wall_clock(value, kind, zone)
    field = Vector(calendar.tabulated(DAY_FIELDS[unit], local // DAY))
    if unit == "julian":
        return arithmetic.add(field, arithmetic.divide(Vector(local % DAY), integer(DAY)))
    return field


def _clock_field(unit: str, times: np.ndarray) -> Vector:
    if unit == "hour":
        return Vector(truncated_quotient(times, HOUR))
    if unit == "minute":
        return Vector(truncated_quotient(np.fmod(times, HOUR), MINUTE))
    return Vector(np.fmod(times, MINUTE), None, _SECOND_SCALES[unit])


def _interval_field(unit: str, interval: np.ndarray) -> Vector:
    months, days, time = interval.T
    odd_months = np.fmod(months, 12)
    if unit in _CLOCK_FIELDS:
        return _clock_field(unit, time)
    if unit == "epoch":  # a year counts as 365.25 days, and a month as 30
        hours = truncated_quotient(months, 12) * 8766 + (odd_months * 30 + days) * 24
        return arithmetic.add(Vector(hours * 3600), Vector(time.copy(), None, 6))
    if unit in ("day", "month"):
        return Vector(days.copy() if unit == "day" else odd_months)
    if unit == "quarter":
        return Vector(truncated_quotient(odd_months, 3) + 1)
    if unit not in _MONTHS_IN:
        raise _bad_unit(unit, Kind.INTERVAL)
    return Vector(truncated_quotient(months, _MONTHS_IN[unit]))


def _date_trunc(site: Site, unit: Vector, value: Vector, zone: Vector | None = None) -> Vector:
    kind = site.type.kind
    if kind is Kind.INTERVAL:
        return by_option(_truncate_interval, [unit], value)
    if zone is not None:
        return by_option(partial(_truncate, kind), [unit, zone], value)
    own_zone = site.zone if kind is Kind.TIMESTAMPTZ else "UTC"
    return by_option(partial(_truncate, kind, zone=own_zone), [unit], value)


def _truncate(kind: Kind, value: Vector, spelling: str, zone: str) -> Vector:
    unit, local = time_unit(spelling), wall_clock(value, kind, zone)
    if unit in _CLOCK_FIELDS:
        length = INTERVAL_UNITS[unit][2]  # numpy's // by a constant is much faster than its %
        starts = local // length * length
        return Vector(starts if zone == "UTC" else starts + (words(value) - local))
    if unit not in (*_MONTHS_IN, "week", "day"):
        raise _bad_unit(unit, kind, _KNOWN_TO_TRUNCATE)
    days = calendar.tabulated(partial(_first_day, unit), local // DAY)
    return Vector(calendar.to_utc(days * DAY, zone))


def _first_day(unit: str, days: np.ndarray) -> np.ndarray:
    if unit in ("week", "day"):
        return days - calendar.weekday(days) if unit == "week" else days
    year, month, _ = civil_from_days(days)
    start = 12 if unit in ("century", "millennium") else 0  # these begin with year 1
    months = year * 12 + month - 1
    return days_from_civil(0, months - (months - start) % _MONTHS_IN[unit] + 1, 1)


def _truncate_interval(value: Vector, spelling: str) -> Vector:
    unit, (months, days, time) = time_unit(spelling), value.values.T
    if unit in _MONTHS_IN:
        return intervals(months - np.fmod(months, _MONTHS_IN[unit]), 0, 0)
    if unit in _CLOCK_FIELDS:
        return intervals(months, days, time - np.fmod(time, INTERVAL_UNITS[unit][2]))
    if unit != "day":
        raise _bad_unit(unit, Kind.INTERVAL, _KNOWN_TO_TRUNCATE)
    return intervals(months, days, 0)


def _bad_unit(unit: str, kind: Kind, known: set[str] = _KNOWN_TO_EXTRACT) -> SqlError:
    if unit in known:
        message = f'unit "{unit}" not supported for type {kind}'
        return SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
    return invalid_parameter(f'unit "{unit}" not recognized for type {kind}')


FUNCTIONS: dict[str, Implementation] = {
    "extract": _extract,
    "date_part": _extract,
    "date_trunc": _date_trunc,
}
