"""One filter's way from its producers to its consumers, as a trace tells it."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.times import Times
from mppsim.trace.lines import UNKNOWN
from mppsim.trace.messages import Message, Step

_ANSER4 = re.compile(r" chunk=\[|\(received \d+ of|deliver\(ies\)|claimed cond=")
_CARRIES = {"M": "first parts", "A": "agreement", "F": "filter", "-": "cancel"}
_TELLING_FILL = 0.3  # percent; the log rounds to a tenth
_MOST_SEGMENTS = 2**16  # a damaged line must not make us list billions of missing ones


class Outcome(StrEnum):
    DELIVERED = "delivered"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    INCOMPLETE = "incomplete"  # the trace does not show how it ended


class Process(NamedTuple):
    segment: int
    slice: int = UNKNOWN
    pid: int = UNKNOWN

    @property
    def instance(self) -> str:
        return instance_name(self.segment)

    def __str__(self) -> str:
        return self.instance + (f" slice{self.slice}" if self.slice > 0 else "")


def instance_name(segment: int) -> str:
    return "coordinator" if segment == COORDINATOR else f"seg{segment}"


class Event(NamedTuple):
    time: float  # ms since the exchange began; NaN if the log has no times
    process: Process
    message: Message

    @property
    def segment(self) -> int:
        """The segment that the event is about."""
        return self.process.segment if self.message.segment is None else self.message.segment


class Fate(StrEnum):
    TAKEN = "taken"
    DAMAGED = "damaged"
    MISSING = "missing"  # lost, too late, or the receiver's log is not in the trace
    IGNORED = "ignored"  # the receiver had already given the chunk or the filter up


class Hop(NamedTuple):
    """A message under a topology other than the star."""

    sender: int
    receiver: int
    up: bool  # still to be folded
    chunk: int | None  # None in the first round
    carries: str  # in words: "first parts", "chunk 3"
    size: int  # bytes before framing
    lost: bool = False  # it only says that its chunk is lost, or it was damaged
    fate: Fate = Fate.MISSING
    sent: float | None = None  # ms since the exchange began; None if the trace does not say
    taken: float | None = None

    @property
    def has_failed(self) -> bool:
        return self.fate in (Fate.DAMAGED, Fate.MISSING)

    @property
    def ends(self) -> str:
        return f"from {instance_name(self.sender)} to {instance_name(self.receiver)}"


@dataclass(frozen=True)
class Exchange:
    session: int | None
    command: int | None
    sql: str | None
    cond: int
    outcome: Outcome
    began: float | None  # microseconds since 1970
    times: Times
    events: list[Event]  # in order of time
    logged_settings: str  # as JSON; empty unless mppsim wrote the log

    @property
    def adaptive(self) -> bool:
        """Whether parts were sized from real counts, as only mppsim's can be."""
        return bool(self.agreed) or any(" type=F " in it.message.text for it in self.events)

    @property
    def agreed(self) -> Message | None:
        """The line that describes the merged filter, if its keys were counted."""
        return next((it.message for it in self.steps(Step.DESCRIBED) if it.message.kind), None)

    @property
    def topology(self) -> str:
        """Of the filter's data."""
        named = [event.message.topology for event in self.events if event.message.topology]
        return self.agreed.topology if self.agreed else named[0] if named else "star"

    @cached_property
    def hops(self) -> list[Hop]:
        """In order of time."""
        sent: dict[tuple, Event] = {}
        taken: dict[tuple, Event] = {}
        hops: dict[tuple, Hop] = {}
        for event in self.steps(Step.SENT, Step.TOOK):
            line, is_sent = event.message, event.message.step is Step.SENT
            ends = (event.segment, line.peer) if is_sent else (line.peer, event.segment)
            chunk = line.chunk if line.payload == "C" else None
            key = (*ends, line.up, chunk, _CARRIES.get(line.payload, f"chunk {chunk}"))
            hops.setdefault(key, Hop(*key, line.size))
            (sent if is_sent else taken).setdefault(key, event)
        is_cancelled = self.outcome is Outcome.CANCELLED
        given_up = {(hops[k].receiver, hops[k].chunk) for k, it in taken.items() if it.message.lost}
        for key, hop in hops.items():
            start, end = sent.get(key), taken.get(key)
            is_lost = any(it.message.lost for it in (start, end) if it)
            if end:
                fate = Fate.DAMAGED if is_lost and start and not start.message.lost else Fate.TAKEN
            elif not hop.size or (hop.receiver, hop.chunk) in given_up or is_cancelled:
                fate = Fate.IGNORED
            else:
                fate = Fate.MISSING
            times = [it.time if it and self.began is not None else None for it in (start, end)]
            hops[key] = hop._replace(lost=is_lost, fate=fate, sent=times[0], taken=times[1])
        return list(hops.values())

    @property
    def ending(self) -> str:
        """The outcome, in words."""
        losses = [(it.message.lacking, it.message.chunks) for it in self.steps(Step.LACKED)]
        loss = ", {} of {} chunks lost".format(*max(losses)) if losses else ""
        return self.outcome.replace("_", " ") + loss

    @property
    def ends_with_bitsets(self) -> bool:
        """Whether the last parts were bitsets of one size, to be ORed."""
        published = self.steps(Step.PUBLISHED)
        return not self.adaptive or any(" type=B " in it.message.text for it in published)

    @property
    def is_newest_anser(self) -> bool:
        """Only anser4 has these lines, or a filter below 1 MiB."""
        is_small = 0 < max(self.part_sizes, default=0) < 2**20
        return is_small or any(map(_ANSER4.search, (it.message.text for it in self.events)))

    @property
    def planned_keys(self) -> int:
        """The estimate that the filter was sized for; 0 if no line says."""
        return max(event.message.keys for event in self.events)

    @property
    def planned_shares(self) -> int:
        """`planned_keys` is one of so many shares of the keys.

        Early versions of Anser plan with one segment's rows, and the newest with all of them. No
        line names the version, so a part's fill decides where that is logged.
        """
        parts, bits = max(self.parts, 1), 8 * max(self.part_sizes, default=0)
        fills = [it.message.fill for it in self.steps(Step.MEASURED) if it.message.fill]
        if self.native:
            return 1
        if not (fills and bits and self.planned_keys and _TELLING_FILL < max(fills) < 100):
            return 1 if self.is_newest_anser else parts
        hashes = min(max(round(math.log(2) * bits / self.planned_keys), 1), 10)
        keys_in_part = -bits / hashes * math.log1p(-max(fills) / 100)
        return parts if keys_in_part > self.planned_keys / math.sqrt(parts) else 1

    @property
    def native(self) -> bool:
        """Whether mppsim logged it, so that mppsim's settings apply."""
        return bool(self.logged_settings or self.hops) or self.adaptive

    @property
    def name(self) -> str:
        numbers = (("session", self.session), ("command", self.command), ("cond", self.cond))
        return ", ".join(f"{word} {number}" for word, number in numbers if number is not None)

    def steps(self, *steps: Step) -> list[Event]:
        return [event for event in self.events if event.message.step in steps]

    @property
    def parts(self) -> int:
        """How many producers were expected; 0 if no line says."""
        return max(event.message.parts for event in self.events)

    @property
    def part_sizes(self) -> list[int]:
        """Bytes of each part, before framing."""
        folded, published = (
            [event.message.size for event in self.steps(step) if event.message.size]
            for step in (Step.FOLDED, Step.PUBLISHED)
        )
        return max(folded, published, key=len)

    @property
    def filter_size(self) -> int:
        """Bytes pushed to each consumer."""
        return max((e.message.size for e in self.steps(Step.PUSHED, Step.RECEIVED)), default=0)

    @property
    def missing_segments(self) -> list[int]:
        """Those that owed a part, and that no line shows publishing or cancelling it."""
        if any(event.message.complete for event in self.events):
            return []
        heard = self._per_segment(Step.PUBLISHED) | self._per_segment(Step.FOLDED)
        started = self._per_segment(Step.STARTED)
        del started[COORDINATOR]
        producers = {event.process for event in self.steps(Step.STARTED, Step.PUBLISHED)}
        workers = max(Counter(process.segment for process in producers).values(), default=1)
        known, expected = set(heard | started), min(self.parts // workers, _MOST_SEGMENTS)
        owing = known if len(known) >= expected else known | set(range(expected))
        return sorted(segment for segment in owing if heard[segment] < workers)

    def _per_segment(self, step: Step) -> Counter[int]:
        return Counter(event.segment for event in self.steps(step))
