"""Callbacks that the wait loop runs when their time has come, on time.monotonic()."""

import heapq
import itertools
import math
import time
from collections.abc import Callable


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    @property
    def next_at(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def call_at(self, when: float, callback: Callable[[], None]) -> None:
        heapq.heappush(self._heap, (when, next(self._order), callback))

    def wake_at(self, when: float) -> None:
        if all(when != other for other, _, _ in self._heap):
            self.call_at(when, lambda: None)

    def clear(self) -> None:
        self._heap.clear()

    def run_due(self) -> bool:
        """Whether any were due."""
        if not self._heap or self.next_at > (now := time.monotonic()):
            return False
        while self.next_at <= now:
            heapq.heappop(self._heap)[2]()
        return True
