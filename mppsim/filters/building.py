"""Holding one producer's keys until its filter can be built."""

from collections.abc import Callable

import numpy as np

from mppsim.columns.rows import gather, rows_where
from mppsim.columns.vector import extremes
from mppsim.filters.base import Census, Filter, Shape
from mppsim.filters.exact import KeyList, MinMax
from mppsim.filters.kinds import build

# So many probe keys give the match rate to within about 3%. They are picked from `SAMPLE_ROWS`.
_SAMPLE_KEYS = 256
SAMPLE_ROWS = 64 * _SAMPLE_KEYS


class KeyBuffer:
    """Key words, held by reference and counted, until the shape of their filter is known."""

    def __init__(self, ordinal: bool) -> None:
        self._ordinal = ordinal
        self._chunks: list[tuple[np.ndarray, Census]] = []
        self._relocated = 0
        self.census = Census(0)
        self.nbytes = 0  # of the words that have not been relocated

    def add(self, words: np.ndarray) -> None:
        census = census_of(words) if self._ordinal else Census(len(words))
        self._chunks.append((words, census))
        self.census = self.census.plus(census)
        self.nbytes += words.nbytes

    def relocate(self, move: Callable[[list[np.ndarray]], list[np.ndarray]]) -> None:
        """For spilling: swap the words added since the last call for the copies from `move`."""
        words, counts = zip(*self._chunks[self._relocated :], strict=True)
        self._chunks[self._relocated :] = zip(move(list(words)), counts, strict=True)
        self._relocated, self.nbytes = len(self._chunks), 0

    def build(self, shape: Shape) -> Filter:
        return build(shape, [words for words, _ in self._chunks])

    def share_found(self, probes: np.ndarray) -> float:
        """Estimate the share of the `probes` that are among the keys, without building a filter.

        The sample is a run of neighbouring values, so that one vectorized range test, or a chunk's
        bounds, dismisses nearly all the keys.
        """
        start = max(len(probes) - _SAMPLE_KEYS, 0) // 2
        sample = np.sort(probes)[start : start + _SAMPLE_KEYS].astype(np.int64)
        window = census_of(sample)
        in_window, in_sample = MinMax.of(window), build(KeyList.shape_for(window), [sample])
        near = [
            gather(words, rows_where(in_window.may_contain(words)))
            for words, census in self._chunks
            if census.low <= window.high and census.high >= window.low
        ]
        if not near:
            return 0.0
        candidates = np.concatenate(near, dtype=np.int64)
        return float(np.isin(sample, candidates[in_sample.may_contain(candidates)]).mean())


def census_of(words: np.ndarray) -> Census:
    """Of at least one word."""
    return Census(len(words), *extremes(words))
