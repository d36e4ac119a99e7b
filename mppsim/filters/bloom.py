"""Bloom filters: Anser's flat one, and a blocked one that costs one memory access per row."""

import math
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np

from mppsim.columns.dense_set import count_bits
from mppsim.columns.hashing import mix
from mppsim.filters.base import Census, Filter, Shape
from mppsim.kernels.intrinsics import prefetch
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.machine import CACHE_BYTES

MAX_HASHES = 16

_SEED = np.uint64(0x13198A2E03707344)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_ONE, _SIX, _HALF, _LAST_BIT = np.uint64(1), np.uint64(6), np.uint64(32), np.uint64(63)
_PATTERNS = 1024  # 8 kB; each also comes in 64 rotations
_LAST_PATTERN = np.uint64(_PATTERNS - 1)

# In larger filters a key's block is prefetched some rows before it is needed.
_PREFETCH_FROM_BYTES = CACHE_BYTES // 2
_BLOCKS_AHEAD = 32
_KEYS_AHEAD = 512  # the hardware's own prefetching stops at each page of a mapped file


def expected_density(shape: Shape, keys: float) -> float:
    """The share of a filter's bits that so many distinct keys set."""
    return -math.expm1(-max(shape.hashes, 1) * keys / (8 * max(shape.size, 1)))


def expected_false_positives(shape: Shape, keys: float) -> float:
    """The share of absent keys that pass a bloom filter of so many distinct keys."""
    bits, hashes = 8 * shape.size, shape.hashes
    if shape.kind == FlatBloom.kind:
        return expected_density(shape, keys) ** hashes
    # A word holds a Poisson number of keys, and the fuller words let most through.
    mean = min(64 * keys / bits, 500)
    chance, rate = math.exp(-mean), 0.0
    for held in range(1, int(2 * mean) + 30):
        chance *= mean / held
        rate += chance * (1 - (1 - hashes / 64) ** held) ** hashes
    return rate


class Bloom(Filter):
    def is_sound(self) -> bool:
        return len(self.data) > 0 and 1 <= self.shape.hashes <= MAX_HASHES

    def density(self) -> float:
        return float(count_bits(self.data) / (8 * self.shape.size))

    def false_positive_rate(self) -> float:
        return self.density() ** self.shape.hashes


class FlatBloom(Bloom):
    """PostgreSQL's layout: a key's bits lie anywhere in the filter, whose size is a power of 2."""

    kind = "flat_bloom"

    def is_sound(self) -> bool:
        return super().is_sound() and self.shape.size.bit_count() == 1

    def add(self, words: np.ndarray) -> None:
        _add_flat(self.data, self.shape.hashes, words)

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        passes = np.empty(len(words), np.bool_)
        _test_flat(self.data, self.shape.hashes, words, passes)
        return passes


class BlockedBloom(Bloom):
    """A key's bits all lie in one 64-bit block, and come from a table of precomputed patterns."""

    kind = "blocked_bloom"

    def add(self, words: np.ndarray) -> None:
        _add_blocked(self.data, _patterns(self.shape.hashes), words)

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        passes = np.empty(len(words), np.bool_)
        _test_blocked(self.data, _patterns(self.shape.hashes), words, passes)
        return passes


class PartitionedBloom(Bloom):
    """Each segment's blocked bloom filter, end to end, after a table of where each starts."""

    kind = "partitioned_bloom"

    @classmethod
    def join(cls, parts: Sequence[Filter]) -> Filter:
        starts = np.cumsum([len(parts) + 1, *(len(part.data) for part in parts)], dtype=np.uint64)
        data = np.concatenate([starts, *(part.data for part in parts)])
        census = reduce(Census.plus, [part.shape.census for part in parts])
        return cls(Shape(cls.kind, census, data.nbytes, parts[0].shape.hashes, len(parts)), data)

    def is_sound(self) -> bool:
        starts = self.data[: self.shape.parts + 1]
        if not super().is_sound() or not 0 < self.shape.parts < len(self.data):
            return False
        return bool((starts[1:] > starts[:-1]).all() and starts[-1] == len(self.data))

    def may_contain_placed(self, words: np.ndarray, segments: np.ndarray) -> np.ndarray:
        passes = np.empty(len(words), np.bool_)
        _test_partitioned(self.data, _patterns(self.shape.hashes), words, segments, passes)
        return passes


@cache
def _patterns(hashes: int) -> np.ndarray:
    patterns = np.zeros(_PATTERNS, np.uint64)
    _draw_patterns(hashes, patterns)
    return patterns


@kernel
def _draw_patterns(hashes: int, patterns: np.ndarray) -> None:
    draws = 0
    for i in range(len(patterns)):
        bits = 0
        while bits < hashes:
            draws += 1
            bit = _ONE << (mix(draws, _SEED) & _LAST_BIT)
            bits += (patterns[i] & bit) == 0
            patterns[i] |= bit


@inline
def _hash(word: int) -> np.uint64:
    """Cheaper than `mix`, since probing is bound by instructions. Only the high bits are good."""
    bits = np.uint64(np.int64(word))
    return (bits ^ (bits >> np.uint64(29))) * _GOLDEN_RATIO


@inline
def _block(word: int, blocks: int) -> np.uint64:
    return ((_hash(word) >> _HALF) * np.uint64(np.uint32(blocks))) >> _HALF


@inline
def _block_in_part(bits: np.ndarray, word: int, segment: int) -> np.uint64:
    start = bits[np.uint64(segment)]
    return start + _block(word, bits[np.uint64(segment) + _ONE] - start)


@inline
def _key_bits(patterns: np.ndarray, word: int) -> np.uint64:
    # Hashed only once, consecutive keys would share patterns.
    choice = _hash(_hash(word)) >> np.uint64(48)
    pattern = patterns[(choice >> _SIX) & _LAST_PATTERN]
    return (pattern >> (choice & _LAST_BIT)) | (pattern << (-choice & _LAST_BIT))


@inline
def _rows_to_prefetch(bits: np.ndarray, words: np.ndarray) -> int:
    return max(len(words) - _BLOCKS_AHEAD, 0) if 8 * len(bits) > _PREFETCH_FROM_BYTES else 0


@kernel
def _add_blocked(bits: np.ndarray, patterns: np.ndarray, words: np.ndarray) -> None:
    prefetching = _rows_to_prefetch(bits, words)
    for i in range(len(words)):
        if i < prefetching:
            prefetch(bits, _block(words[np.uint64(i + _BLOCKS_AHEAD)], len(bits)))
        bits[_block(words[i], len(bits))] |= _key_bits(patterns, words[i])


@inline
def _has_key(bits: np.ndarray, patterns: np.ndarray, word: int) -> bool:
    return (_key_bits(patterns, word) & ~bits[_block(word, len(bits))]) == 0


@kernel
def _test_blocked(
    bits: np.ndarray, patterns: np.ndarray, words: np.ndarray, passes: np.ndarray
) -> None:
    is_large = _rows_to_prefetch(bits, words) > 0
    groups = max(len(words) - _BLOCKS_AHEAD, 0) // 8
    for group in range(groups):  # unrolled by eight, which is a fifth faster
        prefetch(words, 8 * group + _KEYS_AHEAD)
        for step in range(8):
            i = np.uint64(8 * group + step)
            if is_large:
                prefetch(bits, _block(words[i + np.uint64(_BLOCKS_AHEAD)], len(bits)))
            passes[i] = _has_key(bits, patterns, words[i])
    for rest in range(8 * groups, len(words)):
        passes[rest] = _has_key(bits, patterns, words[rest])


@kernel
def _test_partitioned(
    bits: np.ndarray,
    patterns: np.ndarray,
    words: np.ndarray,
    segments: np.ndarray,
    passes: np.ndarray,
) -> None:
    prefetching = _rows_to_prefetch(bits, words)
    for i in range(len(words)):
        if i < prefetching:
            ahead = np.uint64(i + _BLOCKS_AHEAD)
            prefetch(bits, _block_in_part(bits, words[ahead], segments[ahead]))
        found = bits[_block_in_part(bits, words[i], segments[i])]
        passes[i] = (_key_bits(patterns, words[i]) & ~found) == 0


@kernel
def _add_flat(bits: np.ndarray, hashes: int, words: np.ndarray) -> None:
    last = np.uint64(64 * len(bits) - 1)
    for i in range(len(words)):
        at = mix(_hash(words[i]), _SEED)
        stride = at >> _HALF
        for probe in range(hashes):
            bits[(at & last) >> _SIX] |= _ONE << (at & _LAST_BIT)
            at += stride
            stride += np.uint64(probe + 1)  # enhanced double hashing, as in bloomfilter.c


@kernel
def _test_flat(bits: np.ndarray, hashes: int, words: np.ndarray, passes: np.ndarray) -> None:
    last = np.uint64(64 * len(bits) - 1)
    for i in range(len(words)):
        at = mix(_hash(words[i]), _SEED)
        stride = at >> _HALF
        probe = 0
        while probe < hashes and (bits[(at & last) >> _SIX] >> (at & _LAST_BIT)) & _ONE:
            probe += 1
            at += stride
            stride += np.uint64(probe)
        passes[i] = probe == hashes
