"""Compressed text: two bytes for each word, which any row can be spelled out from alone."""

from typing import ClassVar

import msgspec
import numpy as np

from mppsim.columns.effort import spend
from mppsim.columns.pool import SHORT_STRING, Pool
from mppsim.columns.rows import Rows
from mppsim.columns.vector import Vector
from mppsim.kernels.intrinsics import copy_bytes, count_ones, load_word, prefetch
from mppsim.kernels.jit import inline, kernel
from mppsim.storage.arrays import Plain, packed_or_plain
from mppsim.storage.bit_packing import Packed

# An entry of the vocabulary is a word's bytes, padded, with their number in the last.
_ENTRY_BYTES = 16
_LONGEST_WORD = _ENTRY_BYTES - 1
_MOST_WORDS = 2**16
_SLOT_BITS = 17  # of the hash table that finds a word's code while compressing

# Plain text is read in place, so the codes and vocabulary may take at most this share of its bytes.
_MOST_SHARE = 0.6
# Shorter strings are mostly names and keys, which are compared often and have few words.
_SHORTEST_MEAN = 20
# Compressing is given up once it is this far over its share.
_SLACK_BYTES = 1 << 16

_CODES_PER_COPY = 16  # a copy of a fixed size needs no call and no branch
_ROWS_AHEAD = 16


class Words(msgspec.Struct, tag="words"):
    """Row i is the words `codes[offsets[i]:offsets[i + 1]]`. Codes below 256 are single bytes."""

    vocabulary: np.ndarray
    codes: np.ndarray
    offsets: Plain | Packed
    longest: int  # the bytes of the longest string
    nulls: Packed | None

    width: ClassVar[int] = 1

    @classmethod
    def of(cls, pool: Pool, nulls: Packed | None) -> "Words | None":
        """The pool's strings, one for each row, or None if they do not compress well."""
        room = int(pool.nbytes * _MOST_SHARE)
        if pool.nbytes < _SHORTEST_MEAN * len(pool) or not 256 * _ENTRY_BYTES < room < 2**31:
            return None
        entries = np.zeros((_MOST_WORDS, _ENTRY_BYTES), np.uint8)
        entries[:256, 0], entries[:256, -1] = np.arange(256), 1
        codes = np.empty((room + _SLACK_BYTES) // 2 + _ENTRY_BYTES, np.uint16)
        offsets = np.zeros(len(pool) + 1, np.int32)
        padded = np.concatenate((pool.data, np.zeros(2 * _ENTRY_BYTES, np.uint8)))
        slots = np.zeros(1 << _SLOT_BITS, np.uint16)
        words = _compress(pool.offsets, padded, entries.view(np.uint64), slots, codes, offsets)
        used = int(offsets[-1])
        if not words or 2 * used + words * _ENTRY_BYTES > room:
            return None
        vocabulary = entries[:words].reshape(-1)
        return cls(vocabulary, codes[:used], packed_or_plain(offsets, 0, used), pool.longest, nulls)

    def take(self, rows: Rows | slice) -> Vector:
        nulls = self.nulls.take(rows) if self.nulls else None
        if isinstance(rows, slice):
            offsets = self.offsets.take(slice(rows.start, rows.stop + 1))
            codes = self.codes[offsets[0] : offsets[-1]]
            return Vector.of_pool(self._spell(codes, offsets), len(offsets) - 1, nulls)
        if self.longest <= SHORT_STRING:
            return Vector.of_pool(self._strings_at(rows), len(rows), nulls)
        # A join can repeat a row, and must not get a copy of a long string each time.
        distinct, codes = np.unique(rows, return_inverse=True)
        return Vector(codes.astype(np.int32), nulls, 0, self._strings_at(distinct))

    def _strings_at(self, rows: Rows) -> Pool:
        starts, stops = self.offsets.take(rows), self.offsets.take(rows + np.uint32(1))
        offsets = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(stops - starts, out=offsets[1:])
        codes = np.empty(offsets[-1] + _CODES_PER_COPY, np.uint16)
        _gather_codes(self.codes, starts, offsets, codes)
        return self._spell(codes[: offsets[-1]], offsets)

    def _spell(self, codes: np.ndarray, offsets: np.ndarray) -> Pool:
        """`offsets` are of the rows' codes, counted from the first of them."""
        most = min(_LONGEST_WORD * len(codes), self.longest * (len(offsets) - 1))
        ends, data = np.empty(len(codes) + 1, np.int64), np.empty(most + _ENTRY_BYTES, np.uint8)
        size = _spell(self.vocabulary, codes, ends, data)
        spend(size)
        return Pool(ends.take(offsets - offsets[0]), data[:size])


@inline
def _bytes_before_break(eight: np.uint64) -> np.int64:
    """How many bytes come before the first that is below "0": a space, or most punctuation."""
    flags = (eight - np.uint64(0x3030303030303030)) & ~eight & np.uint64(0x8080808080808080)
    return np.int64(count_ones(~flags & (flags - np.uint64(1))) >> np.uint64(3))


@inline
def _first_bytes(eight: np.uint64, count: int) -> np.uint64:
    half = np.uint64(4 * min(max(count, 0), 8))  # a shift by all 64 bits at once is undefined
    return eight & ~(~np.uint64(0) << half << half)


@kernel
def _compress(
    string_offsets: np.ndarray,
    data: np.ndarray,
    entries: np.ndarray,
    slots: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Returns the size of the vocabulary, or 0 on giving up.

    Words enter it as they come, which the common ones do early. Later ones are spelled in bytes.
    """
    words, used = 256, 0
    for row in range(len(offsets) - 1):
        at, stop = string_offsets[row], string_offsets[row + 1]
        while at < stop:
            head, tail = load_word(data, at), load_word(data, at + 8)
            size = _bytes_before_break(head)
            size += 1 + (size == 8) * _bytes_before_break(tail)
            size = min(size + (data[np.uint64(at + size)] == 32), _LONGEST_WORD, stop - at)
            head = _first_bytes(head, size)
            tail = _first_bytes(tail, size - 8) | np.uint64(size) << np.uint64(56)
            hashed = (head ^ tail * np.uint64(0xD6E8FEB86659FD93)) * np.uint64(0x9E3779B97F4A7C15)
            slot = hashed >> np.uint64(64 - _SLOT_BITS)
            code = slots[slot]
            while code != 0 and (entries[code, 0] != head or entries[code, 1] != tail):
                slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
                code = slots[slot]
            if code == 0 and words < _MOST_WORDS:
                entries[words, 0], entries[words, 1] = head, tail
                code = slots[slot] = np.uint16(words)
                words += 1
            if code != 0:
                codes[np.uint64(used)] = code
                used += 1
            else:
                for byte in range(size):
                    codes[used + byte] = data[at + byte]
                used += size
            at += size
            if 2 * used > (at - string_offsets[0]) * _MOST_SHARE + _SLACK_BYTES:
                return 0
        offsets[row + 1] = used
    return words


@kernel
def _gather_codes(
    codes: np.ndarray, starts: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(starts)):
        prefetch(codes, starts[min(row + _ROWS_AHEAD, len(starts) - 1)])
        start, count = starts[row], offsets[row + 1] - offsets[row]
        if count <= _CODES_PER_COPY <= len(codes) - start:
            copy_bytes(out, offsets[row], codes, start, 2 * _CODES_PER_COPY)
        else:
            copy_bytes(out, offsets[row], codes, start, 2 * count)


@kernel
def _spell(vocabulary: np.ndarray, codes: np.ndarray, ends: np.ndarray, data: np.ndarray) -> int:
    """All rows' words in one loop, since the end of a loop for each row would be mispredicted."""
    size = ends[0] = 0
    for at in range(len(codes)):
        entry = np.uint64(codes[at]) * np.uint64(_ENTRY_BYTES)
        size_of_word = int(np.int64(vocabulary[entry + np.uint64(_LONGEST_WORD)]))
        copy_bytes(data, size, vocabulary, entry, _ENTRY_BYTES)  # the next word overwrites
        size = ends[at + 1] = size + size_of_word
    return size
