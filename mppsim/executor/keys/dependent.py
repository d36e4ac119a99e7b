"""Grouping by text that depends on an integer key, as in GROUP BY c_custkey, c_name, c_address.

The integer column is the *determinant*. No constraint promises the dependency, so every row is
checked against the first string that came with its determinant, the *usual* string. Equal text
gets the code 0 without being hashed. Only the exceptions are looked up in a dictionary.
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
from mppsim.executor.keys.packing import KeyRange
from mppsim.executor.keys.strings import StringList

# Hashing fewer strings than this costs less than keeping a table of determinants.
MANY_STRINGS = 4096


def plan_dependent(
    types: Sequence[SqlType], keys: Sequence[Vector], expected: float
) -> "DependentGrouper | None":
    """Judges by the first batch: some integer key must have a value for each expected group."""
    if expected < MANY_STRINGS:
        return None
    texts = [at for at, key in enumerate(keys) if key.pool and len(key.pool) >= MANY_STRINGS]
    if not texts or any(type.has_many_spellings for type in types):
        return None
    sizes = {at: KeyRange.of(keys[at]).size for at, type in enumerate(types) if type.is_ordinal}
    if max(sizes.values(), default=0) < expected:
        return None
    return DependentGrouper(types, max(sizes, key=sizes.__getitem__), texts, expected)


class DependentGrouper:
    """As `Grouper`. `determinant` and `texts` are positions in the key."""

    def __init__(
        self, types: Sequence[SqlType], determinant: int, texts: Sequence[int], expected: float
    ) -> None:
        self._determinant, self._expected = determinant, int(min(expected, 2**29))
        self._determinants = Grouper([types[determinant]], expected)
        self._texts = {at: _DependentText() for at in texts}
        coded = [INTEGER if at in (determinant, *texts) else type for at, type in enumerate(types)]
        self._groups = Grouper(coded, expected)

    @property
    def count(self) -> int:
        return self._groups.count

    @property
    def nbytes(self) -> int:
        texts = sum(text.nbytes for text in self._texts.values())
        return self._determinants.nbytes + self._groups.nbytes + texts

    @property
    def batch_rows(self) -> int:
        return self._groups.batch_rows

    def add(self, keys: Sequence[Vector]) -> Rows:
        known = self._determinants.count
        determinants = self._determinants.add([keys[self._determinant]])
        new = rows_where(determinants >= known)
        firsts = np.empty(self._determinants.count - known, np.uint32)  # a row for each new value
        scatter(firsts, gather(determinants, new) - np.uint32(known), new)
        coded = list(keys)
        # Generous bounds: if they grew with each batch, the groups would keep changing tables.
        bounds = (0, max(self._determinants.count, 2 * self._expected))
        coded[self._determinant] = Vector(determinants.view(np.int32), bounds=bounds)
        for at, text in self._texts.items():
            coded[at] = text.encode(keys[at], determinants, firsts)
        return self._groups.add(coded)

    def keys(self) -> list[Vector]:
        keys = self._groups.keys()
        determinants = keys[self._determinant].values
        keys[self._determinant] = self._determinants.keys()[0].take(determinants.view(np.uint32))
        for at, text in self._texts.items():
            keys[at] = text.decode(keys[at], determinants)
        return keys


class _DependentText:
    def __init__(self) -> None:
        self._count = 0  # of determinants
        self._usual = StringList()  # for each determinant
        self._exceptions = Encoder(TEXT)
        self._highest = 0  # of the codes given to exceptions
        # A string's *address* is its code plus the lengths of all earlier input pools, so equal
        # addresses mean equal strings. This has an address of each determinant's usual string. Most
        # rows have that very address, and need no comparison of bytes.
        self._addresses = np.zeros(1, np.int64)
        self._pool: Pool | None = None
        self._base = 0  # the address of the first string of `_pool`

    @property
    def nbytes(self) -> int:
        return self._usual.nbytes + self._exceptions.nbytes + self._addresses.nbytes

    def encode(self, strings: Vector, determinants: Rows, firsts: Rows) -> Vector:
        rows = self._exception_rows(strings, determinants, firsts)
        codes = np.zeros(len(strings), np.int32)
        if len(rows):
            (exceptions,) = self._exceptions.encode(strings.take(rows))
            scatter(codes, rows, exceptions.values + 1)
            self._highest = exceptions.known_bounds()[1] + 1
        return Vector(codes, strings.nulls, bounds=(0, self._highest))

    def decode(self, codes: Vector, determinants: np.ndarray) -> Vector:
        if not (self._usual.count or self._highest):
            places = gather(self._addresses, determinants.view(np.uint32)) - self._base
            return Vector(places.astype(np.int32), codes.nulls, pool=self._pool)
        self._copy_usual()
        pool = self._usual.pool()
        if not self._highest:
            return Vector(determinants, codes.nulls, pool=pool)
        exceptions = self._exceptions.decode(codes).pool
        assert exceptions is not None
        places = np.where(codes.values == 0, determinants, codes.values + (len(pool) - 1))
        return Vector(places, codes.nulls, pool=Pool.concat([pool, exceptions]))

    def _exception_rows(self, strings: Vector, determinants: Rows, firsts: Rows) -> Rows:
        if strings.pool is not self._pool:
            self._copy_usual()
            self._base, self._pool = self._base + len(self._pool or ()), strings.pool
        addresses = np.add(strings.values, self._base, dtype=np.int64)
        known, self._count = self._count, self._count + len(firsts)
        self._addresses = with_room(self._addresses, self._count)
        self._addresses[known : self._count] = gather(addresses, firsts)
        unchecked = rows_where(gather(self._addresses, determinants) != addresses)
        if not len(unchecked):
            return unchecked
        self._copy_usual()
        differ = self._usual.differ(strings.take(unchecked), gather(determinants, unchecked))
        same = unchecked[~differ]
        scatter(self._addresses, gather(determinants, same), gather(addresses, same))
        return unchecked[differ]

    def _copy_usual(self) -> None:
        """Usual strings are copied only when they must be compared, or the input's pool changes."""
        if self._usual.count < self._count:
            codes = self._addresses[self._usual.count : self._count] - self._base
            self._usual.append(Vector(codes, pool=self._pool))
