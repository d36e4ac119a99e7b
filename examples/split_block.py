"""A filter kind whose parts are ORed: Parquet's split-block bloom filter, with 64-bit words.

A key picks a cache line, and sets one bit in each of `hash_count` of its eight words.
"""

import numpy as np

from mppsim.plugins import BitsetKind


def places(bits, hashes, hash_count):
    line = (hashes >> 32) * (len(bits) // 8) >> 32
    draws = hashes * 0x9E3779B97F4A7C15
    for step in range(min(hash_count, 8)):
        word = 8 * line + ((hashes + step) & 7)
        yield word, 1 << ((draws >> (58 - 6 * step)) & 63)


class SplitBlock(BitsetKind):
    name = "split_block"

    def add(self, bits, hashes, hash_count):
        for word, bit in places(bits, hashes, hash_count):
            np.bitwise_or.at(bits, word, bit)  # bits[word] |= bit would lose repeated words

    def may_contain(self, bits, hashes, hash_count):
        found = [bits[word] & bit for word, bit in places(bits, hashes, hash_count)]
        return np.all(found, axis=0)
