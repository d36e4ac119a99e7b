"""One session's connections in one process, behind the emulated network."""

import math
import select
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from mppsim.runtime.connection import Connection
from mppsim.runtime.topology import Topology, lost_connection
from mppsim.wire.frames import HEADER, Frame, FrameKind
from netem import Link, Network

# poll() counts in milliseconds, so the last one before a deadline passes in naps.
_NAP_SECONDS = 0.0002


class Endpoint:
    """Used by one thread, except for `wake`."""

    def __init__(
        self, content: int, topology: Topology, network: Network, peers: Mapping[int, socket.socket]
    ) -> None:
        self.content = content
        self.segments = topology.segments
        self.link: Link | None = None
        self.link_bytes = self.filter_bytes = 0
        self.broken = False
        self._network = network
        self._hosts = {peer: topology.host_of(peer) for peer in (content, *peers)}
        self._connections = {peer: Connection(sock, peer) for peer, sock in peers.items()}
        self._by_descriptor = {c.socket.fileno(): c for c in self._connections.values()}
        self._writing: set[Connection] = set()
        self._holding: set[Connection] = set()  # those with frames that have not yet "arrived"
        self._looped: list[Frame] = []
        self._alarm, self._bell = socket.socketpair()
        self._poller = select.poll()
        for descriptor in (*self._by_descriptor, self._alarm.fileno()):
            self._poller.register(descriptor, select.POLLIN)

    @property
    def flushed(self) -> bool:
        return not self._writing

    def send(
        self,
        peer: int,
        kind: FrameKind,
        command: int,
        pieces: Sequence[bytes | memoryview] = (),
        motion: int = 0,
    ) -> None:
        """Send without blocking: what the socket does not take now goes with a later `poll`."""
        if peer == self.content:
            payload = memoryview(bytearray().join(pieces))
            self._looped.append(Frame(peer, kind, command, motion, payload))
            return
        size, arrival = sum(map(len, pieces)), 0.0
        source, target = self._hosts[self.content], self._hosts[peer]
        if source != target:
            self.link_bytes += HEADER.size + size
            if kind in (FrameKind.SIDEBAND, FrameKind.PUSH):
                self.filter_bytes += HEADER.size + size
            if self.link is not None:
                arrival = self._network.reserve(self.link, source, target, HEADER.size + size)
        connection = self._connections[peer]
        connection.queue(HEADER.pack(size, kind, command, motion, arrival), pieces)
        if connection not in self._writing:
            self._write(connection)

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
                    frames.append(received.popleft()[1])
                if not received:
                    self._holding.remove(connection)
        return frames

    def wake(self) -> None:
        """Make `poll` return."""
        self._bell.send(b"!")

    def linger(self, peer: int) -> None:
        """Wait until `peer` closes its connection, whatever becomes of the others."""
        sock = self._connections[peer].socket
        sock.setblocking(True)
        with suppress(OSError):
            while sock.recv(2**16):
                pass

    def close(self) -> None:
        for sock in (self._alarm, self._bell, *(c.socket for c in self._connections.values())):
            sock.close()

    def _wait(self, deadline: float) -> list[tuple[int, int]]:
        if deadline == math.inf:
            return self._poller.poll()
        remaining = deadline - time.monotonic() if deadline else 0.0
        if remaining >= 0.001:
            return self._poller.poll(int(remaining * 1000))
        events = self._poller.poll(0)
        if not events and remaining > 0:
            time.sleep(min(remaining, _NAP_SECONDS))
        return events

    def _read(self, connection: Connection) -> None:
        try:
            connection.read()
        except OSError:
            self.broken = True
            raise lost_connection(connection.peer) from None
        if connection.received:
            self._holding.add(connection)

    def _write(self, connection: Connection) -> None:
        try:
            connection.write()
        except OSError:
            self.broken = True
            raise lost_connection(connection.peer) from None
        if bool(connection.unsent) != (connection in self._writing):
            self._writing ^= {connection}
            events = select.POLLIN | (select.POLLOUT if connection.unsent else 0)
            self._poller.modify(connection.socket, events)
