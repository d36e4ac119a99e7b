"""When a frame arrives: a function of sizes and times, with no socket and no clock.

Each host has one full-duplex interface to a switch with unlimited buffers. A frame takes
size / rate on the sender's uplink, in the order sent, and as much again on the receiver's
downlink, overlapping where that is free. So N senders share one receiver's rate, and a busy
receiver holds up nobody's traffic to other hosts.
"""

import math
import mmap
import random
import struct

from netem.link import Link

# A backlogged sender books a downlink far ahead, and others may use the time before that. So a
# downlink keeps a calendar of busy spans, as [start, end, start, end, ...].
_CALENDAR = 64
# A host's record: these cells, the calendar, then its latest arrival from each host.
_UPLINK_FREE, _CALENDAR_USED, _CALENDAR_START = range(3)
_ARRIVALS = _CALENDAR_START + _CALENDAR
_CELL = struct.calcsize("d")
_PACKET_BYTES = 1448
_RETRANSMIT_SECONDS = 0.2  # Linux's shortest timeout; it doubles with each further loss
_MOST_RETRANSMITS = 6


def state_size(hosts: int) -> int:
    """Bytes of state for so many hosts. All zeros is an idle network."""
    return hosts * (_ARRIVALS + hosts) * _CELL


class LinkModel:
    """The bookings of hosts 0 to `hosts` - 1, kept in `state` if that is given."""

    def __init__(self, hosts: int, state: mmap.mmap | None = None, seed: int | None = None) -> None:
        self._hosts = hosts
        self._state = bytearray(state_size(hosts)) if state is None else state
        self._cells = memoryview(self._state).cast("d")
        self._random = random.Random(seed)

    def reserve(self, link: Link, source: int, target: int, size: int, now: float) -> float:
        """Book a frame of `size` bytes sent at `now`; return when its last byte arrives, which is
        infinity if it never does."""
        if not (0 <= source < self._hosts and 0 <= target < self._hosts):
            raise ValueError(f"no route from host {source} to {target} among {self._hosts} hosts")
        if source == target:
            return now
        if (source in link.partition) != (target in link.partition):
            return math.inf
        cells, stride = self._cells, _ARRIVALS + self._hosts
        sending = link.slowdown if source == link.slow_host else 1.0
        receiving = link.slowdown if target == link.slow_host else 1.0
        arrival = now
        if link.rate:
            duration = size / link.rate
            uplink = source * stride + _UPLINK_FREE
            start = max(now, cells[uplink])
            cells[uplink] = sent = start + duration * sending
            received = self._book_downlink(target * stride, start, duration * receiving, now)
            arrival = max(sent, received)
        delay = max(0.0, link.delay + link.jitter * (2 * self._random.random() - 1))
        delay *= sending * receiving
        # As on a TCP connection, jitter never lets a frame overtake an earlier one.
        latest = target * stride + _ARRIVALS + source
        cells[latest] = arrival = max(arrival + delay, cells[latest])
        return arrival + self._stall(link.loss, size, 2 * delay) if link.loss else arrival

    def release(self) -> None:
        """Let go of `state`, so that it can be closed."""
        self._cells.release()

    def _stall(self, loss: float, size: int, round_trip: float) -> float:
        """What TCP takes to repair a frame's losses. It holds up one connection, not the link.

        Later packets reveal a loss within a round trip; only a timeout reveals that of the last.
        """
        draw = self._random.random
        earlier_packets = max(size - 1, 0) // _PACKET_BYTES
        stall = round_trip if draw() >= (1 - loss) ** earlier_packets else 0.0
        for attempt in range(_MOST_RETRANSMITS + 1):
            if draw() >= loss:
                return stall
            stall += (_RETRANSMIT_SECONDS + round_trip) * 2**attempt
        return math.inf

    def _book_downlink(self, record: int, start: float, duration: float, now: float) -> float:
        first, used = record + _CALENDAR_START, record + _CALENDAR_USED
        calendar = struct.unpack_from(f"{int(self._cells[used])}d", self._state, first * _CELL)
        booked, end = _book(calendar, start, duration, now)
        struct.pack_into(f"{len(booked) + 1}d", self._state, used * _CELL, len(booked), *booked)
        return end


def _book(
    calendar: tuple[float, ...], start: float, duration: float, now: float
) -> tuple[list[float], float]:
    """Fill the first `duration` of free time from `start`; return the new calendar and the end."""
    before: list[float] = []
    after: list[float] = []
    opens, end = start, start + duration
    for index in range(0, len(calendar), 2):
        busy_from, busy_until = calendar[index], calendar[index + 1]
        if busy_until <= now:
            continue
        if busy_until < start:
            before += busy_from, busy_until
        elif busy_from < end:
            end += busy_until - max(busy_from, start)
            opens = min(opens, busy_from)
        else:
            after += busy_from, busy_until
    booked = [*before, opens, end, *after]
    if len(booked) > _CALENDAR:
        # Close the first gap by moving the second span up: the total of busy time stays right.
        booked[1:4] = [booked[1] + booked[3] - booked[2]]
    return booked, end
