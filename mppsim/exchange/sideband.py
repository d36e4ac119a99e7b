"""Anser's text messages to the coordinator. They travel in a NOTIFY, so they hold no NUL."""

import re

from mppsim.exchange.framing import Framing, Runs
from mppsim.exchange.messages import NO_BODY, Action, Address, Flags, Sideband, checksum
from mppsim.filters.base import DamagedFilter

_HEADER = re.compile(
    rb"anser[34] ([PSUN]) ([!-~]) (\d{10}) (\d{10}) (\d{10}) (\d{10}) (\d{10})"
    rb" ([0-9a-f]{4}) (\d{4}) (\d{10}) ([0-9a-f]{8})"
)
_CHECKED_BYTES, HEADER_BYTES = 87, 95
_LONGEST_KEY = 63


def encode_sideband(message: Sideband, framing: Framing, is_pulled: bool = False) -> bytes:
    packed = framing.pack(message.body.data) if message.body.size else NO_BODY
    text = framing.escape(packed) if len(packed) else b""
    key = message.address.key
    numbers = " ".join(f"{n:010}" for n in (*message.address, message.part, message.total))
    fields = (
        f"anser{4 if is_pulled else 3} {message.action} {message.payload} {numbers} "
        f"{message.flags:04x} {len(key):04} {len(text):010} "
    ).encode()
    return b"".join([fields, b"%08x" % checksum(fields + key, packed), key, text])


def decode_sideband(data: memoryview, framing: Framing, limit: int) -> Sideband:
    """Raises DamagedFilter if there is nothing to act on. A body may have `limit` bytes."""
    malformed = DamagedFilter(f"ignoring malformed message from a segment (len={len(data)})")
    match = _HEADER.fullmatch(bytes(data[:HEADER_BYTES]))
    if match is None:
        raise malformed
    session, command, cond, part, total, key_bytes, text_bytes = map(
        int, match.group(3, 4, 5, 6, 7, 9, 10)
    )
    body_at = HEADER_BYTES + key_bytes
    if key_bytes > _LONGEST_KEY or len(data) != body_at + text_bytes:
        raise malformed
    address, flags = Address(session, command, cond), Flags(int(match[8], 16))
    header = Sideband(Action(match[1].decode()), match[2].decode(), address, part, total, flags)
    checked = match[0][:_CHECKED_BYTES] + data[HEADER_BYTES:body_at]
    try:
        packed = framing.unescape(data[body_at:]) if text_bytes else NO_BODY
        if checksum(checked, packed) == int(match[11], 16):
            return header._replace(body=framing.unpack(packed, limit)) if len(packed) else header
    except DamagedFilter:
        pass
    return header._replace(body=Runs(text_bytes, header.body.bounds, NO_BODY), is_damaged=True)
