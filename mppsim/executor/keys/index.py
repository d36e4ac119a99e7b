"""Finding the rows that have a given key, among rows that are all known."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np

from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import cluster_rows, count_ids, scatter
from mppsim.executor.keys.bitmap import Bitmap
from mppsim.executor.keys.encoding import Encoder, encode_all
from mppsim.executor.keys.packing import Packing, Span
from mppsim.executor.keys.strings import StringTable
from mppsim.executor.keys.tables import HashTable, never_falls
from mppsim.kernels.regions import visits_to_share_pages

# At 128 places a row a bitmap with its ranks is as large as a hash table, and still faster.
_PLACES_A_ROW = 128
# A sparser one costs 5 ns to set up for every 64 places, and saves about 3 ns a lookup.
_PLACES_A_LOOKUP = 32
_CHEAP_PLACES, _MOST_SPARSE_PLACES = 1 << 20, 1 << 28
_SAMPLE = 8192


class KeyIndex:
    """Numbers the distinct keys of some rows, which come in at least one piece.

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
        self._packing = Packing([_measure(column) for column in zip(*encoded, strict=True)])
        self._words: list[np.ndarray] = []  # kept for a bitmap, which numbers them on demand
        self._numbers: list[Rows] = []
        self._table: Bitmap | HashTable | StringTable
        repaid = min(max(_PLACES_A_LOOKUP * lookups, _CHEAP_PLACES), _MOST_SPARSE_PLACES)
        if self._packing.size <= max(_PLACES_A_ROW * self.rows, repaid):
            self._words = [self._packing.word(columns) for columns in encoded]
            self._table = Bitmap(self._words, self._packing.low, self._packing.size)
        else:
            self._table = self._hash(encoded, check_interrupt)
        self.count = self._table.count
        self.unique = self.count == self.rows

    @property
    def batch_rows(self) -> int:
        """How many keys are best looked up at once."""
        return visits_to_share_pages(self._table.nbytes) if type(self._table) is HashTable else 0

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + sum(encoder.nbytes for encoder in self._encoders)

    def match(self, keys: Sequence[Vector]) -> tuple[Rows, Rows]:
        """The rows, in order, whose key is here, and the numbers of those keys."""
        columns = encode_all(self._encoders, keys)
        if isinstance(self._table, StringTable):
            rows, numbers = self._table.match(self._packing.strings(columns))
        else:
            rows, numbers = self._table.match(self._packing.word(columns))
        true = self._true_matches(columns, rows)
        return (rows, numbers) if true is None else (gather(rows, true), gather(numbers, true))

    def select(self, keys: Sequence[Vector]) -> Rows:
        """As `match`, without the numbers."""
        if not isinstance(self._table, Bitmap):
            return self.match(keys)[0]
        columns = encode_all(self._encoders, keys)
        rows = self._table.select(self._packing.word(columns))
        true = self._true_matches(columns, rows)
        return rows if true is None else gather(rows, true)

    def count_matches(self, keys: Sequence[Vector]) -> int:
        """As `select`, without the rows."""
        if isinstance(self._table, StringTable):
            return len(self.select(keys))
        columns = encode_all(self._encoders, keys)
        misfits = self._packing.misfits(columns)
        if misfits is not None:
            fitting = rows_where(~misfits)
            columns = [column.take(fitting) for column in columns]
        return self._table.count_matches(self._packing.word(columns))

    def _row_numbers(self) -> Rows:
        """The number of each of the index's own rows."""
        table = self._table
        if isinstance(table, Bitmap):
            return np.concatenate([table.numbers(words) for words in self._words])
        return np.concatenate(self._numbers)

    @property
    def starts(self) -> Rows | None:
        """Key i has the rows at `starts[i]:starts[i + 1]` of `order()`. None if keys are unique."""
        return None if self.unique else self._clusters[0]

    @cached_property
    def sizes(self) -> Rows:
        """How many rows each key has."""
        return count_ids(self._row_numbers(), self.count)

    def order(self) -> Rows | None:
        """The index's own rows by the number of their key. None if they came in that order."""
        if self._words:
            ends = np.array([int(words[at]) for words in self._words for at in (0, -1)])
            if never_falls(ends) and all(never_falls(words) for words in self._words):
                return None
        if not self.unique:
            return self._clusters[1]
        numbers = self._row_numbers()
        if never_falls(numbers):
            return None
        order = np.empty(self.rows, np.uint32)
        scatter(order, numbers, first_rows(self.rows))
        return order

    @cached_property
    def _clusters(self) -> tuple[Rows, Rows]:
        return cluster_rows(self._row_numbers(), self.count)

    def _hash(
        self, encoded: Sequence[Sequence[Vector]], check_interrupt: Callable[[], None]
    ) -> HashTable | StringTable:
        packing = self._packing
        if not packing.is_single_word:
            strings = StringTable(self.rows)
            for columns in encoded:
                check_interrupt()
                self._numbers.append(strings.insert(packing.strings(columns))[0])
            return strings
        table = HashTable(self._guess_count(encoded))
        held: list[np.ndarray] = []
        rows = 0
        for columns in encoded:
            check_interrupt()
            held.append(packing.word(columns))
            rows += len(held[-1])
            if rows >= visits_to_share_pages(table.nbytes) or columns is encoded[-1]:
                self._numbers.append(table.insert(np.concatenate(held))[0])
                held, rows = [], 0
        return table

    def _guess_count(self, encoded: Sequence[Sequence[Vector]]) -> int:
        """Rather too many distinct keys than too few, from a sample by Chao's estimator."""
        if self.rows < 32 * _SAMPLE:
            return self.rows
        every = self.rows // _SAMPLE
        sample = [
            self._packing.word([c.take(first_rows(len(c))[::every].copy()) for c in columns])
            for columns in encoded
        ]
        counts = np.unique(np.concatenate(sample), return_counts=True)[1]
        once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
        return min(self.rows, 2 * len(counts) + int(once) ** 2 // (int(twice) + 1))

    def _true_matches(self, columns: Sequence[Vector], rows: Rows) -> Rows | None:
        misfits = self._packing.misfits(columns) if len(rows) else None
        if misfits is None:
            return None
        false = misfits if len(rows) == len(misfits) else gather(misfits, rows)
        return rows_where(~false) if false.any() else None


def _measure(pieces: Sequence[Vector]) -> Span:
    """The true span: the bounds that vectors carry may be far wider, after a filter."""
    spans = (Span(int(v.values.min()), int(v.values.max()), v.nulls is not None) for v in pieces)
    return reduce(Span.union, spans)
