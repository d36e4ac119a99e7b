"""Small messages under a topology other than the star: the first round, and cancels.

They follow stripe 0's route. First parts are bundled on their way up, so each process sends one
message. The owner answers with the filter if that is small, and otherwise with an `Agreement`.
"""

from mppsim.exchange.agreement import Agreement, decide
from mppsim.exchange.bodies import FirstPart
from mppsim.exchange.channel import StartDataRound
from mppsim.exchange.framing import Runs
from mppsim.exchange.hop_sender import HopSender
from mppsim.exchange.messages import Action, Flags, Hop, Payload
from mppsim.exchange.participant import Participant
from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.routes import routes_of
from mppsim.filters.base import DamagedFilter, Filter
from mppsim.filters.give_up import GiveUp
from mppsim.filters.sizing import HEADER_BYTES, ONE_ROUND_BYTES


class FirstRound:
    def __init__(self, me: Participant, start_data_round: StartDataRound) -> None:
        self._me = me
        self._start_data_round = start_data_round
        self._sender = HopSender(me, me.spec.topology)
        route = routes_of(me.spec.topology, me.port.cluster)[0]
        self._parent = route.fold_to.get(me.process)
        self._children = route.copy_to.get(me.process, [])
        self._tells_coordinator = me.process == route.owner != COORDINATOR
        self._awaited = set(route.inputs(me.producers).get(me.process, ()))
        self._parts: dict[int, FirstPart] = {}
        self._is_answered = False
        self._cancels_sent: set[Action] = set()

    @property
    def is_cancelled(self) -> bool:
        return bool(self._cancels_sent)

    def send_first_part(self, part: FirstPart) -> None:
        size = HEADER_BYTES + (part.shape.size if isinstance(part, Filter) else 0)
        self._me.note_published(Payload.FILTER, size)
        self._collect(self._me.process, {self._me.process: part})

    def send_cancel(self, flags: Flags) -> None:
        self._me.note_published(Payload.BITSET, 0)
        self.cancel(flags)

    def cancel(self, flags: Flags, direction: Action = Action.UP) -> None:
        """A cancel climbs to the owner, who sends it down to everyone."""
        me = self._me
        direction = Action.DOWN if self._parent is None else direction
        me.take_cancel(Payload.BITSET, flags)
        self._awaited, self._parts, self._is_answered = set(), {}, True
        if direction not in self._cancels_sent:
            self._cancels_sent.add(direction)
            self._pass_on(Hop(direction, Payload.NONE, me.address, flags=flags))
            # Down from here too, since this process may be gone before the owner's word is back.
            self.cancel(flags, Action.DOWN)

    def receive(self, sender: int, hop: Hop) -> None:
        self._sender.trace_arrival(sender, hop)
        try:
            if Flags.CANCELLED in hop.flags:
                self.cancel(hop.flags, hop.action)
            elif hop.flags:
                raise DamagedFilter("checksum mismatch")
            elif hop.action is Action.UP:
                self._collect(sender, self._me.bits.decode_first_parts(hop.body.dense()))
            elif not self._is_answered:
                self._take_answer(hop, {})
        except DamagedFilter:
            where = f"condition {self._me.spec.cond} from seg{sender}"
            self._me.warn(f"unusable part for {where}; cancelling channel")
            self.cancel(Flags.CANCELLED)

    def _collect(self, sender: int, parts: dict[int, FirstPart]) -> None:
        if sender not in self._awaited:
            return
        me = self._me
        self._awaited.remove(sender)
        self._parts |= parts
        if self._awaited:
            return
        parts, self._parts = self._parts, {}
        if self._parent is not None:
            body = Runs.whole(me.bits.encode_first_parts(parts))
            self._pass_on(Hop(Action.UP, Payload.FIRST_PARTS, me.address, body=body))
            return
        try:
            pieces, own, merged, topology = decide(me, parts, is_star=False)
        except GiveUp as reason:
            me.trace(str(reason))
            self.cancel(Flags.CANCELLED | Flags.ABANDONED)
            return
        except DamagedFilter:
            me.warn(f"incompatible 'bloom' part for condition {me.spec.cond}; cancelling channel")
            self.cancel(Flags.CANCELLED)
            return
        if merged is not None and merged.shape.size <= ONE_ROUND_BYTES:
            payload, answer = Payload.FILTER, me.bits.encode_filter(merged)
        else:
            payload, answer = Payload.AGREEMENT, Agreement(topology, pieces).encode()
        self._take_answer(Hop(Action.DOWN, payload, me.address, body=Runs.whole(answer)), own)

    def _take_answer(self, hop: Hop, own: dict[int, Filter]) -> None:
        self._is_answered = True
        self._pass_on(hop)
        body = hop.body.data
        if hop.payload is Payload.FILTER:
            self._me.take_filter(hop.payload, len(body), self._me.bits.decode_filter(body))
        else:
            self._start_data_round(Agreement.decode(body), own)

    def _pass_on(self, hop: Hop) -> None:
        if hop.action is Action.DOWN:
            # The coordinator is in no tree, but may wait as a producer, or own a stripe of data.
            concerned = hop.payload is Payload.AGREEMENT or COORDINATOR in self._me.producers
            also = [COORDINATOR] if self._tells_coordinator and concerned else []
            self._sender.send([*self._children, *also], hop)
        elif self._parent is not None:
            self._sender.send([self._parent], hop)
