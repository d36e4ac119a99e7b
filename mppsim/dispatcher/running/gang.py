"""One session's connections to the segments, and its requests to them."""

import itertools
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from mppsim.dispatcher.hosting.segments import Segments
from mppsim.errors import SqlError, SqlState
from mppsim.faults import NO_SESSION, Fatal
from mppsim.interrupts import interruptibly
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.topology import Topology
from mppsim.settings import Settings
from mppsim.storage.directory import COORDINATOR
from mppsim.wire.frames import Frame, FrameKind
from mppsim.wire.messages import Client, Hello, Report, Request, decode_report, encode
from netem import Network

# After so long, hanging up is the quicker way to stop a request: it needs no answer.
_CANCEL_SECONDS = 0.5
_LOOK_SECONDS = 0.1

# The client of gangs that do the cluster's own work.
HOUSEKEEPING = Client(NO_SESSION, "", "", "", 0, 0.0)


@dataclass(frozen=True)
class Wiring:
    """What every gang needs to reach the segments."""

    topology: Topology
    network: Network
    segments: Segments
    segment_logs: Sequence[CsvLog]  # for the lines that segments on other machines send
    gang_ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))


class Gang:
    """At most one request is open at a time: each segment reports before it gets the next."""

    def __init__(
        self, wiring: Wiring, client: Client, check: Callable[[], None] = lambda: None
    ) -> None:
        """`check` raises to give up waiting for an answer."""
        self.command = 0
        self.reports: dict[int, Report] = {}
        self.busy: set[int] = set()  # the segments that owe a report
        self._sent: dict[int, float] = {}  # when each got its request
        self._wiring = wiring
        self._client = client
        self._check = check
        self._endpoint: Endpoint | None = None

    def begin(self) -> Endpoint:
        """Start a command, connecting anew if a segment has been lost since the last one."""
        if self._endpoint is not None:
            with suppress(SqlError):
                self._endpoint.poll(0.0)
            if self._endpoint.broken:
                self.close()
        self._endpoint = self._endpoint or self._connect()
        self.command += 1
        self.reports, self.busy = {}, set()
        return self._endpoint

    def send(self, requests: Sequence[Request], first_segment: int = 0) -> None:
        for segment, request in enumerate(requests, first_segment):
            self._send(segment, request)

    def take_report(self, frame: Frame) -> None:
        report = self.reports[frame.sender] = decode_report(frame.payload)
        if report.log:
            self._wiring.segment_logs[frame.sender].append(report.log)
        if report.midpoint:
            # As in NTP: if both ways take equally long, the two midpoints are the same moment.
            offset = (self._sent[frame.sender] + time.monotonic()) / 2 - report.midpoint
            for filter_report in report.filters:
                filter_report.shift_clock(offset)
        self.busy.remove(frame.sender)

    def raise_failure(self) -> None:
        for report in self.reports.values():
            if report.failure is not None:
                raise report.failure.as_error()

    def ask(self, requests: Sequence[Request]) -> list[Report]:
        """A request for each segment that needs nothing more from the coordinator."""
        self._consult(dict(enumerate(requests)))
        return [self.reports[segment] for segment in range(len(requests))]

    def ask_one(self, segment: int, request: Request) -> Report:
        self._consult({segment: request})
        return self.reports[segment]

    def cancel(self) -> None:
        """Stop the open request everywhere. Unless all segments soon confirm that, hang up."""
        endpoint, deadline = self._endpoint, time.monotonic() + _CANCEL_SECONDS
        assert endpoint is not None
        with suppress(SqlError, Fatal):  # the request has failed already
            if not self._is_broken():
                for segment in self.busy:
                    endpoint.send(segment, FrameKind.CANCEL, self.command)
                while self.busy and time.monotonic() < deadline:
                    self._take_reports(deadline)
        if self.busy or self._is_broken():
            self.close()

    def wake(self) -> None:
        """From any thread: make the wait loop look up."""
        if endpoint := self._endpoint:
            with suppress(OSError):
                endpoint.wake()

    def close(self) -> None:
        if self._endpoint is not None:
            self._endpoint.close()
            self._endpoint = None

    def _is_broken(self) -> bool:
        """Here, or between two segments."""
        assert self._endpoint is not None
        return self._endpoint.broken or any(
            report.failure is not None and report.failure.state is SqlState.CONNECTION_FAILURE
            for report in self.reports.values()
        )

    def _send(self, segment: int, request: Request) -> None:
        assert self._endpoint is not None
        self._endpoint.send(segment, FrameKind.REQUEST, self.command, [encode(request)])
        self._sent[segment] = time.monotonic()
        self.busy.add(segment)

    def _consult(self, requests: dict[int, Request]) -> None:
        self.begin().configure(Settings())
        try:
            for segment, request in requests.items():
                self._send(segment, request)
            while self.busy:
                self._check()
                self._take_reports(time.monotonic() + _LOOK_SECONDS)
            self.raise_failure()
        except BaseException:
            self.cancel()
            raise

    def _take_reports(self, deadline: float) -> None:
        assert self._endpoint is not None
        for frame in self._endpoint.poll(deadline):
            if frame.kind == FrameKind.REPORT and frame.command == self.command:
                self.take_report(frame)

    def _connect(self) -> Endpoint:
        peers = interruptibly(self._call_segments, self._check, _hang_up)
        return Endpoint(COORDINATOR, self._wiring.topology, self._wiring.network, peers)

    def _call_segments(self) -> dict[int, socket.socket]:
        """Waits for a segment that is restarting."""
        topology = self._wiring.topology
        hello = Hello(next(self._wiring.gang_ids), COORDINATOR, self._client)
        with ExitStack() as opened:
            # Each segment calls the higher ones at once, so those must be known to be up.
            peers = {
                segment: opened.enter_context(self._wiring.segments.connect(segment, hello))
                for segment in reversed(range(topology.segments))
            }
            opened.pop_all()
        return peers


def _hang_up(peers: dict[int, socket.socket]) -> None:
    for sock in peers.values():
        sock.close()
