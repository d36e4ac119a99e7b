"""One session's connections to the segments, and its requests to them."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from mppsim.errors import SqlError
from mppsim.runtime import handshake
from mppsim.runtime.endpoint import Endpoint
from mppsim.storage.directory import COORDINATOR
from mppsim.wire.frames import Frame, FrameKind
from mppsim.wire.messages import Client, Hello, Report, Request, decode_report, encode

if TYPE_CHECKING:
    from mppsim.dispatcher.coordinator import Coordinator


class Gang:
    """At most one request is open at a time: each segment reports before it gets the next."""

    def __init__(self, coordinator: "Coordinator", client: Client) -> None:
        self.command = 0
        self.reports: dict[int, Report] = {}
        self.busy: set[int] = set()  # the segments that owe a report
        self._coordinator = coordinator
        self._client = client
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

    def send(self, requests: Sequence[Request]) -> None:
        assert self._endpoint is not None
        for segment, request in enumerate(requests):
            self._endpoint.send(segment, FrameKind.REQUEST, self.command, [encode(request)])
            self.busy.add(segment)

    def take_report(self, frame: Frame) -> None:
        self.reports[frame.sender] = decode_report(frame.payload)
        self.busy.remove(frame.sender)

    def raise_failure(self) -> None:
        for report in self.reports.values():
            if report.failure is not None:
                raise report.failure.as_error()

    def ask(self, requests: Sequence[Request]) -> list[Report]:
        """A request for each segment that needs nothing more from the coordinator."""
        self.begin()
        self.send(requests)
        self._await_reports()
        self.raise_failure()
        return [self.reports[segment] for segment in range(len(requests))]

    def cancel(self) -> None:
        """Stop the open request everywhere, and wait until it has stopped."""
        assert self._endpoint is not None
        with suppress(SqlError):
            if not self._endpoint.broken:
                for segment in self.busy:
                    self._endpoint.send(segment, FrameKind.CANCEL, self.command)
                self._await_reports()
        if self._endpoint.broken:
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

    def _await_reports(self) -> None:
        assert self._endpoint is not None
        while self.busy:
            for frame in self._endpoint.poll(math.inf):
                if frame.kind == FrameKind.REPORT and frame.command == self.command:
                    self.take_report(frame)

    def _connect(self) -> Endpoint:
        topology = self._coordinator.topology
        hello = Hello(next(self._coordinator.gang_ids), COORDINATOR, self._client)
        with ExitStack() as opened:
            peers = {
                segment: opened.enter_context(handshake.connect(topology, segment, hello))
                for segment in range(topology.segments)
            }
            opened.pop_all()
        return Endpoint(COORDINATOR, topology, self._coordinator.network, peers)
