"""Numbering the groups of rows that arrive batch by batch."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.combine import concat
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, gather
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import is_sorted, with_room
from mppsim.executor.keys.encoding import Encoder, encode_all
from mppsim.executor.keys.packing import KeyRange, Packing
from mppsim.executor.keys.runs import SortedRuns
from mppsim.executor.keys.strings import StringTable
from mppsim.executor.keys.tables import DirectTable, HashTable
from mppsim.kernels.regions import rows_to_reorder

# A direct table takes 4 bytes a slot and a hash table 25 to 50 a group, but hashing is slower.
_SLOTS_PER_GROUP = 16
_MOST_PRESIZED_GROUPS = 1 << 21  # the optimizer's estimate may be far too high


class Grouper:
    """New groups take the next numbers from 0 on. NULL equals NULL.

    The table is chosen for the ranges of the keys seen so far. When a batch falls outside them,
    the groups are inserted into a new table, and keep their numbers.
    """

    def __init__(self, types: Sequence[SqlType], expected: float = 0) -> None:
        self.count = 0
        self._expected = int(min(expected, _MOST_PRESIZED_GROUPS))
        self._encoders = [Encoder(type) for type in types]
        # The groups' keys, a piece for each batch: encoded, and as given if they cannot be decoded.
        self._codes: list[list[Vector]] = [[] for e in self._encoders for _ in range(e.width)]
        self._originals: list[list[Vector]] = [[] for _ in types]
        self._ranges: list[KeyRange] = []  # of the keys so far; the packing's may be wider
        self._packing = Packing([])
        self._table: DirectTable | HashTable | StringTable = DirectTable(0, 0)
        self._runs = SortedRuns() if len(self._codes) == 1 else None  # until there is a table
        # The group for each of the table's numbers, if a new table numbered them differently.
        self._renumbering: Rows | None = None
        # The dictionary codes of a lone text key serve as group numbers, until a NULL comes.
        self._codes_are_groups = (
            len(types) == 1 and types[0].is_text and self._encoders[0].reversible
        )

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + sum(encoder.nbytes for encoder in self._encoders)

    @property
    def batch_rows(self) -> int:
        """The batch size that a large hash table needs for reordering its accesses; else 0."""
        return rows_to_reorder(self._table.nbytes) if type(self._table) is HashTable else 0

    def add(self, keys: Sequence[Vector]) -> Rows:
        """The group of each row."""
        columns = encode_all(self._encoders, keys)
        if self._codes_are_groups:
            codes = columns[0]
            if codes.nulls is None:
                self.count = codes.known_bounds()[1] + 1
                return codes.values.view(np.uint32)
            self._store_text_codes()
        in_runs = self._runs and self._runs.insert(columns[0])
        groups, new_rows = in_runs or self._insert_in_table(columns)
        if len(new_rows):
            self.count += len(new_rows)
            for pieces, column in zip(self._codes, columns, strict=True):
                pieces.append(column.take(new_rows))
            for encoder, pieces, key in zip(self._encoders, self._originals, keys, strict=True):
                if not encoder.reversible:
                    pieces.append(key.take(new_rows))
        return groups

    def keys(self) -> list[Vector]:
        """The key of each group. There must be at least one."""
        if self._codes_are_groups:
            self._store_text_codes()
        keys, at = [], 0
        for encoder, originals in zip(self._encoders, self._originals, strict=True):
            keys.append(concat(originals) if originals else encoder.decode(self._stored(at)))
            at += encoder.width
        return keys

    def _store_text_codes(self) -> None:
        self._codes_are_groups = False
        if self.count:
            codes = first_rows(self.count).view(np.int32)
            self._codes[0].append(Vector(codes, bounds=(0, self.count - 1)))

    def _stored(self, column: int) -> Vector:
        self._codes[column] = [concat(self._codes[column])]
        return self._codes[column][0]

    def _insert_in_table(self, columns: Sequence[Vector]) -> tuple[Rows, Rows]:
        self._fit_table(columns)
        groups, new_rows = self._insert(columns)
        if self._renumbering is None:
            return groups, new_rows
        count = self.count + len(new_rows)
        self._renumbering = with_room(self._renumbering, count)
        self._renumbering[self.count : count] = np.arange(self.count, count)
        return gather(self._renumbering, groups), new_rows

    def _insert(self, columns: Sequence[Vector], in_order: bool = False) -> tuple[Rows, Rows]:
        if isinstance(self._table, StringTable):
            return self._table.insert(self._packing.strings(columns))
        return self._table.insert(self._packing.word(columns), in_order)

    def _fit_table(self, columns: Sequence[Vector]) -> None:
        """Replace the table if these keys exceed its ranges, or if a direct one now suits."""
        table, rows = self._table, len(columns[0])
        ranges = [KeyRange.of(column) for column in columns]
        is_first_table = not self._ranges
        if is_first_table:
            stored = range(len(columns) if self.count else 0)
            self._ranges = [KeyRange.of(self._stored(column)) for column in stored] or ranges
        before = self._ranges
        self._ranges = ranges = [old.union(new) for old, new in zip(before, ranges, strict=True)]
        expected = max(self._expected, self.count + rows)
        if not is_first_table and self._covers(ranges):
            must_grow = isinstance(table, HashTable) and not table.has_room(rows)
            if not must_grow or Packing(ranges).size > _SLOTS_PER_GROUP * expected:
                return
        self._choose_table(before if is_first_table else self._packing.ranges, expected)
        self._runs = None
        if self.count:
            self._move_groups()

    def _move_groups(self) -> None:
        stored = [self._stored(column) for column in range(len(self._codes))]
        order = []
        for start in range(0, self.count, BATCH_ROWS):
            piece = [column.take(slice(start, start + BATCH_ROWS)) for column in stored]
            order.append(self._insert(piece, in_order=True)[1] + np.uint32(start))
        self._renumbering = None if all(map(is_sorted, order)) else np.concatenate(order)

    def _covers(self, ranges: Sequence[KeyRange]) -> bool:
        pairs = zip(self._packing.ranges, ranges, strict=True)
        return all(capacity.union(seen) == capacity for capacity, seen in pairs)

    def _choose_table(self, capacities: Sequence[KeyRange], expected: int) -> None:
        """Leaves headroom wherever a range has grown, so that the groups seldom have to move."""
        ranges = self._ranges
        packing = Packing([_with_headroom(*each) for each in zip(ranges, capacities, strict=True)])
        if packing.size <= _SLOTS_PER_GROUP * max(expected, 1024) * (4 if self.count else 1):
            self._packing, self._table = packing, DirectTable(packing.low, packing.size)
            return
        if packing.is_single_word:  # a hash table costs the same for any range, so fill the word
            factor = int((2**63 / packing.size) ** (1 / len(ranges)) - 1) // 2
            spare = [factor * (seen.size - 1) if factor > 0 else 0 for seen in packing.ranges]
            packing = Packing([s.widen(n, n) for s, n in zip(packing.ranges, spare, strict=True)])
        self._packing = packing
        self._table = HashTable(expected) if packing.is_single_word else StringTable(expected)


def _with_headroom(seen: KeyRange, capacity: KeyRange) -> KeyRange:
    """Double the range on a side where it has outgrown `capacity`; elsewhere keep its headroom."""
    down = seen.size if seen.low < capacity.low else min(seen.low - capacity.low, seen.size)
    up = seen.size if seen.high > capacity.high else min(capacity.high - seen.high, seen.size)
    return seen.widen(down, up)
