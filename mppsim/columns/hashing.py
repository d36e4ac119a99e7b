"""Which values are equal as keys, and which segment each key belongs to.

Every value has a *word*: equal values have equal words, whatever their width, scale or pool. An
integer or a time is its own word; other words are hashes, so equal words prove nothing for them.
Placement, hash tables and filters each mix the word with a seed of their own.

Stored rows were placed by these functions: changing one changes the data directory's format.
"""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.numeric import numeric_words
from mppsim.columns.pool import Pool
from mppsim.columns.rows import first_rows
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.kernels.intrinsics import load_word
from mppsim.kernels.jit import inline, kernel

NULL_WORD = np.int64(-0x5A17C0DE5EED1E55)
_PLACEMENT_SEED = np.uint64(0x243F6A8885A308D3)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_MICROSECONDS_PER_DAY = 86_400_000_000
_ZERO, _NINE, _POINT, _MINUS, _QUOTE, _BACKSLASH = b'09.-"\\'


@inline
def mix(word: int, seed: np.uint64) -> np.uint64:
    """64 well-spread bits; different words give different bits (SplitMix64's multipliers)."""
    bits = (np.uint64(np.int64(word)) ^ seed) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(32))


@inline
def segment_of(word: int, segments: int) -> np.uint64:
    return ((mix(word, _PLACEMENT_SEED) >> np.uint64(32)) * np.uint64(segments)) >> np.uint64(32)


def value_words(vector: Vector, type: SqlType) -> np.ndarray:
    """Each value's word, as signed integers of any width. Words under NULLs mean nothing."""
    values = vector.values
    if type.is_ordinal:
        return values
    if vector.pool is not None:
        return _text_words(one_spelling(vector, type))
    if type.kind is Kind.NUMERIC:
        return numeric_words(vector)
    if type.kind is Kind.BOOLEAN:
        return values.view(np.int8)
    if type.kind is Kind.INTERVAL:
        return (values[:, 0] * 30 + values[:, 1]) * _MICROSECONDS_PER_DAY + values[:, 2]
    floats = values.astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    floats[np.isnan(floats)] = np.nan
    return floats.view(np.int64)


def one_spelling(vector: Vector, type: SqlType) -> Vector:
    """Text in which equal values are equal strings: without the zeros that end a number's
    fraction, and without the sign of a float's zero."""
    if not type.has_many_spellings:
        return vector
    assert vector.pool is not None
    pool = vector.pool.take(vector.values)  # a copy, which the kernel shortens in place
    _respell_numbers(pool.offsets, pool.data)
    return Vector.of_pool(pool, len(vector), vector.nulls)


def key_words(vectors: Sequence[Vector], types: Sequence[SqlType]) -> np.ndarray:
    """One word a row for a key of one or more columns, in which NULL equals NULL."""
    combined = None
    for vector, type in zip(vectors, types, strict=True):
        words = value_words(vector, type)
        if vector.nulls is not None:
            words = np.where(vector.nulls, NULL_WORD, words)
        if combined is None:
            combined = words
        else:
            earlier, combined = combined, np.empty(len(words), np.int64)
            _combine_words(earlier.astype(np.int64, copy=False), words, combined)
    assert combined is not None
    return combined


def place(words: np.ndarray, segments: int) -> np.ndarray:
    """The segment of each key word."""
    targets = np.empty(len(words), np.uint8)
    _place(words, segments, targets)
    return targets


def _text_words(text: Vector) -> np.ndarray:
    pool, codes = text.pool, text.values
    assert pool is not None
    if not pool.distinct and len(pool) >= len(codes):
        return _hash_strings(pool, codes.astype(np.int32, copy=False))
    if "words" not in pool.memo:
        pool.memo["words"] = _hash_strings(pool, first_rows(len(pool)).view(np.int32))
    return pool.memo["words"].take(codes)


def _hash_strings(pool: Pool, codes: np.ndarray) -> np.ndarray:
    words = np.empty(len(codes), np.int64)
    _string_words(pool.offsets, pool.data, codes, words)
    return words


@kernel
def _string_words(
    offsets: np.ndarray, data: np.ndarray, codes: np.ndarray, words: np.ndarray
) -> None:
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        at, stop = offsets[code], offsets[code + np.uint64(1)]
        state = np.uint64(stop - at) * _ODD
        while stop - at > 8:
            state = mix(load_word(data, at), state)
            at += 8
        tail = np.uint64(0)
        if at < stop and at + 8 <= len(data):
            tail = load_word(data, at) & (~np.uint64(0) >> np.uint64(64 - 8 * (stop - at)))
        else:
            for byte in range(stop - at):
                tail |= np.uint64(data[at + byte]) << np.uint64(8 * byte)
        words[i] = mix(tail, state)


@kernel
def _respell_numbers(offsets: np.ndarray, data: np.ndarray) -> None:
    size = start = 0
    for row in range(len(offsets) - 1):
        first, is_quoted, is_escaped, in_fraction = size, False, False, False
        for at in range(start, offsets[row + 1] + 1):
            is_end = at == offsets[row + 1]
            byte = np.uint8(0) if is_end else data[np.uint64(at)]
            if not (is_quoted or _ZERO <= byte <= _NINE):
                while in_fraction and data[size - 1] == _ZERO:
                    size -= 1
                size -= in_fraction and data[size - 1] == _POINT
                in_fraction = byte == _POINT
                is_zero = size - first > 1 and data[size - 1] == _ZERO and not in_fraction
                if is_zero and data[size - 2] == _MINUS:
                    data[size - 2] = _ZERO
                    size -= 1
            is_quoted ^= byte == _QUOTE and not is_escaped
            is_escaped = byte == _BACKSLASH and not is_escaped
            if not is_end:
                data[np.uint64(size)] = byte
                size += 1
        start, offsets[row + 1] = offsets[row + 1], size


@kernel
def _combine_words(earlier: np.ndarray, words: np.ndarray, combined: np.ndarray) -> None:
    for i in range(len(words)):
        combined[i] = mix(earlier[i], _ODD) + np.uint64(np.int64(words[i]))


@kernel
def _place(words: np.ndarray, segments: int, targets: np.ndarray) -> None:
    for i in range(len(words)):
        targets[i] = segment_of(words[i], segments)
