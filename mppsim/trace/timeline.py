"""What each process of an exchange was doing when, and which of it decided the total."""

import math
from typing import NamedTuple

from mppsim.trace.exchange import Event, Exchange, Outcome, Process, instance_name
from mppsim.trace.lines import COORDINATOR, UNKNOWN
from mppsim.trace.messages import Step


class Span(NamedTuple):
    activity: str  # build, publish, pickup, push, wait, timeout; or up or down, for a hop
    start: float
    end: float
    label: str


class Phase(NamedTuple):
    name: str
    description: str
    ms: float
    share: float


_BUSY = (Step.FOLDED, Step.DELIVERING, Step.CHUNK, Step.PUSHED)
_DESCRIPTIONS = {
    "build": "the producers' scan of the build side",
    "publish": "the producers' encoding and sending of parts",
    "pickup": "the coordinator's serial pickup of parts",
    "idle": "waiting for the last consumer to ask",
    "delivery": "the delivery to consumers",
    "timeout": "waiting until the timeout",
}


def lanes(exchange: Exchange) -> dict[Process, list[Span]]:
    """Each process's spans, the coordinator first. Empty if the trace has no times."""
    if exchange.began is None:
        return {}
    by_pid: dict[Process, list[Event]] = {}
    for event in exchange.events:  # in mppsim one process runs all of a segment's slices
        by_pid.setdefault(event.process._replace(slice=UNKNOWN), []).append(event)
    by_process = {
        events[0].process if len({it.process for it in events}) == 1 else process: events
        for process, events in by_pid.items()
    }
    sent = {event.segment: event.time for event in exchange.steps(Step.PUBLISHED)}
    end = exchange.events[-1].time
    hops = _hop_spans(exchange)
    drawn = {
        process: _coordinator_spans(events, sent)
        + _segment_spans(events, end)
        + hops.pop(process.segment, [])
        for process, events in sorted(by_process.items())
    }
    return {process: spans for process, spans in drawn.items() if spans}


def _hop_spans(exchange: Exchange) -> dict[int, list[Span]]:
    """By receiver: from when a hop was sent, or the one before it taken, until it was taken."""
    spans: dict[int, list[Span]] = {}
    for hop in sorted(exchange.hops, key=lambda hop: hop.taken or 0):
        if hop.taken is not None:
            own = spans.setdefault(hop.receiver, [])
            start = max(hop.taken if hop.sent is None else hop.sent, own[-1].end if own else 0)
            what = "the first round" if hop.chunk is None else f"chunk {hop.chunk}"
            amount = "lost" if hop.lost else f"{hop.size:,} bytes"
            label = f"{what} from {instance_name(hop.sender)}, {amount}"
            own.append(Span("up" if hop.up else "down", min(start, hop.taken), hop.taken, label))
    return spans


def _coordinator_spans(events: list[Event], sent: dict[int, float]) -> list[Span]:
    """No line marks a part's arrival, so a pickup includes the time on the link."""
    spans: list[Span] = []
    free = -math.inf
    for event in events:
        time, message = event.time, event.message
        if message.step is Step.FOLDED:
            start = max(free, sent.get(event.segment, -math.inf))
            label = f"part of {instance_name(event.segment)}, {message.size:,} bytes"
            spans.append(Span("pickup", start if -math.inf < start < time else time, time, label))
        elif message.step is Step.PUSHED:
            label = "a cancel" if message.cancelled else f"{message.size:,} bytes"
            spans.append(Span("push", free if spans else time, time, label))
        # A late subscription starts a push; an early one only interrupts a pickup.
        if message.step in _BUSY or "delivering now" in message.text:
            free = time
    return spans


def _segment_spans(events: list[Event], end: float) -> list[Span]:
    at = {event.message.step: event for event in events}
    spans = []
    started, scanned, published = map(at.get, (Step.STARTED, Step.SCANNED, Step.PUBLISHED))
    built = scanned or published
    if started and (built or started.process.segment != COORDINATOR):
        label = f"planned for {started.message.keys:,} keys" if built else "never published"
        spans.append(Span("build", started.time, built.time if built else end, label))
    if built and published:
        label = "a cancel" if published.message.cancelled else f"{published.message.size:,} bytes"
        spans.append(Span("publish", built.time, published.time, label))
    if subscribed := at.get(Step.SUBSCRIBED):
        answer = at.get(Step.GAVE_UP) or at.get(Step.RECEIVED) or at.get(Step.LEFT)
        activity = "timeout" if Step.GAVE_UP in at else "wait"
        label = answer.message.text.removeprefix("anser: ") if answer else "no answer in the trace"
        spans.append(Span(activity, subscribed.time, answer.time if answer else end, label))
    return spans


def critical_path(exchange: Exchange) -> list[Phase]:
    """The total, cut where the last process to finish each phase finished it."""
    total = exchange.times.total_ms
    if not total:
        return []

    def last(step: Step) -> float | None:
        return max((event.time for event in exchange.steps(step)), default=None)

    published = last(Step.PUBLISHED)
    folds = [hop.taken for hop in exchange.hops if hop.up] + [last(Step.FOLDED)]
    folded = max((time for time in folds if time is not None), default=None)
    descriptions = _DESCRIPTIONS | ({"pickup": "the folding of parts"} if exchange.hops else {})
    ends = {"build": last(Step.SCANNED) or published, "publish": published, "pickup": folded}
    if exchange.outcome is Outcome.TIMED_OUT:
        ends["timeout"] = total
    elif folded is not None:
        ends |= {"idle": last(Step.SUBSCRIBED), "delivery": total}
    else:
        return []  # without the coordinator's log, pickup and delivery cannot be told apart
    if published is not None and folded is not None and exchange.outcome is Outcome.DELIVERED:
        ends["publish"] = min(published, folded)
    phases, reached = [], 0.0
    for name, end in ends.items():
        if end is not None and (ms := round(min(end, total) - reached, 3)) > 0:
            phases.append(Phase(name, descriptions[name], ms, ms / total))
            reached += ms
    return phases
