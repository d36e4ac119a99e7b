"""Tables that number distinct words 0, 1, 2, ...

`insert` returns each word's number, and the rows that brought a new one, by number. New words are
numbered in the order of their rows only if `in_order` is set, since a large table is much faster to
visit by region.
"""

import numpy as np

from mppsim.columns.hashing import mix
from mppsim.columns.rows import Rows, first_rows, gather
from mppsim.executor.keys.perfect import PerfectTable
from mppsim.kernels.intrinsics import multiply_high, pick_equal, prefetch
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.regions import REACH, Route, plan_route

_SEED = np.uint64(0x13198A2E03707344)
_AHEAD = 32  # rows between asking for a cache line and using it

# A bucket is one cache line: five 64-bit words, then as 32-bit cells their numbers plus one and
# how many words have come here. A sixth word goes on to the next bucket.
_SLOTS = 5
_NUMBERS = np.uint64(10)
_ARRIVALS = np.uint64(15)
# With a mean of 2.5 words a bucket, 4% of the buckets overflow; with 3.5, 14%.
_PLANNED_LOAD, _HIGHEST_LOAD = 2.5, 3.5
_CACHED_BUCKETS = 2048  # so many cost no cache misses, so a small table may as well be sparse
_LOOKUPS_TO_PERFECT = 24  # for each word
_MOST_PERFECT_WORDS = 180_000  # more would wait for memory just the same


class HashTable:
    """For scattered words. Looking one up reads one cache line and rarely branches."""

    def __init__(self, expected: int) -> None:
        self.count = 0
        self._allocate(expected)
        self._lookups = 0  # since the last insert
        self._perfect: PerfectTable | None = None

    @property
    def nbytes(self) -> int:
        return self._words.nbytes

    def has_room(self, more: int) -> bool:
        return self.count + more <= self._buckets * _HIGHEST_LOAD

    def insert(self, words: np.ndarray, in_order: bool = False) -> tuple[Rows, Rows]:
        self._lookups, self._perfect = 0, None
        if not self.has_room(len(words)):
            old_words, old_cells = self._words, self._cells
            self._allocate(2 * self.count + len(words))
            _move_entries(old_words, old_cells, self._words, self._cells)
        route, words, numbers = self._start(words, in_order)
        fresh = np.empty(len(words), np.uint32)
        added = _insert_hashed(words, self._words, self._cells, self.count, numbers, fresh)
        self.count += added
        return _inserted(route, numbers, fresh[:added])

    def match(self, words: np.ndarray) -> tuple[Rows, Rows]:
        """The rows whose word is in the table, and the numbers of those words."""
        if perfect := self._perfected(len(words)):
            return perfect.match(words)
        route, words, numbers = self._start(words, in_order=False)
        _find_hashed(words, self._words, self._cells, numbers)
        numbers, rows = route.back(numbers) if route else numbers, np.empty(len(words), np.uint32)
        found = _drop_absent(numbers, rows)
        return rows[:found], numbers[:found]

    def count_matches(self, words: np.ndarray) -> int:
        if perfect := self._perfected(len(words)):
            return perfect.count_matches(words)
        _, words, numbers = self._start(words, in_order=False)
        _find_hashed(words, self._words, self._cells, numbers)
        return int(np.count_nonzero(numbers))

    def _perfected(self, lookups: int) -> PerfectTable | None:
        """A copy that is three times as fast, once lookups have cost as much as making it."""
        self._lookups += lookups
        is_due = self._lookups >= _LOOKUPS_TO_PERFECT * (self.count + _CACHED_BUCKETS)
        if is_due and self._perfect is None and 0 < self.count <= _MOST_PERFECT_WORDS:
            entries = self._cells.reshape(-1, 16)[:, _NUMBERS:_ARRIVALS]
            used = entries != 0
            words = self._words.reshape(-1, 8)[:, :_SLOTS]
            self._perfect = PerfectTable(words[used], entries[used] - 1)
        return self._perfect if self._perfect and self._perfect.is_complete else None

    def _start(self, words: np.ndarray, in_order: bool) -> tuple[Route | None, np.ndarray, Rows]:
        """The words and their buckets, in the order in which to visit them."""
        words, homes = words.astype(np.int64, copy=False), np.empty(len(words), np.uint32)
        _choose_homes(words, self._buckets, homes)
        route = None if in_order else plan_route(homes, self._buckets, self.nbytes)
        return (route, route.forth(words), route.places) if route else (None, words, homes)

    def _allocate(self, expected: int) -> None:
        self._buckets = max(int(expected / _PLANNED_LOAD), min(expected, _CACHED_BUCKETS)) + 1
        memory = np.zeros(8 * self._buckets + 7, np.int64)
        start = -memory.ctypes.data % 64 // 8
        self._words = memory[start : start + 8 * self._buckets]
        self._cells = self._words.view(np.uint32)


class DirectTable:
    """For words in a short range: an array with a place for each."""

    def __init__(self, low: int, size: int) -> None:
        self.count = 0
        self._low = low
        self._numbers = np.zeros(size, np.uint32)  # plus one
        self.nbytes = self._numbers.nbytes

    def insert(self, words: np.ndarray, in_order: bool = False) -> tuple[Rows, Rows]:
        numbers, fresh = np.empty(len(words), np.uint32), np.empty(len(words), np.uint32)
        route, low = None, self._low
        if self.nbytes > REACH and not in_order:
            route = plan_route(places_from(words, low), len(self._numbers), self.nbytes)
        if route:
            words, low = route.places.view(np.int32), 0
        added = _insert_direct(words, low, self._numbers, self.count, numbers, fresh)
        self.count += added
        return _inserted(route, numbers, fresh[:added])


def places_from(words: np.ndarray, low: int) -> Rows:
    """`words - low`, where that is known to fit."""
    return np.subtract(words, np.uint32(low % 2**32), dtype=np.uint32, casting="unsafe")


def _inserted(route: Route | None, numbers: Rows, fresh: Rows) -> tuple[Rows, Rows]:
    if route is None:
        return numbers, fresh
    rows = gather(route.forth(first_rows(len(numbers))), fresh) if len(fresh) else fresh
    return route.back(numbers), rows


def never_falls(words: np.ndarray) -> bool:
    return not (words[1:] < words[:-1]).any()


@inline
def _home(word: int, buckets: int) -> np.uint64:
    return multiply_high(mix(word, _SEED), np.uint64(buckets))


@inline
def _next_line(line: np.uint64, table: np.ndarray) -> np.uint64:
    line += np.uint64(8)
    return line if line < np.uint64(len(table)) else np.uint64(0)


@inline
def _search(word: int, line: np.uint64, table: np.ndarray, cells: np.ndarray) -> np.uint64:
    """The word's number plus one, or 0. A free slot holds the word 0, but adds nothing."""
    last = np.uint64(_SLOTS - 1)
    found = pick_equal(table, line, cells, line + line + _NUMBERS, word)
    found |= np.uint64(cells[line + line + _NUMBERS + last]) * np.uint64(table[line + last] == word)
    return found


@inline
def _find(word: int, line: np.uint64, table: np.ndarray, cells: np.ndarray) -> np.uint64:
    found = _search(word, line, table, cells)
    while cells[line + line + _ARRIVALS] * np.uint64(found == 0) > _SLOTS:
        line = _next_line(line, table)
        found = _search(word, line, table, cells)
    return found


@inline
def _store(
    word: int, entry: np.int64, line: np.uint64, table: np.ndarray, cells: np.ndarray
) -> None:
    while cells[line + line + _ARRIVALS] >= _SLOTS:
        cells[line + line + _ARRIVALS] = _SLOTS + 1
        line = _next_line(line, table)
    slot = np.uint64(cells[line + line + _ARRIVALS])
    table[line + slot] = word
    cells[line + line + _NUMBERS + slot] = entry
    cells[line + line + _ARRIVALS] = slot + np.uint64(1)


@inline
def _fetch_ahead(table: np.ndarray, homes: Rows, row: int) -> None:
    if row + _AHEAD < len(homes):
        prefetch(table, np.uint64(homes[np.uint64(row + _AHEAD)]) * np.uint64(8))


@kernel
def _choose_homes(words: np.ndarray, buckets: int, homes: Rows) -> None:
    for i in range(len(words)):
        homes[i] = _home(words[i], buckets)


@kernel
def _insert_hashed(
    words: np.ndarray, table: np.ndarray, cells: np.ndarray, count: int, homes: Rows, fresh: Rows
) -> int:
    """Replaces each of `homes` with the word's number."""
    added = 0
    for i in range(len(words)):
        _fetch_ahead(table, homes, i)
        line = np.uint64(homes[i]) * np.uint64(8)
        entry = np.int64(_find(words[i], line, table, cells))
        if entry == 0:
            fresh[np.uint64(added)] = i
            added += 1
            entry = np.int64(count + added)
            _store(words[i], entry, line, table, cells)
        homes[i] = entry - 1
    return added


@kernel
def _find_hashed(words: np.ndarray, table: np.ndarray, cells: np.ndarray, homes: Rows) -> None:
    """Replaces each of `homes` with the word's number plus one, or 0."""
    for i in range(len(words)):
        _fetch_ahead(table, homes, i)
        homes[i] = _find(words[i], np.uint64(homes[i]) * np.uint64(8), table, cells)


@kernel
def _drop_absent(entries: Rows, rows: Rows) -> int:
    found = np.uint64(0)
    for i in range(len(entries)):
        entry = entries[i]
        rows[found], entries[found] = i, entry - 1
        found += np.uint64(entry != 0)
    return int(found)


@kernel
def _move_entries(
    old_table: np.ndarray, old_cells: np.ndarray, table: np.ndarray, cells: np.ndarray
) -> None:
    """Homes keep their order at any size, so this reads and writes from start to end."""
    for bucket in range(len(old_table) // 8):
        for slot in range(min(_SLOTS, int(old_cells[16 * bucket + 15]))):
            word = old_table[8 * bucket + slot]
            line = _home(word, len(table) // 8) * np.uint64(8)
            _store(word, old_cells[16 * bucket + 10 + slot], line, table, cells)


@kernel
def _insert_direct(
    words: np.ndarray, low: int, table: Rows, count: int, numbers: Rows, fresh: Rows
) -> int:
    added = 0
    for i in range(len(words)):
        place = np.uint64(words[i] - low)
        entry = np.int64(table[place])
        if entry == 0:
            fresh[np.uint64(added)] = i
            added += 1
            entry = np.int64(count + added)
            table[place] = entry
        numbers[i] = entry - 1
    return added
