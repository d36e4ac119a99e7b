"""The counters of sequences. They are shared at once, and no rollback turns them back."""

import threading
from collections.abc import Mapping

import numpy as np

from mppsim.errors import SqlError, SqlState
from mppsim.plan.objects import Counter, NumberSequence


class Counters:
    def __init__(self, saved: Mapping[int, Counter]) -> None:
        self._lock = threading.Lock()
        self._counters = dict(saved)  # by id
        self._unsaved: set[int] = set()

    def read(self, sequence: NumberSequence) -> Counter:
        return self._counters.get(sequence.counter, sequence.initial)

    def draw(self, sequence: NumberSequence, count: int) -> np.ndarray:
        with self._lock:
            last, is_used = self.read(sequence)
            numbers = _numbers(sequence, last + sequence.increment * is_used, count)
            self._store(sequence, (int(numbers[-1]), True))
        return numbers

    def set(self, sequence: NumberSequence, value: int, is_used: bool) -> None:
        if not sequence.minimum <= value <= sequence.maximum:
            raise SqlError(
                SqlState.NUMERIC_VALUE_OUT_OF_RANGE,
                f'setval: value {value} is out of bounds for sequence "{sequence.name}" '
                f"({sequence.minimum}..{sequence.maximum})",
            )
        with self._lock:
            self._store(sequence, (value, is_used))

    def take_unsaved(self) -> frozenset[int]:
        with self._lock:
            unsaved, self._unsaved = frozenset(self._unsaved), set()
        return unsaved

    def mark_unsaved(self, ids: frozenset[int]) -> None:
        with self._lock:
            self._unsaved |= ids

    def _store(self, sequence: NumberSequence, counter: Counter) -> None:
        self._counters[sequence.counter] = counter
        self._unsaved.add(sequence.counter)


def _numbers(sequence: NumberSequence, first: int, count: int) -> np.ndarray:
    step = sequence.increment
    low, high = sequence.minimum, sequence.maximum
    restart, end = (low, high) if step > 0 else (high, low)
    before_end = min(count, max(0, (end - first) // step + 1))
    numbers = np.arange(count)
    if before_end < count:
        if not sequence.cycles:
            which = "maximum" if step > 0 else "minimum"
            message = f'nextval: reached {which} value of sequence "{sequence.name}" ({end})'
            raise SqlError(SqlState.SEQUENCE_GENERATOR_LIMIT_EXCEEDED, message)
        period = min(count, (end - restart) // step + 1)
        numbers[before_end:] = restart + step * (np.arange(count - before_end) % period)
    if before_end:
        numbers[:before_end] = first + step * numbers[:before_end]
    return numbers
