"""Locks between writers, held until their transactions end. Readers take none."""

import threading
from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto

from mppsim.errors import SqlError, SqlState

_CHECK_SECONDS = 0.02  # how often a waiter looks for a cancel


class LockMode(Enum):
    APPEND = auto()  # adds files, which commutes with any other write
    REWRITE = auto()  # replaces files, or must see every row that is being added
    EXCLUSIVE = auto()  # changes or removes the table itself


def _conflict(one: LockMode, other: LockMode) -> bool:
    return LockMode.EXCLUSIVE in (one, other) or one is other is LockMode.REWRITE


class Locks:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held: dict[int, set[tuple[int, LockMode]]] = defaultdict(set)  # by session
        self._wanted: dict[int, tuple[int, LockMode]] = {}

    def acquire(self, session: int, oid: int, mode: LockMode, check: Callable[[], None]) -> None:
        """Waits for the lock; `check` raises to give up."""
        with self._changed:
            self._wanted[session] = (oid, mode)
            try:
                while not self.try_acquire(session, oid, mode):
                    if self._waits_for_itself(session):
                        raise SqlError(SqlState.DEADLOCK_DETECTED, "deadlock detected")
                    self._changed.wait(_CHECK_SECONDS)
                    check()
            finally:
                del self._wanted[session]

    def try_acquire(self, session: int, oid: int, mode: LockMode) -> bool:
        with self._changed:
            if self._blockers(session, oid, mode):
                return False
            self._held[session].add((oid, mode))
            return True

    def release_all(self, session: int) -> None:
        if session in self._held:
            with self._changed:
                del self._held[session]
                self._changed.notify_all()

    def _blockers(self, session: int, oid: int, mode: LockMode) -> set[int]:
        return {
            holder
            for holder, locks in self._held.items()
            if holder != session and any(o == oid and _conflict(mode, m) for o, m in locks)
        }

    def _waits_for_itself(self, session: int) -> bool:
        reached: set[int] = set()
        pending = {session}
        while pending:
            waiter = pending.pop()
            if waiter in self._wanted:
                blockers = self._blockers(waiter, *self._wanted[waiter])
                pending |= blockers - reached
                reached |= blockers
        return session in reached
