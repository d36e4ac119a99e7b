"""Lets a cancel or a timeout stop the parser, the binder and the optimizer.

The helpers that all their loops use call `check_interrupt`. Other callers of those helpers, such as
the code that cleans up after a cancel, are not interrupted.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import cycle

from mppsim import faults

# Looking at the clock costs as much as the cheapest of those helpers, so most calls skip it.
_SCHEDULE = (False,) * 15 + (True,)
_is_due: ContextVar[Iterator[bool] | None] = ContextVar("is_due", default=None)


@contextmanager
def interruptible() -> Iterator[None]:
    token = _is_due.set(cycle(_SCHEDULE))
    try:
        yield
    finally:
        _is_due.reset(token)


def check_interrupt() -> None:
    if (is_due := _is_due.get()) and next(is_due):
        faults.check_interrupt()
