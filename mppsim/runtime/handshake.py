"""Opening an internal connection. Nothing is decoded before the secret has been proved."""

import hmac
import secrets
import socket
from contextlib import ExitStack

from mppsim.runtime.topology import Topology
from mppsim.wire.messages import Hello, decode_hello, encode

TIMEOUT_SECONDS = 30.0
_CHALLENGE_BYTES = 32  # as many as the answer, a SHA-256 digest


def connect(topology: Topology, segment: int, hello: Hello) -> socket.socket:
    location = topology.locations[segment]
    with ExitStack() as on_failure:
        try:
            sock = socket.create_connection((location.address, location.port), TIMEOUT_SECONDS)
            on_failure.enter_context(sock)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.sendall(hmac.digest(topology.secret, _read(sock, _CHALLENGE_BYTES), "sha256"))
            send_message(sock, encode(hello))
        except OSError:
            raise topology.lost(segment) from None
        on_failure.pop_all()
    return sock


def accept(topology: Topology, sock: socket.socket) -> Hello:
    """Raises OSError unless the other end knows the secret."""
    sock.settimeout(TIMEOUT_SECONDS)
    challenge = secrets.token_bytes(_CHALLENGE_BYTES)
    sock.sendall(challenge)
    expected = hmac.digest(topology.secret, challenge, "sha256")
    if not hmac.compare_digest(_read(sock, _CHALLENGE_BYTES), expected):
        raise ConnectionRefusedError
    return decode_hello(receive_message(sock))


def send_message(sock: socket.socket, message: bytes) -> None:
    sock.sendall(len(message).to_bytes(4, "little") + message)


def receive_message(sock: socket.socket) -> bytes:
    return _read(sock, int.from_bytes(_read(sock, 4), "little"))


def _read(sock: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        piece = sock.recv(min(size - len(data), 2**16))
        if not piece:
            raise ConnectionResetError
        data += piece
    return bytes(data)
