"""What an injected fault does to a filter's message. An error here costs the filter only."""

from collections.abc import Callable

from mppsim import faults
from mppsim.errors import SqlError, SqlState
from mppsim.faults import Action, Point
from mppsim.wire import sideband
from mppsim.wire.frames import FrameKind


def point_of(kind: FrameKind, message: bytes) -> Point:
    if kind is FrameKind.PUSH:
        return Point.ANSER_BEFORE_DELIVER
    is_part = sideband.decode_message(memoryview(message)).header.action is sideband.Action.PART
    return Point.ANSER_BEFORE_PUBLISH if is_part else Point.ANSER_BEFORE_SUBSCRIBE


def tamper(point: Point, message: bytes, log: Callable[[str], None]) -> tuple[list[bytes], float]:
    """What goes on in place of `message`, and how many seconds late."""
    fault = faults.due(point)
    if fault is None:
        return [message], 0.0
    log(fault.message)
    try:
        fault.strike()
    except SqlError as error:
        if error.state is not SqlState.FAULT_INJECTED:
            raise
        return [], 0.0
    if fault.action is Action.CORRUPT:
        damaged = bytearray(message)
        damaged[-1 - fault.order.extra % len(message)] ^= 0x10
        return [bytes(damaged)], 0.0
    copies = 0 if fault.loses_message else 2 if fault.action is Action.DUPLICATE else 1
    return [message] * copies, fault.delay_seconds
