"""Locks between writers. Readers take none."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from mppsim.dispatcher.catalog.claims import Claim
from mppsim.errors import SqlError, SqlState
from mppsim.interrupts import CHECK_SECONDS


class LockMode(Enum):
    APPEND = auto()  # adds files, which commutes with any other write
    REWRITE = auto()  # changes or deletes rows
    MERGE = auto()  # chooses committed files to replace; held for one statement only
    EXCLUSIVE = auto()  # changes or removes the table itself


def _conflict(one: LockMode, other: LockMode) -> bool:
    """EXCLUSIVE conflicts with every mode; REWRITE and MERGE each conflict with itself."""
    return LockMode.EXCLUSIVE in (one, other) or one is other is not LockMode.APPEND


class Lock(NamedTuple):
    oid: int
    mode: LockMode


class Locks:
    """Requests are granted in the order of their arrival, so that none starves.

    As in PostgreSQL, a request goes ahead of an earlier one if waiting behind it would be a
    deadlock. Only a cycle that no reordering breaks is an error.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken: dict[int, list[Lock]] = defaultdict(list)  # by session, oldest first
        self._holders: dict[int, set[tuple[int, LockMode]]] = {}  # by oid
        self._waiting: dict[int, Lock | Claim] = {}  # by session, in order of arrival

    def acquire(self, session: int, lock: Lock, check: Callable[[], None]) -> None:
        """Waits for the lock; `check` raises to give up."""
        with self._changed:
            if not self.try_acquire(session, lock):
                self._wait(session, lock, lambda: self.try_acquire(session, lock), check)

    def try_acquire(self, session: int, lock: Lock) -> bool:
        with self._changed:
            if (session, lock.mode) in self._holders.get(lock.oid, ()):
                return True
            if any(self._holding_up(session, lock)) or any(
                not self._waits_for(earlier, session, through_queues=True)
                for earlier in self._queued_before(session, lock)
            ):
                return False
            self._holders.setdefault(lock.oid, set()).add((session, lock.mode))
            self._taken[session].append(lock)
            return True

    def await_end(self, session: int, claim: Claim, check: Callable[[], None]) -> None:
        """Wait until another session's claim is over, with the deadlock detection of a lock."""
        with self._changed:
            self._wait(session, claim, lambda: claim.is_over, check)

    def is_waiting(self, session: int) -> bool:
        return session in self._waiting

    def count(self, session: int) -> int:
        return len(self._taken.get(session, ()))

    def release_from(self, session: int, count: int, mode: LockMode | None = None) -> None:
        """Of the session's locks after its first `count`, release all, or those of one mode."""
        if self.count(session) <= count:
            return
        with self._changed:
            taken = self._taken.pop(session)
            later = taken[count:]
            del taken[count:]
            for lock in later:
                if mode in (None, lock.mode):
                    self._holders[lock.oid].remove((session, lock.mode))
                    if not self._holders[lock.oid]:
                        del self._holders[lock.oid]
                else:
                    taken.append(lock)
            if taken:
                self._taken[session] = taken
            self._changed.notify_all()

    def _wait(
        self,
        session: int,
        wanted: Lock | Claim,
        is_done: Callable[[], bool],
        check: Callable[[], None],
    ) -> None:
        self._waiting[session] = wanted
        try:
            while not is_done():
                if self._waits_for(session, session, through_queues=False):
                    raise SqlError(SqlState.DEADLOCK_DETECTED, "deadlock detected")
                self._changed.wait(CHECK_SECONDS)
                check()
        finally:
            del self._waiting[session]

    def _holding_up(self, session: int, wanted: Lock | Claim) -> Iterator[int]:
        """The sessions that must act before `session` gets what it wants, in any queue order."""
        if isinstance(wanted, Lock):
            for holder, mode in self._holders.get(wanted.oid, ()):
                if holder != session and _conflict(wanted.mode, mode):
                    yield holder
        elif not wanted.is_over:
            yield wanted.session

    def _queued_before(self, session: int, lock: Lock) -> Iterator[int]:
        for waiter, wanted in self._waiting.items():
            if waiter == session:
                return
            if (
                isinstance(wanted, Lock)
                and wanted.oid == lock.oid
                and _conflict(lock.mode, wanted.mode)
            ):
                yield waiter

    def _waits_for(self, waiter: int, session: int, through_queues: bool) -> bool:
        """Whether the wait-for graph has a path from `waiter` to `session`."""
        reached: set[int] = set()
        pending = {waiter}
        while pending and session not in reached:
            waiter = pending.pop()
            if wanted := self._waiting.get(waiter):
                blockers = set(self._holding_up(waiter, wanted))
                if through_queues and isinstance(wanted, Lock):
                    blockers.update(self._queued_before(waiter, wanted))
                pending |= blockers - reached
                reached |= blockers
        return session in reached
