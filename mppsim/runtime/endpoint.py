"""One gang's connections in one process, behind the emulated network."""

import ctypes
import math
import select
import socket
import struct
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from mppsim import faults
from mppsim.errors import SqlError, SqlState
from mppsim.faults import Point
from mppsim.runtime.connection import BUFFER_BYTES, Connection, has_hung_up
from mppsim.runtime.topology import Topology
from mppsim.settings import Settings
from mppsim.wire.frames import HEADER, MAX_PAYLOAD_BYTES, Frame, FrameKind
from netem import Network, parse_link

# Python's poll and epoll count whole milliseconds, too coarse for an emulated link.
_ppoll = ctypes.CDLL(None).ppoll
_ppoll.argtypes = (ctypes.c_char_p, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_void_p)
_POLLFD, _TIMESPEC = struct.Struct("ihh"), struct.Struct("ll")
_FILTER_KINDS = (FrameKind.FILTER_UP, FrameKind.FILTER_DOWN)
_DEFAULTS = Settings()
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
        self.peers = tuple(peers)
        self.configure()
        self.broken = False
        self.last_arrival = 0.0  # of the frames sent so far; infinite if one was lost
        self._network = network
        self._hosts = {peer: topology.host_of(peer) for peer in (content, *peers)}
        buffer = memoryview(bytearray(BUFFER_BYTES))
        self._connections = {peer: Connection(sock, peer, buffer) for peer, sock in peers.items()}
        self._by_descriptor = {c.socket.fileno(): c for c in self._connections.values()}
        self._writing: set[Connection] = set()
        self._holding: set[Connection] = set()  # those with frames that have not yet "arrived"
        self._looped: list[Frame] = []
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self._poller = select.epoll()
        self._pollfd = ctypes.create_string_buffer(
            _POLLFD.pack(self._poller.fileno(), select.POLLIN, 0)
        )
        for descriptor in (*self._by_descriptor, self._wake_reader.fileno()):
            self._poller.register(descriptor, select.EPOLLIN)

    @property
    def flushed(self) -> bool:
        return not self._writing

    def configure(self, settings: Settings = _DEFAULTS) -> None:
        """Begin a statement: take its link, and count bytes anew."""
        self._link = parse_link(settings.netem_link)
        self._timeout = settings.netem_timeout_ms / 1000
        self.link_bytes = self.filter_bytes = 0
        self.motion_bytes: dict[int, int] = {}  # sent to other processes, by the motion's number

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
        if motion:
            self.motion_bytes[motion] = self.motion_bytes.get(motion, 0) + size
        arrival = self._book(peer, kind, HEADER.size + size)
        carried_at = arrival - self._link.delay if self._link and 0 < arrival < math.inf else 0.0
        if arrival or delay:
            self.last_arrival = max(self.last_arrival, (arrival or time.monotonic()) + delay)
        if delay:
            arrival = arrival + delay if arrival else -delay
        if math.isinf(arrival):
            # As in TCP, nothing gets past a frame that never arrives, and both ends time out.
            size, kind, pieces, arrival = 0, FrameKind.LOST, (), -self._timeout
            lost = Frame(peer, kind, command, motion, memoryview(b""))
            connection.received.append((time.monotonic() + self._timeout, lost))
            self._holding.add(connection)
        header = HEADER.pack(size, kind, command, motion, arrival)
        try:
            connection.send((header, *pieces), HEADER.size + size)
        except OSError:
            raise self._lost(peer) from None
        if connection.unsent and connection not in self._writing:
            self._writing.add(connection)
            self._poller.modify(connection.socket, select.EPOLLIN | select.EPOLLOUT)
        return carried_at

    def poll(self, deadline: float) -> list[Frame]:
        """The frames that have arrived. Waits until something happens, or until `deadline`."""
        for connection in self._holding:
            deadline = min(deadline, connection.received[0][0])
        for descriptor, events in self._wait(0.0 if self._looped else deadline):
            ready = self._by_descriptor.get(descriptor)
            if ready is None:
                self._wake_reader.recv(4096)
                continue
            if events & select.EPOLLOUT:
                self._write(ready)
            if events & ~select.EPOLLOUT:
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
        with suppress(OSError):  # it is closed, or has been woken already
            self._wake_writer.send(b"!")

    def has_lost(self, peer: int, wait_seconds: float = 0.0) -> bool:
        """Whether `peer` has closed its connection. Reads no frame."""
        return has_hung_up(self._connections[peer].socket, wait_seconds)

    def close(self) -> None:
        self.broken = True
        self._poller.close()
        for sock in (
            self._wake_reader,
            self._wake_writer,
            *(c.socket for c in self._connections.values()),
        ):
            sock.close()

    def _book(self, peer: int, kind: FrameKind, size: int) -> float:
        """When a frame arrives; 0 is at once."""
        source, target = self._hosts[self.content], self._hosts[peer]
        if source == target:
            return 0.0
        self.link_bytes += size
        if kind in _FILTER_KINDS:
            self.filter_bytes += size
        if self._link is None:
            return 0.0
        return self._network.reserve(self._link, source, target, size)

    def _lost(self, peer: int, detail: str | None = None) -> SqlError:
        self.broken = True
        return self.topology.lost(peer, detail)

    def _delivered(self, frame: Frame) -> Frame:
        if frame.kind == FrameKind.LOST:
            raise self._lost(frame.sender, "Nothing got through for netem.timeout_ms.")
        return frame

    def _wait(self, deadline: float) -> list[tuple[int, int]]:
        if deadline == math.inf:
            return self._poller.poll()
        if deadline and (nanoseconds := int((deadline - time.monotonic()) * 1e9)) > 0:
            timeout = _TIMESPEC.pack(*divmod(nanoseconds, 10**9))
            if _ppoll(self._pollfd, 1, timeout, None) <= 0:
                return []
        return self._poller.poll(0)

    def _read(self, connection: Connection) -> None:
        try:
            connection.read()
        except OSError:
            raise self._lost(connection.peer) from None
        if connection.received:
            self._holding.add(connection)

    def _write(self, connection: Connection) -> None:
        try:
            connection.write()
        except OSError:
            raise self._lost(connection.peer) from None
        if not connection.unsent:
            self._writing.remove(connection)
            self._poller.modify(connection.socket, select.EPOLLIN)
