"""Writing and reading dates by templates such as 'YYYY-MM-DD': to_char, to_date, to_timestamp."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.combine import from_scalars
from mppsim.columns.types import TEXT, Kind
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.executor.functions import number_templates
from mppsim.executor.functions.branches import select
from mppsim.executor.functions.fields import DAY_FIELDS
from mppsim.executor.functions.site import Implementation, Site, by_option, with_options, words
from mppsim.executor.functions.times import (
    from_epoch,
    make_days,
    make_times,
    truncated_quotient,
    wall_clock,
)
from mppsim.values import calendar
from mppsim.values.calendar import DAY, DAY_NAMES, HOUR, MINUTE, MONTH_NAMES, SECOND
from mppsim.values.formatting import digits, offset_text
from mppsim.values.text import array_values, choose, join, to_strings

Field = Callable[[str], np.ndarray]

# Each pattern's width, and its value given a way to get fields.
_NUMBERS: dict[str, tuple[int, Callable[[Field], np.ndarray]]] = {
    "YYYY": (4, lambda field: abs(field("year"))),
    "YYY": (3, lambda field: abs(field("year")) % 1000),
    "YY": (2, lambda field: abs(field("year")) % 100),
    "Y": (1, lambda field: abs(field("year")) % 10),
    "IYYY": (4, lambda field: abs(field("isoyear"))),
    "IY": (2, lambda field: abs(field("isoyear")) % 100),
    "CC": (2, lambda field: field("century")),
    "Q": (1, lambda field: field("quarter")),
    "MM": (2, lambda field: field("month")),
    "IW": (2, lambda field: field("week")),
    "WW": (2, lambda field: (field("doy") + 6) // 7),
    "W": (1, lambda field: (field("day") + 6) // 7),
    "DDD": (3, lambda field: field("doy")),
    "DD": (2, lambda field: field("day")),
    "D": (1, lambda field: field("dow") + 1),
    "ID": (1, lambda field: field("isodow")),
    "J": (1, lambda field: field("julian")),
    "HH24": (2, lambda field: truncated_quotient(field("time"), HOUR)),
    "HH12": (2, lambda field: (field("time") // HOUR + 11) % 12 + 1),
    "HH": (2, lambda field: (field("time") // HOUR + 11) % 12 + 1),
    "MI": (2, lambda field: truncated_quotient(np.fmod(field("time"), HOUR), MINUTE)),
    "SSSS": (1, lambda field: truncated_quotient(field("time"), SECOND)),
    "SS": (2, lambda field: truncated_quotient(np.fmod(field("time"), MINUTE), SECOND)),
    "MS": (3, lambda field: truncated_quotient(np.fmod(field("time"), SECOND), 1000)),
    "US": (6, lambda field: np.fmod(field("time"), SECOND)),
}
_NAMES: dict[str, tuple[tuple[str, ...], Callable[[Field], np.ndarray]]] = {
    "MONTH": (MONTH_NAMES, lambda field: field("month") - 1),
    "MON": (tuple(name[:3] for name in MONTH_NAMES), lambda field: field("month") - 1),
    "DAY": (DAY_NAMES, lambda field: field("dow")),
    "DY": (tuple(name[:3] for name in DAY_NAMES), lambda field: field("dow")),
    **dict.fromkeys(["AM", "PM"], (("AM", "PM"), lambda field: field("time") % DAY >= 12 * HOUR)),
    **dict.fromkeys(["AD", "BC"], (("AD", "BC"), lambda field: field("year") < 0)),
}
_REFUSED = (
    "Y,YYY", "IYY", "IDDD", "I", "SSSSS", "RM", "TM", "FX", "TZH", "TZM",
    "A.M.", "P.M.", "A.D.", "B.C.", "FF1", "FF2", "FF3", "FF4", "FF5", "FF6",
)  # fmt: skip
_SPELLINGS = [
    *[word for key in (*_NUMBERS, *_NAMES, *_REFUSED, "TZ", "OF") for word in (key, key.lower())],
    *["Month", "Mon", "Day", "Dy"],
]
_PATTERNS = "|".join(map(re.escape, sorted(_SPELLINGS, key=len, reverse=True)))
_TOKEN = re.compile(rf'(FM|fm)?({_PATTERNS})(TH|th)?|"((?:\\.|[^"])*)"?|(?:\\(?="))?(.)', re.DOTALL)
_READABLE = {"YYYY", "YY", "MM", "DDD", "DD", "HH24", "HH12", "HH", "MI", "SS", "MS", "US", *_NAMES}


def _tokens(template: str) -> Iterator[tuple[str, bool, str] | str]:
    """Literal text; or a pattern, whether it is padded, and its ordinal suffix."""
    for fill_mode, pattern, suffix, quoted, other in _TOKEN.findall(template):
        if pattern.upper() in _REFUSED:
            raise unsupported(f'format pattern "{pattern}"')
        yield (
            (pattern, not fill_mode, suffix)
            if pattern
            else other or re.sub(r"\\(.)", r"\1", quoted)
        )


def _to_char(site: Site, value: Vector, template: Vector) -> Vector:
    kind = site.kinds[0]
    if kind not in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.INTERVAL):
        return number_templates.to_char(site, value, template)
    return by_option(partial(_write, kind, site.zone), [template], value)


def _write(kind: Kind, zone: str, value: Vector, template: str) -> Vector:
    if not template:
        return from_scalars([None], TEXT)
    field = partial(_interval_field, value.values)
    if kind is not Kind.INTERVAL:
        field = partial(_moment_field, *np.divmod(wall_clock(value, kind, zone), DAY))
    pieces: list[Vector | str] = []
    for token in _tokens(template):
        if isinstance(token, str):
            pieces.append(token)
        elif token[0].upper() in _NUMBERS:
            pieces += _write_number(field, *token)
        elif token[0].upper() in _NAMES:
            pieces.append(_write_name(field, *token[:2]))
        else:
            pieces.append(_write_zone(token[0], value, zone if kind is Kind.TIMESTAMPTZ else None))
    return join(*pieces)


def _moment_field(days: np.ndarray, times: np.ndarray, name: str) -> np.ndarray:
    return times if name == "time" else calendar.tabulated(DAY_FIELDS[name], days)


def _interval_field(interval: np.ndarray, name: str) -> np.ndarray:
    months, days, time = interval.T
    fields = {"year": truncated_quotient(months, 12), "month": np.fmod(months, 12), "day": days}
    fields["time"] = time
    if name not in fields:
        message = "invalid format specification for an interval value"
        raise SqlError(SqlState.INVALID_DATETIME_FORMAT, message)
    return fields[name].copy()


def _write_number(field: Field, pattern: str, is_padded: bool, suffix: str) -> list[Vector]:
    width, compute = _NUMBERS[pattern.upper()]
    numbers = compute(field)
    text = digits(numbers, width if is_padded or pattern.upper() in ("MS", "US") else 1)
    if pattern.upper() == "DD" and (numbers < 0).any():  # here the sign counts as a digit
        text = select(numbers < 0, digits(numbers), text)
    if not suffix:
        return [text]
    endings = [ending.upper() if suffix == "TH" else ending for ending in ("th", "st", "nd", "rd")]
    last = numbers % 10
    return [text, choose(endings, last * ((last < 4) & (numbers // 10 % 10 != 1)))]


def _write_name(field: Field, pattern: str, is_padded: bool) -> Vector:
    names, compute = _NAMES[pattern.upper()]
    case = str.upper if pattern.isupper() else str.lower if pattern.islower() else str
    width = max(map(len, names)) if is_padded else 0
    return choose([case(name).ljust(width) for name in names], compute(field) % len(names))


def _write_zone(pattern: str, value: Vector, zone: str | None) -> Vector | str:
    if zone is None:
        return "+00" if pattern.upper() == "OF" else ""
    offsets = calendar.utc_offsets(words(value), zone)
    if pattern.upper() == "OF":
        return offset_text(truncated_quotient(offsets, MINUTE) * MINUTE)
    _, examples, codes = np.unique(offsets, return_index=True, return_inverse=True)
    names = [calendar.zone_abbreviation(moment, zone) for moment in value.values[examples].tolist()]
    return choose([name if pattern == "TZ" else name.lower() for name in names], codes)


def _reader(template: str) -> str:
    """A regular expression with a group for each pattern. The text may end early."""
    tokens, pieces = list(_tokens(template)), []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if isinstance(token, str):
            pieces.append(
                "[^[:alnum:]]?" if len(token) == 1 and not token.isalnum() else ".?" * len(token)
            )
            continue
        pattern = token[0].upper()
        if pattern not in _READABLE:
            raise unsupported(f'reading format pattern "{token[0]}"')
        if pattern in _NAMES:
            body = "|".join(_NAMES[pattern][0])
        elif not isinstance(following, str) and following[0].upper() in _NUMBERS:
            body = rf"\d{{{_NUMBERS[pattern][0]}}}"
        else:
            body = r"\d{1,9}\b" if following == "-" else r"\d{1,9}"
        pieces.append(rf"\s*(?:(?P<{pattern}>{body}){'..' * bool(token[2])}|$)")
    return f"(?is)^(?P<start>){''.join(pieces)}"


def _read_fields(text: Vector, template: str) -> dict[str, np.ndarray]:
    """Each pattern's value, counting names from 1; and -1 where the text had ended."""
    strings = to_strings(text)
    found = pc.extract_regex(strings, _reader(template))
    if found.null_count:
        bad = strings.filter(found.is_null())[0].as_py()
        message = f'invalid value "{bad}" for format "{template}"'
        raise SqlError(SqlState.INVALID_DATETIME_FORMAT, message)
    fields = {}
    for pattern, parts in zip(found.type.names[1:], found.flatten()[1:], strict=True):
        sizes = array_values(pc.binary_length(parts))
        if pattern in _NAMES:
            names = pa.array([name.lower() for name in _NAMES[pattern][0]], parts.type)
            values = array_values(pc.index_in(pc.ascii_lower(parts), names)) + 1
        else:
            width = _NUMBERS[pattern][0] if pattern in ("MS", "US") else 1
            values = array_values(pc.ascii_rpad(parts, width, "0").cast(pa.int64()))
        if pattern == "YY":
            values += (sizes < 4) * np.where(values < 70, 2000, 1900)
        fields[pattern] = np.where(sizes == 0, -1, values).astype(np.int64)
    return fields


def _read(text: Vector, template: str) -> Vector:
    fields = _read_fields(text, template)

    def field(*patterns: str, least: int = 0) -> np.ndarray:
        given = (fields[pattern] for pattern in patterns if pattern in fields)
        return np.maximum(next(given, np.zeros(len(text), np.int64)), least)

    year = field("YYYY", "YY")
    year = np.where(year == 0, -1, np.where(field("AD", "BC") == 2, -year, year))
    days = make_days(year, field("MM", "MON", "MONTH", least=1), field("DD", least=1))
    hour = field("HH24", "HH12", "HH")
    if fields.keys() & {"HH12", "HH", "AM", "PM"}:
        if (hour > 12).any():
            message = f'hour "{hour.max()}" is invalid for the 12-hour clock'
            raise SqlError(SqlState.INVALID_DATETIME_FORMAT, message)
        hour = hour % 12 + 12 * (field("AM", "PM") == 2)
    times = make_times(hour, field("MI"), field("SS")) + field("MS") * 1000 + field("US")
    return Vector((days + field("DDD", least=1) - 1) * DAY + times)


def _to_timestamp(site: Site, value: Vector, template: Vector | None = None) -> Vector:
    if template is None:
        return from_epoch(value)
    return Vector(calendar.to_utc(by_option(_read, [template], value).values, site.zone))


FUNCTIONS: dict[str, Implementation] = {
    "to_char": _to_char,
    "to_date": with_options(lambda text, template: Vector(_read(text, template).values // DAY)),
    "to_timestamp": _to_timestamp,
}
