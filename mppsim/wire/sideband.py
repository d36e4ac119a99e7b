"""Messages from producers and consumers to the coordinator: Anser's `anser3` text."""

import re
from enum import IntFlag, StrEnum
from typing import NamedTuple

import google_crc32c
import numpy as np

from mppsim.filters.base import DamagedFilter
from mppsim.wire.framing import Framing, Runs

_HEADER = re.compile(
    rb"anser3 ([PSU]) ([!-~]) (\d{10}) (\d{10}) (\d{10}) (\d{10}) (\d{10})"
    rb" ([0-9a-f]{4}) (\d{4}) (\d{10}) ([0-9a-f]{8})"
)
_CHECKED_BYTES, _HEADER_BYTES = 87, 95
_LONGEST_KEY = 63
_NO_BODY = np.empty(0, np.uint8)


class Action(StrEnum):
    PART = "P"
    SUBSCRIBE = "S"
    UNSUBSCRIBE = "U"


class Payload(StrEnum):
    """What a body holds; see `filter_bodies`. Anser has only the first two."""

    NONE = "-"
    BITSET = "B"  # of a shape that both ends know
    FILTER = "F"  # a shape and its data
    SHAPE = "Z"  # the size that the coordinator settled on


class Flags(IntFlag):
    NONE = 0
    CANCELLED = 1
    ABANDONED = 2  # beside CANCELLED: a give-up rule decided it. Anser has no such flag.


class Address(NamedTuple):
    """One filter of one statement of one client."""

    session: int
    command: int
    cond: int

    @property
    def key(self) -> bytes:
        return b"anser_rf_%d" % self.cond


class Header(NamedTuple):
    action: Action
    payload: str  # a Payload, unless the sender is confused
    address: Address
    part: int = 0
    total: int = 0
    flags: Flags = Flags.NONE


class Message(NamedTuple):
    """A message whose header has been read, but not yet checked against its checksum."""

    header: Header
    checked: bytes  # what the checksum covers before the body
    checksum: int
    text: memoryview

    def read_body(self, framing: Framing, limit: int) -> Runs:
        """The body, which may be empty, of at most `limit` bytes; or DamagedFilter."""
        packed = framing.unescape(self.text) if len(self.text) else _NO_BODY
        if checksum(self.checked, packed) != self.checksum:
            raise DamagedFilter("checksum mismatch")
        return framing.unpack(packed, limit) if len(packed) else Runs.whole(packed)


def encode_message(header: Header, framing: Framing, body: np.ndarray | None = None) -> bytes:
    packed = _NO_BODY if body is None else framing.pack(body)
    text = framing.escape(packed) if len(packed) else b""
    key = header.address.key
    numbers = " ".join(f"{number:010}" for number in (*header.address, header.part, header.total))
    fields = (
        f"anser3 {header.action} {header.payload} {numbers} "
        f"{header.flags:04x} {len(key):04} {len(text):010} "
    ).encode()
    return b"".join([fields, b"%08x" % checksum(fields + key, packed), key, text])


def decode_message(data: memoryview) -> Message:
    match = _HEADER.fullmatch(bytes(data[:_HEADER_BYTES]))
    if match is None:
        raise DamagedFilter("malformed header")
    session, command, cond, part, total, key_bytes, text_bytes = map(
        int, match.group(3, 4, 5, 6, 7, 9, 10)
    )
    body_at = _HEADER_BYTES + key_bytes
    if key_bytes > _LONGEST_KEY or len(data) != body_at + text_bytes:
        raise DamagedFilter("wrong length")
    address, flags = Address(session, command, cond), Flags(int(match[8], 16))
    header = Header(Action(match[1].decode()), match[2].decode(), address, part, total, flags)
    checked = match[0][:_CHECKED_BYTES] + data[_HEADER_BYTES:body_at]
    return Message(header, checked, int(match[11], 16), data[body_at:])


def checksum(fields: bytes, body: np.ndarray) -> int:
    return int(google_crc32c.extend(google_crc32c.value(fields), body))
