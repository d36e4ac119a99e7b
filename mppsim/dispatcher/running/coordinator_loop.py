"""The coordinator's wait loop, which also takes the segments' reports and notices."""

from collections.abc import Callable
from functools import partial

from mppsim.dispatcher.hosting.segments import Segments
from mppsim.dispatcher.running.gang import Gang
from mppsim.dispatcher.running.spool import ReadAhead
from mppsim.dispatcher.running.statement_queue import Ticket
from mppsim.plan.manifest import PROGRESS_NOTICE
from mppsim.runtime.process import MemoryKeeper
from mppsim.runtime.wait_loop import WaitLoop
from mppsim.sql.statements import Notice
from mppsim.wire.frames import Frame, FrameKind
from mppsim.wire.messages import decode_log_line, decode_progress


class CoordinatorLoop(WaitLoop):
    def __init__(
        self,
        gang: Gang,
        ticket: Ticket,
        reader: ReadAhead,
        memory: MemoryKeeper,
        segments: Segments,
        notify: Callable[[Notice], None],
    ) -> None:
        super().__init__(gang.endpoint, gang.command, memory)
        self._gang = gang
        self._ticket = ticket
        self._reader = reader
        self._segments = segments
        self._notify = lambda notice: reader.in_session(partial(notify, notice))

    def show_client(self, message: str, slice_number: int) -> None:
        self._notify(Notice(message, "LOG"))

    def poll(self, deadline: float) -> None:
        self._reader.check()
        self._ticket.check()
        super().poll(min(deadline, self._reader.deadline))
        self._gang.raise_failure()

    def receive(self, frame: Frame) -> None:
        if frame.kind == FrameKind.REPORT:
            self._gang.take_report(frame)
        elif frame.kind == FrameKind.LOG:
            self._relay(frame)
        elif frame.kind == FrameKind.PROGRESS:
            self._notify(Notice(f"{PROGRESS_NOTICE}{decode_progress(frame.payload)}"))
        else:
            super().receive(frame)

    def _relay(self, frame: Frame) -> None:
        """Pass a segment's log line on with Cloudberry's suffix."""
        line, sender = decode_log_line(frame.payload), frame.sender
        at, pid = self.endpoint.topology.locations[sender], self._segments.pids[sender]
        in_slice = f" slice{line.slice}" if line.slice else ""
        origin = f"seg{sender}{in_slice} {at.address}:{at.port} pid={pid}"
        self._notify(Notice(f"{line.text}  ({origin})", "LOG"))
