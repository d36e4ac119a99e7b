"""A limit on the text that one evaluation of expressions may make or read.

How long the strings inside an expression get is known only as it runs. So whatever is about to make
or read many bytes calls `spend` first. Past the limit that raises, and `executor.pieces` tries
again with fewer rows. This bounds both memory and the time between checks for a cancel.
Outside a `Meter`, `spend` and `checkpoint` do nothing.
"""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Self

# Twice a batch: enough to read its text and to make as much again.
EFFORT_BYTES = 32 << 20

_SECONDS_BETWEEN_CHECKS = 0.05

# One row cannot be divided further. A server sets this to a function that raises MemoryError.
make_room: Callable[[int], None] | None = None
_LARGE_BYTES = 2 * EFFORT_BYTES


class TooMuchEffort(Exception):
    """Not an error of the statement: the same work must be done in smaller pieces."""


class Meter:
    """Counts what this thread spends inside a `with`."""

    def __init__(self, check_interrupt: Callable[[], None], limit: float = EFFORT_BYTES) -> None:
        self.spent = 0
        self.limit = limit
        self.check_interrupt = check_interrupt
        self.next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS

    def __enter__(self) -> Self:
        self._token = _meter.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _meter.reset(self._token)


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


def is_metered() -> bool:
    return _meter.get() is not None


def spend(nbytes: int) -> None:
    if meter := _meter.get():
        meter.spent += nbytes
        if meter.spent > meter.limit:
            raise TooMuchEffort


def allocate(nbytes: int) -> None:
    """As `spend`, for bytes that are about to be allocated."""
    spend(nbytes)
    if nbytes > _LARGE_BYTES and make_room is not None:
        make_room(nbytes)


def checkpoint() -> None:
    """Raise if the statement was cancelled. For loops that do not know their statement."""
    if (meter := _meter.get()) and (now := time.monotonic()) > meter.next_check:
        meter.next_check = now + _SECONDS_BETWEEN_CHECKS
        meter.check_interrupt()
