"""All the exchanges of one statement in one process."""

from collections.abc import Callable, Mapping

from mppsim.columns.batch import Batch
from mppsim.columns.vector import Vector
from mppsim.exchange.bits import Bits
from mppsim.exchange.consumer import Consumer
from mppsim.exchange.exchange import Exchange
from mppsim.exchange.messages import Address, Encoded
from mppsim.exchange.port import COORDINATOR, Port
from mppsim.exchange.reports import FilterReport
from mppsim.exchange.topologies import STAR
from mppsim.filters.base import DamagedFilter
from mppsim.filters.spec import FilterSpec
from mppsim.settings import Settings


class Exchanges:
    def __init__(
        self,
        statement: tuple[int, int],
        specs: Mapping[int, FilterSpec],
        settings: Settings,
        port: Port,
        bits: Bits,
    ) -> None:
        """`statement`: the numbers of its session and command."""
        self.is_closed = False  # the statement has ended, perhaps with producers left in mid-run
        self._statement = statement
        self._specs = specs
        self._settings = settings
        self._port = port
        self._bits = bits
        self._exchanges: dict[int, Exchange] = {}
        self._consumers: list[Consumer] = []

    def __getitem__(self, cond: int) -> Exchange:
        if cond not in self._exchanges:
            address = Address(*self._statement, cond)
            self._exchanges[cond] = Exchange(
                self._specs[cond], address, self._settings, self._port, self._bits
            )
        return self._exchanges[cond]

    def consumer(
        self, cond: int, node: int, keys: Callable[[Batch], list[Vector]], key_column: int | None
    ) -> Consumer:
        self._consumers.append(Consumer(self[cond], node, keys, key_column))
        return self._consumers[-1]

    def receive(self, sender: int, data: Encoded) -> None:
        """A message that is left over from another statement is dropped."""
        try:
            message = self._bits.decode(data)
        except DamagedFilter as error:
            self._port.log(f"anser: {error}", None)
            return
        session, command, cond = message.address
        if (session, command) == self._statement and cond in self._specs:
            self[cond].receive(sender, message)

    def wind_down(self) -> list[Exchange]:
        """This process has run its plan. Returns the exchanges that may still need it.

        Outside the star, segments pass each other's data on, even if a LIMIT or an empty build
        side has left them with no use for the filter themselves.
        """
        needing = []
        for cond, spec in self._specs.items():
            if spec.topology == STAR and not spec.may_reroute:
                continue
            exchange = self[cond]
            if self._port.process in exchange.producers and not exchange.has_published:
                exchange.cancel("producer cancelled")
            if self._port.process != COORDINATOR and exchange.must_relay:
                exchange.start_waiting(None)
                needing.append(exchange)
        return needing

    def close(self) -> None:
        self.is_closed = True
        for exchange in self._exchanges.values():
            exchange.close()

    def finish(self) -> list[FilterReport]:
        while self._consumers:
            self._consumers.pop().finish()
        return [exchange.finish() for exchange in self._exchanges.values()]
