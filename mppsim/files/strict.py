"""COPY's text and CSV formats, by PostgreSQL's rules.

Arrow's reader forgives more than PostgreSQL does, and reads some rare spellings differently. So a
block is checked first, and those spellings are rewritten as ones on which the two agree.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mppsim.errors import SqlError, SqlState, invalid_byte
from mppsim.files import blocks
from mppsim.files.blocks import Cells, Place, count_lines, positions_of
from mppsim.files.spellings import without
from mppsim.plan.manifest import CopyOptions, Piece

CONTROL_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|(.))", re.DOTALL)
_END_MARKER = re.compile(rb"^\\\.(?:\r?\n|\Z)", re.MULTILINE)


def strict_blocks(
    stream: BinaryIO, path: bytes | None, names: Sequence[str], options: CopyOptions
) -> Iterator[tuple[Piece, bytes]]:
    """The rows between the header and the end marker."""
    for piece, block in blocks.cut_blocks(stream, path, partial(_end_of_rows, options=options)):
        start, marker = 0, _find_end_marker(block, options)
        if piece.start == 0 and options.header != "false":
            header = _row_pattern(options).match(block)
            start = header.end() if header else len(block)
            if options.header == "match":
                _match_header(block[:start], path, names, options)
        if rows := block[start:marker]:
            line = piece.line + count_lines(block[:start])
            yield Piece(piece.start + start, len(rows), line), rows
        if marker is not None:
            return


def strict_cells(block: bytes, first: Place, names: Sequence[str], options: CopyOptions) -> Cells:
    """`first` is the place of the block's first row."""

    def place(row: int) -> Place:
        starts = [0, *(match.end() for match in _row_pattern(options).finditer(block))]
        return first.below(count_lines(block[: starts[row]]))

    blocks.check_text(block, first)
    plain = _plain_csv(block, options) if options.quote else _plain_text(block, options)
    if plain is None:
        lines = count_lines(block[: _end_of_rows(block, options)])
        raise first.below(lines).malformed("unterminated CSV quoted field")
    expected = [*names, *["after the last delimiter"] * options.trailing_delimiter]
    if fault := _line_end_fault(plain, expected, options):
        raise place(fault[0]).malformed(fault[1])
    misfits: list[csv.InvalidRow] = []

    def note_misfit(row: csv.InvalidRow) -> str:
        misfits.append(row)
        return "error"

    try:
        columns = blocks.cut_fields(
            plain, len(expected), options.delimiter, options.quote, options.null, note_misfit
        )
    except pa.ArrowInvalid:
        if not misfits:
            raise
        row = misfits[0].number - 1 - plain.startswith(BOM_UTF8)
        raise _wrong_width(misfits[0].actual_columns, names, options, place(row)) from None
    if options.trailing_delimiter:
        extra = pc.index(pc.not_equal(columns.pop(), ""), True).as_py()
        if extra >= 0:
            raise _wrong_width(len(expected) + 1, names, options, place(extra))
    if options.quote:
        columns = [_forced(c, name, options) for c, name in zip(columns, names, strict=True)]
    elif b"\\" in plain:
        columns = [_unescaped(column, place) for column in columns]
    return Cells(columns, place)


def _quoted_pattern(options: CopyOptions) -> bytes:
    quote, escape = (re.escape((c or '"').encode()) for c in (options.quote, options.escape))
    return rb"%s(?:%s[%s%s]|[^%s])*+%s" % (quote, escape, escape, quote, quote, quote)


def _row_pattern(options: CopyOptions) -> re.Pattern[bytes]:
    if options.quote is None:
        return re.compile(rb"(?:[^\\\n]++|\\.)*+\n", re.DOTALL)
    quote = re.escape(options.quote.encode())
    return re.compile(rb"(?:[^%s\n]++|%s)*+\n" % (quote, _quoted_pattern(options)))


def _has_escapes(data: bytes, options: CopyOptions) -> bool:
    """Whether counting quotes could miss the end of a row."""
    if options.quote is None:
        return b"\\" in data and b"\\\n" in data
    return options.escape != options.quote and ord(options.escape or "") in data


def _end_of_rows(data: bytes, options: CopyOptions) -> int:
    if _has_escapes(data, options):
        rows = re.match(rb"(?:%s)*+" % _row_pattern(options).pattern, data, re.DOTALL)
        return rows.end() if rows else 0
    return blocks.end_of_lines(data, options.quote)


def _find_end_marker(block: bytes, options: CopyOptions) -> int | None:
    if b"\\" in block and b"\\." in block:
        start = 0
        for marker in _END_MARKER.finditer(block):
            start += _end_of_rows(block[start : marker.start()], options)
            if start == marker.start():
                return start
    return None


def _match_header(
    line: bytes, path: bytes | None, names: Sequence[str], options: CopyOptions
) -> None:
    found = strict_cells(line, Place(path, 1), names, options).columns
    for number, (name, column) in enumerate(zip(names, found, strict=True), 1):
        if (given := column[0].as_py()) != name:
            message = f'column name mismatch in header line field {number}: got "{given}"'
            raise Place(path, 1).malformed(f'{message}, expected "{name}"')


def _plain_csv(block: bytes, options: CopyOptions) -> bytes | None:
    """With each field quoted whole or not at all, and quotes doubled; None if one is left open."""
    assert options.quote and options.escape
    if not _has_escapes(block, options):
        quotes = positions_of(options.quote, block)
        if len(quotes) % 2:
            return None
        if blocks.quotes_enclose_fields(block, quotes, options.delimiter):
            return block
    elif _end_of_rows(block + b"\n", options) <= len(block):
        return None
    quote, quoted = options.quote.encode(), re.compile(_quoted_pattern(options))
    escape = re.escape(options.escape.encode())
    escaped = re.compile(rb"%s([%s%s])" % (escape, escape, re.escape(quote)))
    bare = rb"[^%s\r\n]++" % re.escape(quote + options.delimiter.encode())

    def requote(field: re.Match[bytes]) -> bytes:
        if quote not in field[0]:
            return field[0]
        value = quoted.sub(lambda part: escaped.sub(rb"\1", part[0][1:-1]), field[0])
        return quote + value.replace(quote, quote * 2) + quote

    return re.sub(rb"(?:%s|%s)++" % (bare, quoted.pattern), requote, block)


def _plain_text(block: bytes, options: CopyOptions) -> bytes:
    """With escaped delimiters and line ends spelled in octal."""
    special = [options.delimiter.encode(), b"\n", b"\r"]
    if b"\\" not in block or not any(b"\\" + character in block for character in special):
        return block
    return _ESCAPE.sub(lambda m: rb"\%03o" % ord(m[3]) if m[3] in special else m[0], block)


def _line_end_fault(
    block: bytes, names: Sequence[str], options: CopyOptions
) -> tuple[int, str] | None:
    """The first row with a bare carriage return, or that is blank, and what is wrong with it."""
    values = np.frombuffer(block, np.uint8)
    ends, returns = positions_of("\n", block), positions_of("\r", block)
    bare = returns[values.take(returns + 1, mode="clip") != ord("\n")]
    has_return = values.take(ends - 1, mode="clip") == ord("\r")
    blank = ends[np.diff(ends, prepend=-1) == 1 + has_return] if len(names) > 1 else ends[:0]
    if options.quote and (len(bare) or len(blank)):
        quotes = positions_of(options.quote, block)
        ends, bare, blank = (at[quotes.searchsorted(at) % 2 == 0] for at in (ends, bare, blank))
    if len(bare):
        kind = "unquoted" if options.quote else "literal"
        return int(ends.searchsorted(bare[0])), f"{kind} carriage return found in data"
    if len(blank):
        return int(ends.searchsorted(blank[0])), f'missing data for column "{names[1]}"'
    return None


def _wrong_width(found: int, names: Sequence[str], options: CopyOptions, at: Place) -> SqlError:
    if found < len(names):
        return at.malformed(f'missing data for column "{names[found]}"')
    if found == len(names):
        return at.malformed("missing delimiter at the end of the line")
    may_trail = found == len(names) + 1 and not options.trailing_delimiter
    hint = "If every line ends with a delimiter, use TRAILING_DELIMITER." if may_trail else None
    return at.malformed("extra data after last expected column", hint)


def _forced(column: pa.Array, name: str, options: CopyOptions) -> pa.Array:
    filled = column.fill_null(options.null) if name in options.force_not_null else column
    if name not in options.force_null:
        return filled
    return without(filled, pc.equal(column, options.null).fill_null(False))


def _unescaped(column: pa.Array, place: Callable[[int], Place]) -> pa.Array:
    escaped = pc.match_substring(column, "\\").fill_null(False)
    values = column.filter(escaped).cast(pa.large_binary()).to_pylist()
    plain = []
    try:
        for value in values:
            plain.append(_ESCAPE.sub(_escaped_byte, value).decode())
    except (UnicodeDecodeError, SqlError) as error:
        cause = error if isinstance(error, SqlError) else invalid_byte(error.object[error.start])
        raise place(pc.indices_nonzero(escaped)[len(plain)].as_py()).blame(cause) from None
    return pc.replace_with_mask(column, escaped, pa.array(plain, column.type))


def _escaped_byte(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = match.groups()
    if other is None:
        return bytes([int(octal, 8) % 256 if octal else int(hexadecimal, 16)])
    if other == b".":
        raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, "end-of-copy marker corrupt")
    return CONTROL_ESCAPES.get(chr(other[0]), "").encode() or other
