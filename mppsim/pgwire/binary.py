"""PostgreSQL's binary forms of values that are not text, whose binary form is the text itself."""

import struct
from decimal import Decimal

import numpy as np

from mppsim.columns.pool import Pool
from mppsim.columns.types import Kind, Scalar, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import unsupported
from mppsim.kernels.jit import inline, kernel

# PostgreSQL counts from 2000, and vectors from 1970.
_EPOCH_DAYS = 10_957
_EPOCHS = {Kind.DATE: _EPOCH_DAYS} | dict.fromkeys(
    (Kind.TIMESTAMP, Kind.TIMESTAMPTZ), _EPOCH_DAYS * 86_400_000_000
)
_INTERVAL = np.dtype([("microseconds", ">i8"), ("days", ">i4"), ("months", ">i4")])

# A numeric is four 16-bit words (digit count, weight, sign, scale), then its base-10000 digits.
_NUMERIC_HEAD = struct.Struct("!HhHH")
_NEGATIVE = 0x4000
_MINUS, _POINT, _ZERO = b"-.0"


def decode_binary(data: bytes, type: SqlType) -> Scalar:
    """Raises ValueError or struct.error if `data` is no value of the type."""
    if type.kind is Kind.NUMERIC:
        return _decode_numeric(data)
    if type.kind is Kind.INTERVAL:
        microseconds, days, months = np.frombuffer(data, _INTERVAL).item()
        return months, days, microseconds
    value = np.frombuffer(data, type.dtype.newbyteorder(">")).item()
    if type.kind not in _EPOCHS:
        return value
    limits = np.iinfo(type.dtype)
    if not limits.min < value < limits.max - _EPOCHS[type.kind]:
        raise unsupported(f"an infinite {type}")
    return value + _EPOCHS[type.kind]


def _decode_numeric(data: bytes) -> str:
    count, weight, sign, scale = _NUMERIC_HEAD.unpack_from(data)
    if sign not in (0, _NEGATIVE):
        raise unsupported("a numeric that is NaN or infinite")
    groups = struct.unpack(f"!{count}H", data[_NUMERIC_HEAD.size :])
    if any(group > 9999 for group in groups):
        raise ValueError("invalid digit")
    digits = "".join(f"{group:04}" for group in groups) or "0"
    number = Decimal(f"{'-' if sign else ''}{digits}e{4 * (weight + 1 - count)}")
    return f"{number:.{scale}f}"


def encode_fixed_width(vector: Vector, type: SqlType) -> Vector:
    """The binary forms of booleans, integers, floats and times, as byte strings."""
    if type.kind is Kind.INTERVAL:
        packed = np.empty(len(vector), _INTERVAL)
        packed["months"], packed["days"], packed["microseconds"] = vector.values.T
    else:
        values = vector.values.astype(type.dtype, copy=False)
        if type.kind in _EPOCHS:
            values = values - _EPOCHS[type.kind]
        packed = values.astype(type.dtype.newbyteorder(">"))
    offsets = np.arange(len(vector) + 1) * packed.itemsize
    return Vector.of_pool(Pool(offsets, packed.view(np.uint8)), len(vector), vector.nulls)


def encode_numerics(text: Vector) -> Vector:
    """The binary forms of numerics, from their text, which shows each one's scale."""
    pool = text.pool
    assert pool is not None
    offsets = np.empty(len(pool) + 1, np.int64)
    # Each has a head, a word for every four digits, and a partial word at either end.
    words = np.empty(6 * len(pool) + len(pool.data) // 4, np.uint16)
    _pack_numerics(pool.offsets, pool.data, offsets, words)
    return Vector(text.values, text.nulls, 0, Pool(offsets, words.astype(">u2").view(np.uint8)))


@kernel
def _pack_numerics(
    offsets: np.ndarray, data: np.ndarray, new_offsets: np.ndarray, words: np.ndarray
) -> None:
    end = 0
    new_offsets[0] = 0
    for i in range(len(offsets) - 1):
        end = _pack_numeric(data, offsets[i], offsets[i + 1], words, end)
        new_offsets[i + 1] = 2 * end


@inline
def _pack_numeric(data: np.ndarray, start: int, stop: int, words: np.ndarray, head: int) -> int:
    negative = start < stop and data[start] == _MINUS
    start += negative
    point = start
    while point < stop and data[point] != _POINT:
        point += 1
    scale = max(stop - point - 1, 0)
    weight = (point - start + 3) // 4 - 1
    first = end = head + 4
    for group in range(-weight - 1, (scale + 3) // 4):
        value = np.int64(0)
        left = point + 4 * group + (group >= 0)
        for at in range(left, left + 4):
            value = value * 10 + (np.int64(data[at]) - _ZERO if start <= at < stop else 0)
        if value == 0 and end == first:
            weight -= 1
        else:
            words[end] = value
            end += 1
    while end > first and words[end - 1] == 0:
        end -= 1
    words[head] = end - first
    words[head + 1] = weight if end > first else 0
    words[head + 2] = _NEGATIVE if negative else 0
    words[head + 3] = scale
    return end
