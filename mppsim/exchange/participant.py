"""What one process knows about one filter, whichever way it travels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mppsim.exchange.bits import Bits
from mppsim.exchange.bodies import SHAPE_BYTES
from mppsim.exchange.costs import FilterCosts
from mppsim.exchange.messages import Action, Address, Encoded, Flags
from mppsim.exchange.port import Port
from mppsim.exchange.reports import FilterReport, FilterState, Traffic
from mppsim.filters.base import Filter, Shape
from mppsim.filters.give_up import GiveUp, rule_for
from mppsim.filters.sizing import Sizing
from mppsim.filters.spec import FilterSpec
from mppsim.settings import Settings


class Participant:
    def __init__(
        self, spec: FilterSpec, address: Address, settings: Settings, port: Port, bits: Bits
    ) -> None:
        self.spec = spec
        self.address = address
        self.settings = settings
        self.port = port
        self.bits = bits
        self.process = port.process
        self.sizing = Sizing(spec, settings)
        self.costs = FilterCosts(self.sizing, port.cluster)
        self.rule = rule_for(self.sizing, self.costs.may_pay)
        self.debug = settings.anser_debug
        self.report = FilterReport(spec.cond)  # has a state once the outcome is known
        self.filter: Filter | None = None
        # While the producer has keys to send: makes its part, in the shape that it is asked for.
        self.pending_build: Callable[[Shape], Filter] | None = None
        self.last_published_at, self.received_bytes = 0.0, 0  # for replay
        self.has_timed_out = False
        # Plan nodes, for the slice number in log lines:
        self.producer_node: int | None = None
        self.waiting_node: int | None = None
        self._sent: dict[tuple[int, Action], Traffic] = {}

    @property
    def producers(self) -> tuple[int, ...]:
        spec = self.spec
        return (spec.sole_producer,) if spec.producers == 1 else tuple(range(spec.producers))

    @property
    def is_settled(self) -> bool:
        return self.report.state is not None

    def settle(self, state: FilterState, filter: Filter | None = None) -> None:
        """The first outcome stands: a consumer that gave up does not take the filter later."""
        if not self.is_settled:
            self.report.state, self.filter = state, filter
        self.pending_build = None

    def note_published(self, payload: str, size: int) -> None:
        """Just before this process sends its part, or with a `size` of 0 its cancel."""
        self.last_published_at = self.port.now()
        if self.report.published_at is None:
            self.report.published_at = self.last_published_at
        self.trace(
            f"seg{self.process} published cond={self.spec.cond} type={payload} "
            f"part={max(self.process, 0)}/{self.spec.producers} "
            f"bytes={size} cancelled={not size:d} sent=1",
            self.producer_node,
        )

    def take_filter(
        self,
        payload: str,
        size: int,
        filter: Filter,
        state: FilterState = FilterState.DELIVERED,
        chunk: tuple[int, int] | None = None,
    ) -> None:
        self._note_received(payload, size, chunk)
        self.settle(state, filter)

    def take_cancel(self, payload: str, flags: Flags) -> None:
        self._note_received(payload, 0)
        self.settle(FilterState.ABANDONED if Flags.ABANDONED in flags else FilterState.CANCELLED)

    def judge_merged(self, merged: Filter) -> Filter:
        """The filter to deliver. Raises GiveUp if the rule or anser.max_info_size rejects it."""
        self.rule.after_merge(merged)
        if self.sizing.planned is not None:
            return merged
        merged = merged.simplified()
        if (size := SHAPE_BYTES + merged.shape.size) > self.settings.anser_max_info_size:
            raise GiveUp(f"publish skipped: could not serialize part (size={size})")
        return merged

    def send(self, to: int, message: Encoded, action: Action) -> float:
        if to != self.process:
            traffic = self._sent.get((to, action))
            if traffic is None:
                traffic = self._sent[to, action] = Traffic(self.process, to, action)
                self.report.sent.append(traffic)
            traffic.messages += 1
            traffic.bytes += len(message)
        return self.port.send(to, message, action)

    @contextmanager
    def folding(self) -> Iterator[None]:
        started = self.port.now()
        yield
        self.report.folded_at = self.port.now()
        self.report.fold_seconds += self.report.folded_at - started

    def imitate_delay(self, ms_per_mb: float, size: int) -> None:
        if ms_per_mb:
            self.port.sleep(ms_per_mb / 1000 * size / 2**20)

    def trace(self, line: str, node: int | None = None) -> None:
        """A filter that stays local logs nothing: in a trace it would look like a lost exchange."""
        if self.debug and self.sizing.exchanged:
            self.port.log(f"anser: {line}", node)

    def warn(self, line: str) -> None:
        """Logged even without anser.debug."""
        self.port.log(f"anser: {line}", None)

    def trace_received(self, payload: str, size: int, chunk: tuple[int, int] | None) -> None:
        """`chunk`: the bytes that have just come, of a filter that is pulled."""
        amount = f"chunk=[{chunk[0]},{chunk[1]}) of {size}" if chunk else f"bytes={size}"
        what = f"cond={self.spec.cond} type={payload} {amount} cancelled={not size:d}"
        self.trace(f"seg{self.process} received {what}", self.waiting_node)

    def _note_received(self, payload: str, size: int, chunk: tuple[int, int] | None = None) -> None:
        if not self.is_settled:
            self.report.received_at, self.received_bytes = self.port.now(), size
            self.trace_received(payload, size, chunk)
