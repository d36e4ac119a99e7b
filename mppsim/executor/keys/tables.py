"""Tables that number distinct words 0, 1, 2, ...

`insert` returns each word's number, and the rows that brought a new word, in the order of those
words' numbers. A large hash table is much faster to fill one region of memory at a time, so it
numbers new words in the order of their rows only if `in_order` is set.
"""

from collections.abc import Callable

import numpy as np

from mppsim.columns.hashing import mix
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, gather, rows_where
from mppsim.executor.keys.perfect import PerfectTable
from mppsim.kernels.intrinsics import multiply_high, pick_equal, prefetch
from mppsim.kernels.jit import inline, kernel
from mppsim.kernels.machine import CACHE_BYTES
from mppsim.kernels.regions import Reordering, plan_reordering

_SEED = np.uint64(0x13198A2E03707344)
_PREFETCH_ROWS = 32  # between asking for a cache line and using it

# A bucket is one cache line, seen both as eight 64-bit words and as sixteen 32-bit cells:
#   words 0-4     up to five keys
#   cells 10-14   their entries. An entry is the key's number plus one, so 0 marks a free slot.
#   cell 15       how many slots are used, or 6 once a key has overflowed into the next bucket
_SLOTS = 5
_ENTRIES, _FILL = np.uint64(10), np.uint64(15)
# Load factors, in keys per bucket. At 2.5, 4% of the buckets overflow; at 3.5, 14%.
_PLANNED_LOAD, _HIGHEST_LOAD = 2.5, 3.5
# This many buckets take a sixteenth of the cache. Up to that size, a table has one for each key.
_CACHED_BUCKETS = CACHE_BYTES // 16 // 64
# The distinct count is estimated from one of so many hash partitions, if that has 1,024 words.
_SAMPLE_PARTITIONS = 256
_FEWEST_WORDS_TO_SAMPLE = 1024 * _SAMPLE_PARTITIONS
_LOOKUPS_PER_KEY_BEFORE_PERFECT = 24
# A perfect table of more keys outgrows the cache, and then waits for memory just as long.
_MOST_PERFECT_KEYS = 90_000 * CACHE_BYTES // 2**20


class HashTable:
    """Open addressing, with linear probing by bucket. Most lookups read one cache line."""

    def __init__(self, expected: int) -> None:
        self.count = 0
        self._allocate(expected)
        self._lookups = 0  # since the last insert
        self._perfect: PerfectTable | None = None

    @classmethod
    def of(
        cls, words: np.ndarray, check_interrupt: Callable[[], None]
    ) -> tuple["HashTable", Reordering | None, Rows]:
        """A table of the words, the order in which they went in, and their numbers in that order.

        Each region is filled once, while it is in the cache. Its words get neighbouring numbers,
        so lookups that are sorted by region also read any array indexed by number in order.
        """
        table = cls(_estimate_distinct(words.astype(np.int64, copy=False)))
        reordering, words, numbers = table._locate(words, in_order=False)
        for start in range(0, len(words), BATCH_ROWS):
            check_interrupt()
            piece = slice(start, start + BATCH_ROWS)
            numbers[piece] = table.insert(words[piece], in_order=True)[0]
        return table, reordering, numbers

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
            _rehash(old_words, old_cells, self._words, self._cells)
        reordering, words, numbers = self._locate(words, in_order)
        new_rows = np.empty(len(words), np.uint32)
        added = _insert_hashed(words, self._words, self._cells, self.count, numbers, new_rows)
        self.count += added
        if reordering is None:
            return numbers, new_rows[:added]
        if added:
            new_rows = gather(reordering.apply(first_rows(len(words))), new_rows[:added])
        return reordering.undo(numbers), new_rows[:added]

    def match(self, words: np.ndarray, in_order: bool = True) -> tuple[Rows, Rows]:
        """The rows whose word is in the table, and the numbers of those words."""
        if perfect := self._perfect_copy(len(words)):
            return perfect.match(words)
        reordering, words, numbers = self._locate(words, in_order=False)
        _find_hashed(words, self._words, self._cells, numbers)
        probed, rows = first_rows(len(words)), np.empty(len(words), np.uint32)
        if reordering and in_order:
            numbers = reordering.undo(numbers)
        elif reordering:
            probed = reordering.apply(probed)
        found = _drop_absent(numbers, probed, rows)
        return rows[:found], numbers[:found]

    def count_matches(self, words: np.ndarray) -> int:
        if perfect := self._perfect_copy(len(words)):
            return perfect.count_matches(words)
        _, words, numbers = self._locate(words, in_order=False)
        _find_hashed(words, self._words, self._cells, numbers)
        return int(np.count_nonzero(numbers))

    def _perfect_copy(self, lookups: int) -> PerfectTable | None:
        """A perfect table is three times as fast. Build it once lookups have cost as much."""
        self._lookups += lookups
        is_due = self._lookups >= _LOOKUPS_PER_KEY_BEFORE_PERFECT * (self.count + _CACHED_BUCKETS)
        if is_due and self._perfect is None and 0 < self.count <= _MOST_PERFECT_KEYS:
            entries = self._cells.reshape(-1, 16)[:, _ENTRIES:_FILL]
            used = entries != 0
            words = self._words.reshape(-1, 8)[:, :_SLOTS]
            self._perfect = PerfectTable(words[used], entries[used] - 1)
        return self._perfect if self._perfect and self._perfect.is_complete else None

    def _locate(
        self, words: np.ndarray, in_order: bool
    ) -> tuple[Reordering | None, np.ndarray, Rows]:
        """The words and their home buckets, sorted by region of memory if that pays."""
        words, homes = words.astype(np.int64, copy=False), np.empty(len(words), np.uint32)
        _choose_buckets(words, self._buckets, homes)
        reordering = None if in_order else plan_reordering(homes, self._buckets, self.nbytes)
        if reordering is None:
            return None, words, homes
        return reordering, reordering.apply(words), reordering.indexes

    def _allocate(self, expected: int) -> None:
        self._buckets = max(int(expected / _PLANNED_LOAD), min(expected, _CACHED_BUCKETS)) + 1
        memory = np.zeros(8 * self._buckets + 7, np.int64)
        start = -memory.ctypes.data % 64 // 8  # aligned to a cache line
        self._words = memory[start : start + 8 * self._buckets]
        self._cells = self._words.view(np.uint32)


class DirectTable:
    """Direct addressing, for dense words: an array with an entry for every word of the range."""

    def __init__(self, low: int, size: int) -> None:
        self.count = 0
        self._low = low
        self._entries = np.zeros(size, np.uint32)
        self.nbytes = self._entries.nbytes

    def insert(self, words: np.ndarray, in_order: bool = False) -> tuple[Rows, Rows]:
        numbers, new_rows = np.empty(len(words), np.uint32), np.empty(len(words), np.uint32)
        added = _insert_direct(words, self._low, self._entries, self.count, numbers, new_rows)
        self.count += added
        return numbers, new_rows[:added]


def _estimate_distinct(words: np.ndarray) -> int:
    """The distinct count, within a few percent whatever the skew. It must not be far too low: the
    words are inserted in bucket order, and would overflow the start of a table before it grew."""
    if len(words) < _FEWEST_WORDS_TO_SAMPLE:
        return len(words)
    partitions = np.empty(len(words), np.uint32)
    _choose_buckets(words, _SAMPLE_PARTITIONS, partitions)
    sample = np.sort(gather(words, rows_where(partitions == 0)))
    return _SAMPLE_PARTITIONS * (int(np.count_nonzero(np.diff(sample))) + 1)


def offsets_from(words: np.ndarray, low: int) -> Rows:
    """`words - low`. Only meaningful where that fits in 32 bits."""
    return np.subtract(words, np.uint32(low % 2**32), dtype=np.uint32, casting="unsafe")


@inline
def _home_bucket(word: int, buckets: int) -> np.uint64:
    return multiply_high(mix(word, _SEED), np.uint64(buckets))


@inline
def _next_line(line: np.uint64, table: np.ndarray) -> np.uint64:
    line += np.uint64(8)
    return line if line < np.uint64(len(table)) else np.uint64(0)


@inline
def _search_bucket(word: int, line: np.uint64, table: np.ndarray, cells: np.ndarray) -> np.uint64:
    """The word's entry, or 0. The word 0 also equals every free slot, whose entry adds nothing."""
    last = np.uint64(_SLOTS - 1)
    found = pick_equal(table, line, cells, line + line + _ENTRIES, word)
    found |= np.uint64(cells[line + line + _ENTRIES + last]) * np.uint64(table[line + last] == word)
    return found


@inline
def _find(word: int, line: np.uint64, table: np.ndarray, cells: np.ndarray) -> np.uint64:
    """`line` is the index of the home bucket's first word, and half that of its first cell."""
    found = _search_bucket(word, line, table, cells)
    while cells[line + line + _FILL] * np.uint64(found == 0) > _SLOTS:
        line = _next_line(line, table)
        found = _search_bucket(word, line, table, cells)
    return found


@inline
def _store(
    word: int, entry: np.int64, line: np.uint64, table: np.ndarray, cells: np.ndarray
) -> None:
    while cells[line + line + _FILL] >= _SLOTS:
        cells[line + line + _FILL] = _SLOTS + 1
        line = _next_line(line, table)
    slot = np.uint64(cells[line + line + _FILL])
    table[line + slot] = word
    cells[line + line + _ENTRIES + slot] = entry
    cells[line + line + _FILL] = slot + np.uint64(1)


@inline
def _prefetch_bucket(table: np.ndarray, homes: Rows, row: int) -> None:
    if row + _PREFETCH_ROWS < len(homes):
        prefetch(table, np.uint64(homes[np.uint64(row + _PREFETCH_ROWS)]) * np.uint64(8))


@kernel
def _choose_buckets(words: np.ndarray, buckets: int, homes: Rows) -> None:
    for i in range(len(words)):
        homes[i] = _home_bucket(words[i], buckets)


@kernel
def _insert_hashed(
    words: np.ndarray, table: np.ndarray, cells: np.ndarray, count: int, homes: Rows, new_rows: Rows
) -> int:
    """Replaces each of `homes` with the word's number."""
    added = 0
    for i in range(len(words)):
        _prefetch_bucket(table, homes, i)
        line = np.uint64(homes[i]) * np.uint64(8)
        entry = np.int64(_find(words[i], line, table, cells))
        if entry == 0:
            new_rows[np.uint64(added)] = i
            added += 1
            entry = np.int64(count + added)
            _store(words[i], entry, line, table, cells)
        homes[i] = entry - 1
    return added


@kernel
def _find_hashed(words: np.ndarray, table: np.ndarray, cells: np.ndarray, homes: Rows) -> None:
    """Replaces each of `homes` with the word's entry, or 0."""
    for i in range(len(words)):
        _prefetch_bucket(table, homes, i)
        homes[i] = _find(words[i], np.uint64(homes[i]) * np.uint64(8), table, cells)


@kernel
def _drop_absent(entries: Rows, probed: Rows, rows: Rows) -> int:
    """Move the matches to the front of `rows`, and their numbers to the front of `entries`."""
    found = np.uint64(0)
    for i in range(len(entries)):
        entry = entries[i]
        rows[found], entries[found] = probed[i], entry - 1
        found += np.uint64(entry != 0)
    return int(found)


@kernel
def _rehash(
    old_table: np.ndarray, old_cells: np.ndarray, table: np.ndarray, cells: np.ndarray
) -> None:
    """Home buckets keep their order at any table size, so both tables are swept in order."""
    for bucket in range(len(old_table) // 8):
        for slot in range(min(_SLOTS, int(old_cells[16 * bucket + 15]))):
            word = old_table[8 * bucket + slot]
            line = _home_bucket(word, len(table) // 8) * np.uint64(8)
            _store(word, old_cells[16 * bucket + 10 + slot], line, table, cells)


@kernel
def _insert_direct(
    words: np.ndarray, low: int, table: Rows, count: int, numbers: Rows, new_rows: Rows
) -> int:
    added, last = 0, len(words) - 1
    for i in range(len(words)):
        if table.nbytes > CACHE_BYTES:
            prefetch(table, words[np.uint64(min(i + _PREFETCH_ROWS, last))] - low)
        offset = np.uint64(words[i] - low)
        entry = np.int64(table[offset])
        if entry == 0:
            new_rows[np.uint64(added)] = i
            added += 1
            entry = np.int64(count + added)
            table[offset] = entry
        numbers[i] = entry - 1
    return added
