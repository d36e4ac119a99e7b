"""One filter's way from its producers, through the coordinator, to its consumers."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from mppsim.trace.lines import COORDINATOR, UNKNOWN
from mppsim.trace.messages import Message, Step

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


class Times(NamedTuple):
    """Milliseconds; None where the trace has none."""

    build_ms: float | None  # from the first producer's start to the last part published
    pickup_ms: float | None  # from there to the last fold
    delivery_ms: float | None  # from there to the last receipt
    total_ms: float | None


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
        return any(" type=F " in event.message.text for event in self.events)

    @property
    def native(self) -> bool:
        """Whether mppsim logged it, so that mppsim's settings apply."""
        return bool(self.logged_settings) or self.adaptive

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
