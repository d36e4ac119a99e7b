"""Frames over one socket that never blocks."""

import select
import socket
import sys
import time
from collections import deque
from collections.abc import Sequence
from itertools import islice

import numpy as np

from mppsim.wire.frames import HEADER, MAX_PAYLOAD_BYTES, Frame

_BUFFER_BYTES = 2**14  # small frames are read several at a time; large ones straight into place
_PIECES_PER_WRITE = 512  # below the system's IOV_MAX
_HUNG_UP = select.POLLRDHUP if sys.platform == "linux" else select.POLLHUP


def has_hung_up(sock: socket.socket, wait_seconds: float = 0.0) -> bool:
    """Whether the other end has closed, even if what it sent is still unread."""
    poller = select.poll()
    poller.register(sock, _HUNG_UP)
    return bool(poller.poll(wait_seconds * 1000))


class Connection:
    """Reading and writing raise OSError once the other end has gone."""

    def __init__(self, sock: socket.socket, peer: int) -> None:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = sock
        self.peer = peer
        self.unsent: deque[bytes | memoryview] = deque()
        self.received: deque[tuple[float, Frame]] = deque()  # each with its arrival time
        self._leftover = b""  # the beginning of a header
        self._incomplete: tuple[float, Frame] | None = None
        self._missing = memoryview(b"")  # the end of that frame's payload

    def queue(self, header: bytes, pieces: Sequence[bytes | memoryview]) -> None:
        self.unsent.append(header)
        self.unsent.extend(pieces)

    def write(self) -> None:
        unsent = self.unsent
        while unsent:
            try:
                written = self.socket.sendmsg(islice(unsent, _PIECES_PER_WRITE))
            except BlockingIOError:
                return
            while unsent and len(unsent[0]) <= written:
                written -= len(unsent.popleft())
            if written:
                unsent[0] = memoryview(unsent[0])[written:]

    def read(self) -> None:
        try:
            while self._read_payload() if self._incomplete else self._read_frames():
                pass
        except BlockingIOError:
            return

    def _read_payload(self) -> bool:
        count = self.socket.recv_into(self._missing)
        if not count:
            raise ConnectionResetError
        self._missing = self._missing[count:]
        if self._incomplete and not self._missing:
            self.received.append(self._incomplete)
            self._incomplete = None
        return True

    def _read_frames(self) -> bool:
        """Whether there may be more to read."""
        fresh = self.socket.recv(_BUFFER_BYTES)
        if not fresh:
            raise ConnectionResetError
        data = memoryview(self._leftover + fresh)
        while len(data) >= HEADER.size:
            size, kind, command, motion, arrival = HEADER.unpack_from(data)
            if size > MAX_PAYLOAD_BYTES:
                raise ConnectionAbortedError
            if arrival < 0:
                arrival = time.monotonic() - arrival
            present = data[HEADER.size : HEADER.size + size]
            data = data[HEADER.size + size :]
            payload = np.empty(size, np.uint8).data
            payload[: len(present)] = present
            entry = (arrival, Frame(self.peer, kind, command, motion, payload))
            if len(present) < size:
                self._incomplete, self._missing = entry, payload[len(present) :]
            else:
                self.received.append(entry)
        self._leftover = bytes(data)
        return len(fresh) == _BUFFER_BYTES
