"""The gangs that all clients share. A statement leases one for as long as it runs.

The pool has no limit of its own: `statement_queue` decides how many statements run at once.
"""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack

from mppsim.dispatcher.hosting.segments import Segments
from mppsim.dispatcher.running.gang import Gang
from mppsim.errors import SqlError, SqlState
from mppsim.interrupts import CHECK_SECONDS
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.handshake import Hello
from mppsim.runtime.topology import Topology
from mppsim.storage.directory import COORDINATOR
from netem import Network

KEPT_GANGS = 2  # connected even while no client is
_IDLE_SECONDS = 3.0  # after which any others are closed
_POLL_SECONDS = 0.5


class GangPool:
    def __init__(
        self,
        topology: Topology,
        network: Network,
        segments: Segments,
        logs: Sequence[CsvLog],
    ) -> None:
        self.topology = topology
        self._network = network
        self.segments = segments
        self._logs = logs
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._offered = threading.Condition(self._lock)
        self._wanted = threading.Condition(self._lock)
        self._idle: deque[tuple[float, Gang]] = deque()  # each with its last use, oldest first
        self._size = 0  # leased or idle
        self._waiting = 0
        self._failure: tuple[float, SqlError] | None = None  # and when that attempt began
        # For statements that run on the coordinator alone: gangs of no segment.
        self._empty: deque[Gang] = deque()

    def start(self) -> None:
        """Call once the segments serve. Returns with gangs ready for the first clients."""
        for _ in range(KEPT_GANGS):
            self._grow()
        threading.Thread(target=self._maintain, daemon=True).start()

    def lease(self, needs_segments: bool, check: Callable[[], None]) -> Gang:
        """Then call `give_back`. `check` raises to give up waiting."""
        if not needs_segments:
            try:
                return self._empty.pop()
            except IndexError:
                return self.connect(())
        while not (gang := self._take(check)).is_connected():
            self.give_back(gang)
        return gang

    def give_back(self, gang: Gang) -> None:
        if not gang.endpoint.peers:
            if len(self._empty) < KEPT_GANGS:
                self._empty.append(gang)
            else:
                gang.close()
        elif gang.is_reusable:
            with self._lock:
                self._idle.append((time.monotonic(), gang))
                if self._waiting:
                    self._offered.notify()
        else:
            self._discard(gang)

    def connect(self, segments: Iterable[int], is_mesh: bool = False) -> Gang:
        """A gang outside the pool. It waits for a segment that is restarting."""
        hello = Hello(next(self._ids), COORDINATOR, is_mesh)
        with ExitStack() as on_failure:
            # Each segment calls the higher ones at once, so those must be known to be up.
            peers = {
                segment: on_failure.enter_context(self.segments.connect(segment, hello))
                for segment in sorted(segments, reverse=True)
            }
            gang = Gang(Endpoint(COORDINATOR, self.topology, self._network, peers), self._logs)
            on_failure.callback(gang.close)
            gang.await_reports()
            on_failure.pop_all()
        return gang

    def _take(self, check: Callable[[], None]) -> Gang:
        """The gang that was used last, whose threads are the likeliest to be in the caches."""
        with self._lock:
            if not self._idle:
                self._await_gang(check)
            return self._idle.pop()[1]

    def _await_gang(self, check: Callable[[], None]) -> None:
        arrived = time.monotonic()
        self._waiting += 1
        self._wanted.notify()
        try:
            while not self._idle:
                if self._failure is not None and self._failure[0] >= arrived:
                    error = self._failure[1]
                    raise SqlError(error.state, error.message, detail=error.detail, hint=error.hint)
                self._offered.wait(CHECK_SECONDS)
                check()
        finally:
            self._waiting -= 1

    def _discard(self, gang: Gang) -> None:
        gang.close()
        with self._lock:
            self._size -= 1

    def _maintain(self) -> None:
        """Connects one gang at a time, so that a rush of clients mostly reuses the first few."""
        while True:
            with self._lock:
                is_wanted = self._wanted.wait_for(
                    lambda: self._waiting > len(self._idle), _POLL_SECONDS
                )
            if not is_wanted:
                self._trim()
            if is_wanted or self._size < KEPT_GANGS:
                self._grow()

    def _grow(self) -> None:
        began = time.monotonic()
        try:
            gang = self.connect(range(self.topology.segments), is_mesh=True)
        except (SqlError, OSError) as error:
            if isinstance(error, OSError):  # out of file descriptors
                message = f"could not connect to the segments: {error.strerror}"
                error = SqlError(SqlState.CONNECTION_FAILURE, message)
            self._failure = (began, error)
            time.sleep(CHECK_SECONDS)
            return
        with self._lock:
            self._size += 1
        self.give_back(gang)

    def _trim(self) -> None:
        """Close the idle gangs that have lost a segment, or are not needed any more."""
        unwanted: list[Gang] = []
        with self._lock:
            for used, gang in list(self._idle):
                is_spare = self._size - len(unwanted) > KEPT_GANGS
                is_old = time.monotonic() > used + _IDLE_SECONDS
                if (is_spare and is_old) or not gang.is_connected():
                    self._idle.remove((used, gang))
                    unwanted.append(gang)
        for gang in unwanted:
            self._discard(gang)
