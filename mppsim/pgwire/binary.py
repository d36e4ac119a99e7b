"""PostgreSQL's binary forms of values, as vectors whose pools hold bytes and not text."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from mppsim.columns.combine import from_scalars
from mppsim.columns.pool import Pool
from mppsim.columns.strict import apply_to_present
from mppsim.columns.types import TEXT, TIME_KINDS, Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.pgwire.binary_numerics import decode_numerics, encode_numerics
from mppsim.pgwire.fields import fields_at, find_in_runs, require
from mppsim.pgwire.oids import describe_type, parameter_type
from mppsim.plan.definitions import FIRST_USER_OID
from mppsim.values import byte_strings
from mppsim.values.array_text import MOST_DIMENSIONS, Elements
from mppsim.values.arrow import from_arrow
from mppsim.values.formatting import to_text
from mppsim.values.infinity import (
    POSTGRES_EPOCHS,
    finite_part,
    postgres_counts,
    signs_of,
    with_infinities,
)
from mppsim.values.modifiers import check_range, fit
from mppsim.values.parsing import arrays_of, elements_of, from_text
from mppsim.values.text import (
    Spans,
    byte_lengths,
    from_spans,
    from_strings,
    join,
    only_where,
    pool_of,
    regroup,
    spans_of,
    to_strings,
)

_INTERVAL = np.dtype([("microseconds", ">i8"), ("days", ">i4"), ("months", ">i4")])

_ARRAY_HEAD_BYTES = 12
_JSONB_VERSION = "\x01"  # comes before the text


def encode_binary(vector: Vector, type: SqlType) -> Vector:
    if type.is_array:
        return _encode_arrays(vector, type)
    if type.kind in (Kind.BYTEA, Kind.UUID):
        return byte_strings.to_bytes(vector)
    if type.kind is Kind.JSONB:
        return join(_JSONB_VERSION, vector).with_nulls(vector.nulls)
    if type.kind is Kind.NUMERIC:
        return encode_numerics(to_text(vector, type, "UTC"))
    return to_text(vector, type, "UTC") if type.is_text else _encode_fixed_width(vector, type)


def decode_column(fields: Vector, type: SqlType) -> Vector:
    """Undo `encode_binary`, with the checks that text would get."""
    if not len(fields):
        return from_scalars([], type)
    return apply_to_present(partial(_decode, type=type), [fields], type)


def _decode(fields: Vector, type: SqlType) -> Vector:
    if type.is_array:
        return _decode_arrays(fields, type)
    if type.kind is Kind.NUMERIC:
        return from_text(decode_numerics(fields), type, "UTC")
    if type.kind is Kind.BYTEA:
        return byte_strings.bytes_to_bytea(fields)
    if type.kind is Kind.UUID:
        require(byte_lengths(fields) == byte_strings.UUID_BYTES)
        return byte_strings.bytes_to_uuid(fields)
    if not type.is_text:
        return fit(_decode_fixed_width(fields, type), type)
    if type.kind is Kind.JSONB:
        data, starts, stops = spans_of(fields)
        require(starts < stops)
        require(data[starts] == ord(_JSONB_VERSION))
        fields = from_spans(Spans(data, starts + 1, stops))
    return from_text(from_arrow(valid_text(to_strings(fields)), TEXT), type, "UTC")


def valid_text(strings: pa.Array) -> pa.Array:
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        message = 'invalid byte sequence for encoding "UTF8"'
        raise SqlError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message) from None
    return strings


def _decode_fixed_width(fields: Vector, type: SqlType) -> Vector:
    layout = _INTERVAL if type.kind is Kind.INTERVAL else type.dtype.newbyteorder(">")
    require(byte_lengths(fields) == layout.itemsize)
    data = pool_of(fields).take(fields.values).data
    packed = data != 0 if type.kind is Kind.BOOLEAN else data.view(layout)
    if type.kind is Kind.INTERVAL:
        words = [packed[name] for name in ("months", "days", "microseconds")]
        return Vector(np.stack(words, axis=1).astype(np.int64))
    values = packed.astype(type.dtype)
    if type.kind in POSTGRES_EPOCHS:
        limits = np.iinfo(type.dtype)
        signs = signs_of(values == limits.min, values == limits.max)
        # A count so large that the sum wraps around ends up below the range.
        finite = finite_part(Vector(values + POSTGRES_EPOCHS[type.kind]), signs)
        return with_infinities(check_range(finite, type.kind), signs, type.kind)
    return check_range(Vector(values), type.kind) if type.kind in TIME_KINDS else Vector(values)


def _encode_arrays(arrays: Vector, type: SqlType) -> Vector:
    """Each is its dimensions, whether it has a NULL, and its elements' oid; then each dimension's
    length and first subscript; then each element after its length, which is -1 for NULL."""
    elements = elements_of(arrays, type)
    values, counts = elements.values, elements.counts
    is_null = np.zeros(len(values), np.bool_) if values.nulls is None else values.nulls
    fields = byte_fields([])
    if len(values):
        encoded = only_where(~is_null, encode_binary(values, type.element))
        fields = join(_int32s(np.where(is_null, -1, byte_lengths(encoded))), encoded)
    shapes = np.zeros((len(counts), MOST_DIMENSIONS if elements.shapes else 1), np.int64)
    shapes[:, 0] = counts
    for row, shape in elements.shapes.items():
        shapes[row, : len(shape)] = shape
    oid, first = describe_type(type.element)[0], type.kind is not Kind.INT2VECTOR
    head = _int32s((shapes > 0).sum(axis=1), elements.count_where(is_null) > 0, oid)
    dimensions = [only_where(sizes > 0, _int32s(sizes, first)) for sizes in shapes.T]
    return join(head, *dimensions, regroup(fields, elements.firsts)).with_nulls(arrays.nulls)


def _int32s(*columns: np.ndarray | int) -> Vector:
    words = np.stack(np.broadcast_arrays(*columns), axis=1).astype(">i4")
    offsets = np.arange(len(words) + 1) * 4 * len(columns)
    return Vector.of_pool(Pool(offsets, words.view(np.uint8).reshape(-1)), len(words))


def _decode_arrays(fields: Vector, type: SqlType) -> Vector:
    data, begins, ends = spans_of(fields)
    require(ends - begins >= _ARRAY_HEAD_BYTES)
    dimensions, bounds = _int32s_at(data, begins), begins + _ARRAY_HEAD_BYTES
    runs = bounds + 8 * dimensions
    require((dimensions >= 0) & (dimensions <= MOST_DIMENSIONS) & (runs <= ends))
    for oid in np.unique(_int32s_at(data, begins + 8)).tolist():
        _check_element_type(oid, type)
    lengths, lowest = np.ones((2, max(dimensions.max(), 1), len(fields)), np.int64)
    lowest[:] = first = type.kind is not Kind.INT2VECTOR
    for level in range(len(lengths)):
        rows = dimensions > level
        lengths[level, rows] = _int32s_at(data, bounds[rows] + 8 * level)
        lowest[level, rows] = _int32s_at(data, bounds[rows] + 8 * level + 4)
    counts = lengths.prod(axis=0, dtype=np.float64) * (dimensions > 0)  # which cannot overflow
    require((lengths >= 0) & (4 * counts <= ends - runs))
    if (lowest != first)[:, counts > 0].any():
        raise unsupported("an array whose subscripts do not start at 1")
    firsts = np.append(0, np.cumsum(counts.astype(np.int64)))
    starts, sizes = np.empty((2, firsts[-1]), np.int64)
    require(find_in_runs(data, runs, ends, firsts, starts, sizes) and sizes >= -1)
    values = decode_column(from_strings(fields_at(data, starts, sizes)), type.element)
    nested = np.flatnonzero((dimensions > 1) & (counts > 0)).tolist()
    shapes = {row: tuple(lengths[: dimensions[row], row].tolist()) for row in nested}
    return arrays_of(Elements(firsts, values, shapes), type)


def _int32s_at(data: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return data[positions[:, None] + np.arange(4)].view(">i4")[:, 0].astype(np.int64)


def _check_element_type(oid: int, type: SqlType) -> None:
    """The oid of a user's type may be another server's, so any will do."""
    wanted = describe_type(type.element)[0]
    if max(oid, wanted) < FIRST_USER_OID and parameter_type(oid) != parameter_type(wanted):
        raise SqlError(SqlState.DATATYPE_MISMATCH, f"binary data is not of type {type}")


def byte_fields(items: Sequence[bytes | None]) -> Vector:
    """What `decode_column` takes."""
    return from_strings(pa.array(items, pa.large_binary()).view(pa.large_string()))


def _encode_fixed_width(vector: Vector, type: SqlType) -> Vector:
    """The binary forms of booleans, integers, floats and times, as byte strings."""
    if type.kind is Kind.INTERVAL:
        packed = np.empty(len(vector), _INTERVAL)
        packed["months"], packed["days"], packed["microseconds"] = vector.values.T
    else:
        values = postgres_counts(vector, type) if type.kind in POSTGRES_EPOCHS else vector.values
        packed = values.astype(type.dtype.newbyteorder(">"))
    offsets = np.arange(len(vector) + 1) * packed.itemsize
    return Vector.of_pool(Pool(offsets, packed.view(np.uint8)), len(vector), vector.nulls)
