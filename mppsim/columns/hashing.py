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
_MICROSECONDS_A_DAY = 86_400_000_000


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
        return _text_words(vector.pool, values)
    if type.kind is Kind.NUMERIC:
        return numeric_words(vector)
    if type.kind is Kind.BOOLEAN:
        return values.view(np.int8)
    if type.kind is Kind.INTERVAL:
        return (values[:, 0] * 30 + values[:, 1]) * _MICROSECONDS_A_DAY + values[:, 2]
    floats = values.astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    floats[np.isnan(floats)] = np.nan
    return floats.view(np.int64)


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


def _text_words(pool: Pool, codes: np.ndarray) -> np.ndarray:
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
def _combine_words(earlier: np.ndarray, words: np.ndarray, combined: np.ndarray) -> None:
    for i in range(len(words)):
        combined[i] = mix(earlier[i], _ODD) + np.uint64(np.int64(words[i]))


@kernel
def _place(words: np.ndarray, segments: int, targets: np.ndarray) -> None:
    for i in range(len(words)):
        targets[i] = segment_of(words[i], segments)
