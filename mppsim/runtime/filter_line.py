"""One process's end of one filter: what it has sent, and what has come back."""

import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from mppsim.executor.context import IDLE, Batches
from mppsim.filters.base import DamagedFilter, Filter, Shape
from mppsim.filters.building import KeyBuffer
from mppsim.filters.give_up import rule_for
from mppsim.filters.sizing import Sizing
from mppsim.plan.runtime_filters import FilterReport, FilterSpec, FilterState
from mppsim.settings import Settings
from mppsim.wire.filter_bodies import decode_bitset, decode_filter, decode_shape
from mppsim.wire.framing import FRAMINGS
from mppsim.wire.push import Push
from mppsim.wire.sideband import Action, Address, Flags, Header, Payload, encode_message


class FilterPort(Protocol):
    """What filters need from the process that runs a statement."""

    @property
    def session(self) -> int: ...

    @property
    def command(self) -> int: ...

    def publish(self, payload: bytes) -> None:
        """Queue a sideband message for the coordinator, without blocking."""

    def log(self, message: str, node_number: int | None) -> None: ...

    def wake_at(self, deadline: float) -> None:
        """Make the wait loop return by this time on time.monotonic()."""


class FilterLine:
    """Shared by the filter's producer and all its consumers in this process."""

    def __init__(
        self, spec: FilterSpec, settings: Settings, segment: int, port: FilterPort
    ) -> None:
        self.spec = spec
        self.settings = settings
        self.segment = segment
        self.sizing = Sizing(spec, settings)
        self.rule = rule_for(self.sizing)
        self.debug: bool = settings["anser.debug"]
        self.report = FilterReport(spec.cond)  # has a state once the outcome is known
        self.filter: Filter | None = None
        self.unbuilt: KeyBuffer | None = None  # keys of a local filter that may not pay
        self.agreed: Shape | None = None  # the coordinator's answer to our offer
        self.closed = False
        self.wake_at = port.wake_at
        self._port = port
        self._subscriber: int | None = None  # the node that subscribed

    @property
    def settled(self) -> bool:
        return self.report.state is not None

    def settle(self, state: FilterState, filter: Filter | None = None) -> None:
        """The first outcome stands: a consumer that gave up does not take the filter later."""
        if not self.settled:
            self.report.state, self.filter = state, filter

    def trace(self, message: str, node: int | None) -> None:
        if self.debug:
            self._port.log(f"anser: {message}", node)

    def publish(self, payload: Payload, body: np.ndarray | None, flags: Flags, node: int) -> None:
        part, total = max(self.segment, 0), self.spec.producers
        if self.report.published_at is None:
            self.report.published_at = time.monotonic()
        message = self._encode(
            Header(Action.PART, payload, self._address, part, total, flags), body
        )
        # Logged first, because on the coordinator the part is folded before `publish` returns.
        self.trace(
            f"seg{self.segment} published cond={self.spec.cond} type={payload} part={part}/{total} "
            f"bytes={0 if body is None else len(body)} cancelled={body is None:d} sent=1",
            node,
        )
        self._port.publish(message)

    def subscribe(self, node: int) -> None:
        if self._subscriber is None and not self.settled:
            self._subscriber = node
            self.trace(
                f"seg{self.segment} subscribed cond={self.spec.cond}, "
                f"waiting up to {self.settings['anser.timeout_ms']} ms",
                node,
            )
            self._port.publish(self._encode(Header(Action.SUBSCRIBE, Payload.NONE, self._address)))

    def wait(self, node: int, enough: Callable[[], bool] = lambda: False) -> Batches:
        """Yield IDLE until the outcome is known, `enough` has come, or the time is up."""
        self.subscribe(node)
        timeout = self.settings["anser.timeout_ms"]
        deadline = time.monotonic() + timeout / 1000
        while not (self.settled or enough()):
            if time.monotonic() < deadline:
                self._port.wake_at(deadline)
                yield IDLE
                continue
            self.settle(FilterState.TIMED_OUT)
            self.trace(
                f"seg{self.segment} gave up on cond={self.spec.cond} after {timeout} ms "
                "(read 0 message(s), 0 unclaimed)",
                node,
            )
            self._port.publish(
                self._encode(Header(Action.UNSUBSCRIBE, Payload.NONE, self._address))
            )

    def receive(self, push: Push) -> None:
        if self.settled:
            return
        try:
            if push.flags:
                abandoned = Flags.ABANDONED in push.flags
                self.settle(FilterState.ABANDONED if abandoned else FilterState.CANCELLED)
            elif push.payload == Payload.SHAPE:
                self.agreed = decode_shape(push.body)
                return
            else:
                self.settle(FilterState.DELIVERED, self._decode(push))
        except DamagedFilter:
            self.settle(FilterState.CANCELLED)
            message = (
                "anser bloom consumer: no filter, failing open (cancelled=0, received_parts=0)"
            )
            self._port.log(message, self._subscriber)
        self.report.received_at = time.monotonic()
        self.trace(
            f"seg{self.segment} received cond={self.spec.cond} type={push.payload} "
            f"bytes={len(push.body)} cancelled={bool(push.flags):d}",
            self._subscriber,
        )

    def finish(self) -> FilterReport:
        report, filter = self.report, self.filter
        if filter is not None and report.consumers:
            report.kind, report.filter_bytes = filter.kind, filter.shape.size
            report.density = filter.density()
        self.filter = self.unbuilt = None
        return report

    @property
    def _address(self) -> Address:
        return Address(self._port.session, self._port.command, self.spec.cond)

    def _encode(self, header: Header, body: np.ndarray | None = None) -> bytes:
        return encode_message(header, FRAMINGS[self.settings["anser.framing"]], body)

    def _decode(self, push: Push) -> Filter:
        planned = self.sizing.planned
        return decode_filter(push.body) if planned is None else decode_bitset(push.body, planned)
