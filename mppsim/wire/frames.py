"""The envelope of every internal message."""

import struct
from enum import IntEnum
from typing import NamedTuple


class FrameKind(IntEnum):
    REQUEST = 1  # coordinator to segment: a `messages.Request`
    REPORT = 2  # the answer, once the segment has finished: a `messages.Report`
    CANCEL = 3
    ROWS = 4
    LAST_ROWS = 5  # ends a sender's rows; may be empty
    CREDIT = 6  # the receiver has taken a ROWS frame
    STOP = 7  # the receiver wants no more rows
    FILTER_UP = 8  # a message of `exchange`: a part or a request
    FILTER_DOWN = 9  # or the answer
    LOG = 10  # a `messages.LogLine`
    LOST = 11  # stands for a frame that the emulated network never delivers; ends the connection
    PROGRESS = 12  # how many more rows of a load a segment has read


# Payload size, kind, command, motion, and when the emulated link delivers the frame.
# A negative time is a delay from its receipt, for which the two ends need not share a clock.
HEADER = struct.Struct("<QBIId")
MAX_PAYLOAD_BYTES = 2**32
LAST_COMMAND = 2**32 - 1


class Frame(NamedTuple):
    sender: int
    kind: int
    command: int  # counts the gang's requests, so that a late frame cannot reach the next one
    motion: int  # the plan node that rows, a credit or a stop are for; else 0
    payload: memoryview
