"""What each process of an exchange was doing when, and which of it decided the total."""

import math
from typing import NamedTuple

from mppsim.exchange.port import COORDINATOR
from mppsim.trace.exchange import Event, Exchange, Hop, Outcome, Process, instance_name
from mppsim.trace.lines import UNKNOWN
from mppsim.trace.messages import Step


class Span(NamedTuple):
    activity: str  # build, publish, agree, pickup, push, wait, timeout; for a hop up, down, lost
    start: float
    end: float
    label: str

    @property
    def is_hop(self) -> bool:
        """Hops come in while a process does other things, so they are drawn apart."""
        return self.activity in ("up", "down", "lost")


class Phase(NamedTuple):
    name: str
    description: str
    ms: float
    share: float


_BUSY = (Step.FOLDED, Step.DELIVERING, Step.CHUNK, Step.PUSHED)
_DESCRIPTIONS = {
    "build": "the producers' scan of the build side",
    "publish": "the producers' encoding and sending of parts",
    "agree": "the first round, which agrees the filter's shape",
    "pickup": "the coordinator's serial pickup of parts",
    "idle": "waiting for the last consumer to ask",
    "delivery": "the delivery to consumers",
    "timeout": "waiting until the timeout",
}
_WITH_HOPS = {
    "pickup": "the parts' way up, on links and being folded",
    "delivery": "the way down to the consumers, after the last fold",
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


def rows(drawn: dict[Process, list[Span]]) -> list[tuple[str, list[Span]]]:
    """Named rows in which no spans overlap: each process's own work, then the hops that it took."""
    return [
        (name, chosen)
        for process, spans in drawn.items()
        for name, is_hop in ((str(process), False), (f"{process} hops in", True))
        if (chosen := [span for span in spans if span.is_hop == is_hop])
    ]


def _hop_spans(exchange: Exchange) -> dict[int, list[Span]]:
    """By receiver: from when a hop was sent, or the one before it taken, until it was taken."""
    spans: dict[int, list[Span]] = {}
    for hop in sorted(exchange.hops, key=lambda hop: hop.taken or 0):
        if hop.taken is not None:
            own = spans.setdefault(hop.receiver, [])
            start = max(hop.taken if hop.sent is None else hop.sent, own[-1].end if own else 0)
            amount = "lost" if hop.lost else f"{hop.size:,} bytes"
            label = f"{hop.carries} from {instance_name(hop.sender)}, {amount}"
            activity = "lost" if hop.lost else "up" if hop.up else "down"
            own.append(Span(activity, min(start, hop.taken), hop.taken, label))
    return spans


def last_chain(exchange: Exchange) -> list[Hop]:
    """The last hop to arrive, the hop that its sender was waiting for, and so on, in order."""
    taken = sorted((hop for hop in exchange.hops if hop.taken), key=lambda hop: hop.taken or 0)
    chain = taken[-1:]
    for hop in reversed(taken[:-1]):
        following = chain[-1]
        # A process that passes a chunk on waited for that chunk, or for the first round.
        is_cause = hop.receiver == following.sender and hop.chunk in (following.chunk, None)
        if is_cause and (hop.taken or 0) <= (following.sent or 0):
            chain.append(hop)
    return chain[::-1]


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
    started, scanned, second = map(at.get, (Step.STARTED, Step.SCANNED, Step.PUBLISHED))
    published = next((event for event in events if event.message.step is Step.PUBLISHED), None)
    built = scanned or published
    if started and (built or started.process.segment != COORDINATOR):
        label = f"planned for {started.message.keys:,} keys" if built else "never published"
        spans.append(Span("build", started.time, built.time if built else end, label))
    if built and published:
        label = "a cancel" if published.message.cancelled else f"{published.message.size:,} bytes"
        spans.append(Span("publish", built.time, published.time, label))
    busy_until = -math.inf
    if published and second and second is not published and not second.message.cancelled:
        busy_until = second.time
        label = f"waiting for the shape, then making {second.message.size:,} bytes"
        spans.append(Span("agree", published.time, busy_until, label))
    if subscribed := at.get(Step.SUBSCRIBED):
        answer = at.get(Step.GAVE_UP) or at.get(Step.RECEIVED) or at.get(Step.LEFT)
        activity = "timeout" if Step.GAVE_UP in at else "wait"
        label = answer.message.text.removeprefix("anser: ") if answer else "no answer in the trace"
        # After a timeout, the chunks that have come may still make a filter.
        until = at.get(Step.LACKED, answer).time if answer else end
        spans.append(Span(activity, min(max(subscribed.time, busy_until), until), until, label))
    return spans


def critical_path(exchange: Exchange) -> list[Phase]:
    """The total, cut where the last process to finish each phase finished it."""
    total = exchange.times.total_ms
    if not total:
        return []

    def last(step: Step) -> float | None:
        return max((event.time for event in exchange.steps(step)), default=None)

    parts = exchange.steps(Step.PUBLISHED)
    if exchange.outcome is Outcome.TIMED_OUT:  # a producer that gives up waiting sends a cancel
        parts = [event for event in parts if not event.message.cancelled]
    published = max((event.time for event in parts), default=None)
    folds = [hop.taken for hop in exchange.hops if hop.up and hop.size] + [last(Step.FOLDED)]
    folded = max((time for time in folds if time is not None), default=None)
    descriptions = _DESCRIPTIONS | (_WITH_HOPS if exchange.hops else {})
    ends = {"build": last(Step.SCANNED) or published, "agree": _first_round_end(exchange)}
    ends |= {"publish": published, "pickup": folded}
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


def _first_round_end(exchange: Exchange) -> float | None:
    """When the last producer knew the agreed shape; None if parts needed no second round."""
    agreed = [event.time for event in exchange.events if event.message.kind]
    parts = [event.time for event in exchange.steps(Step.PUBLISHED) if event.message.size]
    if not agreed or all(time < agreed[0] for time in parts):
        return None
    told = [it for it in exchange.hops if it.chunk is None and it.receiver != COORDINATOR]
    return max(agreed + [hop.taken for hop in told if hop.taken is not None])
