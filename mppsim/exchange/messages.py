"""The three kinds of message, as values. Bodies are arrays of bytes; see `bodies`."""

from enum import IntFlag, StrEnum
from typing import NamedTuple

import google_crc32c
import numpy as np

from mppsim.exchange.framing import Runs

Encoded = bytes | memoryview

NO_BODY = np.empty(0, np.uint8)


class Action(StrEnum):
    # On the sideband, to the coordinator
    PART = "P"
    SUBSCRIBE = "S"
    UNSUBSCRIBE = "U"
    NEXT = "N"  # asks for the next pull chunk
    # From the coordinator
    PUSH = "!"
    # Hops, between any two processes
    UP = "u"  # to the next process that folds
    DOWN = "d"  # folded data, on its way to the consumers


class Payload(StrEnum):
    """What a body holds. Anser has only the first two."""

    NONE = "-"
    BITSET = "B"  # of a shape that both ends know
    FILTER = "F"  # a shape and its data
    SHAPE = "Z"  # up: a part's shape without its data; down: the shape to build a bitset in
    FIRST_PARTS = "M"  # several producers' first parts in one message
    AGREEMENT = "A"
    CHUNK = "C"


class Flags(IntFlag):
    """Anser has only the first."""

    NONE = 0
    CANCELLED = 1
    ABANDONED = 2  # beside CANCELLED: a give-up rule decided it
    LOST = 4  # this chunk's data is incomplete, so all of its keys must pass


class Address(NamedTuple):
    """One filter of one statement of one client."""

    session: int
    command: int
    cond: int

    @property
    def key(self) -> bytes:
        return b"anser_rf_%d" % self.cond


class Sideband(NamedTuple):
    """To the coordinator, as text."""

    action: Action
    payload: str  # a Payload, unless the message is damaged
    address: Address
    part: int = 0  # for NEXT, the offset that is wanted
    total: int = 0
    flags: Flags = Flags.NONE
    body: Runs = Runs.whole(NO_BODY)
    is_damaged: bool = False  # the header could be read, but the checksum is wrong


class Push(NamedTuple):
    """From the coordinator, in binary. A pulled filter comes in several."""

    payload: str
    address: Address
    flags: Flags
    body: np.ndarray
    offset: int = 0
    total: int = 0  # bytes in all of its chunks; only when pulled


class Hop(NamedTuple):
    """Between two processes, in binary."""

    action: Action
    payload: Payload
    address: Address
    chunk: int = 0
    flags: Flags = Flags.NONE
    body: Runs = Runs.whole(NO_BODY)


Message = Sideband | Push | Hop


def checksum(fields: bytes, body: np.ndarray) -> int:
    return int(google_crc32c.extend(google_crc32c.value(fields), body))
