"""Reading COPY's text and CSV formats into columns of strings.

Arrow's CSV reader cuts the fields. It forgives more than PostgreSQL does and reads some odd lines
differently, so every line is first checked to be of a shape on which the two agree.
"""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mppsim.dispatcher.copy_options import CONTROL_ESCAPES, CopyOptions, regex_literal
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire.frontend import decode_text

_BLOCK_BYTES = 2**23
_MAX_LINE_BYTES = 2**29
_END_MARKERS = pa.array([b"\\.\n", b"\\.\r\n"], pa.large_binary())
_BLANK_LINES = pa.array([b"\n", b"\r\n"], pa.large_binary())
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|(.))")


def read_lines(
    stream: BinaryIO, names: Sequence[str], options: CopyOptions
) -> Iterator[list[pa.Array]]:
    first_number = 1
    for lines in _blocks_of_lines(stream, options.quote):
        marker = _first(pc.is_in(lines, _END_MARKERS))
        start = int(options.header and first_number == 1)
        if len(rows := lines[start:marker]):
            _check_shapes(rows, first_number + start, names, options)
            yield _cut_fields(rows, first_number + start, names, options)
        if marker is not None:
            return
        first_number += len(lines)


def _first(mask: pa.Array) -> int | None:
    position = pc.index(mask, True).as_py()
    return None if position < 0 else position


def _bad_line(message: str, number: int | None = None) -> SqlError:
    detail = f"The fault is in line {number}." if number else None
    return SqlError(SqlState.BAD_COPY_FILE_FORMAT, message, detail=detail)


def _blocks_of_lines(stream: BinaryIO, quote: str | None) -> Iterator[pa.Array]:
    """Whole lines, each with its newline. A quoted newline does not end a line."""
    rest = b""
    while True:
        more = stream.read(max(_BLOCK_BYTES, len(rest)))
        if not more and not rest:
            return
        block = rest + (more or b"\n")
        data = np.frombuffer(block, np.uint8)
        is_end = data == ord("\n")
        if quote:
            is_end &= ~np.logical_xor.accumulate(data == ord(quote))
        offsets = np.concatenate([[0], np.flatnonzero(is_end) + 1])
        if len(offsets) > 1:
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block)]
            yield pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
        rest = block[offsets[-1] :]
        if rest and not more:
            raise _bad_line("unterminated CSV quoted field")
        if len(rest) > _MAX_LINE_BYTES:
            raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, "a line of COPY data is too long")


def _check_shapes(lines: pa.Array, number: int, names: Sequence[str], options: CopyOptions) -> None:
    if options.quote:
        delimiter, quote = regex_literal(options.delimiter), regex_literal(options.quote)
        field = rf"(?:[^{delimiter}{quote}\r\n]*|(?:{quote}[^{quote}]*{quote})+)"
        shape = rf"{field}(?:{delimiter}{field})*"
        fault = "a CSV field that is only partly quoted, or has an unquoted carriage return,"
    else:
        shape = r"(?:[^\\\r\n]|\\[^.\r\n])*"
        fault = "a literal carriage return, or a backslash before a period or a line's end,"
    odd = _first(pc.invert(pc.match_substring_regex(lines, rf"\A{shape}\r?\n\z")))
    if odd is not None:
        raise _bad_line(f"{fault} is not supported", number + odd)
    if len(names) > 1 and (blank := _first(pc.is_in(lines, _BLANK_LINES))) is not None:
        raise _bad_line(f'missing data for column "{names[1]}"', number + blank)


def _cut_fields(
    lines: pa.Array, number: int, names: Sequence[str], options: CopyOptions
) -> list[pa.Array]:
    offsets = np.frombuffer(lines.buffers()[1], np.int64)[lines.offset :]
    # The reader would drop a byte-order mark from the first line, so it gets one to skip.
    block = b"-\n" + memoryview(lines.buffers()[2])[offsets[0] : offsets[len(lines)]]
    decode_text(block)
    has_escapes = not options.quote and b"\\" in block
    delimiter = options.delimiter.encode()
    if has_escapes and b"\\" + delimiter in block:
        block = _ESCAPE.sub(lambda m: rb"\%03o" % ord(m[3]) if m[3] == delimiter else m[0], block)
    misfits: list[csv.InvalidRow] = []

    def note_misfit(row: csv.InvalidRow) -> str:
        misfits.append(row)
        return "error"

    try:
        table = csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(
                column_names=names, skip_rows=1, use_threads=False, block_size=len(block) + 1
            ),
            csv.ParseOptions(
                delimiter=options.delimiter,
                quote_char=options.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note_misfit,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[options.null],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        if not misfits:
            raise
        found, number = misfits[0].actual_columns, number + misfits[0].number - 2
        if found > len(names):
            raise _bad_line("extra data after last expected column", number) from None
        raise _bad_line(f'missing data for column "{names[found]}"', number) from None
    columns = [column.combine_chunks() for column in table.columns]
    return [_unescaped(column) for column in columns] if has_escapes else columns


def _unescaped(column: pa.Array) -> pa.Array:
    escaped = pc.match_substring(column, "\\").fill_null(False)
    values = column.filter(escaped).cast(pa.binary()).to_pylist()
    plain = [decode_text(_ESCAPE.sub(_escaped_byte, value)) for value in values]
    return pc.replace_with_mask(column, escaped, pa.array(plain, pa.string()))


def _escaped_byte(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = match.groups()
    if other is None:
        return bytes([int(octal, 8) % 256 if octal else int(hexadecimal, 16)])
    return CONTROL_ESCAPES.get(chr(other[0]), "").encode() or other
