"""Whole batches as messages of one row each, written a column at a time."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.kernels.intrinsics import copy_bytes
from mppsim.kernels.jit import inline, kernel
from mppsim.pgwire.binary import encode_binary
from mppsim.values.formatting import to_text

_DATA_ROW = ord("D")
COPY_DATA = ord("d")
_NEWLINE = ord("\n")
_MESSAGE_HEAD_BYTES = 5  # the type byte and the length
_NULL_FIELD = (-1).to_bytes(4, signed=True)
_NO_NULLS = np.zeros(0, np.bool_)


def encode_column(vector: Vector, type: SqlType, binary: bool, time_zone: str) -> Vector:
    """Each value as the byte string that the client asked for."""
    return encode_binary(vector, type) if binary else to_text(vector, type, time_zone)


def single_row(
    vectors: Sequence[Vector], types: Sequence[SqlType], binary: Sequence[bool], time_zone: str
) -> bytes:
    """The DataRow for a batch of one row, for which arrays cost more than they save."""
    body = len(vectors).to_bytes(2)
    for vector, type, is_binary in zip(vectors, types, binary, strict=True):
        if vector.nulls is not None and vector.nulls[0]:
            body += _NULL_FIELD
            continue
        field = None if is_binary else _plain_number(vector, type)
        if field is None:
            codes, _, offsets, data = _arrays(encode_column(vector, type, is_binary, time_zone))
            field = data[offsets[codes[0]] : offsets[codes[0] + 1]].tobytes()
        body += len(field).to_bytes(4) + field
    return b"D" + (len(body) + 4).to_bytes(4) + body


def _plain_number(vector: Vector, type: SqlType) -> bytes | None:
    """The first value, if it is a number that Python writes as PostgreSQL does."""
    if type.is_integer:
        return b"%d" % vector.values.item(0)
    if type.kind is Kind.DOUBLE and 1e-4 <= abs(number := vector.values.item(0)) < 1e15:
        return repr(number).removesuffix(".0").encode()
    return None


def data_rows(columns: Sequence[Vector], kind: int | None = _DATA_ROW) -> memoryview:
    """A message for each row of some encoded columns; with no `kind`, only their bodies."""
    fields = [_arrays(column) for column in columns]
    cursors = np.full(len(columns[0]), 2 + _MESSAGE_HEAD_BYTES * bool(kind), np.int64)
    for codes, nulls, offsets, _ in fields:
        _add_field_sizes(codes, nulls, offsets, cursors)
    out = np.empty(int(cursors.sum()), np.uint8)
    _write_row_heads(cursors, kind or 0, len(columns), out)
    for field in fields:
        _write_fields(*field, cursors, out)
    return out.data


def copy_rows(lines: Vector) -> memoryview:
    """A CopyData message for each line, with a newline added."""
    codes, _, offsets, data = _arrays(lines)
    out = np.empty(int(np.diff(offsets)[codes].sum()) + 6 * len(codes), np.uint8)
    _write_lines(codes, offsets, data, out)
    return out.data


def _arrays(column: Vector) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    assert column.pool is not None
    nulls = _NO_NULLS if column.nulls is None else column.nulls
    return column.values.astype(np.int32, copy=False), nulls, column.pool.offsets, column.pool.data


@inline
def _put_int32(out: np.ndarray, at: int, value: int) -> None:
    for byte in range(4):
        out[np.uint64(at + byte)] = value >> (24 - 8 * byte)


@kernel
def _add_field_sizes(
    codes: np.ndarray, nulls: np.ndarray, offsets: np.ndarray, sizes: np.ndarray
) -> None:
    for row in range(len(codes)):
        sizes[row] += 4
        if not (len(nulls) and nulls[row]):
            sizes[row] += offsets[codes[row] + 1] - offsets[codes[row]]


@kernel
def _write_row_heads(sizes: np.ndarray, kind: int, field_count: int, out: np.ndarray) -> None:
    """Also replaces each row's size with the place of its first field."""
    at = 0
    for row in range(len(sizes)):
        size = sizes[row]
        body = at
        if kind:
            out[at] = kind
            _put_int32(out, at + 1, size - 1)
            body += _MESSAGE_HEAD_BYTES
        out[body] = field_count >> 8
        out[body + 1] = field_count
        sizes[row] = body + 2
        at += size


@kernel
def _write_fields(
    codes: np.ndarray,
    nulls: np.ndarray,
    offsets: np.ndarray,
    data: np.ndarray,
    cursors: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(codes)):
        at = cursors[row]
        if len(nulls) and nulls[row]:
            _put_int32(out, at, -1)
            cursors[row] = at + 4
        else:
            start = offsets[codes[row]]
            size = offsets[codes[row] + 1] - start
            _put_int32(out, at, size)
            copy_bytes(out, at + 4, data, start, size)
            cursors[row] = at + 4 + size


@kernel
def _write_lines(codes: np.ndarray, offsets: np.ndarray, data: np.ndarray, out: np.ndarray) -> None:
    at = 0
    for row in range(len(codes)):
        start = offsets[codes[row]]
        size = offsets[codes[row] + 1] - start
        out[at] = COPY_DATA
        _put_int32(out, at + 1, size + 5)
        copy_bytes(out, at + 5, data, start, size)
        out[at + 5 + size] = _NEWLINE
        at += size + 6
