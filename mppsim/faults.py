"""Fault injection, after Cloudberry's gp_inject_fault. Each process has its own faults.

Code marks a place with `reach(point)`. While no fault is set, that is one test of an empty dict.
"""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import TypeVar

import msgspec

from mppsim.errors import SqlError, SqlState, invalid_parameter

ANY_SESSION = -1
NO_SESSION = 0  # the cluster's own housekeeping, which meets no fault
_CHECK_SECONDS = 0.01

_Choice = TypeVar("_Choice", bound=StrEnum)


class Point(StrEnum):
    ANSER_BEFORE_PUBLISH = auto()
    ANSER_BEFORE_SUBSCRIBE = auto()
    ANSER_BEFORE_DELIVER = auto()
    ANSER_AFTER_CHUNK = auto()
    DISPATCH_SEND = auto()
    MOTION_SEND = auto()
    MOTION_CONTROL_SEND = auto()
    REPORT_SEND = auto()
    CANCEL_SEND = auto()
    EXEC_MPP_QUERY_START = auto()
    FILE_BEFORE_WRITE = auto()
    FILE_AFTER_WRITE = auto()
    BEFORE_COMMIT = auto()
    AFTER_COMMIT = auto()


class Action(StrEnum):
    ERROR = auto()
    INTERRUPT = auto()
    FATAL = auto()
    PANIC = auto()
    SEGV = auto()
    SLEEP = auto()
    SUSPEND = auto()
    INFINITE_LOOP = auto()
    SKIP = auto()
    DROP = auto()
    DELAY = auto()
    DUPLICATE = auto()
    CORRUPT = auto()
    # These four are about a fault that is already set.
    RESET = auto()
    RESUME = auto()
    STATUS = auto()
    WAIT_UNTIL_TRIGGERED = auto()


_FILTER_SENDS = {
    Point.ANSER_BEFORE_PUBLISH,
    Point.ANSER_BEFORE_SUBSCRIBE,
    Point.ANSER_BEFORE_DELIVER,
}
_SENDS = _FILTER_SENDS | {point for point in Point if point.endswith("_send")}
# The other frames have no checksum or number of their own: they leave that to TCP.
_ONLY_AT = {
    Action.DROP: _SENDS,
    Action.DELAY: _SENDS,
    Action.DUPLICATE: _FILTER_SENDS,
    Action.CORRUPT: _FILTER_SENDS,
}


class Order(msgspec.Struct, frozen=True, tag=True):
    """The arguments of gp_inject_fault."""

    name: str
    action: str
    first: int = 1  # occurrence
    last: int = 1  # -1 for no end
    extra: int = 0
    session: int = ANY_SESSION


class Fatal(BaseException):
    """Ends the session. Not an Exception, so that no statement's handler swallows it."""

    def __init__(self, error: SqlError) -> None:
        self.error = error


@dataclass
class Fault:
    order: Order
    action: Action
    occurrences: int = 0
    hits: int = 0
    released: bool = False

    @property
    def message(self) -> str:
        return f"fault triggered, fault name:'{self.order.name}' fault type:'{self.action}'"

    @property
    def loses_message(self) -> bool:
        return self.action in (Action.DROP, Action.SKIP)

    @property
    def delay_seconds(self) -> float:
        return self.order.extra / 1000 if self.action is Action.DELAY else 0.0

    def strike(self) -> None:
        """Do what needs no help from the place of the fault."""
        match self.action:
            case Action.ERROR:
                raise SqlError(SqlState.FAULT_INJECTED, self.message)
            case Action.INTERRUPT:
                raise SqlError(SqlState.QUERY_CANCELED, self.message)
            case Action.FATAL:
                raise Fatal(SqlError(SqlState.FAULT_INJECTED, self.message))
            case Action.PANIC | Action.SEGV:
                killer = signal.SIGKILL if self.action is Action.PANIC else signal.SIGSEGV
                os.kill(os.getpid(), killer)
            case Action.SLEEP | Action.SUSPEND | Action.INFINITE_LOOP:
                seconds = self.order.extra if self.action is Action.SLEEP else math.inf
                end = time.monotonic() + seconds
                _wait_until(lambda: self.released or time.monotonic() >= end)

    def status(self) -> str:
        order = self.order
        completed = 0 <= order.last <= self.occurrences
        state = "completed" if completed else "triggered" if self.hits else "set"
        return (
            f"fault name:'{order.name}' fault type:'{self.action}' "
            f"start occurrence:'{order.first}' end occurrence:'{order.last}' "
            f"extra arg:'{order.extra}' fault injection state:'{state}' num times hit:'{self.hits}'"
        )


class _Thread(threading.local):
    session = NO_SESSION
    check: Callable[[], None] = staticmethod(lambda: None)


armed: dict[str, Fault] = {}
_lock = threading.Lock()
_thread = _Thread()


@contextmanager
def serving(session: int, check: Callable[[], None]) -> Iterator[None]:
    """Say whom this thread works for. `check` raises to end a fault's waiting."""
    before = _thread.session, _thread.check
    _thread.session, _thread.check = session, check
    try:
        yield
    finally:
        _thread.session, _thread.check = before


def check_interrupt() -> None:
    """Raise if the statement that this thread serves was cancelled."""
    _thread.check()


def reach(point: Point) -> Fault | None:
    """Raises or waits if a fault says so. Acting on a message is left to the caller."""
    if fault := due(point):
        fault.strike()
    return fault


def due(point: Point) -> Fault | None:
    """Count an occurrence of `point`, and return its fault if that is to strike now."""
    if not armed or _thread.session == NO_SESSION:
        return None
    with _lock:
        fault = armed.get(point)
        if fault is None or fault.order.session not in (ANY_SESSION, _thread.session):
            return None
        fault.occurrences += 1
        if fault.occurrences < fault.order.first or 0 <= fault.order.last < fault.occurrences:
            return None
        fault.hits += 1
        return fault


def obey(order: Order) -> str:
    """Carry out a call of gp_inject_fault, and return its result."""
    action = _choose(Action, order.action, "fault type")
    if (order.name, action) == ("all", Action.RESET):
        names = list(Point)
    else:
        names = [_choose(Point, order.name, "fault name")]
    match action:
        case Action.RESET:
            for name in names:
                if fault := armed.pop(name, None):
                    fault.released = True
        case Action.RESUME:
            _find(order.name).released = True
        case Action.STATUS:
            return f"Success: {_find(order.name).status()}"
        case Action.WAIT_UNTIL_TRIGGERED:
            _wait_until(lambda: _find(order.name).hits >= order.extra)
        case _:
            _arm(Fault(order, action))
    return "Success:"


def _arm(fault: Fault) -> None:
    order, points = fault.order, _ONLY_AT.get(fault.action)
    if points is not None and order.name not in points:
        raise invalid_parameter(
            f'fault type "{order.action}" does not apply to "{order.name}"',
            hint=f"It applies to {', '.join(sorted(points))}.",
        )
    if order.first < 1 or (order.last != -1 and order.last < order.first) or order.extra < 0:
        raise invalid_parameter(
            "invalid occurrences or extra argument for a fault",
            hint="Occurrences count from 1, an end of -1 is none, and the extra is not negative.",
        )
    if armed.setdefault(order.name, fault) is not fault:
        message = f'fault "{order.name}" is already set'
        raise SqlError(SqlState.DUPLICATE_OBJECT, message, hint="Reset it first.")


def _choose(choices: type[_Choice], text: str, what: str) -> _Choice:
    if text not in list(choices):
        hint = f"Available values: {', '.join(choices)}."
        raise invalid_parameter(f'unknown {what} "{text}"', hint)
    return choices(text)


def _find(name: str) -> Fault:
    if fault := armed.get(name):
        return fault
    raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, f'fault "{name}" is not set')


def _wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        _thread.check()
        time.sleep(_CHECK_SECONDS)
