"""Visiting a large array one region at a time.

Random access beyond the reach of the TLB costs a page walk each time, which no prefetch hides: 20 ns
in a virtual machine, against 2 ns within reach. Sorting the accesses by region first costs 3 ns.
"""

import numpy as np

from mppsim.columns.kernel import kernel

REACH = 7 << 19  # bytes
_PAGE = 4096
_REGION_BITS = 8  # the sort itself writes to a page for each region, which must be within reach
_SAMPLES = 32


class Route:
    """The order of the visits: `places` are the places by region, and visit i is `steps[i]`."""

    __slots__ = ("places", "steps")

    def __init__(self, places: np.ndarray, count: int) -> None:
        self.places, self.steps = np.empty_like(places), np.empty(len(places), np.uint32)
        shift = max((count - 1).bit_length() - _REGION_BITS, 0)
        _sort_by_region(places, shift, np.zeros(1 << _REGION_BITS, "u4"), self.places, self.steps)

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
    """For visits to unsigned `places` among `count` that fill `nbytes`. None if it would not pay."""
    if nbytes <= REACH or len(places) < max(visits_to_share_pages(nbytes) // 4, _SAMPLES):
        return None
    if 2 * _count_jumps(places, _PAGE * count // nbytes) < _SAMPLES:
        return None
    return Route(places, count)


def visits_to_share_pages(nbytes: int) -> int:
    """How many visits to `nbytes` of memory to gather, so that a route gains most of what it can."""
    return 8 * nbytes // _PAGE


@kernel
def gather_directly(values: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        out[i] = values[rows[i]]


@kernel
def scatter_directly(target: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(rows)):
        target[rows[i]] = values[i]


@kernel
def _count_jumps(places: np.ndarray, near: int) -> int:
    """How many of a sample of visits are far from the next."""
    jumps = 0
    for sample in range(_SAMPLES):
        at = sample * (len(places) - 1) // _SAMPLES
        jumps += abs(np.int64(places[at + 1]) - np.int64(places[at])) > 4 * near
    return jumps


@kernel
def _sort_by_region(
    places: np.ndarray, shift: int, cursors: np.ndarray, ordered: np.ndarray, steps: np.ndarray
) -> None:
    for i in range(len(places)):
        cursors[np.uint64(places[i]) >> np.uint64(shift)] += 1
    total = 0
    for region in range(len(cursors)):
        cursors[region], total = total, total + cursors[region]
    for i in range(len(places)):
        place = places[i]
        region = np.uint64(place) >> np.uint64(shift)
        step = cursors[region]
        cursors[region] = step + 1
        ordered[step], steps[i] = place, step
