"""COPY's binary format: a header, then each row as the body of a DataRow, then a trailer."""

from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire.backend import copy_data
from mppsim.pgwire.fields import fields_at, find_in_rows
from mppsim.pgwire.frontend import MAX_MESSAGE_BYTES
from mppsim.pgwire.rows import COPY_DATA, data_rows

_SIGNATURE = b"PGCOPY\n\xff\r\n\0"
_HEADER = _SIGNATURE + bytes(8)  # no flags, and no extension
_TRAILER = b"\xff\xff"
_BLOCK_BYTES = 2**22
_MESSAGE_HEAD_BYTES = 5


def copy_messages(batches: Iterable[Sequence[Vector]]) -> Iterator[bytes | memoryview]:
    """CopyData for batches of encoded columns. Clients expect the header in the first row's."""
    header = _HEADER
    for columns in batches:
        messages = data_rows(columns, COPY_DATA)
        if header and messages:
            end = 1 + int.from_bytes(messages[1:_MESSAGE_HEAD_BYTES])
            yield copy_data(header + messages[_MESSAGE_HEAD_BYTES:end])
            header, messages = b"", messages[end:]
        yield messages
    yield copy_data(header + _TRAILER)


def file_parts(batches: Iterable[Sequence[Vector]]) -> Iterator[bytes | memoryview]:
    yield _HEADER
    for columns in batches:
        yield data_rows(columns, None)
    yield _TRAILER


def read_fields(stream: BinaryIO, width: int) -> Iterator[list[pa.Array]]:
    """Batches of `width` columns of strings, which hold any bytes."""
    _skip_header(stream)
    rest = b""
    while more := stream.read(max(_BLOCK_BYTES, len(rest))):
        data = np.frombuffer(block := rest + more, np.uint8)
        starts, sizes = np.empty((2, width, len(data) // (2 + 4 * width) + 1), np.int64)
        rows, end = find_in_rows(data, starts, sizes)
        if (sizes[:, :rows] < -1).any():
            raise _malformed("invalid field size")
        if rows:
            yield [fields_at(data, starts[at, :rows], sizes[at, :rows]) for at in range(width)]
        rest = block[end:]
        _check_unfinished_row(rest, width)
    if rest not in (_TRAILER, b""):  # PostgreSQL does not insist on the trailer either
        raise _malformed("unexpected EOF in COPY data")


def _skip_header(stream: BinaryIO) -> None:
    header = stream.read(len(_HEADER))
    if len(header) < len(_HEADER) or not header.startswith(_SIGNATURE):
        raise _malformed("COPY file signature not recognized")
    if any(header[-8:-6]):
        raise _malformed("unrecognized critical flags in COPY file header")
    extension = int.from_bytes(header[-4:])
    if extension > _BLOCK_BYTES or len(stream.read(extension)) < extension:
        raise _malformed("invalid COPY file header (wrong length)")


def _check_unfinished_row(rest: bytes, width: int) -> None:
    if rest.startswith(_TRAILER):
        if rest != _TRAILER:
            raise _malformed("received copy data after EOF marker")
    elif len(rest) >= 2 and (count := int.from_bytes(rest[:2])) != width:
        raise _malformed(f"row field count is {count}, expected {width}")
    elif len(rest) > MAX_MESSAGE_BYTES:
        raise _malformed("a row is too long")


def _malformed(message: str) -> SqlError:
    return SqlError(SqlState.BAD_COPY_FILE_FORMAT, message)
