"""The link model as a TCP proxy: all clients are one host, and the server is another."""

import contextlib
import math
import queue
import socket
import sys
import threading
import time

from netem.link import Link
from netem.model import LinkModel

_CLIENTS, _SERVER = 0, 1
_PACKET, _LARGEST_CHUNK = 1500, 2**18
_CHUNK_SECONDS = 0.001  # how finely the rate is paced
_QUEUE_SECONDS = 0.05  # read ahead by this much, so that a late wake-up leaves no idle link
_LARGEST_WINDOW = 2**26


class Proxy:
    def __init__(self, link: Link, server: tuple[str, int]) -> None:
        self._link = link
        self._server = server
        self._model = LinkModel(2)
        self._lock = threading.Lock()

    def serve(self, listener: socket.socket) -> None:
        while True:
            client, _ = listener.accept()
            threading.Thread(target=self._connect, args=(client,), daemon=True).start()

    def _connect(self, client: socket.socket) -> None:
        with client:
            try:
                server = socket.create_connection(self._server)
            except OSError as error:
                host, port = self._server
                print(f"netem: could not connect to {host}:{port}: {error}", file=sys.stderr)
                return
            with server:
                replies = threading.Thread(
                    target=self._relay, args=(server, client, _SERVER, _CLIENTS), daemon=True
                )
                replies.start()
                self._relay(client, server, _CLIENTS, _SERVER)
                replies.join()

    def _relay(self, source: socket.socket, sink: socket.socket, sender: int, target: int) -> None:
        """Carry one direction of a connection, up to and including its end."""
        link = self._link
        rate = link.rate or float("inf")
        chunk_size = int(min(max(rate * _CHUNK_SECONDS, _PACKET), _LARGEST_CHUNK))
        window = min(rate * (link.delay + link.jitter + _QUEUE_SECONDS), _LARGEST_WINDOW)
        line = _DelayLine(sink, window)
        while True:
            try:
                chunk = b"" if line.broken else source.recv(chunk_size)
            except OSError:
                chunk = b""
            with self._lock:
                arrival = self._model.reserve(link, sender, target, len(chunk), time.monotonic())
            if arrival == math.inf:  # TCP gives up, and the connection ends
                chunk, arrival = b"", 0.0
            line.put(chunk, arrival)
            if not chunk:
                return line.join()


class _DelayLine:
    """Writes each chunk to `sink` at its arrival time. An empty chunk ends the stream."""

    def __init__(self, sink: socket.socket, window: float) -> None:
        self.broken = False
        self._sink = sink
        self._room = window
        self._freed = threading.Condition()
        self._chunks: queue.SimpleQueue[tuple[bytes, float]] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def put(self, chunk: bytes, arrival: float) -> None:
        """Blocks while the window is full, so that TCP slows the sender down."""
        self._chunks.put((chunk, arrival))
        with self._freed:
            self._room -= len(chunk)
            self._freed.wait_for(lambda: self._room >= 0)

    def join(self) -> None:
        self._writer.join()

    def _write(self) -> None:
        self._sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            chunk, arrival = self._chunks.get()
            if (early := arrival - time.monotonic()) > 0:
                time.sleep(early)
            if not chunk:
                break
            try:
                self._sink.sendall(chunk)
            except OSError:
                self.broken = True
            with self._freed:
                self._room += len(chunk)
                self._freed.notify()
        with contextlib.suppress(OSError):  # the peer may have gone already
            self._sink.shutdown(socket.SHUT_WR)
