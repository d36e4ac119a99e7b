"""Some rows of several columns, which are fetched only when asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from mppsim.columns.combine import concat
from mppsim.columns.rows import BATCH_ROWS, Rows, gather, length_of
from mppsim.columns.vector import Vector


class Fetchable(Protocol):
    """A vector, or a stored column that decodes only the rows that are taken."""

    @property
    def width(self) -> int:
        """How many numbers a row has."""

    @property
    def longest(self) -> int:
        """The bytes of its longest string; 0 if it is not text."""

    def take(self, rows: Rows | slice) -> Vector: ...


# Columns that are not fetched yet, and which of their rows the batch has.
Source = tuple[Mapping[int, Fetchable], Rows | slice]


class Batch:
    """Vectors by column id. Filters and joins pass row numbers on, not copies of the columns."""

    __slots__ = ("rows", "sources", "vectors")

    def __init__(
        self, rows: int, vectors: dict[int, Vector] | None = None, sources: Sequence[Source] = ()
    ) -> None:
        self.rows = rows
        self.vectors = {} if vectors is None else vectors
        self.sources = sources

    def __getitem__(self, column: int) -> Vector:
        vector = self.vectors.get(column)
        if vector is not None:
            return vector
        for columns, rows in self.sources:
            if column in columns:
                vector = self.vectors[column] = columns[column].take(rows)
                return vector
        raise KeyError(column)

    def unfetched(self, column: int) -> tuple[Vector, Rows | slice]:
        """As `source`, but a stored column is decoded."""
        source, rows = self.source(column)
        return (source, rows) if isinstance(source, Vector) else (self[column], slice(0, self.rows))

    def source(self, column: int) -> tuple[Fetchable, Rows | slice]:
        """What holds the column, and which of its rows are this batch's."""
        if column not in self.vectors:
            for columns, rows in self.sources:
                if column in columns:
                    return columns[column], rows
        return self.vectors[column], slice(0, self.rows)

    def take(self, rows: Rows | slice) -> "Batch":
        """The chosen rows; a slice must lie within the batch and give both of its ends."""
        sources = [(columns, compose(chosen, rows)) for columns, chosen in self.sources]
        if self.vectors:
            sources.insert(0, (self.vectors, rows))
        return Batch(length_of(rows), {}, sources)

    def subset(self, rows: Rows | slice | None) -> "Batch":
        """As `take`, for rows that rise strictly. All of them, or None, give the batch itself."""
        return self if rows is None or length_of(rows) == self.rows else self.take(rows)

    def keep(self, columns: frozenset[int]) -> "Batch":
        """Let go of whatever holds none of `columns`."""
        vectors = {column: v for column, v in self.vectors.items() if column in columns}
        missing = columns.difference(vectors)
        sources = []
        for source in self.sources:
            if not missing.isdisjoint(source[0]):
                sources.append(source)
                missing = missing.difference(source[0])
        return Batch(self.rows, vectors, sources)

    def beside(self, other: "Batch") -> "Batch":
        """The columns of two batches of the same length."""
        return Batch(self.rows, self.vectors | other.vectors, [*self.sources, *other.sources])

    def fetch(self, columns: Iterable[int]) -> "Batch":
        """Just these columns, in a form that is fit to be kept."""
        return Batch(self.rows, {column: self[column].detached() for column in columns})

    def split(self, size: int = BATCH_ROWS) -> Iterator["Batch"]:
        if 0 < self.rows <= size:
            yield self
            return
        for start in range(0, self.rows, size):
            yield self.take(slice(start, min(start + size, self.rows)))


def concat_batches(batches: Sequence[Batch], columns: Iterable[int]) -> Batch:
    """At least one batch, end to end."""
    vectors = {column: concat([batch[column] for batch in batches]) for column in columns}
    return Batch(sum(batch.rows for batch in batches), vectors)


def compose(outer: Rows | slice, inner: Rows | slice) -> Rows | slice:
    """The rows `inner` of the rows `outer`."""
    if not isinstance(outer, slice):
        return outer[inner] if isinstance(inner, slice) else gather(outer, inner)
    if isinstance(inner, slice):
        return slice(outer.start + inner.start, outer.start + inner.stop)
    return inner + np.uint32(outer.start) if outer.start else inner
