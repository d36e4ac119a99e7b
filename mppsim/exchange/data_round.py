"""Moving a filter's data, once its shape is agreed.

Each chunk climbs its stripe's route, and is ORed with the others on the way. The owner then sends
it down to every segment. A chunk that is damaged or too late is *lost*: its bits are all set, so
every key in it passes, and the rest of the filter still prunes.
"""

from collections.abc import Mapping

import numpy as np

from mppsim.exchange.agreement import Agreement
from mppsim.exchange.chunks import cut
from mppsim.exchange.framing import Runs
from mppsim.exchange.hop_sender import HopSender
from mppsim.exchange.messages import NO_BODY, Action, Flags, Hop, Payload
from mppsim.exchange.participant import Participant
from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.reports import FilterState
from mppsim.exchange.routes import routes_of
from mppsim.filters.base import DamagedFilter, Filter, Shape
from mppsim.filters.exact import Bitmap
from mppsim.filters.give_up import GiveUp

_ALL_BITS = 0xFF


class DataRound:
    def __init__(self, me: Participant, agreement: Agreement) -> None:
        self._me = me
        self._pieces = agreement.pieces
        self._routes = routes = routes_of(agreement.topology, me.port.cluster)
        self._chunks = cut(tuple(piece.shape.size for piece in self._pieces), routes)
        # With a stripe for each host all links are equally busy, so only fewer need pacing.
        self._sender = HopSender(me, agreement.topology, routes.stripes < routes.cluster.hosts)
        self._data: dict[int, np.ndarray] = {}  # by piece
        self._awaited: dict[int, set[int]] = {}  # by chunk: whose data this process still lacks
        self._finished: set[int] = set()
        self._lost: set[int] = set()
        self._is_over = False
        self._pickup_delay = me.settings.anser_pickup_ms_per_mb

    @property
    def is_over(self) -> bool:
        """Whether no other process depends on this one any more."""
        return self._is_over and not self.is_sending

    @property
    def is_sending(self) -> bool:
        return self._sender.is_busy

    def contribute(self, parts: Mapping[int, Filter]) -> None:
        """Add this process's own data, by piece."""
        for piece, part in parts.items():
            data = part.data.view(np.uint8)
            if self._data.setdefault(piece, data) is not data:
                self._me.bits.fold(self._data[piece], Runs.whole(data))
        own = [number for number, chunk in enumerate(self._chunks) if chunk.piece in parts]
        # Each host begins with its neighbour's stripe, so that they do not all queue for one owner.
        first = (self._routes.cluster.host(self._me.process) + 1) % self._routes.stripes
        stripes = self._chunks[own[-1]].stripe + 1 if own else 1
        own.sort(key=lambda n: (n // stripes, (self._chunks[n].stripe - first) % stripes))
        for number in own:
            self._note_input(number, self._me.process)

    def receive(self, sender: int, hop: Hop) -> None:
        number = hop.chunk
        if self._is_over or number in self._finished or number >= len(self._chunks):
            return
        piece, start, stop, _ = self._chunks[number]
        me = self._me
        if hop.flags or hop.body.size != stop - start:
            self._sender.trace_arrival(sender, hop)
            self._lose(number)
        elif hop.action is Action.DOWN:
            if piece not in self._data and hop.body.size == self._pieces[piece].shape.size:
                self._data[piece] = hop.body.data
            else:
                me.bits.write(self._bytes_of(number), hop.body.data)
            self._sender.trace_arrival(sender, hop)
            self._finish(number)
        elif sender in self._inputs_of(number):
            me.imitate_delay(self._pickup_delay, hop.body.size)
            with me.folding():
                me.bits.fold(self._bytes_of(number), hop.body)
            self._sender.trace_arrival(sender, hop)
            self._note_input(number, sender)

    def stop_waiting(self) -> None:
        """Make do with the chunks that have come."""
        self._sender.drop_unsent()
        for number in range(len(self._chunks)):
            if not self._is_over and number not in self._finished:
                self._lose(number)

    def abort(self) -> None:
        self._sender.drop_unsent()
        self._is_over, self._data = True, {}

    def _bytes_of(self, number: int) -> np.ndarray:
        piece, start, stop, _ = self._chunks[number]
        if piece not in self._data:
            self._data[piece] = self._me.bits.zeros(self._pieces[piece].shape.size)
        return self._data[piece][start:stop]

    def _inputs_of(self, number: int) -> set[int]:
        if number not in self._awaited:
            chunk = self._chunks[number]
            inputs = self._routes[chunk.stripe].inputs(self._pieces[chunk.piece].contributors)
            self._awaited[number] = set(inputs.get(self._me.process, ()))
        return self._awaited[number]

    def _note_input(self, number: int, sender: int) -> None:
        awaited = self._inputs_of(number)
        if self._is_over or sender not in awaited:
            return
        awaited.remove(sender)
        if not awaited and not self._send_up(number):
            self._finish(number)

    def _lose(self, number: int) -> None:
        """Tell those who wait for this chunk, above and below, that it will not come."""
        self._lost.add(number)
        if awaited := self._inputs_of(number):
            awaited.clear()
            self._send_up(number)
        self._finish(number)

    def _send_up(self, number: int) -> bool:
        """False for the chunk's owner."""
        parent = self._routes[self._chunks[number].stripe].fold_to.get(self._me.process)
        if parent is not None:
            self._sender.send([parent], self._hop(Action.UP, number))
        return parent is not None

    def _finish(self, number: int) -> None:
        self._finished.add(number)
        if children := self._routes[self._chunks[number].stripe].copy_to.get(self._me.process):
            self._sender.send(children, self._hop(Action.DOWN, number))
        if len(self._finished) == len(self._chunks):
            if self._me.process != COORDINATOR and not self._me.is_settled:
                self._assemble()
            self._is_over, self._data = True, {}

    def _hop(self, action: Action, number: int) -> Hop:
        if number in self._lost:
            return Hop(action, Payload.CHUNK, self._me.address, number, Flags.LOST)
        body = Runs.whole(self._bytes_of(number))
        return Hop(action, Payload.CHUNK, self._me.address, number, Flags.NONE, body)

    def _assemble(self) -> None:
        me, lost = self._me, self._lost
        if lost:
            share = f"{len(lost)} of {len(self._chunks)} chunks"
            me.warn(f"seg{me.process} lacks {share} of cond={me.spec.cond}; their keys pass")
        shapes = [piece.shape for piece in self._pieces]
        if lost and not (
            len(lost) < len(self._chunks) and all(map(_can_fail_open_by_chunk, shapes))
        ):
            me.settle(FilterState.TIMED_OUT if me.has_timed_out else FilterState.CANCELLED)
            return
        for number in lost:
            me.bits.write(self._bytes_of(number), _ALL_BITS)
        try:
            data = [self._data.get(piece, NO_BODY) for piece in range(len(shapes))]
            pieces = list(map(me.bits.filter_of, shapes, data))
            merged = me.judge_merged(me.bits.concatenate(pieces, me.sizing))
        except DamagedFilter:
            me.take_cancel(Payload.CHUNK, Flags.CANCELLED)
        except GiveUp as reason:
            me.trace(str(reason))
            me.take_cancel(Payload.CHUNK, Flags.CANCELLED | Flags.ABANDONED)
        else:
            state = FilterState.PARTIAL if lost else FilterState.DELIVERED
            me.take_filter(Payload.CHUNK, sum(shape.size for shape in shapes), merged, state)


def _can_fail_open_by_chunk(shape: Shape) -> bool:
    """Whether setting bits can only let more keys pass. Not so where data has a structure."""
    return shape.kind == Bitmap.kind or (shape.hashes > 0 and not shape.parts)
