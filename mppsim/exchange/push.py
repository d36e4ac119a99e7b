"""Anser's binary messages from the coordinator: a whole filter, or a chunk of a pulled one."""

import struct

import numpy as np

from mppsim.exchange.framing import writable_bytes
from mppsim.exchange.messages import Address, Flags, Push, checksum
from mppsim.filters.base import DamagedFilter

_WORD = struct.Struct(">I")
# Type, checksum, condition, session, command, flags; if pulled, total and offset; key length.
_FIXED = {False: struct.Struct(">7I"), True: struct.Struct(">9I")}
_CHECKSUM = slice(4, 8)


def header_bytes(address: Address, is_pulled: bool) -> int:
    return _FIXED[is_pulled].size + len(address.key) + _WORD.size


def encode_push(push: Push, is_pulled: bool = False) -> bytes:
    (session, command, cond), key = push.address, push.address.key
    place = (push.total, push.offset) if is_pulled else ()
    fields = (ord(push.payload), 0, cond, session, command, push.flags, *place, len(key))
    head = bytearray(_FIXED[is_pulled].pack(*fields))
    head += key + _WORD.pack(len(push.body))
    head[_CHECKSUM] = _WORD.pack(_checksum(bytes(head), push.body))
    return b"".join([head, push.body.data])


def decode_push(data: memoryview, is_pulled: bool = False) -> Push:
    """Raises DamagedFilter with Anser's log message."""
    fixed = _FIXED[is_pulled]
    if len(data) < fixed.size:
        raise DamagedFilter("could not read filter message")
    payload, expected, cond, session, command, flags, *place, key_bytes = fixed.unpack_from(data)
    body_at = fixed.size + key_bytes + _WORD.size
    if (
        len(data) < body_at
        or _WORD.unpack_from(data, body_at - _WORD.size)[0] != len(data) - body_at
    ):
        raise DamagedFilter("filter message has a bad length")
    body = writable_bytes(data[body_at:])
    if _checksum(bytes(data[:body_at]), body) != expected or payload > 127:
        raise DamagedFilter(f"checksum mismatch on filter for condition {cond}; discarding")
    total, offset = place or (0, 0)
    return Push(chr(payload), Address(session, command, cond), Flags(flags), body, offset, total)


def _checksum(head: bytes, body: np.ndarray) -> int:
    return checksum(head[: _CHECKSUM.start] + head[_CHECKSUM.stop :], body)
