"""Visiting a large array one region at a time.

A random access beyond the reach of the TLB costs a page walk, which no prefetch hides: 20 ns in a
virtual machine, against 2 ns within reach. Sorting the accesses by region first costs about 3 ns.
"""

from typing import Any

import numpy as np

from mppsim.kernels.jit import inline, kernel

# These sizes follow from the TLB's entries and the page size, and not from the cache's size.
REACH = 7 << 19  # bytes
_PAGE = 4096
_REGION_BYTES = 1 << 18
_MOST_REGIONS = 256  # the sort itself writes to a page for each region, which must be within reach
_SAMPLES = 32
_NEAR_BYTES = 256
_MOST_SWEEPS = 8  # the hardware follows so many at once


class Route:
    """The order of the visits: `places` are the places by region, and visit i is `steps[i]`."""

    __slots__ = ("places", "steps")

    def __init__(self, places: np.ndarray, count: int, nbytes: int) -> None:
        self.places, self.steps = np.empty_like(places), np.empty(len(places), np.uint32)
        regions = min(nbytes // _REGION_BYTES, _MOST_REGIONS)
        # An odd number of cache lines wide, or evenly filled regions would share cache sets.
        width = (count // regions // 16 + 1 | 1) * 16
        cursors = np.zeros(regions, np.uint32)
        _sort_by_region(places, 2**40 // width, cursors, self.places, self.steps)

    def forth(self, values: np.ndarray) -> np.ndarray:
        """From a value for each visit as asked for, to one for each of `places`."""
        out = np.empty_like(values)
        scatter_directly(out, self.steps, values)
        return out

    def back(self, values: np.ndarray) -> np.ndarray:
        out = np.empty_like(values)
        gather_directly(values, self.steps, out)
        return out


def plan_route(places: np.ndarray, count: int, nbytes: int) -> Route | None:
    """For unsigned `places` among `count` that fill `nbytes`. None if it would not pay."""
    if nbytes <= REACH or len(places) < max(visits_to_share_pages(nbytes) // 4, _SAMPLES):
        return None
    near = _NEAR_BYTES * count // nbytes
    return Route(places, count, nbytes) if _is_scattered(places, near) else None


def visits_to_share_pages(nbytes: int) -> int:
    """With so many visits to `nbytes` of memory, a route gains most of what it can."""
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
def _is_scattered(places: np.ndarray, near: int) -> bool:
    """Judging by a sample: most visits are far from the next few, and they do not sweep one way."""
    jumps = returns = 0
    for sample in range(_SAMPLES):
        at = sample * (len(places) - 1) // _SAMPLES
        is_far = True
        for later in range(at + 1, min(at + 1 + _MOST_SWEEPS, len(places))):
            is_far &= bool(abs(np.int64(places[later]) - np.int64(places[at])) > near)
        jumps += 1 if is_far else 0
        returns += places[(sample + 1) * (len(places) - 1) // _SAMPLES] < places[at]
    return jumps >= _SAMPLES // 2 and _SAMPLES // 8 <= returns <= _SAMPLES - _SAMPLES // 8


@inline
def _region(place: int, scale: int) -> np.uint64:
    return (np.uint64(place) * np.uint64(scale)) >> np.uint64(40)


@kernel
def _sort_by_region(
    places: np.ndarray, scale: int, cursors: np.ndarray, ordered: np.ndarray, steps: np.ndarray
) -> None:
    for i in range(len(places)):
        cursors[_region(places[i], scale)] += 1
    total = 0
    for at in range(len(cursors)):
        cursors[at], total = total, total + cursors[at]
    for i in range(len(places)):
        place = places[i]
        region = _region(place, scale)
        step = cursors[region]
        cursors[region] = step + 1
        ordered[step], steps[i] = place, step
