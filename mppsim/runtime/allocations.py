"""The peak of what a statement allocates in one process, for `track_memory`."""

import threading
import tracemalloc


class AllocationPeak:
    """Counts Python's objects and numpy's arrays, also those of other sessions meanwhile."""

    _lock = threading.Lock()
    _open = 0

    def __init__(self) -> None:
        with self._lock:
            if not AllocationPeak._open:
                tracemalloc.start()
            AllocationPeak._open += 1
        self._at_start = tracemalloc.get_traced_memory()[0]

    @property
    def bytes(self) -> int:
        return tracemalloc.get_traced_memory()[1] - self._at_start

    def close(self) -> None:
        with self._lock:
            AllocationPeak._open -= 1
            if not AllocationPeak._open:
                tracemalloc.stop()
