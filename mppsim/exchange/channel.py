"""Anser's star, on the coordinator: it folds every part, and pushes the result to each subscriber.

Whatever goes wrong cancels the channel, and the subscribers run unfiltered.
"""

from collections.abc import Callable

import numpy as np

from mppsim.exchange.agreement import Agreement, decide
from mppsim.exchange.bodies import FirstPart, decode_shape, encode_shape
from mppsim.exchange.messages import NO_BODY, Action, Encoded, Flags, Payload, Push, Sideband
from mppsim.exchange.participant import Participant
from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.topologies import STAR
from mppsim.filters.base import DamagedFilter, Filter, Shape
from mppsim.filters.give_up import GiveUp

# Anser takes half of the socket's send buffer, within these limits.
_SMALLEST_CHUNK, _LARGEST_CHUNK = 2**13, 2**20

StartDataRound = Callable[[Agreement, dict[int, Filter]], None]


class Channel:
    def __init__(self, me: Participant, start_data_round: StartDataRound) -> None:
        self._me = me
        self._cond = me.spec.cond
        self._start_data_round = start_data_round
        self._reported: set[int] = set()  # not a count, which a duplicate would fool
        self._subscribers: list[int] = []  # not served yet, in order of arrival
        self._first_parts: dict[int, FirstPart] = {}
        self._merged: Filter | None = None  # once its shape is known
        self._outcome: Push | None = None
        self._encoded: dict[int, Encoded] = {}  # the outcome's messages, by offset
        self._next_offsets: dict[int, int] = {}  # that pulling subscribers may ask for
        self._is_rerouted = False
        self._is_pulled = me.settings.anser_delivery == "pull"
        chunk = me.settings.anser_debug_delivery_chunk_bytes or _LARGEST_CHUNK
        self._chunk_bytes = max(chunk, _SMALLEST_CHUNK)

    def receive(self, sender: int, message: Sideband) -> None:
        me, cond = self._me, self._cond
        if message.payload not in (Payload.NONE, Payload.BITSET, Payload.FILTER, Payload.SHAPE):
            what = f"unknown payload type '{message.payload}'"
            me.warn(f"{what} from seg{sender} (cond={cond}); ignoring")
        elif message.is_damaged and message.body.size:
            me.warn(f"unusable part for condition {cond} from seg{sender}; cancelling channel")
            self._cancel(Flags.CANCELLED)
            self._deliver()
        elif message.is_damaged:
            what = f"(cond={cond} kind={message.action})"
            me.warn(f"ignoring corrupted message from seg{sender} {what}")
        elif message.action is Action.PART:
            self._add_part(sender, message)
        elif message.action is Action.SUBSCRIBE:
            self._subscribe(sender)
        elif message.action is Action.NEXT:
            self._push_next(sender, message.part)
        else:
            self._unsubscribe(sender)

    def _subscribe(self, sender: int) -> None:
        state = "still collecting" if self._outcome is None else "complete, delivering now"
        self._me.trace(f"QD subscribe cond={self._cond} from seg{sender} (channel {state})")
        if self._outcome is not None:
            self._push(sender, 0)
        elif sender not in self._subscribers:
            self._subscribers.append(sender)

    def _unsubscribe(self, sender: int) -> None:
        before = f"({len(self._subscribers)} subscriber(s) before)"
        self._me.trace(f"QD unsubscribe cond={self._cond} from seg{sender} {before}")
        self._next_offsets.pop(sender, None)
        if sender in self._subscribers:
            self._subscribers.remove(sender)

    def _add_part(self, sender: int, part: Sideband) -> None:
        me, answer = self._me, None
        try:
            if part.flags:
                self._cancel(part.flags)
            elif self._is_wanted(sender, part):
                self._fold(sender, part)
                if len(self._reported) == me.spec.producers:
                    answer = self._close_round()
        except DamagedFilter:
            me.warn(f"incompatible 'bloom' part for condition {self._cond}; cancelling channel")
            self._cancel(Flags.CANCELLED)
        except GiveUp as reason:
            me.trace(str(reason))
            me.trace(
                f"merged 'bloom' payload for condition {self._cond} is not worth delivering; "
                "cancelling channel"
            )
            self._cancel(Flags.CANCELLED | Flags.ABANDONED)
        self._trace_part(sender, part)
        if answer is not None:  # only now, so that the trace has the part before what it caused
            answer()
        self._deliver()

    def _is_wanted(self, sender: int, part: Sideband) -> bool:
        repeats_first = part.payload != Payload.BITSET and sender in self._first_parts
        return self._outcome is None and sender not in self._reported and not repeats_first

    def _fold(self, sender: int, part: Sideband) -> None:
        me = self._me
        me.imitate_delay(me.settings.anser_pickup_ms_per_mb, part.body.size)
        with me.folding():
            if me.sizing.planned is not None and self._merged is None:
                self._merged = me.bits.union(me.sizing.planned, [])
            if self._merged is None and part.payload == Payload.FILTER:
                self._first_parts[sender] = me.bits.decode_filter(part.body.dense())
            elif self._merged is None and part.payload == Payload.SHAPE:
                self._first_parts[sender] = decode_shape(part.body.dense())
            elif self._merged is not None and part.payload == Payload.BITSET:
                me.bits.fold_bitset(part.body, self._merged)
            else:
                raise DamagedFilter(f"unexpected payload type {part.payload}")
        self._reported.add(sender)

    def _close_round(self) -> Callable[[], None] | None:
        """Every producer has reported. Returns how to go on, if there is no outcome yet."""
        me = self._me
        if self._merged is not None:
            self._finish(me.judge_merged(self._merged))
            return None
        pieces, own, merged, topology = decide(me, self._first_parts, is_star=True)
        if topology != STAR:
            return lambda: self._reroute(Agreement(topology, pieces), own)
        if merged is not None:
            self._finish(merged)
            return None
        ((shape, contributors),) = pieces
        self._merged = own[0] if own else me.bits.union(shape, [])
        yet_to_send = [source for source in contributors if source != COORDINATOR]
        self._reported.difference_update(yet_to_send)
        return lambda: self._ask_for_bitsets(shape, yet_to_send)

    def _ask_for_bitsets(self, shape: Shape, producers: list[int]) -> None:
        self._me.trace(
            f"QD sized cond={self._cond} kind={shape.kind} keys={shape.census.keys} "
            f"bytes={shape.size}, asking {len(producers)} producer(s)"
        )
        self._tell(producers, Payload.SHAPE, encode_shape(shape))

    def _reroute(self, agreement: Agreement, own: dict[int, Filter]) -> None:
        """Every segment may have to pass data on, whether or not it has subscribed."""
        self._is_rerouted = True
        self._tell(
            list(range(self._me.port.cluster.segments)), Payload.AGREEMENT, agreement.encode()
        )
        self._start_data_round(agreement, own)

    def _tell(self, processes: list[int], payload: Payload, body: np.ndarray) -> None:
        me = self._me
        message = me.bits.encode(Push(payload, me.address, Flags.NONE, body, 0, len(body)))
        for process in processes:
            me.send(process, message, Action.PUSH)

    def _finish(self, merged: Filter) -> None:
        me = self._me
        if me.sizing.planned is None:
            payload, body = Payload.FILTER, me.bits.encode_filter(merged)
        else:
            payload, body = Payload.BITSET, me.bits.encode_bitset(merged, me.spec.producers)
        self._conclude(Push(payload, me.address, Flags.NONE, body))

    def _cancel(self, flags: Flags) -> None:
        if self._outcome is None:
            self._conclude(Push(Payload.BITSET, self._me.address, flags, NO_BODY))
            if self._is_rerouted:
                self._subscribers = list(range(self._me.port.cluster.segments))

    def _conclude(self, outcome: Push) -> None:
        self._outcome, self._merged, self._first_parts = outcome, None, {}

    def _deliver(self) -> None:
        if self._outcome is not None:
            served, self._subscribers = self._subscribers, []
            self._me.trace(f"QD delivering cond={self._cond} to {len(served)} subscriber(s)")
            for subscriber in served:
                self._push(subscriber, 0)

    def _push_next(self, subscriber: int, offset: int) -> None:
        if self._next_offsets.get(subscriber) == offset:
            self._push(subscriber, offset)
            return
        state = "mismatched" if subscriber in self._next_offsets else "gone"
        self._me.trace(
            f"QD ignoring NEXT cond={self._cond} from seg{subscriber} "
            f"(offset {offset}, channel {state})"
        )

    def _push(self, subscriber: int, offset: int) -> None:
        """The whole outcome, or under anser.delivery = pull the chunk that begins at `offset`."""
        me, push = self._me, self._outcome
        assert push is not None
        total = len(push.body)
        end = min(offset + self._chunk_bytes, total) if self._is_pulled else total
        if offset not in self._encoded:
            body = push.body if end - offset == total else push.body[offset:end]
            self._encoded[offset] = me.bits.encode(
                push._replace(body=body, offset=offset, total=total)
            )
        me.imitate_delay(me.settings.anser_push_ms_per_mb, end - offset)
        what, cancelled = (
            f"cond={self._cond} type={push.payload}",
            f"cancelled={bool(push.flags):d}",
        )
        if not self._is_pulled:
            me.trace(f"QD pushed {what} bytes={total} {cancelled}")
        elif not offset or end == total:
            chunk = f"chunk=[{offset},{end}) of {total} {cancelled} chunk_size={self._chunk_bytes}"
            me.trace(f"QD pushed {what} to seg{subscriber} {chunk}")
        self._next_offsets.pop(subscriber, None)
        if end < total:
            self._next_offsets[subscriber] = end
        me.send(subscriber, self._encoded[offset], Action.PUSH)

    def _trace_part(self, sender: int, part: Sideband) -> None:
        claim = f"part {part.part} of {part.total}"
        if sender == COORDINATOR:
            origin = f"local bloom part cond={self._cond} ({claim})"
        else:
            origin = f"bloom part cond={self._cond} from seg{sender} (says {claim})"
        outcome = self._outcome
        state = "collecting" if outcome is None else "cancelled" if outcome.flags else "complete"
        count = f"{len(self._reported)}/{self._me.spec.producers}"
        self._me.trace(f"QD {origin} {count} bytes={part.body.size} -> {state}")
