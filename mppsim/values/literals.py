"""PostgreSQL's input syntax, one value at a time. `parsing` does whole vectors."""

import math
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np

from mppsim.columns.types import (
    FLOAT_KINDS,
    INTEGER_KINDS,
    TEXT_KINDS,
    Kind,
    Scalar,
    numeric_overflow,
)
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.values import calendar
from mppsim.values.byte_strings import parse_bytea, parse_uuid
from mppsim.values.calendar import DAY, HOUR, MINUTE, SECOND
from mppsim.values.infinity import INFINITIES, SPELLINGS
from mppsim.values.json_text import parse_json, parse_jsonb

INTEGER_LIMITS = {Kind.SMALLINT: 2**15, Kind.INTEGER: 2**31, Kind.BIGINT: 2**63}

# Months, days and microseconds in each unit of an interval.
INTERVAL_UNITS = {
    "millennium": (12000, 0, 0), "century": (1200, 0, 0), "decade": (120, 0, 0),
    "year": (12, 0, 0), "month": (1, 0, 0), "week": (0, 7, 0), "day": (0, 1, 0),
    "hour": (0, 0, HOUR), "minute": (0, 0, MINUTE), "second": (0, 0, SECOND),
    "millisecond": (0, 0, 1000), "microsecond": (0, 0, 1),
}  # fmt: skip
_UNIT_SPELLINGS = {
    spelling: unit
    for unit, others in {
        "millennium": "millennia mil mils", "century": "centuries c cent", "decade": "dec decs",
        "year": "y yr yrs", "quarter": "qtr", "month": "mon mons", "week": "w", "day": "d",
        "hour": "h hr hrs", "minute": "m min mins", "second": "s sec secs",
        "millisecond": "ms msec msecs", "microsecond": "us usec usecs",
    }.items()
    for spelling in [f"{unit}s", *others.split()]
}  # fmt: skip

_HELD_AS_TEXT = {
    Kind.UUID: parse_uuid,
    Kind.BYTEA: parse_bytea,
    Kind.JSON: parse_json,
    Kind.JSONB: parse_jsonb,
}
_BLANKS = " \t\n\r\f\v"
_BOOLEANS = (
    {word[:size]: word in ("true", "yes") for word in ("true", "yes", "false", "no")
     for size in range(1, 6)}
    | {"on": True, "1": True, "of": False, "off": False, "0": False}
)  # fmt: skip
_DECIMAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_NUMBER = re.compile(rf"({_DECIMAL})(?:e[+-]?[0-9]{{1,9}})?")
_NOT_FINITE = re.compile(r"[+-]?(?:inf|infinity|nan)")
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?P<fraction>\.\d*)?)?"
    r" ?(?P<half>[ap]m\b)?"
)
_ZONE = r" ?(?:(?P<offset>[+-]\d\d?(?::?\d\d){0,2})|(?!bc|ad)(?P<zone>[a-z][a-z0-9_/+-]*))?"
_DAY_FORMS = (
    r"(?P<year>\d{3,7})[-/.](?P<month>\d\d?|[a-z]{3,9})[-/.](?P<day>\d\d?)",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.](?P<year>\d{1,7})",
    r"(?P<month>[a-z]{3,9})[ -](?P<day>\d\d?)(?:, ?|[ -])(?P<year>\d{1,7})",
    r"(?P<day>\d\d?)[ -]?(?P<month>[a-z]{3,9})[ -]?(?P<year>\d{1,7})",
)
_MOMENTS = [
    re.compile(rf"{day}(?:[ t]{_CLOCK})?{_ZONE} ?(?P<era>bc|ad)?", re.ASCII) for day in _DAY_FORMS
]
_TIME = re.compile(rf"(?:\d{{4}}-\d\d?-\d\d? )?{_CLOCK}{_ZONE}", re.ASCII)
_MONTHS = {"sept": 9} | {
    spelling.lower(): number
    for number, name in enumerate(calendar.MONTH_NAMES, 1)
    for spelling in (name, name[:3])
}
_INTERVAL_PART = re.compile(
    r" ?(?:(?P<sign>[+-]?) ?(?:(?P<clock>\d+:\d+(?::\d+)?(?:\.\d*)?)|(?P<years>\d+)-(?P<months>\d+)"
    r"|(?P<amount>\d+\.?\d*|\.\d+) ?(?P<unit>[a-z]*))),?",
    re.ASCII,
)
_ISO_INTERVAL = re.compile(
    "p(?:{0}y)?(?:{0}m)?(?:{0}w)?(?:{0}d)?(?:t(?:{0}h)?(?:{0}m)?(?:{0}s)?)?".format(f"({_DECIMAL})")
)
_ISO_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")
_LONGEST_TIME = 256

# A literal too long for a numeric may still be on its way to becoming a float.
_LARGEST_EXPONENT = 400


def parse_literal(text: str, kind: Kind, time_zone: str) -> Scalar:
    """Of any kind but arrays and enums, which take more than a kind to read."""
    if kind in _HELD_AS_TEXT:
        return _HELD_AS_TEXT[kind](text)
    if kind in TEXT_KINDS:
        return text.rstrip(" ") if kind is Kind.CHAR else text
    word = text.strip(_BLANKS).lower()
    if kind in INTEGER_KINDS:
        return _integer(word, text, kind)
    if kind in FLOAT_KINDS:
        return _float(word, text, kind)
    if kind is Kind.NUMERIC:
        return _numeric(word, text)
    if kind is Kind.BOOLEAN:
        if word not in _BOOLEANS:
            raise _bad_syntax(text, kind)
        return _BOOLEANS[word]
    word = " ".join(word.split())
    if len(word) > _LONGEST_TIME:
        raise _bad_time(text, kind)
    if kind is Kind.INTERVAL:
        return _interval(word, text)
    if kind is not Kind.TIME:
        return _moment(word, text, kind, time_zone)
    if match := _TIME.fullmatch(word):
        return _time_of_day(match, text)
    raise _bad_time(text, kind)


def time_unit(spelling: str) -> str:
    """The usual name of a unit such as 'YEARS' or 'min'."""
    return _UNIT_SPELLINGS.get(spelling.lower(), spelling.lower())


def field_overflow(text: str) -> SqlError:
    message = f'date/time field value out of range: "{text}"'
    return SqlError(SqlState.DATETIME_FIELD_OVERFLOW, message)


def _bad_syntax(text: str, kind: Kind) -> SqlError:
    message = f'invalid input syntax for type {kind}: "{text}"'
    return SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message)


def _bad_time(text: str, kind: Kind) -> SqlError:
    name = kind.removesuffix(" without time zone")
    message = f'invalid input syntax for type {name}: "{text}"'
    return SqlError(SqlState.INVALID_DATETIME_FORMAT, message)


def _integer(word: str, text: str, kind: Kind) -> int:
    if not re.fullmatch(r"[+-]?[0-9]+", word):
        raise _bad_syntax(text, kind)
    if not -INTEGER_LIMITS[kind] <= Decimal(word) < INTEGER_LIMITS[kind]:
        message = f'value "{text}" is out of range for type {kind}'
        raise SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message)
    return int(Decimal(word))


def _float(word: str, text: str, kind: Kind) -> float:
    if _NOT_FINITE.fullmatch(word):
        return float(word)
    if not (match := _NUMBER.fullmatch(word)):
        raise _bad_syntax(text, kind)
    with np.errstate(over="ignore"):
        value = float(np.float32(word) if kind is Kind.REAL else word)
    if math.isinf(value) or (value == 0 and Decimal(match[1]) != 0):
        message = f'"{text}" is out of range for type {kind}'
        raise SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, message)
    return value


def _numeric(word: str, text: str) -> str:
    if _NOT_FINITE.fullmatch(word):
        raise unsupported(f'numeric value "{text}"')
    if not _NUMBER.fullmatch(word):
        raise _bad_syntax(text, Kind.NUMERIC)
    number = Decimal(word)
    if abs(number.adjusted()) > _LARGEST_EXPONENT:
        raise numeric_overflow()
    return f"{number if number else number.copy_abs():f}"


def _time_of_day(match: re.Match[str], text: str) -> int:
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if minute > 59 or second > 60 or (match["half"] and hour > 12):
        raise field_overflow(text)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    fraction = round(float(f"0{match['fraction'] or ''}") * SECOND)
    time = hour * HOUR + minute * MINUTE + second * SECOND + fraction
    if time > DAY:
        raise field_overflow(text)
    return time


def _day(match: re.Match[str], text: str) -> int:
    year, day = int(match["year"]), int(match["day"])
    month = _MONTHS.get(match["month"]) or int(match["month"])
    if len(match["year"]) <= 2 and match["era"] != "bc":
        year += 2000 if year < 70 else 1900
    is_valid = year > 0 and 1 <= month <= 12
    year = 1 - year if match["era"] == "bc" else year
    days = calendar.days_from_civil(year, month, day)
    is_valid &= 1 <= day <= calendar.days_in_month(year, month)
    if not (is_valid and calendar.FIRST_DAY <= days <= calendar.LAST_DAY):
        raise field_overflow(text)
    return int(days)


def _moment(word: str, text: str, kind: Kind, time_zone: str) -> int:
    if word == "epoch":
        return 0
    if word in SPELLINGS:
        return INFINITIES[kind][SPELLINGS.index(word)]
    if word in ("now", "today", "tomorrow", "yesterday"):
        raise unsupported(f'date/time value "{text}"')
    match = next(filter(None, (form.fullmatch(word) for form in _MOMENTS)), None)
    if not match or not (match["month"].isdigit() or match["month"] in _MONTHS):
        raise _bad_time(text, kind)
    day = _day(match, text)
    local = moment = day * DAY + _time_of_day(match, text)
    if offset := match["offset"]:
        digits = offset[1:].replace(":", "")
        digits = digits.zfill(len(digits) + len(digits) % 2).ljust(6, "0")
        ahead = int(digits[:2]) * HOUR + int(digits[2:4]) * MINUTE + int(digits[4:]) * SECOND
        moment -= -ahead if offset[0] == "-" else ahead
    elif match["zone"] or kind is Kind.TIMESTAMPTZ:
        try:
            moment = int(calendar.to_utc(np.array([local]), match["zone"] or time_zone)[0])
        except SqlError:
            if "/" in match["zone"]:
                raise
            raise _bad_time(text, kind) from None
    return {Kind.DATE: day, Kind.TIMESTAMP: local, Kind.TIMESTAMPTZ: moment}[kind]


def _interval(word: str, text: str) -> tuple[int, int, int]:
    amounts = _interval_amounts(word.removeprefix("@").removesuffix(" ago"), text)
    units = [unit for _, unit in amounts]
    if not units or len(set(units)) < len(units) or not INTERVAL_UNITS.keys() >= set(units):
        raise _bad_time(text, Kind.INTERVAL)
    months = days = time = 0
    for amount, unit in amounts:
        in_months, in_days, in_time = (amount * size for size in INTERVAL_UNITS[unit])
        if unit == "month":  # only a fraction of this unit spills into days
            in_days, in_months = (amount - int(amount)) * 30, Fraction(int(amount))
        months += round(in_months)
        days += int(in_days)
        time += round(in_time + (in_days - int(in_days)) * DAY)
    if max(abs(months), abs(days)) >= 2**31 or abs(time) >= 2**63:
        raise field_overflow(text)
    return (-months, -days, -time) if word.endswith(" ago") else (months, days, time)


def _interval_amounts(word: str, text: str) -> list[tuple[Fraction, str]]:
    if iso := _ISO_INTERVAL.fullmatch(word):
        return [(Fraction(n), unit) for n, unit in zip(iso.groups(), _ISO_UNITS, strict=True) if n]
    amounts: list[tuple[Fraction, str]] = []
    at = 0
    while at < len(word):
        if not (part := _INTERVAL_PART.match(word, at)):
            raise _bad_time(text, Kind.INTERVAL)
        at, sign = part.end(), -1 if part["sign"] == "-" else 1
        if clock := part["clock"]:
            fields = ("hour", "minute", "second")[clock.count(":") == 1 and "." in clock :]
            numbers = [Fraction(number) for number in clock.split(":")]
            if any(number > 60 for number in numbers[1:]):
                raise field_overflow(text)
            amounts += [(sign * n, unit) for n, unit in zip(numbers, fields, strict=False)]
        elif part["years"]:
            amounts.append(
                (Fraction(sign * (int(part["years"]) * 12 + int(part["months"]))), "month")
            )
        else:
            unit = time_unit(part["unit"]) or ("day" if ":" in word[at:] else "second")
            amounts.append((sign * Fraction(part["amount"]), unit))
    return amounts
