"""Removing the files that nobody can read any more."""

import queue
import threading
import time

from mppsim.dispatcher.catalog.shared import SharedCatalog
from mppsim.dispatcher.running.gang import HOUSEKEEPING, Gang
from mppsim.dispatcher.running.gang_pool import GangPool
from mppsim.errors import SqlError
from mppsim.interrupts import CHECK_SECONDS, Interrupts
from mppsim.wire.messages import Discard

_WAIT_SECONDS = 1.0
_RETRY_SECONDS = 0.1


class Janitor:
    """Has a thread and a gang of its own, so that it can retry while a segment is down."""

    def __init__(self, catalog: SharedCatalog, pool: GangPool) -> None:
        self._catalog = catalog
        self._pool = pool
        self._gang: Gang | None = None
        self._requests: queue.SimpleQueue[tuple[list[Discard], threading.Event]] = (
            queue.SimpleQueue()
        )
        threading.Thread(target=self._work, daemon=True).start()

    def collect(self, interrupts: Interrupts) -> None:
        """Returns when the garbage is gone, unless that takes long or is interrupted."""
        if garbage := self._catalog.garbage.take():
            requests = [Discard([]) for _ in range(self._catalog.segments)]
            for segment, name in garbage:
                requests[segment].names.append(name)
            done, deadline = threading.Event(), time.monotonic() + _WAIT_SECONDS
            self._requests.put((requests, done))
            while not done.wait(CHECK_SECONDS):
                if interrupts.pending or time.monotonic() > deadline:
                    return

    def _work(self) -> None:
        while True:
            requests, done = self._requests.get()
            while not done.is_set():
                try:
                    self._discard(requests)
                    self._catalog.refill_reserve()
                    done.set()
                except (SqlError, OSError):
                    time.sleep(_RETRY_SECONDS)

    def _discard(self, requests: list[Discard]) -> None:
        if self._gang is not None and not self._gang.is_connected():
            self._gang.close()
            self._gang = None
        self._gang = self._gang or self._pool.connect(range(len(requests)))
        self._gang.begin(HOUSEKEEPING)
        self._gang.ask(dict(enumerate(requests)), check=lambda: None)
