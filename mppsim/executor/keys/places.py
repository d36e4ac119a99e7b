"""Numbering many groups without a table, where integer keys fill most of their ranges."""

from collections.abc import Sequence
from math import prod

import numpy as np

from mppsim.columns.rows import Rows, rows_where
from mppsim.columns.vector import Vector, either_null, narrowest_dtype
from mppsim.executor.keys.packing import Span
from mppsim.executor.keys.tables import never_falls, places_from

# With fewer, a table stays in the cache. More are not set aside on the optimizer's word.
_FEWEST_PLACES, _MOST_PLACES = 1 << 15, 1 << 22
_PLACES_A_GROUP = 3
_SAMPLE = 64


def plan_places(first: Sequence[Vector], expected: float) -> "Places | None":
    """For integer keys, from their first batch and the number of groups that is expected."""
    if expected * _PLACES_A_GROUP < _FEWEST_PLACES:
        return None
    if any(never_falls(key.values[:_SAMPLE]) and never_falls(key.values) for key in first):
        return None  # `runs` needs no table either, nor a place for what has not come yet
    spans = [Span.of(key) for key in first]
    size = prod(map(_base, spans))
    is_dense = max(expected / 2, _FEWEST_PLACES) <= size <= expected * _PLACES_A_GROUP
    return Places(spans) if is_dense and size <= _MOST_PLACES else None


class Places:
    """A key's group is its place among all that the spans allow, so some groups have no rows."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = spans
        self.size = prod(map(_base, spans))

    def number(self, keys: Sequence[Vector]) -> tuple[Rows, Rows]:
        """The group of each row, and the rows that have none since they lie outside the spans."""
        places, outside = None, None
        for key, span in zip(keys, self._spans, strict=True):
            digits = places_from(key.values, span.low)
            if key.nulls is not None:
                np.putmask(digits, key.nulls, span.size)
            places = digits if places is None else places * np.uint32(_base(span)) + digits
            outside = either_null(outside, _outside(key, span))
        assert places is not None
        return places, np.empty(0, np.uint32) if outside is None else rows_where(outside)

    def keys(self, places: Rows) -> list[Vector]:
        rest = places
        keys = []
        for span in reversed(self._spans):
            before = rest // np.uint32(_base(span))
            digits, rest = (rest - before * np.uint32(_base(span))).astype(np.int64), before
            nulls = digits == span.size if span.nullable else None
            values = np.minimum(digits, span.size - 1) + span.low
            bounds = span.low, span.high
            keys.append(Vector(values.astype(narrowest_dtype(*bounds)), nulls, bounds=bounds))
        return keys[::-1]


def _base(span: Span) -> int:
    """NULL follows the highest value."""
    return span.size + span.nullable


def _outside(key: Vector, span: Span) -> np.ndarray | None:
    low, high = key.known_bounds()
    outside = None
    if low < span.low or high > span.high:
        outside = (key.values < span.low) | (key.values > span.high)
        if key.nulls is not None:
            outside &= ~key.nulls
    return outside if span.nullable else either_null(outside, key.nulls)
