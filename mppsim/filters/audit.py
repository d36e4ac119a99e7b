"""Measuring false positives: comparing the words that passed a filter with its build keys."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np


class WordCounts(msgspec.Struct, array_like=True, frozen=True):
    """Distinct words and how often each came, as the bytes of int64 arrays."""

    words: bytes
    counts: bytes


class Tally:
    """Counts words, in memory that grows with the number of distinct ones."""

    def __init__(self) -> None:
        self._words = self._counts = np.empty(0, np.int64)
        self._pending: list[np.ndarray] = []
        self._pending_words = 0

    def add(self, words: np.ndarray) -> None:
        self._pending.append(words)
        self._pending_words += len(words)
        if self._pending_words > 2 * len(self._words):  # so that sorting stays n log n in all
            self._merge_pending()

    def result(self) -> WordCounts:
        self._merge_pending()
        return WordCounts(self._words.tobytes(), self._counts.tobytes())

    def _merge_pending(self) -> None:
        words, counts = np.unique(np.concatenate([self._words, *self._pending]), return_counts=True)
        counts[words.searchsorted(self._words)] += self._counts - 1
        self._words, self._counts, self._pending, self._pending_words = words, counts, [], 0


def false_positives(passed: Iterable[WordCounts], keys: Sequence[WordCounts]) -> int:
    """How many of the rows that passed have a word that is among none of the keys."""
    known = np.frombuffer(b"".join(part.words for part in keys), np.int64)
    total = 0
    for part in passed:
        is_false = np.isin(np.frombuffer(part.words, np.int64), known, invert=True)
        total += int(np.frombuffer(part.counts, np.int64)[is_false].sum())
    return total
