"""Accepts a segment's connections. One thread does all handshakes, without blocking on any."""

import secrets
import selectors
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

from mppsim.runtime import handshake
from mppsim.runtime.handshake import Hello

_MAX_HANDSHAKES = 256  # connections that have yet to prove the secret; more wait their turn
_POLL_SECONDS = 1.0


@dataclass
class _Handshake:
    challenge: bytes
    deadline: float
    answer: bytes = b""


class Listener:
    def __init__(
        self, sock: socket.socket, secret: bytes, welcome: Callable[[Hello, socket.socket], None]
    ) -> None:
        """`welcome` takes over each connection that has proved the secret, and must not block."""
        sock.setblocking(False)
        self._socket = sock
        self._secret = secret
        self._welcome = welcome
        self._handshakes: dict[socket.socket, _Handshake] = {}  # oldest first
        self._selector = selectors.DefaultSelector()
        self._selector.register(sock, selectors.EVENT_READ)

    def poll(self) -> None:
        """Does what is due, waiting for at most a second."""
        for key, _ in self._selector.select(_POLL_SECONDS):
            assert isinstance(key.fileobj, socket.socket)
            if key.fileobj is self._socket:
                self._accept()
            else:
                self._read_answer(key.fileobj)
        for sock, pending in list(self._handshakes.items()):
            if time.monotonic() < pending.deadline:
                break
            self._forget(sock).close()

    def _accept(self) -> None:
        try:
            sock, _ = self._socket.accept()
        except OSError:  # the caller has left, or we are out of file descriptors for now
            time.sleep(0.01)
            return
        sock.setblocking(False)
        challenge = secrets.token_bytes(handshake.CHALLENGE_BYTES)
        self._handshakes[sock] = _Handshake(challenge, time.monotonic() + handshake.TIMEOUT_SECONDS)
        self._selector.register(sock, selectors.EVENT_READ)
        if len(self._handshakes) == _MAX_HANDSHAKES:
            self._selector.unregister(self._socket)
        try:
            sock.sendall(challenge)
        except OSError:
            self._forget(sock).close()

    def _read_answer(self, sock: socket.socket) -> None:
        pending = self._handshakes[sock]
        try:
            piece = sock.recv(handshake.ANSWER_BYTES - len(pending.answer))
            if not piece:
                raise ConnectionResetError
            pending.answer += piece
            if len(pending.answer) < handshake.ANSWER_BYTES:
                return
            hello = handshake.verify(self._secret, pending.challenge, pending.answer)
        except OSError:
            self._forget(sock).close()
        else:
            self._welcome(hello, self._forget(sock))

    def _forget(self, sock: socket.socket) -> socket.socket:
        if len(self._handshakes) == _MAX_HANDSHAKES:
            self._selector.register(self._socket, selectors.EVENT_READ)
        del self._handshakes[sock]
        self._selector.unregister(sock)
        return sock
