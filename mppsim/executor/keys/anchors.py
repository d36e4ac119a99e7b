"""Grouping by text that an integer key determines, as a customer's number does a name.

Nothing promises such a dependency, so it is tested row by row: text that equals the first seen
with its anchor gets the code 0, unhashed, and only other text is looked up in a table.
"""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.pool import Pool
from mppsim.columns.rows import Rows, gather, rows_where
from mppsim.columns.types import INTEGER, TEXT, SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import scatter, with_room
from mppsim.executor.keys.encoding import Encoder
from mppsim.executor.keys.grouper import Grouper
from mppsim.executor.keys.packing import Span
from mppsim.executor.keys.strings import StringList

# Fewer strings than this are hashed sooner than a second table is kept.
MANY_STRINGS = 4096


def plan_anchor(
    types: Sequence[SqlType], keys: Sequence[Vector], expected: float
) -> "AnchoredGrouper | None":
    """From the first batch: a grouper, if some key has room to tell all the groups apart."""
    if expected < MANY_STRINGS:
        return None
    texts = [at for at, key in enumerate(keys) if key.pool and len(key.pool) >= MANY_STRINGS]
    if not texts:
        return None
    sizes = {at: Span.of(keys[at]).size for at, type in enumerate(types) if type.is_ordinal}
    if max(sizes.values(), default=0) < expected:
        return None
    return AnchoredGrouper(types, max(sizes, key=sizes.__getitem__), texts, expected)


class AnchoredGrouper:
    """As `Grouper`. `anchor` and `texts` are positions in the key."""

    def __init__(
        self, types: Sequence[SqlType], anchor: int, texts: Sequence[int], expected: float
    ) -> None:
        self._anchor, self._expected = anchor, int(min(expected, 2**29))
        self._anchors = Grouper([types[anchor]], expected)
        self._texts = {at: _DependentText() for at in texts}
        coded = [INTEGER if at in (anchor, *texts) else type for at, type in enumerate(types)]
        self._groups = Grouper(coded, expected)

    @property
    def count(self) -> int:
        return self._groups.count

    @property
    def nbytes(self) -> int:
        texts = sum(text.nbytes for text in self._texts.values())
        return self._anchors.nbytes + self._groups.nbytes + texts

    @property
    def batch_rows(self) -> int:
        return self._groups.batch_rows

    def add(self, keys: Sequence[Vector]) -> Rows:
        known = self._anchors.count
        anchors = self._anchors.add([keys[self._anchor]])
        new = rows_where(anchors >= known)
        firsts = np.empty(self._anchors.count - known, np.uint32)  # a row for each new anchor
        scatter(firsts, gather(anchors, new) - np.uint32(known), new)
        coded = list(keys)
        # Bounds that grew with each batch would keep moving the groups to a new table.
        bounds = (0, max(self._anchors.count, 2 * self._expected))
        coded[self._anchor] = Vector(anchors.view(np.int32), bounds=bounds)
        for at, text in self._texts.items():
            coded[at] = text.encode(keys[at], anchors, firsts)
        return self._groups.add(coded)

    def keys(self) -> list[Vector]:
        keys = self._groups.keys()
        anchors = keys[self._anchor].values
        keys[self._anchor] = self._anchors.keys()[0].take(anchors.view(np.uint32))
        for at, text in self._texts.items():
            keys[at] = text.decode(keys[at], anchors)
        return keys


class _DependentText:
    def __init__(self) -> None:
        self._count = 0  # of anchors
        self._usual = StringList()  # for each anchor
        self._others = Encoder(TEXT)
        self._highest = 0  # code
        # A string's address is its code plus the lengths of all earlier pools. Each anchor has one
        # address that is known to hold its usual string, so most rows need no look at the bytes.
        self._addresses = np.zeros(1, np.int64)
        self._pool: Pool | None = None
        self._base = 0

    @property
    def nbytes(self) -> int:
        return self._usual.nbytes + self._others.nbytes + self._addresses.nbytes

    def encode(self, strings: Vector, anchors: Rows, firsts: Rows) -> Vector:
        unusual = self._unusual_rows(strings, anchors, firsts)
        codes = np.zeros(len(strings), np.int32)
        if len(unusual):
            (others,) = self._others.encode(strings.take(unusual))
            scatter(codes, unusual, others.values + 1)
            self._highest = others.known_bounds()[1] + 1
        return Vector(codes, strings.nulls, bounds=(0, self._highest))

    def decode(self, codes: Vector, anchors: np.ndarray) -> Vector:
        if not (self._usual.count or self._highest):
            places = gather(self._addresses, anchors.view(np.uint32)) - self._base
            return Vector(places.astype(np.int32), codes.nulls, pool=self._pool)
        self._copy_usual()
        pool = self._usual.pool()
        if not self._highest:
            return Vector(anchors, codes.nulls, pool=pool)
        others = self._others.decode(codes).pool
        assert others is not None
        places = np.where(codes.values == 0, anchors, codes.values + (len(pool) - 1))
        return Vector(places, codes.nulls, pool=Pool.concat([pool, others]))

    def _unusual_rows(self, strings: Vector, anchors: Rows, firsts: Rows) -> Rows:
        if strings.pool is not self._pool:
            self._copy_usual()
            self._base, self._pool = self._base + len(self._pool or ()), strings.pool
        addresses = np.add(strings.values, self._base, dtype=np.int64)
        known, self._count = self._count, self._count + len(firsts)
        self._addresses = with_room(self._addresses, self._count)
        self._addresses[known : self._count] = gather(addresses, firsts)
        unsure = rows_where(gather(self._addresses, anchors) != addresses)
        if not len(unsure):
            return unsure
        self._copy_usual()
        differ = self._usual.differ(strings.take(unsure), gather(anchors, unsure))
        same = unsure[~differ]
        scatter(self._addresses, gather(anchors, same), gather(addresses, same))
        return unsure[differ]

    def _copy_usual(self) -> None:
        """The latest anchors' strings are left in the current pool for as long as possible."""
        if self._usual.count < self._count:
            codes = self._addresses[self._usual.count : self._count] - self._base
            self._usual.append(Vector(codes, pool=self._pool))
