"""Arithmetic on dates, times and intervals, and making them from numbers."""

import numpy as np

from mppsim.columns.types import DATE, TIMESTAMP, Kind
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.executor.functions.site import Implementation, Site, by_option, words
from mppsim.values import arithmetic, calendar
from mppsim.values.calendar import DAY, HOUR, MINUTE, SECOND
from mppsim.values.conversion import convert, intervals
from mppsim.values.modifiers import check_range, out_of_range

# Which operand of + comes first, once they are put in order.
_ORDER = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.TIME, Kind.INTERVAL)


def wall_clock(vector: Vector, kind: Kind, zone: str) -> np.ndarray:
    """A date or timestamp as microseconds on the local clock."""
    if kind is Kind.DATE:
        return words(convert(vector, DATE, TIMESTAMP, zone))
    return calendar.to_local(words(vector), zone) if kind is Kind.TIMESTAMPTZ else words(vector)


def truncated_quotient(values: np.ndarray, unit: int) -> np.ndarray:
    return (values - np.fmod(values, unit)) // unit


def _exact_sum(left: np.ndarray, right: np.ndarray, kind: Kind) -> np.ndarray:
    total = arithmetic.add(Vector(left), Vector(right))
    if kind is not Kind.INTERVAL:
        return words(check_range(total, kind))
    if total.values.ndim == 2:
        raise out_of_range(kind)
    return words(total)


def _plus(site: Site, *args: Vector) -> Vector:
    kinds = site.kinds
    if kinds[0] not in _ORDER or (
        kinds[1] in _ORDER and _ORDER.index(kinds[0]) > _ORDER.index(kinds[1])
    ):
        kinds, args = kinds[::-1], args[::-1]
    left, right = args
    if kinds[1] is Kind.INTERVAL:
        return _add_interval(left, kinds[0], right.values, site.zone)
    if kinds[1] is Kind.TIME:
        return Vector(_exact_sum(wall_clock(left, Kind.DATE, "UTC"), right.values, Kind.TIMESTAMP))
    return check_range(arithmetic.add(left, right), Kind.DATE)


def _minus(site: Site, left: Vector, right: Vector | None = None) -> Vector:
    if right is None:
        return intervals(*(-left.values).T)
    first, second = site.kinds
    if second is Kind.INTERVAL:
        return _add_interval(left, first, -right.values, site.zone)
    if first is Kind.DATE:
        return check_range(arithmetic.subtract(left, right), site.type.kind)
    time = _exact_sum(words(left), -words(right), Kind.INTERVAL)
    if first is Kind.TIME:
        return intervals(0, 0, time)
    return intervals(0, truncated_quotient(time, DAY), np.fmod(time, DAY))


def _add_interval(vector: Vector, kind: Kind, interval: np.ndarray, zone: str) -> Vector:
    months, days, time = interval.T
    if kind is Kind.INTERVAL:
        own = vector.values.T
        return intervals(own[0] + months, own[1] + days, _exact_sum(own[2], time.copy(), kind))
    if kind is Kind.TIME:
        return Vector((words(vector) + time % DAY) % DAY)
    if kind is Kind.DATE and len(interval) == 1:
        return Vector(calendar.tabulated(lambda d: _move(d * DAY, interval, "UTC"), vector.values))
    zone = zone if kind is Kind.TIMESTAMPTZ else "UTC"
    return Vector(_move(wall_clock(vector, kind, "UTC"), interval, zone))


def _move(moments: np.ndarray, interval: np.ndarray, zone: str) -> np.ndarray:
    """Months and days go by the local calendar, and the rest by elapsed time."""
    months, days, time = interval.T
    for amounts, move in ((months, _add_months), (days, np.add)):
        if amounts.any():
            day, time_of_day = np.divmod(calendar.to_local(moments, zone), DAY)
            moved = _moments(move(day, amounts), time_of_day)
            moments = np.where(amounts == 0, moments, calendar.to_utc(moved, zone))
    return _exact_sum(moments, time.copy(), Kind.TIMESTAMP)


def _add_months(days: np.ndarray, months: np.ndarray) -> np.ndarray:
    year, month, day = calendar.civil_from_days(days)
    month = month + months
    return calendar.days_from_civil(
        year, month, np.minimum(day, calendar.days_in_month(year, month))
    )


def _moments(days: np.ndarray, times: np.ndarray) -> np.ndarray:
    if ((days < calendar.FIRST_DAY) | (days > calendar.LAST_DAY)).any():
        raise out_of_range(Kind.TIMESTAMP)
    return days * DAY + times


def _scale(site: Site, *args: Vector) -> Vector:
    """Fractions of a month spill into days, and fractions of a day into the time."""
    interval, factor = args if site.kinds[0] is Kind.INTERVAL else args[::-1]
    if site.name == "/" and not factor.values.all():
        raise arithmetic.division_by_zero()
    with np.errstate(all="ignore"):
        scale = np.divide if site.name == "/" else np.multiply
        months, days, time = scale(interval.values.T, factor.values)
    if not ((abs(months) < 2**31) & (abs(days) < 2**31) & (abs(time) < 2**63 - 2**40)).all():
        raise out_of_range(Kind.INTERVAL)
    spilled_days = np.round((months - np.trunc(months)) * 30, 6)
    seconds = np.round((days - np.trunc(days) + spilled_days - np.trunc(spilled_days)) * 86400, 6)
    carried = np.trunc(seconds / 86400)
    return intervals(
        np.trunc(months),
        np.trunc(days) + np.trunc(spilled_days) + carried,
        np.rint(time + (seconds - carried * 86400) * SECOND),
    )


def _justify(site: Site, interval: Vector) -> Vector:
    months, days, time = interval.values.T
    if site.name != "justify_days":
        days, time = days + truncated_quotient(time, DAY), np.fmod(time, DAY)
    if site.name != "justify_hours":
        months, days = months + truncated_quotient(days, 30), np.fmod(days, 30)
        lesser = np.where(days == 0, time, days) if site.name == "justify_interval" else days
        borrow = np.sign(months) * (np.sign(months) == -np.sign(lesser))
        months, days = months - borrow, days + 30 * borrow
    if site.name != "justify_days":
        borrow = np.sign(days) * (np.sign(days) == -np.sign(time))
        days, time = days - borrow, time + DAY * borrow
    return intervals(months, days, time)


def _age(site: Site, *args: Vector) -> Vector:
    moments = [wall_clock(arg, site.kinds[0], site.zone) for arg in args]
    if len(moments) == 1:
        moments.insert(0, calendar.to_local(np.array([site.env.now]), site.zone) // DAY * DAY)
    left, right = moments
    later, earlier = np.maximum(left, right), np.minimum(left, right)
    year, month, day = calendar.civil_from_days(later // DAY)
    first_year, first_month, first_day = calendar.civil_from_days(earlier // DAY)
    borrowed, time = np.divmod(later % DAY - earlier % DAY, DAY)
    days = day - first_day + borrowed
    months = (year - first_year) * 12 + month - first_month - (days < 0)
    days += (days < 0) * calendar.days_in_month(first_year, first_month)
    sign = np.where(left < right, -1, 1)
    return intervals(sign * months, sign * days, sign * time)


def _at_time_zone(site: Site, zone: Vector, moment: Vector) -> Vector:
    shift = calendar.to_local if site.type.kind is Kind.TIMESTAMP else calendar.to_utc
    return by_option(lambda part, name: Vector(shift(words(part), name)), [zone], moment)


def _date_bin(site: Site, stride: Vector, moment: Vector, origin: Vector) -> Vector:
    months, days, time = stride.values.T
    if months.any():
        raise unsupported("binning timestamps into intervals that contain months or years")
    step = _moments(days, time)
    if (step <= 0).any():
        raise SqlError(SqlState.DATETIME_FIELD_OVERFLOW, "stride must be greater than zero")
    return Vector(words(moment) - _exact_sum(words(moment), -words(origin), Kind.INTERVAL) % step)


def make_days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Negative years are BC."""
    is_valid = (year != 0) & (month >= 1) & (month <= 12) & (day >= 1)
    year = year + (year < 0)
    if not (is_valid & (day <= calendar.days_in_month(year, month))).all():
        raise SqlError(SqlState.DATETIME_FIELD_OVERFLOW, "date field value out of range")
    return words(check_range(Vector(calendar.days_from_civil(year, month, day)), Kind.DATE))


def make_times(hour: np.ndarray, minute: np.ndarray, second: np.ndarray) -> np.ndarray:
    is_valid = (hour >= 0) & (hour <= 24) & (minute >= 0) & (minute < 60) & (second >= 0)
    time = hour * HOUR + minute * MINUTE + np.rint(second * SECOND)
    if not (is_valid & (second <= 60) & (time <= DAY)).all():
        raise SqlError(SqlState.DATETIME_FIELD_OVERFLOW, "time field value out of range")
    return time.astype(np.int64)


def _make_time(site: Site, hour: Vector, minute: Vector, second: Vector) -> Vector:
    return Vector(make_times(words(hour), words(minute), second.values))


def _make_timestamp(site: Site, *args: Vector) -> Vector:
    return Vector(_moments(make_days(*map(words, args[:3])), _make_time(site, *args[3:]).values))


def _make_interval(site: Site, *args: Vector) -> Vector:
    years, months, weeks, days, hours, minutes = map(words, [*args, *[arithmetic.ZERO] * 6][:6])
    seconds = _microseconds(args[6], Kind.INTERVAL) if len(args) > 6 else np.zeros(1, int)
    time = _exact_sum(hours * HOUR + minutes * MINUTE, seconds, Kind.INTERVAL)
    return intervals(years * 12 + months, weeks * 7 + days, time)


def _microseconds(seconds: Vector, kind: Kind) -> np.ndarray:
    if not (abs(seconds.values) < 2**63 // SECOND).all():
        raise out_of_range(kind)
    fraction, whole = np.modf(seconds.values)
    return whole.astype(np.int64) * SECOND + np.rint(fraction * SECOND).astype(np.int64)


def from_epoch(seconds: Vector) -> Vector:
    return check_range(Vector(_microseconds(seconds, Kind.TIMESTAMP)), Kind.TIMESTAMP)


FUNCTIONS: dict[str, Implementation] = {
    "+": _plus,
    "-": _minus,
    "*": _scale,
    "/": _scale,
    **dict.fromkeys(["justify_days", "justify_hours", "justify_interval"], _justify),
    "age": _age,
    "timezone": _at_time_zone,
    "date_bin": _date_bin,
    "make_date": lambda site, *args: Vector(make_days(*map(words, args))),
    "make_time": _make_time,
    "make_timestamp": _make_timestamp,
    "make_interval": _make_interval,
}
