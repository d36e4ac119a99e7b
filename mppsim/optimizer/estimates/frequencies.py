"""How unevenly a table's sample spreads over the values of a key."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mppsim.columns.hashing import key_words
from mppsim.columns.strict import any_null
from mppsim.plan.expressions import Column
from mppsim.plan.tables import TableStatistics

_MOST_BUSY_KEYS = 64
_SIGHTINGS_OF_A_BUSY_KEY = 8  # in the sample; fewer may be chance


class Frequencies(NamedTuple):
    """Of the values of a key among some rows."""

    # The chance that two rows agree, less what it would be if all values were equally frequent.
    excess: float = 0.0
    busiest: Mapping[int, float] = {}  # shares of the rows, by the values' hash words


EVEN = Frequencies()
# Counting sorts the sample, so the result is kept for as long as the statistics are current.
_SAMPLED = WeakKeyDictionary[TableStatistics, dict[tuple[int, ...], Frequencies]]()


def sampled_frequencies(
    statistics: TableStatistics, positions: tuple[int, ...], key: Sequence[Column]
) -> Frequencies:
    """Of a key that is stored at these positions."""
    if min(positions) < 0:
        return EVEN
    known = _SAMPLED.setdefault(statistics, {})
    if positions not in known:
        known[positions] = _count_in_sample(statistics, positions, key)
    return known[positions]


def _count_in_sample(
    statistics: TableStatistics, positions: Sequence[int], key: Sequence[Column]
) -> Frequencies:
    rows = statistics.sample.rows
    if rows < 2:
        return EVEN
    vectors = [statistics.sample[position] for position in positions]
    words, nulls = key_words(vectors, [column.type for column in key]), any_null(vectors)
    values, counts = np.unique(words, return_counts=True)
    most = np.argsort(counts)[-_MOST_BUSY_KEYS:]
    busiest = {
        int(values[at]): int(counts[at]) / rows
        for at in most[counts[most] >= _SIGHTINGS_OF_A_BUSY_KEY]
    }
    if nulls is not None:  # NULL matches nothing
        counts = np.unique(words[~nulls], return_counts=True)[1]
    agreeing = float((counts * (counts - 1)).sum())
    agreeing -= 4 * math.sqrt(agreeing)  # what chance could account for
    distinct = math.prod([max(statistics.column(at).distinct, 1.0) for at in positions])
    even = (int(counts.sum()) / rows) ** 2 / min(distinct, max(statistics.rows, 1))
    return Frequencies(max(agreeing / (rows * (rows - 1)) - even, 0.0), busiest)
