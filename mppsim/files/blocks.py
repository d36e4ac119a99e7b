"""Delimited text as blocks of whole rows, which can be read independently, and as their cells."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mppsim.columns.arrow_types import sql_type_of
from mppsim.columns.types import SqlType
from mppsim.errors import SqlError, SqlState, invalid_byte
from mppsim.files.streams import shown
from mppsim.plan.manifest import Piece

BLOCK_BYTES = 2**22
MAX_ROW_BYTES = 2**28
_MOST_RESERVED = 2**27
_SHOWN_CHARACTERS = 100


class Place(NamedTuple):
    """Where something is in the input."""

    path: bytes | None = None  # None is the client's stream
    line: int = 0  # lines and rows count from 1, and are 0 if they are not known
    row: int = 0
    column: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        value = self.value
        if value is not None and len(value) > _SHOWN_CHARACTERS:
            value = value[:_SHOWN_CHARACTERS] + "..."
        parts = [
            self.path and f"file {shown(self.path)}",
            self.line and f"line {self.line}",
            self.row and f"row {self.row}",
            self.column and f'column "{self.column}"',
            value is not None and f'value "{value}"',
        ]
        return ", ".join(part for part in parts if isinstance(part, str))

    def below(self, lines: int) -> "Place":
        return self._replace(line=self.line + lines)

    def blame(self, error: SqlError) -> SqlError:
        error.detail = f"{error.detail or ''} The fault is in {self}.".lstrip()
        return error

    def malformed(self, message: str, hint: str | None = None) -> SqlError:
        return self.blame(SqlError(SqlState.BAD_COPY_FILE_FORMAT, message, hint=hint))


def column_type(field: pa.Field, path: bytes | None) -> SqlType:
    try:
        return sql_type_of(field.type)
    except SqlError as error:
        raise Place(path, column=field.name).blame(error) from None


class Cells(NamedTuple):
    columns: Sequence[pa.Array]
    place: Callable[[int], Place]  # of a row; may be slow
    left_out: int = 0  # rows that had separators but no value


def cut_blocks(
    stream: BinaryIO, path: bytes | None, end_of_rows: Callable[[bytes], int]
) -> Iterator[tuple[Piece, bytes]]:
    """`end_of_rows` says where the last whole row ends, in bytes that begin with a row."""
    rest, start, line = b"", 0, 1
    while True:
        wanted = max(BLOCK_BYTES, len(rest))
        more = stream.read(wanted)
        data = rest + more
        size = end_of_rows(data) if len(more) == wanted else len(data)
        block, rest = data[:size], data[size:]
        if block:
            yield Piece(start, size, line), block
            start, line = start + size, line + count_lines(block)
        if len(more) < wanted:
            return
        if len(rest) > MAX_ROW_BYTES:
            raise Place(path, line).malformed("a row is too long, or a quoted field never ends")


def count_lines(data: bytes) -> int:
    values = np.frombuffer(data, np.uint8)
    is_end = values == ord("\n")
    if b"\r" in data:
        is_end[:-1] |= (values[:-1] == ord("\r")) & ~is_end[1:]
        is_end[-1] |= values[-1] == ord("\r")
    return int(np.count_nonzero(is_end))


def positions_of(character: str, data: bytes) -> np.ndarray:
    if ord(character) not in data:
        return np.empty(0, np.intp)
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(character))


def end_of_lines(data: bytes, quote: str | None) -> int:
    """After the last line end that has an even number of quotes before it."""
    stop, mark = len(data), ord(quote or '"')
    has_quotes = quote is not None and mark in data
    quotes = np.count_nonzero(np.frombuffer(data, np.uint8) == mark) if has_quotes else 0
    while True:
        # A carriage return at the very end may yet be followed by a newline.
        newline = data.rfind(b"\n", 0, stop)
        end = max(newline, data.rfind(b"\r", newline + 1, min(stop, len(data) - 1)))
        quotes -= data.count(mark, end + 1, stop) if has_quotes else 0
        if quotes % 2 == 0:
            return end + 1
        stop, quotes = data.rfind(mark, 0, end), quotes - 1


def quotes_enclose_fields(data: bytes, quotes: np.ndarray, delimiter: str) -> bool:
    """Whether each quote begins a field, ends one or is doubled, as all readers agree it may."""
    if not len(quotes):
        return True
    values = np.frombuffer(data, np.uint8)
    is_border = np.zeros(256, np.bool_)
    is_border[[ord(delimiter), ord("\n"), ord("\r"), values[quotes[0]]]] = True
    neighbours = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    return bool(is_border[values.take(neighbours, mode="clip")].all())


def check_text(data: bytes, place: Place, hint: str | None = None) -> None:
    """`place` is that of the first byte."""
    bad = data.find(0)
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        bad = error.start
    if bad >= 0:
        raise place.below(count_lines(data[:bad])).blame(invalid_byte(data[bad], hint))


def cut_fields(
    block: bytes,
    width: int,
    delimiter: str,
    quote: str | None,
    null: str,
    on_misfit: Callable[[csv.InvalidRow], str],
) -> list[pa.Array]:
    """Columns of strings. `on_misfit` is for rows of another width; an empty line is all NULL."""
    names = list(map(str, range(width)))
    # The reader would drop a byte-order mark, so such a block gets a line to skip.
    has_mark = block.startswith(BOM_UTF8)
    table = csv.read_csv(
        pa.py_buffer(b"-\n" + block if has_mark else block),
        csv.ReadOptions(
            column_names=names, skip_rows=has_mark, use_threads=False, block_size=len(block) + 3
        ),
        csv.ParseOptions(
            delimiter=delimiter,
            quote_char=quote or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_misfit,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[null],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            check_utf8=False,
        ),
        # The reader reserves the block's size for each column and then gives most of it back. The
        # servers' allocator, glibc's, does not reuse those holes: 1,600 columns would take 3 GB.
        memory_pool=pa.mimalloc_memory_pool() if width * len(block) > _MOST_RESERVED else None,
    )
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
