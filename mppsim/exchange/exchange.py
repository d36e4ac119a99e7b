"""One process's end of one filter's exchange. Its producer and its consumers share it."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from mppsim.exchange.agreement import Agreement
from mppsim.exchange.bodies import BITSET_HEADER_BYTES, SHAPE_BYTES, FirstPart, decode_shape
from mppsim.exchange.channel import Channel
from mppsim.exchange.data_round import DataRound
from mppsim.exchange.first_round import FirstRound
from mppsim.exchange.framing import Runs
from mppsim.exchange.messages import Action, Flags, Hop, Message, Payload, Push, Sideband
from mppsim.exchange.participant import Participant
from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.reports import FilterReport, FilterState
from mppsim.exchange.subscriber import Subscriber
from mppsim.exchange.topologies import STAR
from mppsim.filters.base import Census, DamagedFilter, Filter, Shape
from mppsim.filters.building import KeyBuffer
from mppsim.filters.exact import KeyList
from mppsim.filters.give_up import GiveUp
from mppsim.filters.merging import Piece
from mppsim.filters.sizing import ONE_ROUND_BYTES

_MOST_TIMEOUTS = 4  # each pulled chunk restarts the timeout, but the whole wait has this limit


class Keys(Protocol):
    @property
    def census(self) -> Census: ...

    def build(self, shape: Shape) -> Filter: ...


class TooLarge(Exception):
    """A part is above anser.max_info_size."""


class Exchange(Participant):
    unbuilt: KeyBuffer | None = None  # a local filter's keys, until probe rows show a gain
    has_published = False
    subscribes_early = True  # a process that builds nearly always probes too, so it asks at once
    _data_round: DataRound | None = None
    _has_subscribed = False
    _deadline: float | None = None  # while the producer or a consumer waits
    _hard_deadline: float | None = None

    # The producer's side

    def publish_planned(self, part: Filter) -> None:
        """Send a part whose size was planned."""
        self.has_published = True
        self.rule.after_build(part)
        self._check_part(part, BITSET_HEADER_BYTES)
        if self._is_star:
            self._subscriber.send_bitset(part)
        else:
            self._contribute({0: part})
        if self.subscribes_early:
            self._subscribe()

    def publish(self, keys: Keys) -> None:
        """Send a first part. If that is only a count or a shape, the bits follow on request."""
        self.rule.before_build(self.sizing.whole_from_part(keys.census))
        shape = self.sizing.part(keys.census)
        first: FirstPart
        if not self._sends_shape_only(shape):
            first = self._build(keys, SHAPE_BYTES, shape)
            build = partial(self._build, keys, BITSET_HEADER_BYTES)
            self.pending_build = build if self.sizing.is_count_only(shape) else None
        elif self.sizing.static or self.spec.producers == 1:  # the size is known only once built
            part = self._build(keys, SHAPE_BYTES, shape)
            first, self.pending_build = part.shape, lambda shape: part
        else:
            first, self.pending_build = shape, partial(self._build, keys, BITSET_HEADER_BYTES)
        self.has_published = True
        if self.is_settled:
            self.pending_build = None
        (self._subscriber if self._is_star else self._first_round).send_first_part(first)
        if self.subscribes_early:
            self._subscribe()
        if self.pending_build is not None:
            self.start_waiting(self.producer_node)

    @property
    def is_sending(self) -> bool:
        """Whether other processes still wait for this one's part."""
        return self.pending_build is not None or (
            self._data_round is not None and self._data_round.is_sending
        )

    def abandon(self, reason: GiveUp) -> None:
        self.trace(str(reason), self.producer_node)
        self._publish_cancel(FilterState.ABANDONED, Flags.CANCELLED | Flags.ABANDONED)

    def cancel(self, cause: str) -> None:
        self.trace(f"publishing a cancel ({cause})", self.producer_node)
        self._publish_cancel(FilterState.CANCELLED, Flags.CANCELLED)

    # The consumers' side

    def start_waiting(self, node: int | None) -> None:
        """From now, the exchange settles within anser.timeout_ms."""
        self._subscribe(node)
        if self._deadline is None:
            timeout = self.settings.anser_timeout_ms / 1000
            self._hard_deadline = self.port.now() + _MOST_TIMEOUTS * timeout
            self._restart_timeout()

    @property
    def must_relay(self) -> bool:
        """Whether this segment must stay in the statement, to pass other processes' data on."""
        if self._data_round is not None:
            return not self._data_round.is_over
        return (self.spec.may_reroute or not self._is_star) and not self.is_settled

    def finish(self) -> FilterReport:
        report, filter = self.report, self.filter
        if filter is not None and report.consumers:
            report.kind, report.filter_bytes = filter.kind, filter.shape.size
            report.density = filter.density()
        return report

    def close(self) -> None:
        """Free the filter now. The helpers hold parts of it, and refer back to this exchange."""
        self.filter = self.unbuilt = self.pending_build = self._data_round = None
        for helper in ("_subscriber", "_channel", "_first_round", "_chunks_before_agreement"):
            vars(self).pop(helper, None)

    # Messages

    def receive(self, sender: int, message: Message) -> None:
        try:
            if isinstance(message, Hop):
                self._receive_hop(sender, message)
            elif isinstance(message, Sideband):
                self._channel.receive(sender, message)
            else:
                self._receive_push(message)
        except GiveUp as reason:
            self.abandon(reason)
        except TooLarge:
            self.cancel("no filter")

    def _receive_hop(self, sender: int, hop: Hop) -> None:
        if hop.payload is not Payload.CHUNK:
            self._first_round.receive(sender, hop)
            self._abort_if_cancelled()
        elif self._data_round is not None or self.sizing.planned is not None:
            self._open_data_round().receive(sender, hop)
        elif not self.is_settled:  # the sender got the agreement sooner than we did
            self._chunks_before_agreement.append((sender, hop))

    def _receive_push(self, push: Push) -> None:
        try:
            if push.payload == Payload.AGREEMENT:
                self._start_data_round(Agreement.decode(push.body), {})
            elif push.payload == Payload.SHAPE:
                if (build := self._take_pending_build()) is not None:
                    self._subscriber.send_bitset(build(decode_shape(push.body)))
            elif not self.is_settled and self._subscriber.take_outcome(push):
                self._restart_timeout()
        except DamagedFilter:
            line = "anser bloom consumer: no filter, failing open (cancelled=0, received_parts=0)"
            self.port.log(line, self.waiting_node)
            self.take_cancel(push.payload, Flags.CANCELLED)
        if push.flags and self._data_round is not None:
            self._data_round.abort()

    def _start_data_round(self, agreement: Agreement, own: dict[int, Filter]) -> None:
        """`own`: what this process merged of the first parts, if it made the agreement."""
        if self._data_round is not None or (self.is_settled and self.process != COORDINATOR):
            return
        data_round = self._data_round = DataRound(self, agreement)
        self.report.rerouted_to = agreement.topology
        if (build := self._take_pending_build()) is not None:
            piece = 0 if len(agreement.pieces) == 1 else self.process
            part = build(agreement.pieces[piece].shape)
            if piece in own:
                self.bits.fold(part.data.view(np.uint8), Runs.whole(own[piece].data.view(np.uint8)))
            self._contribute(own | {piece: part})
        elif own:
            data_round.contribute(own)
        while self._chunks_before_agreement:
            data_round.receive(*self._chunks_before_agreement.pop())

    def _contribute(self, parts: dict[int, Filter]) -> None:
        self.note_published(Payload.CHUNK, sum(part.shape.size for part in parts.values()))
        self._open_data_round().contribute(parts)

    def _open_data_round(self) -> DataRound:
        """A planned size needs no first round: every process derives the same agreement."""
        if self._data_round is None:
            assert self.sizing.planned is not None
            piece = Piece(self.sizing.planned, self.producers)
            self._data_round = DataRound(self, Agreement(self.spec.topology, (piece,)))
            self._abort_if_cancelled()
        return self._data_round

    def _take_pending_build(self) -> Callable[[Shape], Filter] | None:
        """The producer's wait is over. A consumer's will have a timeout of its own."""
        build, self.pending_build = self.pending_build, None
        if build is not None:
            self._deadline = None
        return build

    def _sends_shape_only(self, part: Shape) -> bool:
        """Whether to send only the part's shape, because its data is to go another way."""
        sizing = self.sizing
        if part.size * sizing.producers <= ONE_ROUND_BYTES:
            return False
        if part.kind == KeyList.kind and part.census.keys <= sizing.most_listed:
            return False
        if sizing.is_exact and not part.hashes:  # a second round can only OR bitsets
            return False
        if self._is_star and self.spec.may_reroute:
            return self.costs.best(sizing.whole(part.census.times(sizing.producers)))[1] != STAR
        return not self._is_star

    def _build(self, keys: Keys, header_bytes: int, shape: Shape) -> Filter:
        part = keys.build(shape)
        self.rule.after_build(part)
        self._check_part(part, header_bytes)
        return part

    def _check_part(self, part: Filter, header_bytes: int) -> None:
        if self.debug and part.shape.hashes:
            fill = f"{part.density():.1%} full, est. FPR {part.false_positive_rate():.2%}"
            self.trace(f"filter is {fill}", self.producer_node)
        if (size := header_bytes + part.shape.size) > self.settings.anser_max_info_size:
            self.trace(
                f"publish skipped: could not serialize part (size={size})", self.producer_node
            )
            raise TooLarge

    def _publish_cancel(self, state: FilterState, flags: Flags) -> None:
        self.has_published = True
        self.settle(state)
        if self.sizing.exchanged:
            (self._subscriber if self._is_star else self._first_round).send_cancel(flags)
        if self._data_round is not None:
            self._data_round.abort()

    def _abort_if_cancelled(self) -> None:
        if self._data_round is not None and self._first_round.is_cancelled:
            self._data_round.abort()

    def _subscribe(self, node: int | None = None) -> None:
        if self._has_subscribed or self.is_settled:
            return
        self._has_subscribed = True
        self.waiting_node = self.producer_node if node is None else node
        # Only the star has subscriptions, but replay takes this line as the start of any wait.
        timeout = f"waiting up to {self.settings.anser_timeout_ms} ms"
        self.trace(
            f"seg{self.process} subscribed cond={self.spec.cond}, {timeout}", self.waiting_node
        )
        if self._is_star:
            self._subscriber.request(Action.SUBSCRIBE)

    def _restart_timeout(self) -> None:
        if self._hard_deadline is not None:
            timeout = self.settings.anser_timeout_ms / 1000
            self._deadline = min(self.port.now() + timeout, self._hard_deadline)
            self.port.call_at(self._deadline, partial(self._time_out, self._deadline))

    def _time_out(self, deadline: float) -> None:
        if deadline != self._deadline:
            return
        self.has_timed_out = True
        if not self.is_settled:
            self.trace(
                f"seg{self.process} gave up on cond={self.spec.cond} after "
                f"{self.settings.anser_timeout_ms} ms (read 0 message(s), 0 unclaimed)",
                self.waiting_node,
            )
        if self._data_round is not None or (self.sizing.planned is not None and not self._is_star):
            self._open_data_round().stop_waiting()
            self.settle(FilterState.TIMED_OUT)
        elif not self.is_settled:
            still_owes = self.pending_build is not None
            self.settle(FilterState.TIMED_OUT)
            if self._is_star:
                self._subscriber.request(Action.UNSUBSCRIBE)
            if still_owes:
                self.cancel("producer cancelled")
            elif not self._is_star:
                self._first_round.cancel(Flags.CANCELLED)

    @property
    def _is_star(self) -> bool:
        """Whether the first round goes by the star. The data may still go another way."""
        return self.spec.topology == STAR

    # Most filters stay local, and need none of these.

    @cached_property
    def _subscriber(self) -> Subscriber:
        return Subscriber(self)

    @cached_property
    def _channel(self) -> Channel:
        return Channel(self, self._start_data_round)

    @cached_property
    def _first_round(self) -> FirstRound:
        return FirstRound(self, self._start_data_round)

    @cached_property
    def _chunks_before_agreement(self) -> list[tuple[int, Hop]]:
        return []
