"""A join's index of its build side: it finds the rows that have a given key."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from mppsim.columns.dense_set import is_dense
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector, extremes
from mppsim.executor.arrays import cluster_rows, count_ids, is_sorted, scattered
from mppsim.executor.keys.bitmap import RankedBitmap
from mppsim.executor.keys.encoding import Encoder, encode_all
from mppsim.executor.keys.packing import KeyRange, Packing
from mppsim.executor.keys.strings import StringTable
from mppsim.executor.keys.tables import HashTable
from mppsim.kernels.regions import Reordering, rows_to_reorder

# In a batch this many times larger than reordering needs, lookups hit the same cache lines as well
# as the same pages. That is a fifth faster in all.
_BATCH_FACTOR = 3


class KeyIndex:
    """Numbers the distinct keys of the build rows, which come in one or more pieces.

    NULL equals NULL, so leave out the rows whose NULLs must match nothing. `lookups` is an
    estimate of how many keys will be looked up.
    """

    def __init__(
        self,
        types: Sequence[SqlType],
        pieces: Sequence[Sequence[Vector]],
        lookups: float,
        check_interrupt: Callable[[], None],
    ) -> None:
        self._encoders = [Encoder(type) for type in types]
        encoded = []
        for piece in pieces:
            check_interrupt()
            encoded.append(encode_all(self._encoders, piece))
        for encoder in self._encoders:
            encoder.freeze()
        self.rows = sum(len(piece[0]) for piece in pieces)
        self._packing = Packing([_exact_range(column) for column in zip(*encoded, strict=True)])
        self._words: list[np.ndarray] = []  # kept for a bitmap, which numbers them on demand
        self._reordering: Reordering | None = None  # of the rows, as a hash table inserted them
        self._numbers: Rows | None = None  # of the rows' keys, in the order of insertion
        self._table: RankedBitmap | HashTable | StringTable
        if is_dense(self._packing.size, self.rows, lookups):
            self._words = [self._packing.word(columns) for columns in encoded]
            self._table = RankedBitmap(self._words, self._packing.low, self._packing.size)
        elif self._packing.is_single_word:
            words = np.concatenate([self._packing.word(columns) for columns in encoded])
            self._table, self._reordering, self._numbers = HashTable.of(words, check_interrupt)
        else:
            self._table, numbers = StringTable(self.rows), []
            for columns in encoded:
                check_interrupt()
                numbers.append(self._table.insert(self._packing.strings(columns))[0])
            self._numbers = np.concatenate(numbers)
        self.count = self._table.count
        self.unique = self.count == self.rows

    @property
    def batch_rows(self) -> int:
        """The batch size that a large hash table needs for reordering its lookups; else 0."""
        if type(self._table) is not HashTable:
            return 0
        return _BATCH_FACTOR * rows_to_reorder(self._table.nbytes)

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + sum(encoder.nbytes for encoder in self._encoders)

    def match(self, keys: Sequence[Vector], in_order: bool = True) -> tuple[Rows, Rows]:
        """The probe rows whose key is in the index, and the numbers of those keys. The rows
        ascend if `in_order`; otherwise a large hash table saves putting them back in order."""
        columns = encode_all(self._encoders, keys)
        if isinstance(self._table, StringTable):
            rows, numbers = self._table.match(self._packing.strings(columns))
        elif isinstance(self._table, HashTable):
            rows, numbers = self._table.match(self._packing.word(columns), in_order)
        else:
            rows, numbers = self._table.match(self._packing.word(columns))
        valid = self._true_matches(columns, rows)
        return (rows, numbers) if valid is None else (gather(rows, valid), gather(numbers, valid))

    def select(self, keys: Sequence[Vector]) -> Rows:
        """As `match`, without the numbers."""
        if not isinstance(self._table, RankedBitmap):
            return self.match(keys)[0]
        columns = encode_all(self._encoders, keys)
        rows = self._table.select(self._packing.word(columns))
        valid = self._true_matches(columns, rows)
        return rows if valid is None else gather(rows, valid)

    def count_matches(self, keys: Sequence[Vector]) -> int:
        """As `select`, without the rows."""
        if isinstance(self._table, StringTable):
            return len(self.select(keys))
        columns = encode_all(self._encoders, keys)
        outside = self._packing.out_of_range(columns)
        if outside is not None:
            inside = rows_where(~outside)
            columns = [column.take(inside) for column in columns]
        return self._table.count_matches(self._packing.word(columns))

    def row_numbers(self) -> Rows:
        """The key number of each build row."""
        numbers = self._inserted_numbers()
        return self._reordering.undo(numbers) if self._reordering else numbers

    @property
    def starts(self) -> Rows | None:
        """Key i has the rows at `starts[i]:starts[i + 1]` of `order()`. None if keys are unique."""
        return None if self.unique else self._clusters[0]

    @cached_property
    def sizes(self) -> Rows:
        """How many rows each key has."""
        return count_ids(self._inserted_numbers(), self.count)

    @cached_property
    def largest(self) -> int:
        """The most rows that one key has."""
        return 1 if self.starts is None else int(np.diff(self.starts).max())

    def order(self) -> Rows | None:
        """The build rows, sorted by key number. None if they came in that order."""
        if self._words:
            ends = np.array([int(words[at]) for words in self._words for at in (0, -1)])
            if is_sorted(ends) and all(is_sorted(words) for words in self._words):
                return None
        if not self.unique:
            return self._clusters[1]
        if self._reordering:
            return self._reordering.apply(first_rows(self.rows))
        numbers = self._inserted_numbers()
        return None if is_sorted(numbers) else scattered(first_rows(self.rows), numbers, self.rows)

    @cached_property
    def _clusters(self) -> tuple[Rows, Rows]:
        rows = self._reordering.apply(first_rows(self.rows)) if self._reordering else None
        return cluster_rows(self._inserted_numbers(), self.count, rows)

    def _inserted_numbers(self) -> Rows:
        if self._numbers is not None:
            return self._numbers
        assert isinstance(self._table, RankedBitmap)
        return np.concatenate([self._table.numbers(words) for words in self._words])

    def _true_matches(self, columns: Sequence[Vector], rows: Rows) -> Rows | None:
        """Which of the matched `rows` to keep; None is all. A probe key outside the build keys'
        ranges can pack to the same word as one of them, so its match is false."""
        outside = self._packing.out_of_range(columns) if len(rows) else None
        if outside is None:
            return None
        is_false = gather(outside, rows)
        return rows_where(~is_false) if is_false.any() else None


def _exact_range(pieces: Sequence[Vector]) -> KeyRange:
    """The bounds that vectors carry may be far wider after a filter, so read the values."""
    lows, highs = zip(*[extremes(vector.values) for vector in pieces], strict=True)
    return KeyRange(min(lows), max(highs), any(vector.nulls is not None for vector in pieces))
