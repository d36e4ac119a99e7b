"""What stops a statement from outside: a cancel request, or its statement_timeout."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from mppsim.errors import SqlError, SqlState

# How often a wait that nothing can wake looks for an interrupt.
CHECK_SECONDS = 0.02

_Value = TypeVar("_Value")


class Interrupts:
    """One session's. Any thread may set `cancelled`; the session's own thread calls `check`."""

    def __init__(self) -> None:
        self.cancelled = False
        self.deadline = math.inf

    def start_clock(self, timeout_ms: int) -> None:
        """A timeout of 0 is none."""
        self.deadline = time.monotonic() + timeout_ms / 1000 if timeout_ms else math.inf

    @property
    def pending(self) -> bool:
        return self.cancelled or time.monotonic() >= self.deadline

    def check(self) -> None:
        self.check_cancel()
        if time.monotonic() >= self.deadline:
            raise SqlError(SqlState.QUERY_CANCELED, "canceling statement due to statement timeout")

    def check_cancel(self) -> None:
        """Ignores the timeout, for checks that every statement passes: RESET must always work."""
        if self.cancelled:
            raise SqlError(SqlState.QUERY_CANCELED, "canceling statement due to user request")


def interruptibly(
    call: Callable[[], _Value],
    check: Callable[[], None],
    discard: Callable[[_Value], None] = lambda _: None,
) -> _Value:
    """Make a call that cannot be interrupted in another thread, and wait until `check` raises.

    An abandoned call runs to its end, and its result goes to `discard`.
    """
    outcome: Future[_Value] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    def drop(done: Future[_Value]) -> None:
        if done.exception() is None:
            discard(done.result())

    threading.Thread(target=work, daemon=True).start()
    try:
        while not wait([outcome], CHECK_SECONDS).done:
            check()
    except BaseException:
        outcome.add_done_callback(drop)
        raise
    return outcome.result()
