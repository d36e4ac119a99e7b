"""Numbering many groups without a table, where integer keys nearly fill their ranges."""

from collections.abc import Sequence
from math import prod

import numpy as np

from mppsim.columns.rows import Rows, rows_where
from mppsim.columns.vector import Vector, either_null, narrowest_dtype
from mppsim.executor.arrays import is_sorted
from mppsim.executor.keys.packing import KeyRange
from mppsim.executor.keys.tables import offsets_from
from mppsim.kernels.machine import CACHE_BYTES

# Below the first, a `DirectTable` stays in the cache and is as fast. The second bounds the memory
# that a wrong estimate of the groups can waste.
_FEWEST_SLOTS, _MOST_SLOTS = CACHE_BYTES // 64, 1 << 22
_SLOTS_PER_GROUP = 3  # every slot has an aggregate state, used or not
_SAMPLE_ROWS = 64


def plan_offsets(first: Sequence[Vector], expected: float) -> "OffsetGroups | None":
    """Judges integer keys by their first batch and the `expected` number of groups."""
    if expected * _SLOTS_PER_GROUP < _FEWEST_SLOTS:
        return None
    if any(is_sorted(key.values[:_SAMPLE_ROWS]) and is_sorted(key.values) for key in first):
        return None  # the ranges of a sorted key's first batch say little about later ones
    ranges = [KeyRange.of(key) for key in first]
    size = prod(map(_radix, ranges))
    fits = max(expected / 2, _FEWEST_SLOTS) <= size <= expected * _SLOTS_PER_GROUP
    return OffsetGroups(ranges) if fits and size <= _MOST_SLOTS else None


class OffsetGroups:
    """A key's group number is its offset within the ranges, so some groups never get a row."""

    def __init__(self, ranges: Sequence[KeyRange]) -> None:
        self._ranges = ranges
        self.size = prod(map(_radix, ranges))

    def number(self, keys: Sequence[Vector]) -> tuple[Rows, Rows]:
        """The group of each row, and the rows that have none since they lie outside the ranges."""
        groups, outside = None, None
        for key, key_range in zip(keys, self._ranges, strict=True):
            digits = offsets_from(key.values, key_range.low)
            if key.nulls is not None:
                np.putmask(digits, key.nulls, key_range.size)
            groups = digits if groups is None else groups * np.uint32(_radix(key_range)) + digits
            outside = either_null(outside, key_range.excludes(key, *key.known_bounds()))
        assert groups is not None
        return groups, np.empty(0, np.uint32) if outside is None else rows_where(outside)

    def keys(self, groups: Rows) -> list[Vector]:
        rest = groups
        keys = []
        for key_range in reversed(self._ranges):
            before = rest // np.uint32(_radix(key_range))
            digits, rest = (rest - before * np.uint32(_radix(key_range))).astype(np.int64), before
            nulls = digits == key_range.size if key_range.nullable else None
            values = np.minimum(digits, key_range.size - 1) + key_range.low
            bounds = key_range.low, key_range.high
            keys.append(Vector(values.astype(narrowest_dtype(*bounds)), nulls, bounds=bounds))
        return keys[::-1]


def _radix(key_range: KeyRange) -> int:
    """NULL is the digit after the highest value."""
    return key_range.size + key_range.nullable
