"""Finding the separator and the header of a file that someone saved."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import median_high
from typing import NamedTuple

import pyarrow as pa
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect
from msgspec.structs import replace

from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.files.blocks import Place, check_text, count_lines
from mppsim.files.lenient import ENCODING_HINT, Row, numbered_rows, without_escapes
from mppsim.files.names import simple_name
from mppsim.files.spellings import SPELLINGS
from mppsim.files.streams import is_from_tpc, open_text, shown
from mppsim.plan.manifest import Layout

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 2**20
_SAMPLE_LINES = 100
_SNIFFED_CHARACTERS = 2**15
_SPREADSHEET_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class TextOptions:
    """What the user says about text files. None leaves it to be found out."""

    delimiter: str | None = None
    quote: str | None = None  # "" if nothing is quoted
    backslash_escapes: bool | None = None  # whether \" in quotes is a quote
    header: bool | None = None
    skip: int | None = None  # lines above the header, or above the data if there is none
    encoding: str = "utf-8"
    null: str = ""
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None  # of the hundred that a year of two digits may mean
    trim: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("decimal", (".", ",")), ("date_order", ("dmy", "mdy", "ymd"))):
            if getattr(self, name) not in (None, *choices):
                raise invalid_parameter(
                    f"{name.replace('_', ' ')} must be one of: {' '.join(choices)}"
                )
        for name, value in (("delimiter", self.delimiter), ("quote", self.quote or None)):
            if value is not None and not re.fullmatch(r"[\x01-\t\x0e-\x7f]", value):
                raise invalid_parameter(f"the {name} must be one ASCII character that ends no line")
        if self.delimiter == ('"' if self.quote is None else self.quote):
            raise invalid_parameter("the delimiter and the quote must be different")
        if self.first_year is not None and not 1000 <= self.first_year <= 9900:
            raise invalid_parameter("the first year must be between 1000 and 9900")
        if (self.skip or 0) < 0:
            raise invalid_parameter("the number of lines to skip cannot be negative")
        try:
            b"-".decode(self.encoding, "ignore")
        except LookupError:
            raise invalid_parameter(f'encoding "{self.encoding}" is not known') from None


class Head(NamedTuple):
    layout: Layout
    names: list[str] | None  # one for each field, "" where the header has none
    notes: list[str]


def read_head(path: bytes, options: TextOptions) -> Head:
    first = Place(path, 1 + (options.skip or 0))
    text = _sample(path, options)
    is_tpc = options.delimiter in (None, "|") and is_from_tpc(path)
    quote = ("" if is_tpc else '"') if options.quote is None else options.quote
    delimiter = options.delimiter or ("|" if is_tpc else _sniff_delimiter(text, quote))
    encoding = codecs.lookup(options.encoding).name
    has_escapes = bool(options.backslash_escapes)
    layout = Layout(encoding, delimiter, quote or None, False, first.line, 0, has_escapes)
    text = without_escapes(text.encode(), layout).decode()
    layout = replace(layout, is_padded=not is_tpc and _is_padded(text, first, layout))
    rows = _sample_rows(text, first, layout)
    if not rows:
        list(numbered_rows(text, first, layout))  # says why, if the first row is at fault
        raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, f"{shown(path)} has no rows")
    has_header = not is_tpc if options.header is None else options.header
    if not has_header:
        return Head(replace(layout, width=len(rows[0][1])), None, [])
    at = _find_header(rows) if options.skip is None else 0
    place, header = rows[at]
    names = _column_names(place, header, trusted=bool(options.header))
    width = len(names)
    if at + 1 < len(rows):  # either of the two may have separators at its end
        cells = rows[at + 1][1]
        if not any(names[len(cells) :]) and not any(map(str.strip, cells[width:])):
            width = len(cells)
    first_line = place.line + 1 + count_lines(" ".join(header).encode())
    titles = [
        above._replace(value=delimiter.join(row).rstrip(delimiter)) for above, row in rows[:at]
    ]
    notes = [f"left out what is above the header: {title}" for title in titles]
    names = _numbered_if_repeated((names + [""] * width)[:width], place, notes)
    return Head(replace(layout, first_line=first_line, width=width), names, notes)


def _sample(path: bytes, options: TextOptions) -> str:
    skip = options.skip or 0
    with open_text(path, options.encoding) as stream:
        data = stream.read(_SAMPLE_BYTES)
    if data.startswith(_SPREADSHEET_MARKS):
        message = f"cannot load {shown(path)}, which is a workbook or a ZIP archive"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message, hint="Save or unpack it as CSV.")
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    if len(data) == _SAMPLE_BYTES:
        lines.pop()
    sample = b"".join(lines[skip:])
    check_text(sample, Place(path, 1 + skip), ENCODING_HINT)
    return sample.decode()


def _sniff_delimiter(text: str, quote: str) -> str:
    """The one that makes the most regular table, by CleverCSV's measure."""
    lines = [line for line in text[:_SNIFFED_CHARACTERS].splitlines() if line.strip()]
    sample = "\n".join(lines[:_SAMPLE_LINES])
    dialects = {d: SimpleDialect(d, quote, "") for d in _DELIMITERS if d in sample and d != quote}
    if len(dialects) <= 1:
        return next(iter(dialects), ",")
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(dialects, key=lambda delimiter: scores[dialects[delimiter]].Q or 0)


def _sample_rows(text: str, first: Place, layout: Layout) -> list[Row]:
    rows: list[Row] = []
    with suppress(SqlError):  # the sample may end in a quoted field
        for row in islice(numbered_rows(text, first, layout), _SAMPLE_LINES):
            rows.append(row)
    return rows


def _is_padded(text: str, first: Place, layout: Layout) -> bool:
    """Whether a space follows every separator, in the first row that has any and in most."""
    padded = [
        all(cell.startswith(" ") for cell in row[1:])
        for _, row in _sample_rows(text, first, layout)
        if len(row) > 1
    ]
    return 2 * sum(padded) >= len(padded) > 0 and padded[0]


def _find_header(rows: list[Row]) -> int:
    """The first row that fills most columns, unless it is a title: a narrower row with a blank
    line below it. An empty first cell counts as filled if no other is empty, as pandas writes."""
    filled = [
        sum(bool(cell.strip()) for cell in row) + (not row[0] and all(row[1:])) for _, row in rows
    ]
    usual = median_high(filled[len(rows) // 2 :])
    for at, (place, _) in enumerate(rows[:-1]):
        stands_apart = rows[at + 1][0].line > place.line + 1
        if 2 * filled[at] > usual and not (stands_apart and filled[at] < usual):
            return at
    return len(rows) - 1


def _column_names(place: Place, header: list[str], trusted: bool) -> list[str]:
    names = [cell.strip() for cell in header]
    for spelling in () if trusted else SPELLINGS.values():
        values = pa.array(names).filter(spelling.matches(pa.array(names))).to_pylist()
        if values := [value for value in values if re.search(r"\d", value)]:
            raise place._replace(value=values[0]).malformed(
                "the first row looks like data, not like column names",
                "Use --no-header if it is data, --header if it names the columns, "
                "or --skip N if the header comes after N lines.",
            )
    return names


def _numbered_if_repeated(names: list[str], place: Place, notes: list[str]) -> list[str]:
    """The second Total becomes total_2, or the next such name that the header does not have."""
    written, last_numbers = set(map(simple_name, names)), dict[str, int]()
    distinct = []
    for name in names:
        simple = simple_name(name)
        number = last_numbers.get(simple, 0) + 1
        if simple and number > 1:
            while (name := f"{simple}_{number}") in written:
                number += 1
            notes.append(f'a repeated column "{simple}" is named "{name}": {place}')
        last_numbers[simple] = number
        distinct.append(name)
    return distinct
