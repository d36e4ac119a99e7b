"""Exchanges for other programs: JSON, a page for a browser, and a file for Perfetto."""

from collections.abc import Iterator, Sequence
from typing import Any

from mppsim.pages import page
from mppsim.trace.diagnose import diagnose
from mppsim.trace.exchange import Exchange
from mppsim.trace.timeline import Span, critical_path, lanes, rows

Json = dict[str, Any]


def describe(exchange: Exchange) -> Json:
    """The object that `replay --json` prints for an exchange."""
    return {
        "session": exchange.session,
        "command": exchange.command,
        "sql": exchange.sql,
        "cond": exchange.cond,
        "outcome": exchange.outcome,
        "missing_segments": exchange.missing_segments,
        **exchange.times._asdict(),
        "parts": exchange.parts,
        "filter_bytes": exchange.filter_size,
        "topology": exchange.topology,
        "hops": [hop._asdict() for hop in exchange.hops],
        "critical_path": [phase._asdict() for phase in critical_path(exchange)],
        "diagnosis": diagnose(exchange),
    }


def html_page(exchanges: Sequence[Exchange], notes: Sequence[str], texts: Sequence[str]) -> str:
    """One self-contained page. Each of `texts` is shown under its exchange, as it is."""
    data = {
        "notes": notes,
        "exchanges": [
            describe(exchange) | {"text": text} | _drawing(exchange)
            for exchange, text in zip(exchanges, texts, strict=True)
        ],
    }
    return page("mppsim replay", "mppsim.trace", data)


def _drawing(exchange: Exchange) -> Json:
    timed = exchange.began is not None
    return {
        "name": exchange.name,
        "ending": exchange.ending,
        "lanes": [
            {"name": str(process), "segment": process.segment, "spans": [*map(Span._asdict, spans)]}
            for process, spans in lanes(exchange).items()
        ],
        "lines": [
            [event.time if timed else None, str(event.process), event.message.text]
            for event in exchange.events
        ],
    }


def perfetto_events(exchanges: Sequence[Exchange]) -> Iterator[Json]:
    """Chrome's trace event format: a group for each exchange, with a track for each process."""
    origin = min((it.began for it in exchanges if it.began is not None), default=0.0)
    track = 0
    for group, exchange in enumerate(exchanges, 1):
        if exchange.began is None:
            continue
        yield {"ph": "M", "name": "process_name", "pid": group, "args": {"name": exchange.name}}
        for name, spans in rows(lanes(exchange)):
            track += 1
            place = {"pid": group, "tid": track}
            yield {"ph": "M", "name": "thread_name", **place, "args": {"name": name}}
            for span in spans:
                start, end = (round(ms * 1000) for ms in (span.start, span.end))
                yield {
                    "ph": "X",
                    "name": span.activity,
                    **place,
                    "ts": round(exchange.began - origin) + start,
                    "dur": end - start,
                    "args": {"detail": span.label, "sql": exchange.sql},
                }
