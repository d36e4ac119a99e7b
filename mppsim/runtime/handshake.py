"""Opening an internal connection. Nothing is decoded before the secret has been proved.

The segment sends a random challenge. The caller answers with its HMAC, and a `Hello`.
"""

import hmac
import socket
import struct
from contextlib import ExitStack
from typing import NamedTuple

from mppsim.runtime.topology import Topology

TIMEOUT_SECONDS = 30.0
CHALLENGE_BYTES = 32  # as many as its HMAC, a SHA-256 digest
_HELLO = struct.Struct("<Qi?")
ANSWER_BYTES = CHALLENGE_BYTES + _HELLO.size


class Hello(NamedTuple):
    gang: int
    sender: int
    is_mesh: bool  # whether the gang's segments connect to each other too


def connect(topology: Topology, segment: int, hello: Hello) -> socket.socket:
    location = topology.locations[segment]
    with ExitStack() as on_failure:
        try:
            sock = socket.create_connection((location.address, location.port), TIMEOUT_SECONDS)
            on_failure.enter_context(sock)
            with sock.makefile("rb") as stream:  # nothing more is sent before our answer
                challenge = stream.read(CHALLENGE_BYTES)
            if len(challenge) < CHALLENGE_BYTES:
                raise ConnectionResetError
            sock.sendall(answer(topology.secret, challenge, hello))
        except OSError:
            raise topology.lost(segment) from None
        on_failure.pop_all()
    return sock


def answer(secret: bytes, challenge: bytes, hello: Hello) -> bytes:
    return hmac.digest(secret, challenge, "sha256") + _HELLO.pack(*hello)


def verify(secret: bytes, challenge: bytes, received: bytes) -> Hello:
    """Raises OSError unless the answer's sender knows the secret."""
    expected = hmac.digest(secret, challenge, "sha256")
    if not hmac.compare_digest(received[:CHALLENGE_BYTES], expected):
        raise ConnectionRefusedError
    return Hello(*_HELLO.unpack_from(received, CHALLENGE_BYTES))
