"""Numbering strings of bytes: text, and keys of several words."""

import numpy as np

from mppsim.columns.hashing import value_words
from mppsim.columns.pool import Pool
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import TEXT
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import with_room
from mppsim.executor.keys.tables import HashTable
from mppsim.kernels.intrinsics import load_word, prefetch
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.machine import CACHE_BYTES
from mppsim.kernels.regions import plan_reordering

_PREFETCH_ROWS = 16
_CACHED_BYTES = CACHE_BYTES // 8  # with more stored text than this, comparing prefetches


class StringList:
    """Copies of strings, numbered in the order in which they came."""

    def __init__(self, expected: int = 0) -> None:
        self.count = 0
        self._offsets = np.zeros(expected + 2, np.int64)
        self._data = np.zeros(64, np.uint8)

    @property
    def nbytes(self) -> int:
        return self._offsets.nbytes + self._data.nbytes

    def pool(self, distinct: bool = False) -> Pool:
        return Pool(self._offsets[: self.count + 1], self._data, distinct)

    def append(self, strings: Vector) -> None:
        assert strings.pool is not None
        added = strings.pool.take(strings.values)
        first, self.count = self.count, self.count + len(strings)
        end, size = int(self._offsets[first]), int(added.offsets[-1])
        self._offsets = with_room(self._offsets, self.count + 1)
        self._data = with_room(self._data, end + size + 8)  # so that a whole word can be read
        np.add(added.offsets[1:], end, out=self._offsets[first + 1 : self.count + 1])
        self._data[end : end + size] = added.data[:size]

    def differ(self, strings: Vector, numbers: Rows) -> np.ndarray:
        """Whether each string differs from the stored one that has the given number."""
        pool, codes = strings.pool, strings.values.astype(np.int32, copy=False)
        assert pool is not None
        differ = np.empty(len(codes), np.bool_)
        nbytes = 8 * self.count + int(self._offsets[self.count])
        if reordering := plan_reordering(numbers, self.count, nbytes):
            codes, numbers = reordering.apply(codes), reordering.indexes
        _compare(pool.offsets, pool.data, codes, self._offsets, self._data, numbers, differ)
        return reordering.undo(differ) if reordering else differ


class StringTable:
    """A hash table of the strings' hashes, with a copy of each string to verify a match.

    If two strings have the same 64-bit hash, the later one is stored under the hash plus one, and
    so on: `attempt` counts those steps.
    """

    def __init__(self, expected: int = 0) -> None:
        self._table = HashTable(expected)
        self._stored = StringList(expected)

    @property
    def count(self) -> int:
        return self._table.count

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + self._stored.nbytes

    def pool(self) -> Pool:
        """The strings by number."""
        return self._stored.pool(distinct=True)

    def insert(self, strings: Vector, attempt: int = 0) -> tuple[Rows, Rows]:
        """Each string's number, and the rows that brought a new one."""
        numbers, new_rows = self._table.insert(_hashes(strings, attempt))
        if len(new_rows):
            self._stored.append(strings.take(new_rows))
        if len(new_rows) < len(strings):
            collided = rows_where(self._stored.differ(strings, numbers))
            if len(collided):
                numbers[collided], later = self.insert(strings.take(collided), attempt + 1)
                new_rows = np.concatenate([new_rows, collided[later]])
        return numbers, new_rows

    def match(self, strings: Vector, attempt: int = 0) -> tuple[Rows, Rows]:
        """The rows whose string is in the table, and the numbers of those strings."""
        rows, numbers = self._table.match(_hashes(strings, attempt))
        found = strings if len(rows) == len(strings) else strings.take(rows)
        differ = self._stored.differ(found, numbers)
        if differ.any():
            collided = rows[differ]
            later, later_numbers = self.match(strings.take(collided), attempt + 1)
            rows = np.concatenate([rows[~differ], gather(collided, later)])
            order = np.argsort(rows)
            return rows[order], np.concatenate([numbers[~differ], later_numbers])[order]
        return rows, numbers


def rows_as_strings(matrix: np.ndarray) -> Vector:
    """The bytes of each row of a contiguous matrix."""
    offsets = first_rows(len(matrix) + 1) * np.int64(matrix.shape[1] * matrix.itemsize)
    return Vector.of_pool(Pool(offsets, matrix.reshape(-1).view(np.uint8)), len(matrix))


def _hashes(strings: Vector, attempt: int) -> np.ndarray:
    words = value_words(strings, TEXT)
    return words + attempt if attempt else words


@inline
def _bytes_differ(data: np.ndarray, at: int, stored: np.ndarray, stored_at: int, size: int) -> bool:
    different = np.uint64(0)
    while size > 8:
        different |= load_word(data, at) ^ load_word(stored, stored_at)
        at, stored_at, size = at + 8, stored_at + 8, size - 8
    if size > 0 and at + 8 <= len(data):
        different |= (load_word(data, at) ^ load_word(stored, stored_at)) << np.uint64(
            64 - 8 * size
        )
    else:
        for byte in range(size):
            different |= np.uint64(data[at + byte] ^ stored[stored_at + byte])
    return bool(different != 0)


@kernel
def _compare(
    offsets: np.ndarray,
    data: np.ndarray,
    codes: np.ndarray,
    stored_offsets: np.ndarray,
    stored: np.ndarray,
    numbers: Rows,
    differ: np.ndarray,
) -> None:
    last, one = len(codes) - 1, np.uint64(1)
    for i in range(len(codes)):
        if len(stored) > _CACHED_BYTES:
            prefetch(stored_offsets, numbers[np.uint64(min(i + 2 * _PREFETCH_ROWS, last))])
            ahead = np.uint64(min(i + _PREFETCH_ROWS, last))
            prefetch(stored, stored_offsets[numbers[ahead]])
            prefetch(data, offsets[np.uint64(codes[ahead])])
        code, number = np.uint64(codes[i]), np.uint64(numbers[i])
        at, stored_at = offsets[code], stored_offsets[number]
        size = offsets[code + one] - at
        same_size = size == stored_offsets[number + one] - stored_at
        differ[i] = not same_size or _bytes_differ(data, at, stored, stored_at, size)
