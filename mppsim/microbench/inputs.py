"""Seeded keys and bitsets."""

from collections.abc import Iterator

import numpy as np

from mppsim.columns.hashing import mix
from mppsim.columns.rows import BATCH_ROWS
from mppsim.filters.base import WORD_BYTES, Census, Filter, Shape
from mppsim.filters.bloom import BlockedBloom
from mppsim.kernels.jit import kernel

_SEED = np.uint64(0x452821E638D01377)
_DIGITS = 24  # binary places of a density


def random_keys(start: int, stop: int) -> Iterator[np.ndarray]:
    """A stretch, in batches, of an endless sequence of random words that all differ."""
    for first in range(start, stop, BATCH_ROWS):
        words = np.empty(min(BATCH_ROWS, stop - first), np.int64)
        _draw_keys(first, words)
        yield words


def random_bitset(size: int, density: float) -> Filter:
    """A filter of `size` bytes, each of whose bits is set with the chance `density`."""
    data = np.empty(size // WORD_BYTES, np.uint64)
    _draw_bits(round(density * 2**_DIGITS), data)
    return BlockedBloom(Shape(BlockedBloom.kind, Census(0), size, hashes=1), data)


@kernel
def _draw_keys(first: int, words: np.ndarray) -> None:
    for i in range(len(words)):
        words[i] = mix(first + i, _SEED)


@kernel
def _draw_bits(chance: int, data: np.ndarray) -> None:
    """Each binary digit of the chance, from the last, halves a bit's odds of being 0 or 1."""
    for i in range(len(data)):
        word = np.uint64(0)
        for digit in range(_DIGITS):
            coins = mix(mix(_DIGITS * i + digit, _SEED), _SEED)
            word = word | coins if (chance >> digit) & 1 else word & coins
        data[i] = ~np.uint64(0) if chance >> _DIGITS else word
