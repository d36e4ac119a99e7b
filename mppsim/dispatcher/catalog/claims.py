"""What open transactions have written, as far as other writers must know it.

They look here for keys that are taken but not yet committed, and for files that must not be merged
because a transaction is replacing them.
"""

import threading
from collections.abc import Set
from dataclasses import dataclass

from mppsim.dispatcher.catalog.database import Files
from mppsim.dispatcher.catalog.garbage import FileName, Garbage, Pin


@dataclass(eq=False)
class Claim:
    """One transaction's writes to one table."""

    session: int
    files: Files  # the new files that it may commit, with those that a savepoint can bring back
    added: Files = ()  # the ones that it would commit now
    removed: Set[FileName] = frozenset()  # committed files that these replace
    is_tentative: bool = False  # of one statement, whose keys are still being checked
    is_over: bool = False  # it has been withdrawn or replaced


class Claims:
    """A session has at most two claims on a table, one of them tentative."""

    def __init__(self, garbage: Garbage) -> None:
        self._garbage = garbage
        self._lock = threading.RLock()
        self._by_table: dict[int, dict[Claim, Pin]] = {}  # oldest first

    def add(self, oid: int, claim: Claim) -> None:
        """A claim that is not tentative replaces the session's others."""
        pin = Pin(self._garbage)
        pin.hold([claim])
        with self._lock:
            self.withdraw(oid, claim.session, only_tentative=claim.is_tentative)
            self._by_table.setdefault(oid, {})[claim] = pin

    def withdraw(self, oid: int, session: int, only_tentative: bool = False) -> None:
        with self._lock:
            claims = self._by_table.pop(oid, {})
            for claim in list(claims):
                if claim.session == session and (claim.is_tentative or not only_tentative):
                    claim.is_over = True
                    claims.pop(claim).release()
            if claims:
                self._by_table[oid] = claims

    def rivals(self, oid: int, session: int, pin: Pin | None = None) -> list[Claim]:
        """Other sessions' claims. `pin` is made to hold their files.

        Tentative claims made after the session's own are left out. Only the later of two
        statements waits, so they never wait for each other.
        """
        with self._lock:
            rivals, is_later = [], False
            for claim in self._by_table.get(oid, ()):
                if claim.session == session:
                    is_later |= claim.is_tentative
                elif not (claim.is_tentative and is_later):
                    rivals.append(claim)
            if pin is not None:
                pin.hold(rivals)
        return rivals
