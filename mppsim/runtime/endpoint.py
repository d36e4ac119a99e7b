"""One session's connections in one process, behind the emulated network."""

import math
import select
import socket
import time
from collections.abc import Mapping, Sequence

from mppsim import faults
from mppsim.errors import SqlError, SqlState
from mppsim.faults import Point
from mppsim.runtime.connection import Connection, has_hung_up
from mppsim.runtime.topology import Topology
from mppsim.settings import Settings
from mppsim.wire.frames import HEADER, MAX_PAYLOAD_BYTES, Frame, FrameKind
from netem import Network, parse_link

# poll() counts in milliseconds, so the last one before a deadline passes in naps.
_NAP_SECONDS = 0.0002
_LONGEST_POLL_SECONDS = 3600  # poll() takes a 32-bit count
_FAULT_POINTS = {
    FrameKind.REQUEST: Point.DISPATCH_SEND,
    FrameKind.REPORT: Point.REPORT_SEND,
    FrameKind.CANCEL: Point.CANCEL_SEND,
    FrameKind.ROWS: Point.MOTION_SEND,
    FrameKind.LAST_ROWS: Point.MOTION_SEND,
    FrameKind.CREDIT: Point.MOTION_CONTROL_SEND,
    FrameKind.STOP: Point.MOTION_CONTROL_SEND,
}


class Endpoint:
    """Used by one thread, except for `wake`."""

    def __init__(
        self, content: int, topology: Topology, network: Network, peers: Mapping[int, socket.socket]
    ) -> None:
        self.content = content
        self.topology = topology
        self.segments = topology.segments
        self.configure(Settings())
        self.broken = False
        self._network = network
        self._hosts = {peer: topology.host_of(peer) for peer in (content, *peers)}
        self._connections = {peer: Connection(sock, peer) for peer, sock in peers.items()}
        self._by_descriptor = {c.socket.fileno(): c for c in self._connections.values()}
        self._writing: set[Connection] = set()
        self._holding: set[Connection] = set()  # those with frames that have not yet "arrived"
        self._looped: list[Frame] = []
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._poller = select.poll()
        for descriptor in (*self._by_descriptor, self._alarm.fileno()):
            self._poller.register(descriptor, select.POLLIN)

    @property
    def flushed(self) -> bool:
        return not self._writing

    def configure(self, settings: Settings) -> None:
        """Begin a statement: take its link, and count bytes anew."""
        self._link = parse_link(settings.netem_link)
        self._timeout = settings.netem_timeout_ms / 1000
        self.link_bytes = self.filter_bytes = 0

    def send(
        self,
        peer: int,
        kind: FrameKind,
        command: int,
        pieces: Sequence[bytes | memoryview] = (),
        motion: int = 0,
        delay: float = 0.0,
    ) -> float:
        """Send without blocking: what the socket does not take now goes with a later `poll`.

        Returns when the emulated link will have carried the frame, or 0 if there is none.
        """
        if peer == self.content:
            payload = memoryview(bytearray().join(pieces))
            self._looped.append(Frame(peer, kind, command, motion, payload))
            return 0.0
        if faults.armed and kind in _FAULT_POINTS and (fault := faults.reach(_FAULT_POINTS[kind])):
            delay = math.inf if fault.loses_message else fault.delay_seconds
        size, connection = sum(map(len, pieces)), self._connections[peer]
        if size > MAX_PAYLOAD_BYTES:
            message = f"cannot send {size} bytes at once; the limit is {MAX_PAYLOAD_BYTES}"
            raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
        arrival = self._book(peer, kind, HEADER.size + size)
        carried_at = arrival - self._link.delay if self._link and 0 < arrival < math.inf else 0.0
        if delay:
            arrival = arrival + delay if arrival else -delay
        if math.isinf(arrival):
            self._lose(connection)
        else:
            connection.queue(HEADER.pack(size, kind, command, motion, arrival), pieces)
        if connection not in self._writing:
            self._write(connection)
        return carried_at

    def poll(self, deadline: float) -> list[Frame]:
        """The frames that have arrived. Waits until something happens, or until `deadline`."""
        for connection in self._holding:
            deadline = min(deadline, connection.received[0][0])
        for descriptor, events in self._wait(0.0 if self._looped else deadline):
            ready = self._by_descriptor.get(descriptor)
            if ready is None:
                self._alarm.recv(4096)
                continue
            if events & select.POLLOUT:
                self._write(ready)
            if events & ~select.POLLOUT:
                self._read(ready)
        frames, self._looped = self._looped, []
        if self._holding:
            now = time.monotonic()
            for connection in list(self._holding):
                received = connection.received
                while received and received[0][0] <= now:
                    frames.append(self._delivered(received.popleft()[1]))
                if not received:
                    self._holding.remove(connection)
        return frames

    def wake(self) -> None:
        """Make `poll` return."""
        self._bell.send(b"!")

    def has_lost(self, peer: int, wait_seconds: float = 0.0) -> bool:
        """Whether `peer` has closed its connection. Reads no frame."""
        return has_hung_up(self._connections[peer].socket, wait_seconds)

    def close(self) -> None:
        for sock in (self._alarm, self._bell, *(c.socket for c in self._connections.values())):
            sock.close()

    def _book(self, peer: int, kind: FrameKind, size: int) -> float:
        """When a frame arrives; 0 is at once."""
        source, target = self._hosts[self.content], self._hosts[peer]
        if source == target:
            return 0.0
        self.link_bytes += size
        if kind in (FrameKind.FILTER_UP, FrameKind.FILTER_DOWN):
            self.filter_bytes += size
        if self._link is None:
            return 0.0
        return self._network.reserve(self._link, source, target, size)

    def _lose(self, connection: Connection) -> None:
        """As in TCP, nothing gets past a frame that never arrives, and both ends time out."""
        timeout = time.monotonic() + self._timeout
        connection.queue(HEADER.pack(0, FrameKind.LOST, 0, 0, -self._timeout), ())
        lost = Frame(connection.peer, FrameKind.LOST, 0, 0, memoryview(b""))
        connection.received.append((timeout, lost))
        self._holding.add(connection)

    def _delivered(self, frame: Frame) -> Frame:
        if frame.kind == FrameKind.LOST:
            self.broken = True
            raise self.topology.lost(frame.sender, "Nothing got through for netem.timeout_ms.")
        return frame

    def _wait(self, deadline: float) -> list[tuple[int, int]]:
        if deadline == math.inf:
            return self._poller.poll()
        remaining = deadline - time.monotonic() if deadline else 0.0
        if remaining >= 0.001:
            return self._poller.poll(int(min(remaining, _LONGEST_POLL_SECONDS) * 1000))
        events = self._poller.poll(0)
        if not events and remaining > 0:
            time.sleep(min(remaining, _NAP_SECONDS))
        return events

    def _read(self, connection: Connection) -> None:
        try:
            connection.read()
        except OSError:
            self.broken = True
            raise self.topology.lost(connection.peer) from None
        if connection.received:
            self._holding.add(connection)

    def _write(self, connection: Connection) -> None:
        try:
            connection.write()
        except OSError:
            self.broken = True
            raise self.topology.lost(connection.peer) from None
        if bool(connection.unsent) != (connection in self._writing):
            self._writing ^= {connection}
            events = select.POLLIN | (select.POLLOUT if connection.unsent else 0)
            self._poller.modify(connection.socket, events)
