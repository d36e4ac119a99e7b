"""The start of a filter's journey: turning a process's build keys into its part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from mppsim.exchange.bodies import BITSET_HEADER_BYTES
from mppsim.exchange.costs import FEW_KEYS
from mppsim.exchange.exchange import Exchange, TooLarge
from mppsim.exchange.reports import FilterState
from mppsim.exchange.topologies import STAR
from mppsim.filters.audit import Tally
from mppsim.filters.base import Filter
from mppsim.filters.building import KeyBuffer
from mppsim.filters.exact import MinMax
from mppsim.filters.give_up import GiveUp
from mppsim.filters.sizing import HEADER_BYTES


class Producer:
    """Sets bits as keys come if the size was planned; otherwise keeps the keys until they end."""

    def __init__(self, exchange: Exchange, node: int | None, keys: KeyBuffer | None = None) -> None:
        self._exchange = exchange
        self.keys = keys or KeyBuffer(exchange.sizing.ordinal)
        self.is_done = False  # it has published its part or given up, and wants no more keys
        self._planned: Filter | None = None
        self._audited = Tally() if exchange.settings.anser_audit else None
        exchange.producer_node = node
        with self._giving_up():
            self._start()

    @property
    def is_busy(self) -> bool:
        """After `finish`. Waiting for this sends our data before the join builds its hash table."""
        return not self.is_done or self._exchange.is_sending

    def add(self, words: np.ndarray) -> None:
        """Some keys, none of them NULL."""
        exchange, report = self._exchange, self._exchange.report
        report.keys += len(words)
        if self._audited is not None:
            self._audited.add(words)
        with self._giving_up():
            if self._planned is not None:
                self._planned.add(words)
                exchange.rule.during_build(self._planned, report.keys)
                return
            self.keys.add(words)
            if report.keys > FEW_KEYS and exchange.sizing.exchanged:
                exchange.rule.before_build(exchange.sizing.whole_from_part(self.keys.census))

    def finish(self) -> None:
        """The keys have ended."""
        exchange, port = self._exchange, self._exchange.port
        if self._audited is not None:
            exchange.report.added = self._audited.result()
        if not exchange.sizing.exchanged:
            self._conclude(self._keep)
        elif delay := exchange.settings.anser_build_delay_ms / 1000:
            port.call_at(port.now() + delay, lambda: self._conclude(self._publish))
        else:
            self._conclude(self._publish)

    def cancel(self) -> None:
        """The build side was left unread."""
        if self.is_busy and not (self.is_done and self._exchange.is_settled):
            self._stop()
            self._exchange.cancel("producer cancelled")

    def _start(self) -> None:
        exchange, spec = self._exchange, self._exchange.spec
        shape, cap = exchange.sizing.planned, exchange.settings.anser_max_info_size
        if exchange.debug:
            self._trace(
                f"producer init cond={spec.cond} part={max(exchange.process, 0)}/{spec.producers} "
                f"elems={shape.census.keys if shape else int(spec.estimated_keys)} "
                f"payload={min(cap, exchange.settings.anser_max_bytes + HEADER_BYTES)} state=ok"
            )
            if spec.topology != STAR or spec.may_reroute:
                self._trace(
                    f"producer of cond={spec.cond} sees hosts={exchange.port.cluster.hosts}"
                )
        if shape is None:
            return
        if exchange.sizing.exchanged and (size := shape.size + BITSET_HEADER_BYTES) > cap:
            why = f"smallest bitset serializes to {size} bytes, cap is {cap}"
            self._trace(f"not building a filter: {why}")
            raise TooLarge
        exchange.rule.before_build(shape)
        self._planned = exchange.bits.union(shape, [])

    def _conclude(self, how: Callable[[], None]) -> None:
        if not self.is_done:
            with self._giving_up():
                how()
            self._stop()

    def _publish(self) -> None:
        self._trace("producer child exhausted, publishing (state=ok)")
        if self._planned is not None:
            self._exchange.publish_planned(self._planned)
        else:
            self._exchange.publish(self.keys)

    def _keep(self) -> None:
        """Settle a local filter."""
        exchange, census = self._exchange, self.keys.census
        if self._planned is not None:
            exchange.rule.after_build(self._planned)
            exchange.settle(FilterState.LOCAL, self._planned)
            return
        shape = exchange.sizing.whole(census)
        order_matters = shape != exchange.sizing.whole(census, probed_in_order=True)
        is_lazy = exchange.settings.anser_lazy_build and exchange.settings.anser_cost_gate
        if is_lazy and shape.size and (census.keys > FEW_KEYS or order_matters):
            # The bounds are free. Consumers build the rest once probe rows show that it pays.
            exchange.unbuilt = self.keys
            exchange.settle(FilterState.LOCAL, MinMax.of(census))
            return
        exchange.rule.before_build(shape)
        built = self.keys.build(shape)
        exchange.rule.after_build(built)
        exchange.settle(FilterState.LOCAL, built.simplified())

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except GiveUp as reason:
            self._stop()
            self._exchange.abandon(reason)
        except TooLarge:
            self._stop()
            self._exchange.cancel("no filter")

    def _stop(self) -> None:
        self.is_done, self._planned, self.keys = True, None, KeyBuffer(False)

    def _trace(self, line: str) -> None:
        self._exchange.trace(line, self._exchange.producer_node)
