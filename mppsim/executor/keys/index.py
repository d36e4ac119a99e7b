"""A join's index of its build side: it finds the rows that have a given key."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from mppsim.columns.dense_set import is_dense
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import cluster_rows, count_ids, is_sorted, scatter
from mppsim.executor.keys.bitmap import RankedBitmap
from mppsim.executor.keys.encoding import Encoder, encode_all
from mppsim.executor.keys.packing import KeyRange, Packing
from mppsim.executor.keys.strings import StringTable
from mppsim.executor.keys.tables import HashTable
from mppsim.kernels.jit import kernel
from mppsim.kernels.regions import visits_to_share_pages

_FEWEST_ROWS_TO_SAMPLE = 1 << 18
# Times the square root of the rows. Even of unique keys, about 128 are then drawn twice.
_SAMPLE_PER_ROOT = 16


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
        self._numbers: list[Rows] = []
        self._table: RankedBitmap | HashTable | StringTable
        if is_dense(self._packing.size, self.rows, lookups):
            self._words = [self._packing.word(columns) for columns in encoded]
            self._table = RankedBitmap(self._words, self._packing.low, self._packing.size)
        else:
            self._table = self._build_hash_table(encoded, check_interrupt)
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
        """The probe rows, in order, whose key is in the index, and the numbers of those keys."""
        columns = encode_all(self._encoders, keys)
        if isinstance(self._table, StringTable):
            rows, numbers = self._table.match(self._packing.strings(columns))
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
        unfit = self._packing.out_of_range(columns)
        if unfit is not None:
            fitting = rows_where(~unfit)
            columns = [column.take(fitting) for column in columns]
        return self._table.count_matches(self._packing.word(columns))

    def row_numbers(self) -> Rows:
        """The key number of each build row."""
        table = self._table
        if isinstance(table, RankedBitmap):
            return np.concatenate([table.numbers(words) for words in self._words])
        return np.concatenate(self._numbers)

    @property
    def starts(self) -> Rows | None:
        """Key i has the rows at `starts[i]:starts[i + 1]` of `order()`. None if keys are unique."""
        return None if self.unique else self._clusters[0]

    @cached_property
    def sizes(self) -> Rows:
        """How many rows each key has."""
        return count_ids(self.row_numbers(), self.count)

    @property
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
        numbers = self.row_numbers()
        if is_sorted(numbers):
            return None
        order = np.empty(self.rows, np.uint32)
        scatter(order, numbers, first_rows(self.rows))
        return order

    @cached_property
    def _clusters(self) -> tuple[Rows, Rows]:
        return cluster_rows(self.row_numbers(), self.count)

    def _build_hash_table(
        self, encoded: Sequence[Sequence[Vector]], check_interrupt: Callable[[], None]
    ) -> HashTable | StringTable:
        packing = self._packing
        if not packing.is_single_word:
            strings = StringTable(self.rows)
            for columns in encoded:
                check_interrupt()
                self._numbers.append(strings.insert(packing.strings(columns))[0])
            return strings
        table = HashTable(self._estimate_distinct(encoded))
        pending: list[np.ndarray] = []
        rows = 0
        for columns in encoded:
            check_interrupt()
            pending.append(packing.word(columns))
            rows += len(pending[-1])
            if rows >= visits_to_share_pages(table.nbytes) or columns is encoded[-1]:
                self._numbers.append(table.insert(np.concatenate(pending))[0])
                pending, rows = [], 0
        return table

    def _estimate_distinct(self, encoded: Sequence[Sequence[Vector]]) -> int:
        """By Chao's estimator on a sample, erring high: too small a table has to be rehashed."""
        if self.rows < _FEWEST_ROWS_TO_SAMPLE:
            return self.rows
        random, share = np.random.default_rng(0), _SAMPLE_PER_ROOT / math.sqrt(self.rows)
        sample = []
        for columns in encoded:
            size = len(columns[0])
            rows = random.integers(0, size, round(size * share), np.uint32)
            sample.append(self._packing.word([column.take(rows) for column in columns]))
        counts = np.unique(np.concatenate(sample), return_counts=True)[1]
        once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
        return min(self.rows, int(1.4 * (len(counts) + int(once) ** 2 / (2 * int(twice) + 1))))

    def _true_matches(self, columns: Sequence[Vector], rows: Rows) -> Rows | None:
        """Which of the matched `rows` did not match by an overflow in packing. None is all."""
        unfit = self._packing.out_of_range(columns) if len(rows) else None
        if unfit is None:
            return None
        false = unfit if len(rows) == len(unfit) else gather(unfit, rows)
        return rows_where(~false) if false.any() else None


def _exact_range(pieces: Sequence[Vector]) -> KeyRange:
    """The bounds that vectors carry may be far wider after a filter, so read the values."""
    lows, highs = zip(*[_extremes(vector.values) for vector in pieces], strict=True)
    return KeyRange(min(lows), max(highs), any(vector.nulls is not None for vector in pieces))


@kernel
def _extremes(values: np.ndarray) -> tuple[int, int]:
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    return low, high
