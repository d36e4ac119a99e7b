"""Sending hops, and writing each into the trace."""

from collections import deque
from collections.abc import Sequence

from mppsim.exchange.messages import Action, Encoded, Flags, Hop
from mppsim.exchange.participant import Participant
from mppsim.exchange.port import process_name

_CHUNKS_IN_FLIGHT = 2


class HopSender:
    """With `is_paced`, a hop up waits until the link has carried most of those before it.

    The emulated link serves whoever books it first. Without pacing, one child would fill its
    parent's link with all of its chunks, and the parent could fold none until that had ended.
    """

    def __init__(self, me: Participant, topology: str, is_paced: bool = False) -> None:
        self._me = me
        self._topology = topology
        self._is_paced = is_paced
        self._queue: deque[tuple[int, Hop, Encoded]] = deque()
        self._carried_at: deque[float] = deque(maxlen=_CHUNKS_IN_FLIGHT)
        self._push_delay = me.settings.anser_push_ms_per_mb

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def send(self, receivers: Sequence[int], hop: Hop) -> None:
        if not receivers:
            return
        message = self._me.bits.encode(hop)
        for receiver in receivers:
            if self._is_paced and hop.action is Action.UP:
                self._queue.append((receiver, hop, message))
                if len(self._queue) == 1:
                    self._drain()
            else:
                self._send_now(receiver, hop, message)

    def drop_unsent(self) -> None:
        self._queue.clear()

    def trace_arrival(self, sender: int, hop: Hop) -> None:
        self._trace("took", hop, f"from {process_name(sender)}")

    def _drain(self) -> None:
        port, carried_at = self._me.port, self._carried_at
        while self._queue:
            if len(carried_at) == _CHUNKS_IN_FLIGHT and carried_at[0] > port.now():
                port.call_at(carried_at[0], self._drain)
                return
            carried_at.append(self._send_now(*self._queue.popleft()))

    def _send_now(self, receiver: int, hop: Hop, message: Encoded) -> float:
        if hop.action is Action.DOWN:
            self._me.imitate_delay(self._push_delay, hop.body.size)
        self._trace("sent", hop, f"to {process_name(receiver)}")
        return self._me.send(receiver, message, hop.action)

    def _trace(self, verb: str, hop: Hop, other: str) -> None:
        me = self._me
        if me.debug:
            direction = "up" if hop.action is Action.UP else "down"
            me.trace(
                f"{process_name(me.process)} {verb} cond={me.spec.cond} topology={self._topology} "
                f"{direction} type={hop.payload} chunk={hop.chunk} {other} bytes={hop.body.size} "
                f"lost={Flags.LOST in hop.flags:d}"
            )
