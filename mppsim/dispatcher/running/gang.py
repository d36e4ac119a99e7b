"""A gang: a thread in each segment, the connections to them, and the requests that they serve."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from mppsim.errors import SqlError, SqlState
from mppsim.faults import NO_SESSION, Fatal
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.wire.frames import LAST_COMMAND, Frame, FrameKind
from mppsim.wire.messages import Client, Report, Request, decode_report, encode

# How long segments get to confirm a cancel. Then their connections are closed, which stops them.
_CANCEL_SECONDS = 0.5
_POLL_SECONDS = 0.1
# A frame that a slow link or a fault still holds up would delay the next client's frames too.
_LONGEST_BACKLOG_SECONDS = 0.05

# The client in whose name the cluster does its own work.
HOUSEKEEPING = Client(NO_SESSION, "", "", "", 0, 0.0)


class Gang:
    """At most one request is open at a time: each segment reports before it gets the next."""

    def __init__(self, endpoint: Endpoint, logs: Sequence[CsvLog]) -> None:
        """`logs` are for the lines that remote segments send with their reports."""
        self.endpoint = endpoint
        self.command = 0
        self.reports: dict[int, Report] = {}
        self.busy = set(endpoint.peers)  # the segments that owe a report; the first says "ready"
        self._sent: dict[int, float] = {}  # when each got its request
        self._logs = logs
        self._client = HOUSEKEEPING
        self._backlog_until = 0.0

    @property
    def is_reusable(self) -> bool:
        """Whether the last request has left nothing behind that could harm the next."""
        if self.busy or self.endpoint.broken or self.command == LAST_COMMAND:
            return False
        backlog_until = max(self._backlog_until, self.endpoint.last_arrival)
        return backlog_until < time.monotonic() + _LONGEST_BACKLOG_SECONDS

    def is_connected(self) -> bool:
        """For an idle gang: whether no segment has hung up."""
        if not self.endpoint.broken:
            with suppress(SqlError):
                self.endpoint.poll(0.0)
        return not self.endpoint.broken

    def begin(self, client: Client) -> None:
        """Start a request. Frames of earlier ones are dropped from here on."""
        self.command += 1
        self.reports, self._client = {}, client

    def send(self, requests: Mapping[int, Request]) -> None:
        """`requests` are by segment."""
        for segment, request in requests.items():
            message = encode((self._client, request))
            self.endpoint.send(segment, FrameKind.REQUEST, self.command, [message])
            self._sent[segment] = time.monotonic()
            self.busy.add(segment)

    def take_report(self, frame: Frame) -> None:
        report = self.reports[frame.sender] = decode_report(frame.payload)
        if report.log:
            self._logs[frame.sender].append(report.log)
        offset = 0.0
        if report.midpoint:
            # As in NTP: if both ways take equally long, the two midpoints are the same moment.
            offset = (self._sent[frame.sender] + time.monotonic()) / 2 - report.midpoint
            for filter_report in report.filters:
                filter_report.shift_clock(offset)
        if report.last_arrival:
            self._backlog_until = max(self._backlog_until, report.last_arrival + offset)
        self.busy.remove(frame.sender)

    def raise_failure(self) -> None:
        for report in self.reports.values():
            if report.failure is not None:
                raise report.failure.as_error()

    def ask(self, requests: Mapping[int, Request], check: Callable[[], None]) -> list[Report]:
        """Send requests that need nothing more from the coordinator. `check` raises to give up."""
        self.endpoint.configure()
        try:
            self.send(requests)
            self.await_reports(check)
            self.raise_failure()
        except BaseException:
            self.cancel()
            raise
        return [self.reports[segment] for segment in requests]

    def await_reports(self, check: Callable[[], None] = lambda: None) -> None:
        while self.busy:
            check()
            self._take_reports(time.monotonic() + _POLL_SECONDS)

    def cancel(self) -> None:
        """Stop the open request everywhere. Unless all segments soon confirm that, hang up."""
        deadline = time.monotonic() + _CANCEL_SECONDS
        with suppress(SqlError, Fatal):  # the request has failed already
            if not self._is_broken():
                for segment in self.busy:
                    self.endpoint.send(segment, FrameKind.CANCEL, self.command)
                while self.busy and time.monotonic() < deadline:
                    self._take_reports(deadline)
        if self.busy or self._is_broken():
            self.close()

    def close(self) -> None:
        self.endpoint.close()

    def _is_broken(self) -> bool:
        """Here, or between two segments."""
        return self.endpoint.broken or any(
            report.failure is not None and report.failure.state is SqlState.CONNECTION_FAILURE
            for report in self.reports.values()
        )

    def _take_reports(self, deadline: float) -> None:
        for frame in self.endpoint.poll(deadline):
            if frame.kind == FrameKind.REPORT and frame.command == self.command:
                self.take_report(frame)
