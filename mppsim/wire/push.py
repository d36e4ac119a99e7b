"""Messages from the coordinator to consumers: Anser's binary push, as of V3c."""

import struct
from typing import NamedTuple

import numpy as np

from mppsim.filters.base import DamagedFilter
from mppsim.wire.framing import writable_bytes
from mppsim.wire.sideband import Address, Flags, checksum

_WORD = struct.Struct(">I")
_FIXED = struct.Struct(">7I")  # type, checksum, condition, session, command, flags, key length
_CHECKSUM = slice(4, 8)


class Push(NamedTuple):
    payload: str  # a sideband.Payload
    address: Address
    flags: Flags
    body: np.ndarray


def encode_push(push: Push) -> bytes:
    (session, command, cond), key = push.address, push.address.key
    head = bytearray(
        _FIXED.pack(ord(push.payload), 0, cond, session, command, push.flags, len(key))
    )
    head += key + _WORD.pack(len(push.body))
    head[_CHECKSUM] = _WORD.pack(_checksum(bytes(head), push.body))
    return b"".join([head, push.body.data])


def decode_push(data: memoryview) -> Push:
    """Raises DamagedFilter with Anser's log message."""
    if len(data) < _FIXED.size:
        raise DamagedFilter("could not read filter message")
    payload, expected, cond, session, command, flags, key_bytes = _FIXED.unpack_from(data)
    body_at = _FIXED.size + key_bytes + _WORD.size
    if (
        len(data) < body_at
        or _WORD.unpack_from(data, body_at - _WORD.size)[0] != len(data) - body_at
    ):
        raise DamagedFilter("filter message has a bad length")
    body = writable_bytes(data[body_at:])
    if _checksum(bytes(data[:body_at]), body) != expected or payload > 127:
        raise DamagedFilter(f"checksum mismatch on filter for condition {cond}; discarding")
    return Push(chr(payload), Address(session, command, cond), Flags(flags), body)


def _checksum(head: bytes, body: np.ndarray) -> int:
    return checksum(head[: _CHECKSUM.start] + head[_CHECKSUM.stop :], body)
