"""Frames over one socket that never blocks."""

import select
import socket
import time
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from mppsim.wire.frames import HEADER, MAX_PAYLOAD_BYTES, Frame

BUFFER_BYTES = 2**14  # small frames are read several at a time; large ones straight into place
_PIECES_PER_WRITE = 512  # below the system's IOV_MAX
_NOTHING = memoryview(bytearray())


def has_hung_up(sock: socket.socket, wait_seconds: float = 0.0) -> bool:
    """Whether the other end has closed, even if what it sent is still unread."""
    poller = select.poll()
    poller.register(sock, select.POLLRDHUP)
    return bool(poller.poll(wait_seconds * 1000))


class Connection:
    """Reading and writing raise OSError once the other end has gone."""

    def __init__(self, sock: socket.socket, peer: int, buffer: memoryview) -> None:
        """`buffer` is used only during `read`, so one thread's connections can share it."""
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = sock
        self.peer = peer
        self.unsent: deque[bytes | memoryview] = deque()
        self.received: deque[tuple[float, Frame]] = deque()  # each with its arrival time
        self._buffer = buffer
        self._leftover = b""  # the beginning of a header
        self._incomplete: tuple[float, Frame] | None = None
        self._missing = _NOTHING  # the end of that frame's payload

    def send(self, pieces: Sequence[bytes | memoryview], size: int) -> None:
        """Write what the socket takes now of `size` bytes, and keep the rest in `unsent`."""
        written = 0
        if not self.unsent:
            written = self._write_some(pieces)
            if written == size:
                return
        self.unsent.extend(pieces)
        self._forget(written)

    def write(self) -> None:
        while self.unsent and (written := self._write_some(self.unsent)):
            self._forget(written)

    def read(self) -> None:
        """One system call takes both the rest of a large frame and the frames behind it."""
        buffer = self._buffer
        while True:
            kept, missing = len(self._leftover), self._missing
            buffer[:kept] = self._leftover
            try:
                count = self.socket.recvmsg_into((missing, buffer[kept:]))[0]
            except BlockingIOError:
                return
            if not count:
                raise ConnectionResetError
            if self._incomplete:
                self._missing = missing[count:]
                if count < len(missing):
                    continue
                self.received.append(self._incomplete)
                self._incomplete, self._missing = None, _NOTHING
            filled = kept + count - len(missing)
            self._take_frames(filled)
            if filled < len(buffer) and not self._incomplete:
                return

    def _take_frames(self, filled: int) -> None:
        buffer, start = self._buffer, 0
        while filled - start >= HEADER.size:
            size, kind, command, motion, arrival = HEADER.unpack_from(buffer, start)
            if size > MAX_PAYLOAD_BYTES:
                raise ConnectionAbortedError
            if arrival < 0:
                arrival = time.monotonic() - arrival
            start += HEADER.size
            if start + size <= filled:
                payload = memoryview(bytearray(buffer[start : start + size]))
                self.received.append((arrival, Frame(self.peer, kind, command, motion, payload)))
            else:
                payload = np.empty(size, np.uint8).data  # a bytearray would be zeroed first
                payload[: filled - start] = buffer[start:filled]
                self._incomplete = (arrival, Frame(self.peer, kind, command, motion, payload))
                self._missing = payload[filled - start :]
            start += size
        self._leftover = bytes(buffer[start:filled])

    def _write_some(self, pieces: Iterable[bytes | memoryview]) -> int:
        try:
            return self.socket.sendmsg(islice(pieces, _PIECES_PER_WRITE))
        except BlockingIOError:
            return 0

    def _forget(self, written: int) -> None:
        unsent = self.unsent
        while unsent and len(unsent[0]) <= written:
            written -= len(unsent.popleft())
        if written:
            unsent[0] = memoryview(unsent[0])[written:]
