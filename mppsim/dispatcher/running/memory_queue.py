"""Statements wait here until the budget has room for what they need even when they spill.

No wait can be part of a deadlock. A statement waits only before it starts, with its locks taken,
and only for statements that are running: not for one whose client has stopped reading or sending.
In case those are blocked in some other way, one waiter at a time is let in while memory is free.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mppsim.dispatcher.hosting.budget import Budget
from mppsim.errors import SqlError, SqlState
from mppsim.interrupts import CHECK_SECONDS
from mppsim.runtime.machine_memory import measuring_interval

_Item = TypeVar("_Item")

_TINY_BYTES = 2**20  # never waits: point lookups, monitoring, cancels, gp_inject_fault
_SHORT_MILLISECONDS = 500  # a statement that is estimated to be quicker may pass longer ones
# For short statements and for long ones: the fraction of a process's share up to which they may
# reserve, and the seconds after which one more is let in all the same.
_FRACTION = {True: 1 / 2, False: 1 / 3}
_PATIENCE = {True: 0.1, False: 2.0}
_HIGH_LOAD = 0.8  # measured; above it no further long statement starts
_IDLE_SECONDS = 0.25  # of waiting for the client, after which a statement is not counted as running
_RELIEF_SECONDS = 0.5  # for a statement that was stopped to give its memory back


@dataclass(eq=False)
class Ticket:
    """One statement's place, in the queue and then among those that run."""

    reserved: int  # bytes in each process
    is_short: bool
    wake: Callable[[], None]  # makes the statement call `check` soon
    paused_at: float | None = None  # since when it has been waiting for its client
    is_evicted: bool = False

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
    def is_running(self) -> bool:
        paused_at = self.paused_at
        return paused_at is None or time.monotonic() < paused_at + _IDLE_SECONDS


class MemoryQueue:
    def __init__(self, budget: Budget, measure: Callable[[], Sequence[int]]) -> None:
        """`measure` gives the bytes that the cluster uses on each of the budget's machines."""
        self.budget = budget
        self.measure = measure
        self.waiting: list[Ticket] = []
        self.admitted: list[Ticket] = []
        self.waits = 0  # how many statements have had to wait
        self._changed = threading.Condition()
        self._last_admission = {True: 0.0, False: 0.0}
        self._load = 0.0
        self._in_use = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def enter(
        self, size: int, milliseconds: float, wake: Callable[[], None], check: Callable[[], None]
    ) -> Ticket:
        """Wait for `size` bytes in each process; `check` raises to give up. Then call `leave`."""
        ticket = Ticket(size, milliseconds <= _SHORT_MILLISECONDS, wake)
        with self._changed:
            if size > _TINY_BYTES:
                self._wait(ticket, check)
            self.admitted.append(ticket)
        if not self._in_use.is_set():
            self._in_use.set()
        return ticket

    def leave(self, ticket: Ticket) -> None:
        with self._changed:
            self.admitted.remove(ticket)
            if self.waiting:
                self._changed.notify_all()

    def _wait(self, ticket: Ticket, check: Callable[[], None]) -> None:
        arrived = time.monotonic()
        self.waiting.append(ticket)
        try:
            self.waits += not self._may_start(ticket, arrived)
            while not self._may_start(ticket, arrived):
                self._changed.wait(CHECK_SECONDS)
                check()
            self._last_admission[ticket.is_short] = time.monotonic()
        finally:
            self.waiting.remove(ticket)
            self._changed.notify_all()

    def _may_start(self, ticket: Ticket, arrived: float) -> bool:
        is_short = ticket.is_short
        if ticket is not next(each for each in self.waiting if each.is_short == is_short):
            return False
        running = [each for each in self.admitted if each.is_running]
        reserved = sum(each.reserved for each in running if each.reserved > _TINY_BYTES)
        if not reserved:
            return True
        if self._load > _HIGH_LOAD and not is_short:
            return False
        waited = time.monotonic() - max(arrived, self._last_admission[is_short])
        fits = reserved + ticket.reserved <= self.budget.share * _FRACTION[is_short]
        return fits or waited > _PATIENCE[is_short]

    def _watch(self) -> None:
        """Estimates can be wrong, so measure. Failing one statement beats the kernel's kill."""
        was_exceeded = False
        while self._in_use.wait():
            time.sleep(measuring_interval(self.budget.share))
            with self._changed:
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
