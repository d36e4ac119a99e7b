"""The ways in which people write values, and how each becomes what PostgreSQL reads."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.types import Kind
from mppsim.errors import SqlError, SqlState


class Spelling(NamedTuple):
    kind: Kind
    pattern: str
    rewrites: tuple[tuple[str, str], ...] = ()
    option: tuple[str, str] | None = None  # the option and its value that choose this spelling

    @property
    def regex(self) -> str:
        return f"^(?i:{self.pattern})$"

    def matches(self, values: pa.Array) -> pa.Array:
        return pc.match_substring_regex(values, self.regex)

    def rewrite(self, values: pa.Array) -> pa.Array:
        """Values that are spelled otherwise are left as they are."""
        rewritten = values
        for pattern, replacement in self.rewrites:
            rewritten = pc.replace_substring_regex(rewritten, pattern, replacement)
        return pc.if_else(self.matches(values), rewritten, values) if self.rewrites else values


_GAP = r" \x{a0}\x{202f}'"  # thousands separators that cannot be taken for a decimal mark
_MINUS = (r"^\x{2212}", "-")


def _number(point: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d?\d?([{group}]\d\d\d)+|[1-9]\d?\d?([{_GAP}]\d\d\d)+)"
    digits = rf"({whole}([{point}]\d*)?|[{point}]\d+)"
    return rf"[-+\x{{2212}}]?({digits}(e[-+]?\d+)?|inf|infinity)|nan"


_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_YEAR = r"(\d\d|\d{4})"
_NAMED_DATE = rf"{_DAY}[ -]{_NAME}[ -]{_YEAR}|{_NAME} {_DAY},? \d{{4}}"
CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
ZONE = r" ?(z|utc|[-+]\d\d(:?\d\d)?)"
_TIME = rf"([ t]{CLOCK}({ZONE})?)?"
BELOW_MICROSECONDS = r"\.\d{6}\d*[1-9]"
_THREE_NUMBERS = r"^(\d+)[-/.](\d+)[-/.](\d+)"
# With dots and a two-digit year, a date needs leading zeros: 1.2.10 is more likely a version.
_DD, _MM = r"(0[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])"
_SHORT_NAMED_DATE = r"^(\d\d?)[ -]([A-Za-z]{3,9})[ -](\d\d)\b"
# Spreadsheets read these years as 19xx, and PostgreSQL as 20xx. On the others they agree.
_DISPUTED_YEARS = range(30, 70)

# Dates of three numbers are rewritten with the year first.
SPELLINGS = {
    "point": Spelling(
        Kind.NUMERIC, _number(".", ","), (_MINUS, (f"[,{_GAP}]", "")), ("decimal", ".")
    ),
    "comma": Spelling(
        Kind.NUMERIC, _number(",", "."), (_MINUS, (f"[.{_GAP}]", ""), (",", ".")), ("decimal", ",")
    ),
    "date": Spelling(Kind.DATE, rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_NAMED_DATE}){_TIME}"),
    "dmy": Spelling(
        Kind.DATE,
        rf"({_DAY}[-/]{_MONTH}[-/]{_YEAR}|{_DAY}\.{_MONTH}\.\d{{4}}|{_DD}\.{_MONTH}\.\d\d){_TIME}",
        ((_THREE_NUMBERS, r"\3-\2-\1"),),
        ("date_order", "dmy"),
    ),
    "mdy": Spelling(
        Kind.DATE,
        rf"({_MONTH}[-/]{_DAY}[-/]{_YEAR}|{_MONTH}\.{_DAY}\.\d{{4}}|{_MM}\.{_DD}\.\d\d){_TIME}",
        ((_THREE_NUMBERS, r"\3-\1-\2"),),
        ("date_order", "mdy"),
    ),
    "ymd": Spelling(
        Kind.DATE,
        rf"\d\d([-/]{_MONTH}[-/]{_DAY}|\.{_MONTH}\.{_DD}){_TIME}",
        ((_THREE_NUMBERS, r"\1-\2-\3"),),
        ("date_order", "ymd"),
    ),
    "time": Spelling(Kind.TIME, r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?"),
    "boolean": Spelling(Kind.BOOLEAN, "true|false"),
}

# Outside text columns these stand for NULL, in any case.
_MISSING = pa.array(["", "na", "n/a", "#n/a", "null", "none", "\\n"], pa.large_string())


def iso_order(
    dates: pa.Array, spelling: Spelling, is_year_first: bool, first_year: int | None
) -> pa.Array:
    """Dates of this spelling, and those with a month's name, with a year of four digits first."""
    is_named = pc.match_substring_regex(dates, _SHORT_NAMED_DATE)
    is_ours = pc.or_(is_named, spelling.matches(dates))
    order = r"\1-\2-\3" if is_year_first else r"\3-\2-\1"
    dates = pc.replace_substring_regex(spelling.rewrite(dates), _SHORT_NAMED_DATE, order)
    is_short = pc.and_(is_ours, pc.match_substring_regex(dates, r"^\d\d-\w+-\d\d?(\D|$)"))
    short = dates.filter(is_short)
    years = pc.utf8_slice_codeunits(short, 0, 2).cast(pa.int64()).to_numpy()
    if first_year is None and np.isin(years, _DISPUTED_YEARS).any():
        raise SqlError(
            SqlState.INVALID_DATETIME_FORMAT,
            "the century of a two-digit year is ambiguous",
            hint="Say which year is the earliest, as in --first-year 1930.",
        )
    first = first_year or 1900 + _DISPUTED_YEARS.stop
    centuries = pa.array((first + (years - first) % 100) // 100).cast(dates.type)
    whole = pc.binary_join_element_wise(centuries, short, pa.scalar("", dates.type))
    return pc.replace_with_mask(dates, is_short.fill_null(False), whole)


def any_match(values: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(values, pattern).true_count)


def without(values: pa.Array, unwanted: pa.Array) -> pa.Array:
    """NULL where `unwanted` is true."""
    return pc.if_else(unwanted, pa.scalar(None, values.type), values)


def tidy(values: pa.Array) -> pa.Array:
    """Values that are not text, without spaces around them, and NULL where they are missing."""
    values = pc.utf8_trim_whitespace(values)
    return without(values, pc.is_in(pc.ascii_lower(values), _MISSING))
