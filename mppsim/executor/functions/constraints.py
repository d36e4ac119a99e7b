"""The functions behind domains and hash partitions.

A dump loads rows straight into hash partitions, so they must be chosen by PostgreSQL's own hash:
Bob Jenkins's lookup3 with a 64-bit result, of each value's stored bytes.
"""

import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from mppsim.columns.combine import to_scalars
from mppsim.columns.strict import row_count, spread
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.functions.site import Implementation, Site, words
from mppsim.kernels.jit import inline, kernel
from mppsim.values.infinity import POSTGRES_EPOCHS, postgres_counts
from mppsim.values.text import Spans, first_string, spans_of

_SEED = 0x7A5B22367996DCFD
_COMBINING_OFFSET = np.uint64(0x49A0F4DD15E5A8E3)
_LOW_HALF = 0xFFFFFFFF


def remainders(keys: Sequence[Vector], types: Sequence[SqlType], modulus: int) -> np.ndarray:
    combined = np.zeros(len(keys[0]), np.uint64)
    for key, type in zip(keys, types, strict=True):
        mixed = _hashes(key, type) + _COMBINING_OFFSET + (combined << 54) + (combined >> 7)
        combined ^= mixed if key.nulls is None else np.where(key.nulls, np.uint64(0), mixed)
    return (combined % np.uint64(modulus)).astype(np.int64)


def _hashes(key: Vector, type: SqlType) -> np.ndarray:
    if type.kind is Kind.NUMERIC:
        return _numeric_hashes([Decimal(str(value or 0)) for value in to_scalars(key, type)])
    if type.kind is Kind.UUID:
        texts = (str(value or "") for value in to_scalars(key, type))
        return _of_bytes([bytes.fromhex(text.replace("-", "")) for text in texts])
    if type.is_text:
        return _of_spans(spans_of(key))
    if type.kind in POSTGRES_EPOCHS:
        key = Vector(postgres_counts(key, type))
    values = words(key)
    high = values >> 32
    folded = (values ^ np.where(values < 0, ~high, high)).astype("<u4")  # as wide types agree
    starts = 4 * np.arange(len(folded))
    return _of_spans(Spans(folded.view(np.uint8), starts, starts + 4))


def _numeric_hashes(numbers: Sequence[Decimal]) -> np.ndarray:
    """The hash of the digits in base 10,000, without outer zeros, and the first one's weight."""
    packed, weights = [], []
    for number in numbers:
        weight = number.adjusted() // 4
        digits = "0" * (3 - number.adjusted() % 4) + "".join(map(str, number.as_tuple().digits))
        digits = digits.rstrip("0")
        groups = [int(digits[at : at + 4].ljust(4, "0")) for at in range(0, len(digits), 4)]
        packed.append(struct.pack(f"<{len(groups)}h", *groups))
        weights.append(weight)
    hashes = _of_bytes(packed) ^ np.array(weights).view(np.uint64)
    return np.where([not number for number in numbers], np.uint64(_SEED - 1), hashes)


def _of_bytes(values: Sequence[bytes]) -> np.ndarray:
    offsets = np.cumsum([0, *map(len, values)])
    data = np.frombuffer(bytearray().join(values), np.uint8)
    return _of_spans(Spans(data, offsets[:-1], offsets[1:]))


def _of_spans(spans: Spans) -> np.ndarray:
    hashes = np.empty(len(spans.starts), np.int64)
    _lookup3(spans.data, spans.starts.astype(np.int64), spans.stops.astype(np.int64), hashes)
    return hashes.view(np.uint64)


@inline
def _rotated(word: int, bits: int) -> int:
    word &= _LOW_HALF
    return (word << bits) | (word >> (32 - bits))


@inline
def _word(data: np.ndarray, start: int, stop: int) -> int:
    word: Any = 0
    for at in range(start, min(start + 4, stop)):
        word |= np.int64(data[at]) << (8 * (at - start))
    return word


@kernel
def _lookup3(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, hashes: np.ndarray) -> None:
    """Only the low 32 bits of a, b and c count. Each round turns the three by one place."""
    for row in range(len(starts)):
        at, stop = starts[row], stops[row]
        c = 0x9E3779B9 + 3923095 + stop - at
        a, b = c + (_SEED >> 32), c + (_SEED & _LOW_HALF)
        while True:
            for bits in (4, 6, 8, 16, 19, 4):
                a, b, c = b, c + b, (a - c) ^ _rotated(c, bits)
            a += _word(data, at, stop)
            b += _word(data, at + 4, stop)
            if stop - at < 12:
                break
            c += _word(data, at + 8, stop)
            at += 12
        c += _word(data, at + 8, stop) << 8
        for bits in (14, 11, 25, 16, 4, 14, 24):
            a, b, c = b, (c ^ b) - _rotated(b, bits), a
        hashes[row] = (a << 32) | (b & _LOW_HALF)


def _partition_remainder(site: Site, modulus: Vector, *keys: Vector) -> Vector:
    types, count = [arg.type for arg in site.call.args[1:]], row_count(*keys)
    return Vector(remainders([spread(key, count) for key in keys], types, int(modulus.values[0])))


def _unless_violated(site: Site, violated: Vector, state: Vector, message: Vector) -> Vector:
    if violated.values.any():
        raise SqlError(SqlState(first_string(state)), first_string(message))
    return Vector(~violated.values)


FUNCTIONS: dict[str, Implementation] = {
    "partition_remainder": _partition_remainder,
    "unless_violated": _unless_violated,
}
