"""The exchange's port in a live process: the real clock, the connections, and injected faults."""

import time
from collections.abc import Callable

from mppsim import faults
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.messages import Action, Encoded
from mppsim.faults import Point
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.timers import Timers
from mppsim.wire.frames import FrameKind

_FAULT_POINTS = {
    Action.PART: Point.ANSER_BEFORE_PUBLISH,
    Action.UP: Point.ANSER_BEFORE_PUBLISH,
    Action.SUBSCRIBE: Point.ANSER_BEFORE_SUBSCRIBE,
    Action.UNSUBSCRIBE: Point.ANSER_BEFORE_SUBSCRIBE,
    Action.NEXT: Point.ANSER_BEFORE_SUBSCRIBE,
    Action.PUSH: Point.ANSER_BEFORE_DELIVER,
    Action.DOWN: Point.ANSER_BEFORE_DELIVER,
}


class FilterPort:
    """An `exchange.port.Port`."""

    now = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)

    def __init__(
        self,
        endpoint: Endpoint,
        command: int,
        timers: Timers,
        log: Callable[[str, int | None], None],
    ) -> None:
        self.process = endpoint.content
        self.cluster = endpoint.topology.shape
        self.call_at = timers.call_at
        self.log = log
        self._endpoint = endpoint
        self._command = command

    def send(self, to: int, message: Encoded, action: Action) -> float:
        messages, delay = [message], 0.0
        if faults.armed:
            messages, delay = self._tamper(_FAULT_POINTS[action], message)
        is_delivery = action in (Action.PUSH, Action.DOWN)
        kind = FrameKind.FILTER_DOWN if is_delivery else FrameKind.FILTER_UP
        carried_at = 0.0
        for each in messages:
            carried_at = self._endpoint.send(to, kind, self._command, [each], delay=delay)
        return carried_at

    def lets_arrive(self, kind: int) -> bool:
        """False if an injected fault loses a message that has just come."""
        if kind != FrameKind.FILTER_DOWN or not faults.armed:
            return True
        return bool(self._tamper(Point.ANSER_AFTER_CHUNK, b"")[0])

    def _tamper(self, point: Point, message: Encoded) -> tuple[list[Encoded], float]:
        """What goes on in place of `message`, and how many seconds late."""
        fault = faults.due(point)
        if fault is None:
            return [message], 0.0
        self.log(fault.message, None)
        try:
            fault.strike()
        except SqlError as error:
            if error.state is not SqlState.FAULT_INJECTED:
                raise
            return [], 0.0  # here an error costs the filter, not the statement
        if fault.action is faults.Action.CORRUPT:
            damaged = bytearray(message)
            damaged[-1 - fault.order.extra % len(message)] ^= 0x10
            return [bytes(damaged)], 0.0
        copies = 0 if fault.loses_message else 2 if fault.action is faults.Action.DUPLICATE else 1
        return [message] * copies, fault.delay_seconds
