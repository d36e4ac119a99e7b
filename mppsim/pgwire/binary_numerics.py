"""Numerics between their text, which shows each one's scale, and their binary form.

That is four 16-bit words (digit count, weight, sign, scale), then the digits in base 10,000. The
weight is the power of 10,000 that the first digit stands for.
"""

import numpy as np

from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector
from mppsim.errors import unsupported
from mppsim.kernels.jit import inline, kernel
from mppsim.pgwire.fields import require
from mppsim.values.text import pool_of, reserve

_HEAD_WORDS = 4
_NEGATIVE = 0x4000
_LARGEST_SCALE = 0x3FFF
_MINUS, _POINT, _ZERO = b"-.0"


def decode_numerics(fields: Vector) -> Vector:
    pool = pool_of(fields).take(fields.values)
    sizes = np.diff(pool.offsets)
    require((sizes >= 2 * _HEAD_WORDS) & (sizes % 2 == 0))
    words, heads = pool.data.view(">u2").astype(np.uint16), pool.offsets[:-1] // 2
    counts, signs, scales = (words[heads + at].astype(np.int64) for at in (0, 2, 3))
    require(sizes == 2 * (_HEAD_WORDS + counts))
    if (signs & ~_NEGATIVE).any():
        raise unsupported("a numeric that is NaN or infinite")
    require(scales <= _LARGEST_SCALE)
    weights = words[heads + 1].view(np.int16).astype(np.int64)
    reserve(room := 4 * np.maximum(weights, 0) + scales + len("-9999."))
    offsets, data = np.zeros(len(heads) + 1, np.int64), np.empty(room.sum(), np.uint8)
    require(_spell_numerics(words, heads, offsets, data))
    return Vector.of_pool(Pool(offsets, data[: offsets[-1]]), len(heads))


@kernel
def _spell_numerics(
    words: np.ndarray, heads: np.ndarray, offsets: np.ndarray, data: np.ndarray
) -> bool:
    """False if a digit is too large."""
    end = 0
    for row, head in enumerate(heads):
        count, weight = np.int64(words[head]), int(np.int64(np.int16(words[head + 1])))
        scale = int(np.int64(words[head + 3]))
        data[end] = _MINUS
        first = end = end + (words[head + 2] == _NEGATIVE)
        for group in range(max(weight, 0), -((scale + 3) // 4) - 1, -1):
            at = weight - group
            value = np.int64(words[head + _HEAD_WORDS + at]) if 0 <= at < count else 0
            if value > 9999:
                return False
            for power in range(4 * group + 3, max(4 * group, -scale) - 1, -1):
                digit, value = value // 1000, value % 1000 * 10
                if power == -1:
                    data[end] = _POINT
                    end += 1
                data[end] = _ZERO + digit
                end += digit > 0 or power <= 0 or end > first
        offsets[row + 1] = end
    return True


def encode_numerics(text: Vector) -> Vector:
    pool = pool_of(text)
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
    first = end = head + _HEAD_WORDS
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
