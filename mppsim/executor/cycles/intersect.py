"""Finding the ends that lists have in common.

A list is a stretch of an array of *ends*, which are the numbers of keys. Lists come in groups. In
each group, the ends of one side's lists are marked in an array, and those of the other side are
looked up there. That takes about a nanosecond for each end, with no hashing and no sorting.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mppsim.columns.rows import BATCH_ROWS, Rows
from mppsim.kernels.intrinsics import prefetch
from mppsim.kernels.jit import inline, kernel

_STEPS_PER_CALL = 1 << 24  # then a cancel is noticed
_LAST_MARK = 2**32 - 1
_LISTS_AHEAD = 6


class ListGroups(NamedTuple):
    """Group g has the lists `starts[g]:starts[g + 1]`. List i has `sizes[i]` of the `ends`, from
    place `firsts[i]` on."""

    starts: Rows
    firsts: Rows
    sizes: Rows
    ends: Rows


class Meetings(NamedTuple):
    """Pairs of places with the same end, and the lists that those are in."""

    sought_lists: Rows
    sought_places: Rows
    marked_lists: Rows
    marked_places: Rows


class Intersection:
    """Of each group's sought lists with its marked lists. It can be run once."""

    def __init__(
        self,
        sought: ListGroups,
        marked: ListGroups,
        end_count: int,
        check_interrupt: Callable[[], None],
    ) -> None:
        self._sought, self._marked, self._check_interrupt = sought, marked, check_interrupt
        self._latest = np.zeros(end_count, np.uint32)
        # Room for any one list. A group with more ends is marked a part at a time.
        self._marks = np.empty((len(marked.ends) + 1, 3), np.uint32)

    def meetings(self) -> Iterator[Meetings]:
        """A batch at a time."""
        return self._run(BATCH_ROWS, np.empty(0, np.int64))

    def counts(self) -> np.ndarray:
        """How many meetings each sought list has, without visiting them one by one."""
        counts = np.zeros(len(self._sought.sizes), np.int64)
        list(self._run(0, counts))
        return counts

    def _run(self, room: int, counts: np.ndarray) -> Iterator[Meetings]:
        state = np.array([0, 0, -1, 0, 0, 0, 0], np.int64)
        while state[0] < len(self._sought.starts) - 1:
            self._check_interrupt()
            found = np.empty((4, room), np.uint32)
            arrays = self._latest, self._marks, state, found, counts
            if count := _search(*self._sought, *self._marked, *arrays):
                yield Meetings(*found[:, :count])


@kernel
def _search(
    starts: Rows,
    firsts: Rows,
    sizes: Rows,
    ends: Rows,
    marked_starts: Rows,
    marked_firsts: Rows,
    marked_sizes: Rows,
    marked_ends: Rows,
    latest: Rows,
    marks: np.ndarray,
    state: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill `found`, or if it has no room at all, `counts`.

    Marks are numbered on from `base`, so `latest` need not be cleared: a number up to `base` is of
    an earlier group. Each mark holds its list, its place, and the end's mark before it.
    """
    group, to_mark, sought, place, mark = state[0], state[1], state[2], state[3], state[4]
    base, used = state[5], state[6]
    size, room, steps = 0, found.shape[1], 0
    while group < len(starts) - 1 and steps < _STEPS_PER_CALL and (size < room or not room):
        if sought < 0:
            last = np.int64(marked_starts[group + 1])
            if to_mark == last or starts[group] == starts[group + 1]:
                group, to_mark = group + 1, last
                continue
            base, used = base + used, 0
            if base + len(marks) > _LAST_MARK:
                latest[:], base = 0, 0
            while to_mark < last and used + marked_sizes[to_mark] < len(marks):
                first, length = np.int64(marked_firsts[to_mark]), np.int64(marked_sizes[to_mark])
                stretch = marked_ends[first : first + length]
                if room:
                    _mark(stretch, to_mark, first, latest, base, marks, used)
                else:
                    _tally(stretch, latest, np.uint32(base))
                to_mark, used = to_mark + 1, used + length
            sought, steps = np.int64(starts[group]), steps + used
            place = np.int64(firsts[sought])
        prefetch(ends, firsts[min(sought + _LISTS_AHEAD, len(firsts) - 1)])
        stop = np.int64(firsts[sought]) + np.int64(sizes[sought])
        steps += stop - place + 1
        if not room:
            counts[sought] += _sum_tallies(ends[place:stop], latest, np.uint32(base))
            place = stop
        while place < stop and size < room:
            if not mark:
                mark = np.int64(latest[ends[np.uint64(place)]]) - base
            while mark > 0 and size < room:
                at, row = np.uint64(size), np.uint64(mark)
                found[0, at], found[1, at] = sought, place
                found[2, at], found[3, at] = marks[row, 0], marks[row, 1]
                mark, size = np.int64(marks[row, 2]) - base, size + 1
            if mark <= 0:
                place, mark = place + 1, 0
        if place == stop:
            sought = sought + 1 if sought + 1 < starts[group + 1] else -1
            place = np.int64(firsts[max(sought, 0)])
    state[0], state[1], state[2], state[3], state[4] = group, to_mark, sought, place, mark
    state[5], state[6] = base, used
    return size


@inline
def _mark(
    ends: Rows, number: int, first: int, latest: Rows, base: int, marks: np.ndarray, used: int
) -> None:
    for at in range(len(ends)):
        mark = np.uint64(used + at + 1)
        marks[mark, 0], marks[mark, 1], marks[mark, 2] = number, first + at, latest[ends[at]]
        latest[ends[at]] = base + used + at + 1


@inline
def _tally(ends: Rows, latest: Rows, base: np.uint32) -> None:
    for at in range(len(ends)):
        latest[ends[at]] = max(latest[ends[at]], base) + np.uint32(1)


@inline
def _sum_tallies(ends: Rows, latest: Rows, base: np.uint32) -> int:
    total = np.int64(0)
    for at in range(len(ends)):
        total += np.int64(max(latest[ends[at]], base))
    return int(total - len(ends) * np.int64(base))
