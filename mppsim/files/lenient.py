"""The rows of a file that someone saved: any line ends, blank rows, and stray quotes.

Arrow reads a block if its quotes are where all readers agree on them. Python's reader, which is
slower, reads the others, and is the one that knows on which line a row begins.
"""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.errors import SqlError, SqlState
from mppsim.files import blocks
from mppsim.files.blocks import Cells, Place
from mppsim.files.streams import open_text
from mppsim.plan.manifest import Layout, Piece

ENCODING_HINT = "Name the file's encoding with --encoding, such as cp1252 or utf-16."
_QUOTE_HINT = (
    'Close the quote, or use --quote "" if quotes are ordinary characters in this file. '
    "If a backslash escapes them, use --backslash-escapes."
)

Row = tuple[Place, list[str]]

csv.field_size_limit(max(csv.field_size_limit(), blocks.MAX_ROW_BYTES))


def lenient_blocks(
    path: bytes, layout: Layout, is_guess: bool = False
) -> Iterator[tuple[Piece, bytes]]:
    """The rows from the first line of data on. `is_guess` assumes that Arrow can read them all."""
    end_of_rows = partial(_end_of_rows, layout=layout, is_guess=is_guess)
    with open_text(path, layout.encoding) as stream:
        cut = blocks.cut_blocks(stream, path, end_of_rows)
        for piece, block in _without_last_empty_lines(cut) if layout.width == 1 else cut:
            start = len(BOM_UTF8) * (piece.start == 0 and block.startswith(BOM_UTF8))
            if piece.line < layout.first_line:
                start = sum(map(len, islice(_lines(block), layout.first_line - piece.line)))
            if rows := block[start:]:
                line = max(piece.line, layout.first_line)
                yield Piece(piece.start + start, len(rows), line), rows


def lenient_cells(block: bytes, first: Place, layout: Layout, is_guess: bool = False) -> Cells:
    """An empty field is NULL unless it is quoted. Blank rows count only if there is one column."""
    blocks.check_text(block, first, ENCODING_HINT)
    block = without_escapes(block, layout)
    columns, has_blank_rows = None, True
    quotes = _quotes(block, layout)
    if len(quotes) % 2 == 0 and _is_regular(block, quotes, layout):
        with suppress(pa.ArrowInvalid):  # Python's reader finds the line
            skip_blank = partial(_skip_if_blank, layout=layout)
            fields = blocks.cut_fields(
                block, layout.width, layout.delimiter, layout.quote, "", skip_blank
            )
            columns = fields if layout.width == 1 else _without_blank_rows(fields)
            has_blank_rows = len(columns[0]) < len(fields[0])
    if columns is None and is_guess:
        raise wrong_guess()
    if columns is None:
        columns = _read_in_python(block, first, layout)
    left_out = _count_separator_rows(block, layout) if has_blank_rows else 0
    if left_out and is_guess:  # the survey tells the user
        raise wrong_guess()

    def place(row: int) -> Place:
        return next(islice(_checked_rows(block.decode(), first, layout), row, None))[0]

    return Cells(columns, place, left_out)


def without_escapes(block: bytes, layout: Layout) -> bytes:
    """The same rows with doubled quotes, if backslashes escape them as under COPY's ESCAPE."""
    if not (layout.has_escapes and layout.quote and b"\\" in block):
        return block
    quote, before = layout.quote.encode(), re.escape(layout.delimiter + " " * layout.is_padded)
    q = re.escape(layout.quote)
    quoted_field = rf"(?s)(?<![^{before}\r\n]){q}(?:[^{q}\\]++|\\.|{q}{q})*+{q}"

    def unescaped(field: re.Match[bytes]) -> bytes:
        parts = field[0].split(b"\\\\")
        return b"\\".join(part.replace(b"\\" + quote, 2 * quote) for part in parts)

    return re.sub(quoted_field.encode(), unescaped, block)


def wrong_guess() -> SqlError:
    """Ends a load whose types came from the first block, so that a full survey follows."""
    return SqlError(SqlState.BAD_COPY_FILE_FORMAT, "the file does not go on as it begins")


def numbered_rows(
    text: str, first: Place, layout: Layout, hint: str = _QUOTE_HINT
) -> Iterator[Row]:
    """The rows that are not blank, or all if there is one column. `hint` is for a bad quote."""
    reader = _reader(io.StringIO(text, newline=""), layout, strict=True)
    place = first
    try:
        for row in reader:
            if layout.width == 1 or any(map(str.strip, row)):
                yield place, row or [""]
            place = Place(first.path, first.line + reader.line_num)
    except csv.Error as error:
        raise place.malformed(f"could not read a quoted field: {error}", hint) from None


def _without_last_empty_lines(cut: Iterator[tuple[Piece, bytes]]) -> Iterator[tuple[Piece, bytes]]:
    end = (Piece(0, 0, 0), b"")
    for (piece, block), following in pairwise(chain(cut, [end])):
        yield piece, block.rstrip(b"\r\n") if following is end else block


def _read_in_python(block: bytes, first: Place, layout: Layout) -> list[pa.Array]:
    text, pair = block.decode(), 2 * (layout.quote or "")
    table = marked = [row for _, row in _checked_rows(text, first, layout)]
    if pair and pair in text:
        # The reader does not tell "" from an empty field. Doubling the pair puts a quote in it.
        by_line = dict(numbered_rows(text.replace(pair, 2 * pair), first, layout))
        marked = [by_line[place] for place, _ in numbered_rows(text, first, layout)]
    return [
        pa.array(
            [row[at] if marks[at] else None for row, marks in zip(table, marked, strict=True)],
            pa.large_string(),
        )
        for at in range(layout.width)
    ]


def _count_separator_rows(block: bytes, layout: Layout) -> int:
    """Lines such as ,,, which a spreadsheet writes for a blank row and a database for NULLs."""
    blank = f"[ {re.escape(layout.quote or ' ')}]*+"
    line = rf"(?<![^\r\n]){blank}(?:{re.escape(layout.delimiter)}{blank})++(?![^\r\n])"
    return len(re.findall(line.encode(), block)) if layout.width > 1 else 0


def _checked_rows(text: str, first: Place, layout: Layout) -> Iterator[Row]:
    """As `numbered_rows`, but a row with another number of fields is an error."""
    for place, row in numbered_rows(text, first, layout):
        if len(row) != layout.width:
            raise place._replace(value=layout.delimiter.join(row)).malformed(
                f"expected {layout.width} fields, but found {len(row)}",
                "Correct the line. If the separator or the header was mistaken, "
                "use --delimiter or --skip.",
            )
        yield place, row


def _reader(lines: Any, layout: Layout, strict: bool) -> Any:
    return csv.reader(
        lines,
        delimiter=layout.delimiter,
        quotechar=layout.quote,
        quoting=csv.QUOTE_MINIMAL if layout.quote else csv.QUOTE_NONE,
        skipinitialspace=layout.is_padded,
        strict=strict,
    )


def _lines(data: bytes) -> io.StringIO:
    """With a character for each byte."""
    return io.StringIO(data.decode("latin-1"), newline="")


def _quotes(data: bytes, layout: Layout) -> np.ndarray:
    return blocks.positions_of(layout.quote, data) if layout.quote else np.empty(0, np.intp)


def _is_regular(data: bytes, quotes: np.ndarray, layout: Layout) -> bool:
    return not layout.is_padded and blocks.quotes_enclose_fields(data, quotes, layout.delimiter)


def _end_of_rows(data: bytes, layout: Layout, is_guess: bool) -> int:
    if layout.has_escapes and layout.quote:  # hide them, and keep every position
        data = data.replace(b"\\\\", b"__").replace(b"\\" + layout.quote.encode(), b"__")
    if is_guess or _is_regular(data, _quotes(data, layout), layout):
        return blocks.end_of_lines(data, layout.quote)
    lines = _lines(data)
    ends = [0, 0]
    try:
        ends += [lines.tell() for _ in _reader(lines, layout, strict=False)]
    except csv.Error:  # reading the block will say what is wrong
        return blocks.end_of_lines(data, None)
    return ends[-2]  # the last row may go on


def _skip_if_blank(row: Any, layout: Layout) -> str:
    return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"


def _without_blank_rows(columns: list[pa.Array]) -> list[pa.Array]:
    blank = None
    for column in columns:
        is_blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
        is_blank = is_blank.fill_null(True)
        blank = is_blank if blank is None else pc.and_(blank, is_blank)
        if not blank.true_count:
            return columns
    return [column.filter(pc.invert(blank)) for column in columns]
