"""The wait loop: one statement's frames and timers in one process."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable

from mppsim.errors import SqlError
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.motion import Mailbox
from mppsim.runtime.process import MemoryKeeper
from mppsim.runtime.timers import Timers
from mppsim.wire.frames import Frame, FrameKind

# How long a busy process may leave its sockets alone. The time doubles while they are silent.
_SHORTEST_POLL_GAP, _LONGEST_POLL_GAP = 0.0003, 0.0024
_MOTION_FRAMES = {FrameKind.ROWS, FrameKind.LAST_ROWS, FrameKind.CREDIT, FrameKind.STOP}
_FILTER_FRAMES = {FrameKind.FILTER_UP, FrameKind.FILTER_DOWN}


class WaitLoop(ABC):
    """The coordinator and a segment each extend `poll` and `receive` for their control frames."""

    def __init__(self, endpoint: Endpoint, command: int, memory: MemoryKeeper) -> None:
        self.endpoint = endpoint
        self.command = command
        self.timers = Timers()
        self.mailboxes: dict[int, Mailbox] = defaultdict(Mailbox)  # by motion
        self.on_filter_frame: Callable[[Frame], None] | None = None
        self._memory = memory
        self._poll_gap = _SHORTEST_POLL_GAP
        self._next_poll = time.monotonic() + self._poll_gap
        self._has_events = False  # frames or timers, since the operators last ran
        self._interruption: SqlError | None = None

    @abstractmethod
    def show_client(self, message: str, slice_number: int) -> None:
        """Pass a line of the log on to the client."""

    def receive(self, frame: Frame) -> None:
        if frame.kind in _MOTION_FRAMES:
            self.mailboxes[frame.motion].deliver(frame)
        elif frame.kind in _FILTER_FRAMES and self.on_filter_frame:
            self.on_filter_frame(frame)

    def wait(self) -> None:
        """Sleep until a frame or a timer gives some operator work."""
        if self._interruption is not None:
            raise self._interruption
        self._memory.end_turn()
        if not self._has_events:
            self.poll(self.timers.next_at)
        self._has_events = False

    def poll(self, deadline: float) -> None:
        flushed = self.endpoint.flushed
        frames = self.endpoint.poll(deadline)
        self._has_events |= bool(frames) or flushed != self.endpoint.flushed
        if frames or not self.endpoint.flushed:
            self._poll_gap = _SHORTEST_POLL_GAP
        self._next_poll = time.monotonic() + self._poll_gap
        self._poll_gap = min(2 * self._poll_gap, _LONGEST_POLL_GAP)
        self.hand_out(frames)
        self._has_events |= self.timers.run_due()

    def hand_out(self, frames: list[Frame]) -> None:
        for frame in frames:
            if frame.command == self.command:
                self.receive(frame)

    def check_interrupt(self) -> None:
        # The error is kept: the cancel frame comes only once, and an expression that catches
        # errors to try a slower way could swallow it.
        if self._interruption is not None:
            raise self._interruption
        if time.monotonic() >= self._next_poll:
            try:
                self.poll(0.0)
            except SqlError as error:
                self._interruption = error
                raise

    def close(self) -> None:
        """Drop unread frames, and all that leads back to the operators."""
        self.mailboxes.clear()
        self.timers.clear()
        self.on_filter_frame = self._interruption = None
