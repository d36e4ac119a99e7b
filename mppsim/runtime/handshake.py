"""Opening an internal connection. Nothing is decoded before the secret has been proved."""

import hmac
import secrets
import socket

from mppsim.runtime.topology import LOOPBACK, Topology, lost_connection
from mppsim.wire.messages import Hello, decode_hello, encode

TIMEOUT_SECONDS = 30.0
_CHALLENGE_BYTES = 32  # as many as the answer, a SHA-256 digest


def connect(topology: Topology, segment: int, hello: Hello) -> socket.socket:
    try:
        sock = socket.create_connection((LOOPBACK, topology.ports[segment]), TIMEOUT_SECONDS)
        answer = hmac.digest(topology.secret, _read(sock, _CHALLENGE_BYTES), "sha256")
        message = encode(hello)
        sock.sendall(answer + len(message).to_bytes(4, "little") + message)
    except OSError:
        raise lost_connection(segment) from None
    return sock


def accept(topology: Topology, sock: socket.socket) -> Hello:
    """Raises OSError unless the other end knows the secret."""
    sock.settimeout(TIMEOUT_SECONDS)
    challenge = secrets.token_bytes(_CHALLENGE_BYTES)
    sock.sendall(challenge)
    expected = hmac.digest(topology.secret, challenge, "sha256")
    if not hmac.compare_digest(_read(sock, _CHALLENGE_BYTES), expected):
        raise ConnectionRefusedError
    return decode_hello(_read(sock, int.from_bytes(_read(sock, 4), "little")))


def _read(sock: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        piece = sock.recv(size - len(data))
        if not piece:
            raise ConnectionResetError
        data += piece
    return data
