"""What `mppsim replay` prints and writes, for the exchanges that the user picked."""

import json
import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mppsim.trace import export, terminal
from mppsim.trace.exchange import Exchange
from mppsim.trace.read import Trace

_FEW = 3  # more exchanges than this are summarized
_SUMMARY_ROWS = 20
_PAGE_EXCHANGES = 200


class Forecast(NamedTuple):
    lines: list[str]
    fields: export.Json


# Is told whether the exchange is the worst one picked; see `forecast.forecaster`.
Forecasts = Callable[[Exchange, bool], Forecast]


class Replay:
    def __init__(
        self,
        trace: Trace,
        chosen: np.ndarray,
        top: int | None = None,
        forecasts: Forecasts | None = None,
    ) -> None:
        self._trace = trace
        self._top = top
        self._counts = trace.outcome_counts(chosen)
        self._worst = trace.worst_first(chosen)[:top]
        self._listed = chosen if top is None else self._worst
        self._forecasts = forecasts or (lambda exchange, live: Forecast([], {}))
        # Made now, so that bad conditions are refused before anything is printed.
        self._worst_forecast = self._forecasts(trace.exchange(self._worst[0]), True)

    def text(self) -> Iterator[str]:
        """A few exchanges in full, or else a summary and the worst."""
        explained = self._listed
        if sum(self._counts.values()) > _FEW:
            worst = self._worst[: self._top or _SUMMARY_ROWS]
            yield from terminal.summarize([self._trace.exchange(n) for n in worst], self._counts)
            yield ""
            explained = worst[:1]
        for position, number in enumerate(explained):
            exchange = self._trace.exchange(number)
            yield from [""] * (position > 0)
            yield from terminal.explain(exchange)
            if lines := self._forecast(number, exchange).lines:
                yield from ("", *lines)

    def json(self) -> Iterator[str]:
        """An exchange at a time, since there may be very many."""
        yield "["
        for left, number in zip(range(len(self._listed), 0, -1), self._listed, strict=True):
            exchange = self._trace.exchange(number)
            fields = export.describe(exchange) | self._forecast(number, exchange).fields
            yield textwrap.indent(json.dumps(fields, indent=2), "  ") + "," * (left > 1)
        yield "]"

    def html(self) -> str:
        numbers = self._worst[: self._top or _PAGE_EXCHANGES]
        exchanges = [self._trace.exchange(number) for number in numbers]
        notes, total = list(self._trace.notes), sum(self._counts.values())
        if len(numbers) < total:
            notes.append(f"These are the worst {len(numbers)} of {total:,} exchanges.")
        texts = ["\n".join(it.lines) for it in map(self._forecast, numbers, exchanges)]
        return export.html_page(exchanges, notes, texts)

    def perfetto(self) -> str:
        exchanges = [self._trace.exchange(number) for number in self._listed]
        return json.dumps({"traceEvents": list(export.perfetto_events(exchanges))})

    def _forecast(self, number: int, exchange: Exchange) -> Forecast:
        return (
            self._worst_forecast if number == self._worst[0] else self._forecasts(exchange, False)
        )
