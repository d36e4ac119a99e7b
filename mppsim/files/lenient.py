"""The rows of a file that someone saved: any line ends, blank rows, and stray quotes.

Arrow reads a block if its quotes are where all readers agree on them. Python's reader, which is
slower, reads the others, and is the one that knows on which line a row begins.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.errors import SqlError, SqlState
from mppsim.files import blocks
from mppsim.files.blocks import Cells, Place
from mppsim.files.manifest import Layout, Piece
from mppsim.files.streams import open_text

BYTE_ORDER_MARK = "\ufeff".encode()
ENCODING_HINT = "Name the file's encoding with --encoding, such as cp1252 or utf-16."


def lenient_blocks(
    path: bytes, layout: Layout, is_guess: bool = False
) -> Iterator[tuple[Piece, bytes]]:
    """The rows from the first line of data on. The guess is that Arrow can read them all."""
    end_of_rows = partial(_end_of_rows, layout=layout, is_guess=is_guess)
    with open_text(path, layout.encoding) as stream:
        for piece, block in blocks.cut_blocks(stream, path, end_of_rows):
            start = len(BYTE_ORDER_MARK) * (piece.start == 0 and block.startswith(BYTE_ORDER_MARK))
            if piece.line < layout.first_line:
                start = sum(map(len, islice(_lines(block), layout.first_line - piece.line)))
            if rows := block[start:]:
                yield (
                    Piece(piece.start + start, len(rows), max(piece.line, layout.first_line)),
                    rows,
                )


def lenient_cells(block: bytes, first: Place, layout: Layout, is_guess: bool = False) -> Cells:
    """Every field of every row that is not blank. An empty field is NULL unless it is quoted."""

    def rows() -> Iterator[tuple[Place, list[str]]]:
        return _even_rows(block.decode(), first, layout)

    blocks.check_text(block, first, ENCODING_HINT)
    columns = None
    quotes = _quotes(block, layout)
    if len(quotes) % 2 == 0 and _is_regular(block, quotes, layout):
        with suppress(pa.ArrowInvalid):  # Python's reader finds the line
            skip_blank = partial(_skip_if_blank, layout=layout)
            fields = blocks.cut_fields(
                block, layout.width, layout.delimiter, layout.quote, "", skip_blank
            )
            columns = _without_blank_rows(fields)
    if columns is None and is_guess:
        raise wrong_guess()
    if columns is None:
        table = [row for _, row in rows()]
        columns = [
            pa.array([row[at] or None for row in table], pa.large_string())
            for at in range(layout.width)
        ]
    return Cells(columns, lambda row: next(islice(rows(), row, None))[0])


def wrong_guess() -> SqlError:
    return SqlError(SqlState.BAD_COPY_FILE_FORMAT, "the file does not go on as it begins")


def numbered_rows(text: str, first: Place, layout: Layout) -> Iterator[tuple[Place, list[str]]]:
    """The rows that are not blank."""
    reader = _reader(io.StringIO(text, newline=""), layout, strict=True)
    place = first
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield place, row
            place = Place(first.path, (first.line or 1) + reader.line_num)
    except csv.Error as error:
        hint = 'Close the quote, or use --quote "" if quotes are ordinary characters in this file.'
        raise place.malformed(f"could not read a quoted field: {error}", hint) from None


def _even_rows(text: str, first: Place, layout: Layout) -> Iterator[tuple[Place, list[str]]]:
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
