"""Binary messages between any two processes, for the topologies that Anser lacks.

The header has a checksum of its own, so the receiver of a damaged body still knows which chunk it
has lost, and need not wait for it.
"""

import struct
from contextlib import suppress

import google_crc32c
import numpy as np

from mppsim.exchange.framing import Framing, Runs, writable_bytes
from mppsim.exchange.messages import Action, Address, Flags, Hop, Payload, checksum
from mppsim.filters.base import DamagedFilter

MAGIC = b"H"
# Magic, action, payload type, flags, session, command, condition, chunk, the body's checksum.
_FIELDS = struct.Struct("<cccB5I4x")
_WORD = struct.Struct("<I")
HEADER_BYTES = _FIELDS.size + _WORD.size  # whole words, so that the body is aligned
# Looked up, since calling an enum takes as long as the rest of decoding.
_ACTIONS = {action.encode(): action for action in (Action.UP, Action.DOWN)}
_PAYLOADS = {payload.encode(): payload for payload in Payload}
_FLAGS = [Flags(bits) for bits in range(256)]


def encode_hop(hop: Hop, framing: Framing) -> bytes:
    """As on the sideband, data that is yet to be folded is framed, and the result is not."""
    is_framed = hop.action is Action.UP and hop.body.size
    packed = framing.pack(hop.body.data) if is_framed else hop.body.data
    sent = framing.escape(packed) if is_framed and framing.is_plugin else packed.data
    kinds = (hop.action.encode(), hop.payload.encode(), hop.flags)
    fields = _FIELDS.pack(MAGIC, *kinds, *hop.address, hop.chunk, checksum(b"", packed))
    return b"".join([fields, _WORD.pack(google_crc32c.value(fields)), sent])


def decode_hop(data: memoryview, framing: Framing, limit: int) -> Hop:
    """Raises DamagedFilter for a damaged header. A damaged body comes back empty, flagged LOST."""
    fields = bytes(data[: _FIELDS.size])
    if data[_FIELDS.size : HEADER_BYTES] != _WORD.pack(google_crc32c.value(fields)):
        raise DamagedFilter("could not read filter message")
    _, action, payload, flags, session, command, cond, chunk, expected = _FIELDS.unpack(fields)
    if action not in _ACTIONS or payload not in _PAYLOADS:
        raise DamagedFilter("could not read filter message")
    header = (_ACTIONS[action], _PAYLOADS[payload], Address(session, command, cond), chunk)
    sent = data[HEADER_BYTES:]
    is_framed = header[0] is Action.UP and len(sent)
    with suppress(DamagedFilter):
        if is_framed and framing.is_plugin:
            packed = framing.unescape(sent)
        else:
            packed = writable_bytes(sent) if sent.readonly else np.frombuffer(sent, np.uint8)
        if checksum(b"", packed) == expected:
            body = framing.unpack(packed, limit) if is_framed else Runs.whole(packed)
            return Hop(*header, _FLAGS[flags], body)
    return Hop(*header, Flags.LOST)
