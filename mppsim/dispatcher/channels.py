"""The coordinator's filter exchanges for one statement."""

from collections import defaultdict
from collections.abc import Mapping

from mppsim.dispatcher.exchange import Exchange, Log, SendPush
from mppsim.dispatcher.exchange_summary import summarize_consumer
from mppsim.filters.base import DamagedFilter
from mppsim.plan.nodes import FilterConsumer, Plan
from mppsim.plan.runtime_filters import FilterReport, FilterSpec, FilterSummary
from mppsim.plan.tree import descendants
from mppsim.settings import Settings
from mppsim.wire.framing import FRAMINGS
from mppsim.wire.sideband import Action, Address, Message, Payload, decode_message


class Channels:
    def __init__(
        self,
        session: int,
        command: int,
        specs: Mapping[int, FilterSpec],
        settings: Settings,
        push: SendPush,
        log: Log,
    ) -> None:
        self._statement = (session, command)
        self._specs = specs
        self._settings = settings
        self._push = push
        self._log = log
        self._exchanges: dict[int, Exchange] = {}

    def receive(self, segment: int, payload: memoryview) -> None:
        """Handle a sideband message. One that is left over from another statement is dropped."""
        try:
            message = decode_message(payload)
        except DamagedFilter:
            self._log(
                f"anser: ignoring malformed message from a segment (len={len(payload)})", None
            )
            return
        header = message.header
        session, command, cond = header.address
        if (session, command) != self._statement or cond not in self._specs:
            return
        if header.payload not in (Payload.NONE, Payload.BITSET, Payload.FILTER):
            self._log(
                f"anser: unknown payload type '{header.payload}' from seg{segment} "
                f"(cond={cond}); ignoring",
                None,
            )
            return
        exchange = self._exchange(header.address)
        exchange.count_bytes(segment, len(payload))
        self._handle(segment, message, exchange)

    def summarize(
        self, plan: Plan, reports: Mapping[int, list[FilterReport]]
    ) -> list[FilterSummary]:
        """A row for each consumer node, from each process's reports."""
        if not self._specs:
            return []
        by_cond = defaultdict(list)
        for of_process in reports.values():
            for report in of_process:
                by_cond[report.cond].append(report)
        summaries = [
            summarize_consumer(node, by_cond[node.spec.cond], self._exchanges.get(node.spec.cond))
            for step in plan.steps
            for node in descendants(step.root)
            if isinstance(node, FilterConsumer)
        ]
        return sorted(summaries, key=lambda summary: (summary.cond, summary.node))

    def _exchange(self, address: Address) -> Exchange:
        cond = address.cond
        if cond not in self._exchanges:
            self._exchanges[cond] = Exchange(
                address, self._specs[cond], self._settings, self._push, self._log
            )
        return self._exchanges[cond]

    def _handle(self, segment: int, message: Message, exchange: Exchange) -> None:
        header, settings = message.header, self._settings
        try:
            body = message.read_body(
                FRAMINGS[settings["anser.framing"]], settings["anser.max_info_size"]
            )
        except DamagedFilter:
            if len(message.text):
                exchange.reject_part(segment)
            else:
                self._log(
                    f"anser: ignoring corrupted message from seg{segment} "
                    f"(cond={header.address.cond} kind={header.action})",
                    None,
                )
            return
        if header.action is Action.PART:
            exchange.add_part(segment, header, body)
        elif header.action is Action.SUBSCRIBE:
            exchange.subscribe(segment)
        else:
            exchange.unsubscribe(segment)
