"""Keys of several columns: making them match another table's, and keeping them unique.

A column is an array of codes, which number its domain's values; NULL is -1. Functions change the
columns in place.
"""

from collections.abc import Callable, Sequence

import numpy as np

_REDRAWS = 30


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
    weights = np.ones(len(parent[0]))
    for ours, theirs in zip(child[1:], parent[1:], strict=True):
        size = max(ours.max(initial=0), theirs.max(initial=0)) + 2
        wanted, offered = (np.bincount(codes + 1, minlength=size) for codes in (ours, theirs))
        weights *= ((wanted + 1e-3) / len(ours) * len(theirs))[theirs + 1] / offered[theirs + 1]
        weights[theirs < 0] = 1e-9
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
    """Give `redraw` the rows that repeat an earlier row's key, until there are none or too long."""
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
