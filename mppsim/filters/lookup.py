"""Probing by table: where a column has few possible values, each is put to the filter once."""

import numpy as np

from mppsim.columns.kernel import kernel
from mppsim.filters.base import Filter

# A byte a value, read without a range check, takes under half the time of a bitmap probe for as
# long as the table stays in the cache.
MOST_VALUES = 2**18


class Lookup:
    def __init__(self, filter: Filter, low: int, high: int) -> None:
        self.filter = filter
        self.low, self.high = low, high
        self._passes = filter.may_contain(np.arange(high - low + 1) + low)

    def may_contain(self, words: np.ndarray) -> np.ndarray:
        """For words from `low` to `high`."""
        passes = np.empty(len(words), np.bool_)
        _look_up(self._passes, self.low, words, passes)
        return passes


@kernel
def _look_up(table: np.ndarray, low: int, words: np.ndarray, passes: np.ndarray) -> None:
    for i in range(len(words)):
        passes[i] = table[np.uint64(words[i] - low)]
