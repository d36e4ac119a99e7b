"""The Gregorian calendar and time zones, on arrays. Year 0 is 1 BC."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from mppsim.columns.effort import checkpoint
from mppsim.errors import invalid_parameter
from mppsim.settings.zones import posix_zone

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
DAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

JULIAN_1970 = 2_440_588
# From 4714 BC, as in PostgreSQL, to the end of 294246, the last whole year that int64 can hold.
FIRST_DAY, LAST_DAY = -JULIAN_1970, 106_751_981

_ABBREVIATIONS = {
    "z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6,
    "pst": -8, "pdt": -7, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "bst": 1, "jst": 9,
}  # fmt: skip
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PYTHON_DAYS = (-719_160, 2_932_890)  # what datetime can hold


def days_from_civil(year: Any, month: Any, day: Any) -> Any:
    """Days since 1970, of integers or int64 arrays. Months and days may run over."""
    year, month = divmod(year * 12 + month - 3, 12)  # years that start in March end on leap days
    leap_days = year // 4 - year // 100 + year // 400
    return year * 365 + leap_days + (153 * month + 2) // 5 + day - 719_469


def days_in_month(year: Any, month: Any) -> Any:
    return days_from_civil(year, month + 1, 1) - days_from_civil(year, month, 1)


def civil_from_days(days: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Year, month and day."""
    months = tabulated(_months_since_year_0, days)
    year = months // 12
    month = months - year * 12 + 1
    return year, month, days - tabulated(lambda m: days_from_civil(0, m + 1, 0), months)


def tabulated(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """`function(values)` on int64, computed once for each value if they lie close together."""
    if len(values) > 256:
        low, high = int(values.min()), int(values.max())
        if high - low < len(values) // 2:
            return function(np.arange(low, high + 1)).take(np.subtract(values, low, dtype=np.int64))
    return function(values.astype(np.int64, copy=False))


def weekday(days: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return (days + 3) % 7


def iso_week(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ISO 8601 year and week, which are those of the week's Thursday."""
    thursday = days - weekday(days) + 3
    year = civil_from_days(thursday)[0]
    return year, (thursday - days_from_civil(year, 1, 1)) // 7 + 1


def interval_span(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole days and the rest, by which intervals compare. A month counts as 30 days."""
    days, rest = np.divmod(words[:, 2], DAY)
    return words[:, 0] * 30 + words[:, 1] + days, rest


def to_local(moments: np.ndarray, zone: str) -> np.ndarray:
    return moments if zone == "UTC" else moments + utc_offsets(moments, zone)


def to_utc(local: np.ndarray, zone: str) -> np.ndarray:
    """A time that clocks show twice is the later one; one they skip has the earlier offset."""
    if zone == "UTC":
        return local
    before, after = utc_offsets(local - DAY, zone), utc_offsets(local + DAY, zone)
    return local - np.where(utc_offsets(local - after, zone) == after, after, before)


def utc_offsets(moments: np.ndarray, zone: str) -> np.ndarray:
    """How many microseconds the zone's clocks are ahead of UTC at each moment."""
    if zone == "UTC":
        return np.zeros(len(moments), np.int64)
    days, which = np.unique(np.clip(moments // DAY, *_PYTHON_DAYS), return_inverse=True)
    rules = np.array([_day_rule(zone, day) for day in days.tolist()], np.int64).reshape(-1, 3)
    before, change, after = rules[which].T
    return np.where(moments < change, before, after)


def zone_abbreviation(moment: int, zone: str) -> str:
    day = min(max(moment // DAY, _PYTHON_DAYS[0]), _PYTHON_DAYS[1])
    return str(_clock(zone, (day * DAY + moment % DAY) // SECOND).tzname())


def _months_since_year_0(days: np.ndarray) -> np.ndarray:
    return days.view("M8[D]").astype("M8[M]").view(np.int64) + 1970 * 12


@lru_cache(maxsize=65536)
def _day_rule(zone: str, day: int) -> tuple[int, int, int]:
    """The offset as a UTC day begins, the moment at which it changes, and the offset after."""
    checkpoint()

    def offset(second: int) -> int:
        return (_clock(zone, second).utcoffset() or timedelta()) // timedelta(microseconds=1)

    start, end = day * 86400, (day + 1) * 86400
    before, after = offset(start), offset(end)
    if before != after:
        end = start + bisect_left(range(start, end), True, key=lambda at: offset(at) != before)
    return before, end * SECOND, after


def _clock(zone: str, second: int) -> datetime:
    return (_EPOCH + timedelta(seconds=second)).astimezone(_find_zone(zone))


@lru_cache(maxsize=1024)
def _find_zone(name: str) -> tzinfo:
    lowered = name.lower()
    if lowered in _ABBREVIATIONS:
        return timezone(timedelta(hours=_ABBREVIATIONS[lowered]), name.upper())
    if lowered in _zone_names():
        return ZoneInfo(_zone_names()[lowered])
    if fixed := posix_zone(name):
        return fixed
    raise invalid_parameter(f'time zone "{name}" not recognized')


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
