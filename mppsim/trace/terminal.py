"""Exchanges as plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from mppsim.trace.diagnose import diagnose
from mppsim.trace.exchange import Exchange, Fate, Hop, Outcome, instance_name
from mppsim.trace.timeline import Span, critical_path, lanes, last_chain, rows
from mppsim.trace.words import byte_size, milliseconds, one_line

WIDTH = 100
_BAR_WIDTH = 64
_MOST_LANES = 24
_MOST_STEPS = 40
_MARKS = {"build": "b", "publish": "s", "pickup": "#", "push": ">", "wait": ".", "timeout": "x"}
_MARKS |= {"agree": "a", "up": "^", "down": "v", "lost": "!"}


def explain(exchange: Exchange) -> Iterator[str]:
    total = exchange.times.total_ms
    yield f"Exchange: {exchange.name}{_began(exchange)}"
    if exchange.sql:
        yield f"  {one_line(exchange.sql)}"
    yield f"  {exchange.ending}" + (f", {milliseconds(total)} in all" if total else "")
    for title, lines in (
        ("Timeline", _steps(exchange) if exchange.began is None else _timeline(exchange)),
        (f"Hops, under the topology {exchange.topology}", _hops(exchange)),
        ("Critical path", _path(exchange)),
        ("Diagnosis", [line for finding in diagnose(exchange) for line in bullet(finding)]),
    ):
        if body := [f"  {line}".rstrip() for line in lines]:
            yield from ("", title, *body)


def summarize(worst: Sequence[Exchange], counts: dict[Outcome, int]) -> Iterator[str]:
    total = sum(counts.values())
    outcomes = ", ".join(f"{count:,} {_outcome(outcome)}" for outcome, count in counts.items())
    yield f"{total:,} exchanges: {outcomes}."
    yield f"The worst {len(worst)}:" if len(worst) < total else "The worst first:"
    yield ""
    header = ["session", "command", "cond", "outcome", "build", "pickup", "delivery", "total"]
    cells = [
        [
            *("-" if n is None else str(n) for n in (it.session, it.command, it.cond)),
            _outcome(it.outcome),
            *map(milliseconds, it.times),
        ]
        for it in worst
    ]
    heading, *lines = columns([header, *cells])
    yield heading
    for line, exchange in zip(lines, worst, strict=True):
        yield line
        if exchange.sql:
            yield f"    {one_line(exchange.sql, WIDTH - 4)}"
    yield ""
    yield "Pick others with --session, --command, --cond or --sql, and list more with --top."


def columns(table: Sequence[Sequence[str]]) -> list[str]:
    """Cells aligned in columns: the first to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    ]


def bullet(text: str) -> list[str]:
    return textwrap.wrap(
        one_line(text, 1000),
        WIDTH - 2,
        initial_indent="- ",
        subsequent_indent="  ",
        break_on_hyphens=False,
    )


def _outcome(outcome: Outcome) -> str:
    return outcome.replace("_", " ")


def _began(exchange: Exchange) -> str:
    if exchange.began is None:
        return ""
    moment = datetime(1970, 1, 1) + timedelta(microseconds=exchange.began)
    return f", at {moment.isoformat(' ', 'milliseconds')}"


def _steps(exchange: Exchange) -> Iterator[str]:
    for event in exchange.events[:_MOST_STEPS]:
        yield f"{event.process!s:14} {one_line(event.message.text.removeprefix('anser: '))}"
    if len(exchange.events) > _MOST_STEPS:
        yield f"and {len(exchange.events) - _MOST_STEPS} more lines"


def _hops(exchange: Exchange) -> Iterator[str]:
    hops = exchange.hops
    if len(hops) <= _MOST_STEPS:
        yield from _hop_table(hops)
        return
    chunks = [hop for hop in hops if hop.chunk is not None]
    yield (
        f"{len(hops):,} hops carried {byte_size(sum(hop.size for hop in hops))}:"
        f" {len(hops) - len(chunks):,} in the first round, {sum(hop.up for hop in chunks):,} chunks"
        f" up and {sum(not hop.up for hop in chunks):,} down."
    )
    yield "mppsim replay --json and --html list them all."
    failed = [hop for hop in hops if hop.has_failed]
    for title, chosen in (
        ("The chain of hops that ended last:", last_chain(exchange)),
        (f"Damaged or missing, {len(failed):,} in all:", failed),
    ):
        if chosen:
            yield from ("", title, *_hop_table(chosen[: _MOST_STEPS // 2]))


def _hop_table(hops: Sequence[Hop]) -> list[str]:
    cells = [
        [
            f"{instance_name(hop.sender)} -> {instance_name(hop.receiver)}",
            "up" if hop.up else "down",
            hop.carries,
            "lost" if hop.lost and hop.fate is not Fate.DAMAGED else byte_size(hop.size),
            milliseconds(hop.sent),
            milliseconds(hop.taken),
            "" if hop.fate is Fate.TAKEN else hop.fate,
        ]
        for hop in hops
    ]
    return columns([["", "", "", "size", "sent", "taken", ""], *cells]) if cells else []


def _timeline(exchange: Exchange) -> Iterator[str]:
    drawn = lanes(exchange)
    spans = [span for lane in drawn.values() for span in lane]
    if not spans:
        return
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    ends = {process: max(span.end for span in lane) for process, lane in drawn.items()}
    # The coordinator, and then whoever finished last.
    ranked = sorted(drawn, key=lambda process: (process.segment >= 0, -ends[process]))
    shown = sorted(ranked[: _MOST_LANES // 2 if exchange.hops else _MOST_LANES])
    named = rows({process: drawn[process] for process in shown})
    margin = max(len(name) for name, _ in named)
    half = _BAR_WIDTH // 2
    yield f"{'':{margin}}  {milliseconds(start):{half}}{milliseconds(end):>{half}}"
    for name, part in named:
        last = max(span.end for span in part)
        yield f"{name:{margin}} |{_bar(part, start, end)}| {milliseconds(last)}"
    if len(drawn) > len(shown):
        yield f"and {len(drawn) - len(shown)} processes that finished sooner"
    used = {span.activity for span in spans}
    legend = "  ".join(f"{mark} {name}" for name, mark in _MARKS.items() if name in used)
    yield f"{'':{margin}}  {legend}"


def _bar(spans: list[Span], start: float, end: float) -> str:
    cells = [" "] * _BAR_WIDTH
    scale = _BAR_WIDTH / (end - start or 1)
    for span in sorted(spans, key=lambda span: span.activity == "lost"):  # a loss stays visible
        first = min(round((span.start - start) * scale), _BAR_WIDTH - 1)
        length = max(round((span.end - start) * scale) - first, 1)
        cells[first : first + length] = _MARKS[span.activity] * length
        if span.activity == "pickup" and length > 1:
            cells[first] = "["  # so that one part can be told from the next
    return "".join(cells)


def _path(exchange: Exchange) -> Iterator[str]:
    for phase in critical_path(exchange):
        yield f"{phase.name:9}{milliseconds(phase.ms):>12} {phase.share:4.0%}  {phase.description}"
