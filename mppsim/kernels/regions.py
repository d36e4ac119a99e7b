"""Reordering random accesses to a large array, so that they go to one region of it at a time.

A random access beyond the reach of the TLB costs a page walk, which no prefetch hides: 20 ns in a
virtual machine, against 2 ns within reach. Sorting the accesses by region first costs about 3 ns.
"""

from typing import Any

import numpy as np

from mppsim.kernels.jit import inline, kernel

# These sizes follow from the TLB's entries and the page size, and not from the cache's size.
TLB_REACH = 7 << 19  # the bytes that the TLB covers
_PAGE = 4096
_REGION_BYTES = 1 << 18
_MOST_REGIONS = 256  # the sort itself writes to a page for each region, which must be within reach
_SAMPLES = 32
_NEAR_BYTES = 256
_MOST_SWEEPS = 8  # sequential streams that the hardware prefetches at once


class Reordering:
    """One pass of a radix sort: `indexes` has the given ones, grouped by region of the array."""

    __slots__ = ("_positions", "indexes")

    def __init__(self, indexes: np.ndarray, count: int, nbytes: int) -> None:
        self.indexes = np.empty_like(indexes)
        self._positions = np.empty(len(indexes), np.uint32)  # to which each one has moved
        regions = min(nbytes // _REGION_BYTES, _MOST_REGIONS)
        # An odd number of cache lines wide, or evenly filled regions would share cache sets.
        width = (count // regions // 16 + 1 | 1) * 16
        cursors = np.zeros(regions, np.uint32)
        _sort_by_region(indexes, 2**40 // width, cursors, self.indexes, self._positions)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Move a value for each access as the indexes were moved."""
        out = np.empty_like(values)
        scatter_directly(out, self._positions, values)
        return out

    def undo(self, values: np.ndarray) -> np.ndarray:
        out = np.empty_like(values)
        gather_directly(values, self._positions, out)
        return out


def plan_reordering(indexes: np.ndarray, count: int, nbytes: int) -> Reordering | None:
    """For unsigned indexes into `count` entries that take `nbytes`. None if it would not pay."""
    if nbytes <= TLB_REACH or len(indexes) < max(rows_to_reorder(nbytes) // 4, _SAMPLES):
        return None
    near = _NEAR_BYTES * count // nbytes
    return Reordering(indexes, count, nbytes) if _is_scattered(indexes, near) else None


def rows_to_reorder(nbytes: int) -> int:
    """The batch size at which reordering gains most of what it can: 8 accesses for each page."""
    return 8 * nbytes // _PAGE


@inline
def four_at(array: np.ndarray, group: int) -> tuple[Any, ...]:
    """Four loads ahead of their stores are a third faster, and the compiler may not swap them."""
    at = np.uint64(4 * group)
    return (
        array[at],
        array[at + np.uint64(1)],
        array[at + np.uint64(2)],
        array[at + np.uint64(3)],
    )


@inline
def put_four(array: np.ndarray, group: int, values: tuple[Any, ...]) -> None:
    for step in range(4):
        array[np.uint64(4 * group + step)] = values[step]


@kernel
def gather_directly(values: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(rows) // 4):
        a, b, c, d = four_at(rows, at)
        put_four(out, at, (values[a], values[b], values[c], values[d]))
    for i in range(len(rows) & -4, len(rows)):
        out[i] = values[rows[i]]


@kernel
def scatter_directly(target: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(rows)):
        target[rows[i]] = values[i]


@kernel
def _is_scattered(indexes: np.ndarray, near: int) -> bool:
    """Judging by a sample: most accesses are far from the next few, and they go both ways."""
    jumps = returns = 0
    for sample in range(_SAMPLES):
        at = sample * (len(indexes) - 1) // _SAMPLES
        is_far = True
        for later in range(at + 1, min(at + 1 + _MOST_SWEEPS, len(indexes))):
            is_far &= bool(abs(np.int64(indexes[later]) - np.int64(indexes[at])) > near)
        jumps += 1 if is_far else 0
        returns += indexes[(sample + 1) * (len(indexes) - 1) // _SAMPLES] < indexes[at]
    return jumps >= _SAMPLES // 2 and _SAMPLES // 8 <= returns <= _SAMPLES - _SAMPLES // 8


@inline
def _region(index: int, scale: int) -> np.uint64:
    return (np.uint64(index) * np.uint64(scale)) >> np.uint64(40)


@kernel
def _sort_by_region(
    indexes: np.ndarray, scale: int, cursors: np.ndarray, ordered: np.ndarray, positions: np.ndarray
) -> None:
    for i in range(len(indexes)):
        cursors[_region(indexes[i], scale)] += 1
    total = 0
    for at in range(len(cursors)):
        cursors[at], total = total, total + cursors[at]
    for i in range(len(indexes)):
        index = indexes[i]
        region = _region(index, scale)
        step = cursors[region]
        cursors[region] = step + 1
        ordered[step], positions[i] = index, step
