"""Numbering the groups of rows that stream in."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.combine import concat
from mppsim.columns.rows import BATCH_ROWS, Rows, first_rows, gather
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import with_room
from mppsim.executor.keys.encoding import Encoder, encode_all
from mppsim.executor.keys.packing import Packing, Span
from mppsim.executor.keys.runs import Runs
from mppsim.executor.keys.strings import StringTable
from mppsim.executor.keys.tables import DirectTable, HashTable, never_falls
from mppsim.kernels.regions import visits_to_share_pages

# A direct table takes 4 bytes a place and a hash table 25 to 50 a group, but is slower.
_PLACES_A_GROUP = 16
_TRUSTED_ESTIMATE = 1 << 21  # groups; no more memory is set aside on the optimizer's word


class Grouper:
    """New groups take the next numbers from 0 on. NULL equals NULL.

    The table suits the keys seen so far. When a batch does not fit it, the groups move to another.
    """

    def __init__(self, types: Sequence[SqlType], expected: float = 0) -> None:
        self.count = 0
        self._expected = int(min(expected, _TRUSTED_ESTIMATE))
        self._encoders = [Encoder(type) for type in types]
        # Each group's key, in pieces: encoded, and as it came if encoding loses something.
        self._codes: list[list[Vector]] = [[] for e in self._encoders for _ in range(e.width)]
        self._originals: list[list[Vector]] = [[] for _ in types]
        self._spans: list[Span] = []
        self._packing = Packing([])
        self._table: DirectTable | HashTable | StringTable = DirectTable(0, 0)
        self._runs: Runs | None = Runs()  # in place of the table, for as long as it serves
        self._renumbering: Rows | None = None  # the group of each of the table's numbers
        # Until a NULL comes, the codes of a lone text key are the groups.
        self._by_text = len(types) == 1 and types[0].is_text

    @property
    def nbytes(self) -> int:
        return self._table.nbytes + sum(encoder.nbytes for encoder in self._encoders)

    @property
    def batch_rows(self) -> int:
        """How many rows are best added at once."""
        return visits_to_share_pages(self._table.nbytes) if type(self._table) is HashTable else 0

    def add(self, keys: Sequence[Vector]) -> Rows:
        """The group of each row."""
        columns = encode_all(self._encoders, keys)
        if self._by_text:
            codes = columns[0]
            if codes.nulls is None:
                self.count = codes.known_bounds()[1] + 1
                return codes.values.view(np.uint32)
            self._leave_text()
        groups, fresh = (self._runs and self._runs.insert(columns)) or self._insert_fitted(columns)
        if len(fresh):
            self.count += len(fresh)
            for pieces, column in zip(self._codes, columns, strict=True):
                pieces.append(column.take(fresh))
            for encoder, pieces, key in zip(self._encoders, self._originals, keys, strict=True):
                if not encoder.reversible:
                    pieces.append(key.take(fresh))
        return groups

    def keys(self) -> list[Vector]:
        """Of each group, of which there is at least one."""
        if self._by_text:
            self._leave_text()
        keys, at = [], 0
        for encoder, originals in zip(self._encoders, self._originals, strict=True):
            keys.append(concat(originals) if originals else encoder.decode(self._stored(at)))
            at += encoder.width
        return keys

    def _leave_text(self) -> None:
        self._by_text = False
        if self.count:
            codes = first_rows(self.count).view(np.int32)
            self._codes[0].append(Vector(codes, bounds=(0, self.count - 1)))

    def _stored(self, column: int) -> Vector:
        self._codes[column] = [concat(self._codes[column])]
        return self._codes[column][0]

    def _insert_fitted(self, columns: Sequence[Vector]) -> tuple[Rows, Rows]:
        self._fit_table(columns)
        groups, fresh = self._insert(columns)
        if self._renumbering is None:
            return groups, fresh
        count = self.count + len(fresh)
        self._renumbering = with_room(self._renumbering, count)
        self._renumbering[self.count : count] = np.arange(self.count, count)
        return gather(self._renumbering, groups), fresh

    def _insert(self, columns: Sequence[Vector], in_order: bool = False) -> tuple[Rows, Rows]:
        if isinstance(self._table, StringTable):
            return self._table.insert(self._packing.strings(columns))
        return self._table.insert(self._packing.word(columns), in_order)

    def _fit_table(self, columns: Sequence[Vector]) -> None:
        table, rows = self._table, len(columns[0])
        spans = [Span.of(column) for column in columns]
        if self._runs:
            stored = range(len(columns) if self.count else 0)
            self._spans = [Span.of(self._stored(column)) for column in stored] or spans
        before = self._spans
        self._spans = spans = [old.union(new) for old, new in zip(before, spans, strict=True)]
        expected = max(self._expected, self.count + rows)
        if not self._runs and self._covers(spans):
            must_grow = isinstance(table, HashTable) and not table.has_room(rows)
            if not must_grow or Packing(spans).size > _PLACES_A_GROUP * expected:
                return
        self._choose_table(before, expected)
        self._runs = None
        if self.count:
            self._move_groups()

    def _move_groups(self) -> None:
        stored = [self._stored(column) for column in range(len(self._codes))]
        order = []
        for start in range(0, self.count, BATCH_ROWS):
            piece = [column.take(slice(start, start + BATCH_ROWS)) for column in stored]
            order.append(self._insert(piece, in_order=True)[1] + np.uint32(start))
        self._renumbering = None if all(map(never_falls, order)) else np.concatenate(order)

    def _covers(self, spans: Sequence[Span]) -> bool:
        pairs = zip(self._packing.spans, spans, strict=True)
        return all(room.union(span) == room for room, span in pairs)

    def _choose_table(self, before: Sequence[Span], expected: int) -> None:
        """With room to spare wherever a span has grown, so that the groups seldom move."""
        spans = self._spans
        rooms = before if self._runs else self._packing.spans
        packing = Packing([_with_headroom(*each) for each in zip(spans, rooms, strict=True)])
        if packing.size <= _PLACES_A_GROUP * max(expected, 1024) * (4 if self.count else 1):
            self._packing, self._table = packing, DirectTable(packing.low, packing.size)
            return
        if packing.is_single_word:
            factor = int((2**63 / packing.size) ** (1 / len(spans)) - 1) // 2
            spare = [factor * (span.size - 1) if factor > 0 else 0 for span in packing.spans]
            packing = Packing([s.widen(n, n) for s, n in zip(packing.spans, spare, strict=True)])
        self._packing = packing
        self._table = HashTable(expected) if packing.is_single_word else StringTable(expected)


def _with_headroom(span: Span, room: Span) -> Span:
    """Keep the room that `span` had, within reason, and double it on a side that it has left."""
    down = span.size if span.low < room.low else min(span.low - room.low, span.size)
    up = span.size if span.high > room.high else min(room.high - span.high, span.size)
    return span.widen(down, up)
