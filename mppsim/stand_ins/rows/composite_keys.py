"""Keys of several columns: making them match another table's, and keeping them unique.

A column is an array of codes, which number its domain's values; NULL is -1. Functions change the
columns in place.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

_REDRAWS = 30
_FITTING_ROUNDS = 10
_BUSIEST = 100  # values of a column that may be paired
_BUSY = 4  # times the mean number of rows


def refer(
    child: Sequence[np.ndarray],
    parent: Sequence[np.ndarray],
    is_unique: bool,
    random: np.random.Generator,
) -> None:
    """Give each child row the key of some parent row.

    The first column keeps its values. Among the parent rows that agree with it, those are
    preferred that keep the other columns' frequencies.
    """
    if not (len(child[0]) and len(parent[0])):
        return
    weights = _fitted_weights(child, parent)
    # Sorting by exponential numbers over weights draws without replacement.
    order = np.lexsort((random.exponential(size=len(weights)) / weights, parent[0]))
    starts, ends = (parent[0][order].searchsorted(child[0], side) for side in ("left", "right"))
    rows = np.flatnonzero((child[0] >= 0) & (ends > starts))
    starts, ends = starts[rows], ends[rows]
    if is_unique:
        picks = starts + _occurrences(child[0][rows])
        is_over = picks >= ends
        unused = np.setdiff1d(np.arange(len(order)), picks[~is_over])
        picks[is_over] = np.resize(random.permutation(unused), is_over.sum())
    else:
        running = np.append(0, np.cumsum(weights[order]))
        drawn = random.uniform(running[starts], running[ends])
        picks = (running.searchsorted(drawn, "right") - 1).clip(starts, ends - 1)
    for ours, theirs in zip(child, parent, strict=True):
        copied = theirs[order[picks]]
        ours[rows] = np.where((ours[rows] < 0) | (copied < 0), ours[rows], copied)


def _fitted_weights(child: Sequence[np.ndarray], parent: Sequence[np.ndarray]) -> np.ndarray:
    """How many child rows each parent row should get, by iterative proportional fitting."""
    weights = np.ones(len(parent[0]))
    totals = [
        (np.bincount(ours + 1, minlength=theirs.max() + 2) + 1e-3, theirs + 1)
        for ours, theirs in zip(child, parent, strict=True)
    ]
    for wanted, values in totals * _FITTING_ROUNDS:
        weights *= wanted[values] / np.bincount(values, weights)[values]
    return np.where(np.min(parent[1:], axis=0) < 0, 1e-9, np.maximum(weights, 1e-9))


def pair_busy_values(
    parent: Sequence[np.ndarray], counts: Sequence[Mapping[int, int]], random: np.random.Generator
) -> None:
    """Swap values of the parent's second column, so that the child's busy ones meet in its rows.

    If one part and one supplier each have a tenth of the orders, and a part has few suppliers,
    then that supplier must be one of them. `counts` are the child's rows, from `busiest`.
    """
    first, second = parent
    is_free = np.ones(len(first), bool)
    offers = list(counts[0].items())
    for value, needed in counts[1].items():
        while offers and needed > counts[1][value] / 10:
            partner, rows = offers.pop(0)
            here, there = (np.flatnonzero(is_free & m) for m in (first == partner, second == value))
            if len(here) and len(there):
                one = here[np.argmax(second[here] == value)]  # they may meet already
                other = random.choice(there)
                second[[one, other]] = second[[other, one]]
                is_free[one] = False
                offers[:0] = [(partner, rows - needed)] * int(rows > 1.1 * needed)
                needed -= rows


def busiest(codes: np.ndarray, counts: np.ndarray) -> dict[int, int]:
    """The values with far more rows than the others, in descending order."""
    top = np.argsort(-counts)[:_BUSIEST]
    return {codes[at]: counts[at] for at in top if counts[at] > _BUSY * counts.mean()}


def deal(key: Sequence[np.ndarray], fixed: int, random: np.random.Generator) -> None:
    """Reorder all but the first `fixed` columns, so that as few rows as possible are equal.

    Rows that agree so far form a group. The next column's values are dealt like cards, one to each
    group in turn, with equal values in a run: they then land in different groups.
    """
    for position in range(fixed, len(key)):
        groups = _row_numbers(key[:position])
        sizes = np.bincount(groups)
        seats = np.argsort(np.lexsort((random.random(len(sizes)), -sizes)))
        turns = np.argsort(_occurrences(groups) * len(sizes) + seats[groups])
        values, counts = np.unique(key[position], return_counts=True)
        order = np.lexsort((random.random(len(values)), -counts))
        key[position][turns] = np.repeat(values[order], counts[order])


def redraw_duplicates(key: Sequence[np.ndarray], redraw: Callable[[np.ndarray], None]) -> None:
    """Give `redraw` the rows that repeat an earlier row's key, for at most `_REDRAWS` rounds."""
    for _ in range(_REDRAWS):
        rows = np.flatnonzero(duplicates(key))
        if not len(rows):
            break
        redraw(rows)


def duplicates(key: Sequence[np.ndarray]) -> np.ndarray:
    """Whether each row repeats an earlier row's key. One with a NULL never does."""
    is_repeat = np.ones(len(key[0]), bool)
    is_repeat[np.unique(_row_numbers(key), return_index=True)[1]] = False
    return is_repeat & np.logical_and.reduce([codes >= 0 for codes in key])


def _row_numbers(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Small numbers that are equal where the rows are."""
    numbers = columns[0].astype(np.int64) + 1
    for codes in columns[1:]:
        pairs = numbers * (int(codes.max(initial=0)) + 2) + codes + 1
        numbers = np.unique(pairs, return_inverse=True)[1]
    return numbers


def _occurrences(values: np.ndarray) -> np.ndarray:
    """For each value, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    counts = np.bincount(values)
    before = np.empty(len(values), np.int64)
    before[order] = np.arange(len(values)) - (np.cumsum(counts) - counts)[values[order]]
    return before
