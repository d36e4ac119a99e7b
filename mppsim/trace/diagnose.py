"""Why an exchange was slow or lost, in words, and which setting would help.

Cloudberry has far fewer settings than mppsim, so each piece of advice comes in two forms.
"""

import re
import statistics
from collections.abc import Iterator

from mppsim.exchange.port import COORDINATOR
from mppsim.trace.exchange import Exchange, Fate, Outcome
from mppsim.trace.messages import Step
from mppsim.trace.timeline import Phase, critical_path
from mppsim.trace.words import byte_size, milliseconds, segment_list

_FEWEST_BITS_PER_KEY = 4  # Anser's own floor: 15% false positives
_MOST_BITS_PER_KEY = 128  # eight times what Anser aims at
_TOO_FULL, _NEARLY_EMPTY = 75.0, 2.0  # percent of bits set; the best filter has 50
_SMALL_BYTES = 2**14  # a filter of this size costs nothing worth saving
_NEGLIGIBLE_MS = 1.0
_FEW_HOSTS = 2
_MOST_FAILED_HOPS = 3
_NO_ROOM = re.compile("bits/key|abandoning the build")
_STRAGGLER = 2.0  # times the median build

# topic: (for Cloudberry, for mppsim)
_ADVICE = {
    "pickup": (
        "No Anser setting shortens pickup. Where the filter prunes little, set"
        " anser.runtime_filter = off for the statement.",
        "anser.profile = adaptive sends smaller parts, in a cheaper anser.framing.",
    ),
    "delivery": (
        "No Anser setting shortens delivery; a faster link to the coordinator would.",
        "A lower anser.bits_per_key or anser.max_bytes, or a faster netem.link, would shorten it.",
    ),
    "exact": (
        "",
        "The filter is exact, so its keys decide its size. A faster netem.link would shorten it.",
    ),
    "large": (
        "No setting lowers Anser's smallest size, which later versions cut from 1 MiB to 8 KiB."
        " If the estimate is too high, ANALYZE the build table.",
        "Lower anser.min_bytes, and set anser.size_from = actual.",
    ),
    "full": (
        "ANALYZE the build table if the estimate is too low, and raise anser.max_info_size if it"
        " was lowered; otherwise set anser.runtime_filter = off for the statement.",
        "Raise anser.max_bytes, and set anser.size_from = actual.",
    ),
    "capped": ("", "Raise anser.max_bytes."),
    "cap": ("Raise anser.max_info_size.",) * 2,
}


def diagnose(exchange: Exchange) -> list[str]:
    checks = [_missing, _failed_hops, _cancel, _gave_up, _lost_chunks, _troubles, _unfinished]
    checks += [_time, _straggler, _size]
    return [finding for check in checks for finding in check(exchange)]


def _advice(exchange: Exchange, topic: str) -> str:
    return _ADVICE[topic][exchange.native]


def _quoted(text: str) -> str:
    return '"' + text.removeprefix("anser: ") + '"'


def _missing(exchange: Exchange) -> Iterator[str]:
    if missing := exchange.missing_segments:
        started = {event.segment for event in exchange.steps(Step.STARTED)}.intersection(missing)
        cause = (
            f"The producer on {segment_list(started)} started, but did not finish its scan."
            if started
            else "No producer's start is logged there: it never ran, or that log is not here."
        )
        yield f"{segment_list(missing)} never published a part. {cause}"
    folded = {event.segment for event in exchange.steps(Step.FOLDED)}
    published = exchange.steps(Step.PUBLISHED)
    if unsent := [event.segment for event in published if event.message.unsent]:
        yield f"{segment_list(unsent)} could not send its part to the coordinator (sent=0)."
    lost = {event.segment for event in published} - folded - set(unsent)
    if lost and folded and exchange.outcome is Outcome.TIMED_OUT:
        yield f"{segment_list(lost)} published, but the coordinator never picked that part up."


def _failed_hops(exchange: Exchange) -> Iterator[str]:
    if exchange.outcome is Outcome.INCOMPLETE:  # the statement ended with hops on their way
        return
    # The coordinator does not wait for an agreement that only keeps it informed.
    logged = {event.process.segment for event in exchange.events}
    failed = [
        hop
        for hop in exchange.hops
        if hop.has_failed and hop.receiver in logged and (hop.up or hop.receiver != COORDINATOR)
    ]
    for hop in failed[:_MOST_FAILED_HOPS]:
        fate = "arrived damaged" if hop.fate is Fate.DAMAGED else "was lost, or came too late"
        yield f"The hop {hop.ends} ({hop.carries}) {fate}."
    if len(failed) > _MOST_FAILED_HOPS:
        yield f"{len(failed) - _MOST_FAILED_HOPS:,} more hop(s) were damaged, lost or late."


def _lost_chunks(exchange: Exchange) -> Iterator[str]:
    lacking, served = exchange.steps(Step.LACKED), _served(exchange)
    for is_served, effect in (
        (True, "Keys in those chunks passed, and the rest of the filter still pruned."),
        (False, "What was left could not be used, so every row passed there."),
    ):
        if lines := [event for event in lacking if (event.segment in served) == is_served]:
            counts = sorted({event.message.lacking for event in lines})
            count = f"up to {counts[-1]}" if len(counts) > 1 else counts[0]
            who = segment_list(event.segment for event in lines)
            yield f"{who} lacked {count} of {lines[0].message.chunks} chunks. {effect}"


def _served(exchange: Exchange) -> set[int]:
    return {it.segment for it in exchange.steps(Step.RECEIVED) if not it.message.cancelled}


def _cancel(exchange: Exchange) -> Iterator[str]:
    if exchange.outcome is not Outcome.CANCELLED:
        return
    cancels = [e for e in exchange.steps(Step.PUBLISHED, Step.FOLDED) if e.message.cancelled]
    rejections = exchange.steps(Step.REJECTED)
    reasons = rejections or exchange.steps(Step.REFUSED)
    if rejections:
        judges = {event.process.segment for event in rejections}
        who = "The coordinator" if judges == {COORDINATOR} else segment_list(judges)
    elif own := [event for event in cancels if event.message.step is Step.PUBLISHED]:
        who = segment_list(event.segment for event in own)
    elif reasons and exchange.hops:  # each segment judges the merged filter for itself
        who = segment_list(event.process.segment for event in reasons)
    else:
        who = segment_list([cancels[0].segment]) if cancels else "A process whose log is not here"
    why = f": {_quoted(reasons[0].message.text)}" if reasons else ", and no line says why"
    cap = f" {_advice(exchange, 'cap')}" if "cap is" in why else ""
    yield f"{who} cancelled the filter{why}. Consumers ran unfiltered.{cap}"


def _gave_up(exchange: Exchange) -> Iterator[str]:
    if not (quitters := exchange.steps(Step.GAVE_UP)):
        return
    timeout = quitters[0].message.timeout
    who = {event.segment for event in quitters}
    # With hops, the chunks that have come by then may still make a filter.
    effect = "" if who & _served(exchange) and exchange.hops else " and ran unfiltered"
    finding = (
        f"The consumer on {segment_list(who)} gave up after anser.timeout_ms ({timeout:,} ms)"
        f"{effect}."
    )
    ready = [event.time for event in exchange.events if event.message.complete]
    asked = [event.time for event in exchange.steps(Step.SUBSCRIBED, Step.ENROLLED)]
    if ready and asked and exchange.began is not None:
        served = max(ready + [event.time for event in exchange.steps(Step.PUSHED)])
        if served - asked[0] > timeout:
            finding += (
                f" Raise anser.timeout_ms above {served - asked[0]:,.0f}, when the filter was"
                " ready, and allow for its delivery."
            )
        else:
            finding += " The filter was complete in time, so it was held up or lost on its way."
    elif ready:
        finding += " The filter did complete, so a higher anser.timeout_ms may let it arrive."
    elif exchange.missing_segments:
        finding += (
            " A higher anser.timeout_ms helps only if the missing part was merely late;"
            " if it never comes, a lower one wastes less."
        )
    yield finding


def _troubles(exchange: Exchange) -> Iterator[str]:
    first = {event.message.text: event for event in reversed(exchange.steps(Step.TROUBLE))}
    for text, event in reversed(first.items()):
        yield f"{event.process.instance} logged {_quoted(text)}."


def _unfinished(exchange: Exchange) -> Iterator[str]:
    if left := exchange.steps(Step.LEFT):
        who = segment_list(event.segment for event in left)
        yield f"The consumer on {who} stopped waiting because the query was finishing."
    elif exchange.outcome is Outcome.INCOMPLETE:
        unused = exchange.steps(Step.DELIVERING) and not exchange.steps(
            Step.SUBSCRIBED, Step.ENROLLED
        )
        yield (
            "The filter was complete, but no consumer asked for it."
            if unused
            else "The trace does not show how the exchange ended: the statement was stopped, or a"
            " log is cut off or missing."
        )


def _time(exchange: Exchange) -> Iterator[str]:
    if exchange.began is None:
        yield "This form of trace has no times. The servers' CSV logs have them."
    elif exchange.outcome is Outcome.DELIVERED:
        path = critical_path(exchange)
        yield (
            _verdict(exchange, path)
            if path
            else "The phases can be timed only with the logs of the coordinator and the segments."
        )


def _verdict(exchange: Exchange, path: list[Phase]) -> str:
    largest = max(path, key=lambda phase: phase.ms)
    verdict = (
        f"The largest share is {largest.description}: {milliseconds(largest.ms)} of"
        f" {milliseconds(exchange.times.total_ms)} ({largest.share:.0%})."
    )
    own = sum(phase.ms for phase in path if phase.name not in ("build", "idle"))
    if own < _NEGLIGIBLE_MS or (largest.name in ("build", "idle") and own < largest.ms):
        return f"{verdict} The exchange is not the problem: its own work took {milliseconds(own)}."
    if largest.name in ("build", "idle"):
        return f"{verdict} No filter setting shortens that. The exchange took {milliseconds(own)}."
    folds = [event.time for event in exchange.steps(Step.FOLDED)]
    if largest.name == "pickup" and len(folds) > 1 and not exchange.hops:
        gap = (folds[-1] - folds[0]) / (len(folds) - 1)
        verdict += (
            f" It took the {len(folds)} parts one at a time, {milliseconds(gap)} apart (time on"
            " the link included), so this grows with the number of segments."
        )
    if largest.name == "agree":
        return f"{verdict} Its messages are small: this is the link's delay, or busy processes."
    if exchange.filter_size <= _SMALL_BYTES:
        return f"{verdict} The filter is small, so this is the cost of messages, not of bytes."
    if not exchange.adaptive:
        topic = "delivery" if largest.name == "delivery" or exchange.hops else "pickup"
    else:  # only a bloom filter has a number of bits for each key
        is_bloom = exchange.agreed and exchange.agreed.kind.endswith("bloom")
        topic = "delivery" if is_bloom else "exact"
    hosts = max(event.message.hosts for event in exchange.events) or exchange.parts
    if exchange.native and exchange.topology != "peer" and hosts > _FEW_HOSTS:
        verdict += " Under anser.topology = peer, no link would carry it more than twice."
    return f"{verdict} {_advice(exchange, topic)}"


def _straggler(exchange: Exchange) -> Iterator[str]:
    parts = [event for event in exchange.steps(Step.PUBLISHED) if event.message.size]
    published = sorted({it.process: it for it in reversed(parts)}.values(), key=lambda it: it.time)
    if len(published) > 1 and exchange.times.build_ms is not None:
        last, usual = published[-1], statistics.median(event.time for event in published[:-1])
        if last.time > _STRAGGLER * usual and last.time - usual > 10 * _NEGLIGIBLE_MS:
            yield (
                f"{last.process.instance} published {milliseconds(last.time - usual)} after the"
                " others: look for skew in the build table, or a slow host."
            )


def _size(exchange: Exchange) -> Iterator[str]:
    size = exchange.filter_size or max(exchange.part_sizes, default=0)
    fill = max(
        (e.message.fill for e in exchange.events if e.message.fill is not None), default=None
    )
    planned = exchange.planned_keys
    keys = planned * exchange.planned_shares
    bits = 8 * size / keys if keys and size and not exchange.adaptive else None
    estimate = f"an estimated {keys:,} keys"
    if keys != planned:
        estimate += f" ({planned:,} a segment)"
    if fill is not None and fill > _TOO_FULL:
        evidence, topic = f"{fill:.1f}% of its bits are set", "full"
    elif any(_NO_ROOM.search(event.message.text) for event in exchange.steps(Step.REFUSED)):
        evidence, topic = f"it has no room for {planned:,} keys", "full"
    elif fill is not None:
        if fill * exchange.parts >= _NEARLY_EMPTY or size <= _SMALL_BYTES:
            return
        evidence, topic = f"{byte_size(size)}, with {fill:.1f}% of a part's bits set", "large"
    elif bits and size > _SMALL_BYTES and not _FEWEST_BITS_PER_KEY <= bits <= _MOST_BITS_PER_KEY:
        evidence = f"{byte_size(size)} for {estimate} is {bits:,.1f} bits a key, where 10 would do"
        topic = "full" if bits < _FEWEST_BITS_PER_KEY else "large"
    else:
        return
    fault = "too full" if topic == "full" else "far too large"
    if exchange.adaptive and topic == "full":  # it was sized from the real count
        topic = "capped"
    yield f"The filter is {fault} for its keys: {evidence}. {_advice(exchange, topic)}"
