"""A segment's side of Anser's star: sending parts to the coordinator, and taking its pushes."""

import numpy as np

from mppsim.exchange.bodies import FirstPart, encode_shape
from mppsim.exchange.framing import Runs
from mppsim.exchange.messages import NO_BODY, Action, Flags, Payload, Push, Sideband
from mppsim.exchange.participant import Participant
from mppsim.exchange.port import COORDINATOR
from mppsim.filters.base import DamagedFilter, Filter


class Subscriber:
    def __init__(self, me: Participant) -> None:
        self._me = me
        self._pulled = NO_BODY  # the body so far, under anser.delivery = pull
        self._pulled_bytes = 0

    def send_first_part(self, part: FirstPart) -> None:
        if isinstance(part, Filter):
            self._publish(Payload.FILTER, self._me.bits.encode_filter(part))
        else:
            self._publish(Payload.SHAPE, encode_shape(part))

    def send_bitset(self, part: Filter) -> None:
        self._publish(Payload.BITSET, self._me.bits.encode_bitset(part))

    def send_cancel(self, flags: Flags) -> None:
        self._publish(Payload.BITSET, NO_BODY, flags)

    def request(self, action: Action, offset: int = 0) -> None:
        me = self._me
        message = me.bits.encode(Sideband(action, Payload.NONE, me.address, offset))
        me.send(COORDINATOR, message, action)

    def take_outcome(self, push: Push) -> bool:
        """Whether this was a new chunk, with more to come. Raises DamagedFilter."""
        me, body = self._me, push.body
        if push.flags:
            me.take_cancel(push.payload, push.flags)
            return False
        if len(body) < push.total:
            if push.offset != self._pulled_bytes:
                return False  # a duplicate
            if not self._add_chunk(push):
                self.request(Action.NEXT, self._pulled_bytes)
                return True
            body, self._pulled = self._pulled, NO_BODY
        planned = me.sizing.planned
        filter = me.bits.decode_bitset(body, planned) if planned else me.bits.decode_filter(body)
        chunk = (push.offset, len(body)) if me.settings.anser_delivery == "pull" else None
        me.take_filter(push.payload, len(body), filter, chunk=chunk)
        return False

    def _add_chunk(self, push: Push) -> bool:
        """Whether it was the last."""
        me, end = self._me, push.offset + len(push.body)
        if not push.offset and push.total <= me.settings.anser_max_info_size:
            self._pulled = me.bits.zeros(push.total)
            me.trace_received(push.payload, push.total, (0, end))
        if end > len(self._pulled):
            raise DamagedFilter("filter message has a bad chunk frame")
        me.bits.write(self._pulled[push.offset : end], push.body)
        self._pulled_bytes = end
        return end == push.total

    def _publish(self, payload: Payload, body: np.ndarray, flags: Flags = Flags.NONE) -> None:
        me = self._me
        place = (max(me.process, 0), me.spec.producers)
        part = Sideband(Action.PART, payload, me.address, *place, flags, Runs.whole(body))
        message = me.bits.encode(part)
        me.note_published(payload, len(body))
        me.send(COORDINATOR, message, Action.PART)
