"""Statements wait here until the machine can run one more, and the budget has room for it.

No wait can be part of a deadlock. A statement waits only before it starts, with its locks taken,
and only for statements that are running: not for one whose client has stopped reading or sending.
In case those are blocked in some other way, one waiter at a time is let in all the same.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from mppsim.dispatcher.hosting.budget import Budget
from mppsim.errors import SqlError, SqlState
from mppsim.interrupts import CHECK_SECONDS
from mppsim.kernels.machine import CORES
from mppsim.runtime.machine_memory import measuring_interval

_Item = TypeVar("_Item")


class Lane(IntEnum):
    """Each has a queue of its own, so that small statements do not wait behind large ones."""

    LOOKUP = 0  # tiny, and on one segment
    TINY = 1  # needs too little memory to wait for it
    SHORT = 2
    LONG = 3


_TINY_BYTES = 2**20
_SHORT_MILLISECONDS = 500  # as estimated
# The fraction of a process's share up to which statements may reserve.
_FRACTION = {Lane.SHORT: 1 / 2, Lane.LONG: 1 / 3}
# When a lane has not moved for so many seconds, one more of it is let in.
_PATIENCE = {Lane.LOOKUP: 0.1, Lane.TINY: 0.1, Lane.SHORT: 0.1, Lane.LONG: 2.0}
_MOST_PATIENCE_FACTOR = 32
_HIGH_LOAD = 0.8  # of memory, as measured; above it no further long statement starts
_IDLE_SECONDS = 0.25  # of waiting for the client, after which a statement is not counted as running
_READ_AHEAD_SECONDS = 0.05  # of that wait, after which it is spooled, if others need its slot
_RELIEF_SECONDS = 0.5  # for a statement that was stopped to give its memory back
_BACK_OF_QUEUE_SECONDS = 0.25  # between checks for a cancel; there may be hundreds of waiters
_THREADS_PER_CORE = 64  # a statement has one in each segment, but they often wait for each other
_FEWEST_SLOTS, _MOST_SLOTS = 4, 32
_BUSY_CORES = 0.5  # if the cluster uses fewer, its statements are taken to be blocked
_SAMPLE_SECONDS = 0.2


def slots_for(segments: int) -> int:
    """How many statements usually run on the segments at once."""
    return min(max(_THREADS_PER_CORE * CORES // segments, _FEWEST_SLOTS), _MOST_SLOTS)


@dataclass(eq=False)
class Ticket:
    """One statement's place, in the queue and then among those that run."""

    reserved: int  # bytes in each process
    milliseconds: float
    segments: int  # that it runs on. With none it needs no slot.
    wake: Callable[[], None]  # makes the statement call `check` soon
    # Makes a paused statement go on without its client, or returns False.
    read_ahead: Callable[[], bool] = lambda: False
    paused_at: float | None = None  # since when it has been waiting for its client
    is_evicted: bool = False

    def __post_init__(self) -> None:
        if self.reserved <= _TINY_BYTES:
            self.lane = Lane.LOOKUP if self.segments == 1 else Lane.TINY
        else:
            self.lane = Lane.SHORT if self.milliseconds <= _SHORT_MILLISECONDS else Lane.LONG

    def check(self) -> None:
        if self.is_evicted:
            raise SqlError(
                SqlState.OUT_OF_MEMORY,
                "out of memory",
                detail="The cluster went over its memory budget, and spilling did not help.",
                hint='Close idle cursors, or give "mppsim start" more --memory.',
            )

    def pause(self) -> None:
        self.paused_at = time.monotonic()

    def resume(self) -> None:
        self.paused_at = None

    def paused_for(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """The same items, which come from the client."""
        self.pause()
        for item in items:
            self.resume()
            yield item
            self.pause()
        self.resume()

    @property
    def paused_seconds(self) -> float:
        paused_at = self.paused_at
        return 0.0 if paused_at is None else time.monotonic() - paused_at

    @property
    def is_running(self) -> bool:
        return self.paused_seconds < _IDLE_SECONDS


class StatementQueue:
    def __init__(
        self,
        budget: Budget,
        slots: int,
        measure: Callable[[], Sequence[int]],
        cores_used: Callable[[], float],
    ) -> None:
        """`measure` gives the bytes that the cluster uses on each of the budget's machines, and
        `cores_used` how many cores it has kept busy since the last call."""
        self.budget = budget
        self.measure = measure
        self.admitted: list[Ticket] = []
        self.waits = 0  # how many statements have had to wait
        # For COPY FROM, which keeps its gang while it waits for the client's data.
        self.input_streams = threading.Semaphore(slots)
        self._slots = slots
        self._cores_used = cores_used
        self._lock = threading.Lock()
        self._lanes: list[deque[threading.Condition]] = [deque() for _ in Lane]  # the waiters
        self._last_admission = [0.0 for _ in Lane]
        self._load = 0.0
        self._sampled_at, self._seems_blocked = 0.0, False
        self._in_use = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lanes))

    def enter(self, ticket: Ticket, check: Callable[[], None]) -> None:
        """Wait for the statement's turn; `check` raises to give up. Then call `leave`."""
        with self._lock:
            # Monitoring and gp_inject_fault never wait.
            if ticket.segments or ticket.lane in _FRACTION:
                if self._lanes[ticket.lane] or not self._may_start(ticket, 0.0):
                    self._wait(ticket, check)
                self._last_admission[ticket.lane] = time.monotonic()
            self.admitted.append(ticket)
        if not self._in_use.is_set():
            self._in_use.set()

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            self.admitted.remove(ticket)
            for lane in filter(None, self._lanes):
                lane[0].notify()

    def _wait(self, ticket: Ticket, check: Callable[[], None]) -> None:
        arrived, lane = time.monotonic(), self._lanes[ticket.lane]
        turn = threading.Condition(self._lock)
        lane.append(turn)
        self.waits += 1
        try:
            while True:
                turn.wait(CHECK_SECONDS if lane[0] is turn else _BACK_OF_QUEUE_SECONDS)
                check()
                stalled = time.monotonic() - max(arrived, self._last_admission[ticket.lane])
                if lane[0] is turn and self._may_start(ticket, stalled):
                    return
        finally:
            lane.remove(turn)
            if lane:
                lane[0].notify()

    def _may_start(self, ticket: Ticket, stalled: float) -> bool:
        """`stalled` is for how many seconds the statement's lane has not moved."""
        if not self.admitted:
            return True
        return self._has_slot(ticket, stalled) and self._has_memory(ticket, stalled)

    def _has_slot(self, ticket: Ticket, stalled: float) -> bool:
        if not ticket.segments or len(self.admitted) < self._slots:
            return True
        holders = [each for each in self.admitted if each.segments and _holds_slot(each)]
        excess = len(holders) - self._slots
        if excess < 0 or all(each.lane is not ticket.lane for each in holders):
            return True
        if stalled <= _PATIENCE[Lane.TINY]:
            return False
        # More statements would only slow a busy cluster, so each further one waits twice as long.
        factor = min(4 * 2**excess, _MOST_PATIENCE_FACTOR)
        return self._is_blocked() or stalled > _PATIENCE[ticket.lane] * factor

    def _is_blocked(self) -> bool:
        """Whether the running statements mostly wait: in pg_sleep, at a fault, for a slow link."""
        age = time.monotonic() - self._sampled_at
        if age > _SAMPLE_SECONDS:
            self._sampled_at += age
            self._seems_blocked = self._cores_used() < _BUSY_CORES and age < 3 * _SAMPLE_SECONDS
        return self._seems_blocked

    def _has_memory(self, ticket: Ticket, stalled: float) -> bool:
        if ticket.lane not in _FRACTION:
            return True
        running = [each for each in self.admitted if each.is_running]
        reserved = sum(each.reserved for each in running if each.lane in _FRACTION)
        if not reserved:
            return True
        if self._load > _HIGH_LOAD and ticket.lane is Lane.LONG:
            return False
        fits = reserved + ticket.reserved <= self.budget.share * _FRACTION[ticket.lane]
        return fits or stalled > _PATIENCE[ticket.lane]

    def _watch(self) -> None:
        """Estimates can be wrong, so measure. Failing one statement beats the kernel's kill."""
        was_exceeded = False
        while self._in_use.wait():
            time.sleep(measuring_interval(self.budget.share))
            with self._lock:
                running = [each for each in self.admitted if each.is_running]
                if not self.admitted:
                    self._in_use.clear()
            used = self.measure() if running else None
            self._load = self.budget.load(used) if used else 0.0
            # The first time, the processes may yet give back heap that they do not use.
            is_exceeded = used is not None and self.budget.is_exceeded(used)
            if is_exceeded and was_exceeded:
                largest = max(reversed(running), key=lambda each: each.reserved)
                largest.is_evicted = True
                largest.wake()
                time.sleep(_RELIEF_SECONDS)
            was_exceeded = is_exceeded


def _holds_slot(ticket: Ticket) -> bool:
    """Called when no slot is free. Asks a paused statement to finish into a spool."""
    if ticket.paused_seconds < _READ_AHEAD_SECONDS:
        return True
    return ticket.read_ahead() or ticket.is_running
