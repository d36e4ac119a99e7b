"""What each of Anser's log messages means, in every known version of its wording."""

import re
from dataclasses import dataclass
from enum import IntEnum, auto


class Step(IntEnum):
    # A producer
    STARTED = auto()
    SCANNED = auto()
    MEASURED = auto()  # says how full its part is
    REFUSED = auto()  # says why it will send a cancel, or nothing
    PUBLISHED = auto()
    # The coordinator
    ENROLLED = auto()  # has read a subscription
    DROPPED = auto()  # has read an unsubscription
    FOLDED = auto()
    REJECTED = auto()  # says why it cancels the channel
    DELIVERING = auto()
    PUSHED = auto()
    # A consumer
    SUBSCRIBED = auto()
    RECEIVED = auto()
    GAVE_UP = auto()
    LEFT = auto()  # stopped waiting, as its query is finishing
    # mppsim's own, from any process
    DESCRIBED = auto()  # says how many hosts there are, or what the producers agreed on
    SENT = auto()  # a hop
    TOOK = auto()
    LACKED = auto()  # a consumer's filter has lost chunks
    # Anyone
    CHUNK = auto()  # a push or a receipt that is not the last of its filter
    TROUBLE = auto()  # worth quoting to the user
    ROUTINE = auto()  # known, and of no interest


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    step: Step
    cond: int | None = None
    segment: int | None = None  # the one that it names, as speaker, sender or receiver
    parts: int = 0  # how many producers are expected
    size: int = 0  # bytes before framing
    keys: int = 0
    timeout: int = 0  # ms
    fill: float | None = None  # percent of bits set
    cap: int = 0  # the largest payload allowed
    chunk_size: int = 0  # of a pulled filter
    cancelled: bool = False
    complete: bool = False
    unsent: bool = False
    # Only in mppsim's own lines:
    by_hops: bool = False  # a part that is published, but not to the coordinator's channel
    topology: str = ""
    hosts: int = 0
    kind: str = ""
    reach: str = ""
    counted: int = 0  # keys, where `keys` is the planner's estimate
    span: int = 0
    peer: int = -1  # at the other end of a hop
    up: bool = False
    payload: str = ""
    chunk: int = 0
    lost: bool = False
    lacking: int = 0  # of so many `chunks`
    chunks: int = 0


_TYPE = r"(?: type=\S)?"
_STATE = r" -> (?:collecting|(?P<complete>complete)|(?P<cancelled>cancelled))"
_CANCELLED = r" cancelled=(?:0|(?P<cancelled>1))"
_HOP = (
    r" cond={cond} topology={topology} (?:(?P<up>up)|down) type={payload} chunk={chunk}"
    r" (?:to|from) (?:QD|seg{peer}) bytes={size} lost=(?:0|(?P<lost>1))"
)
_CHUNK = r" chunk=\[{},{reached}\) of {size}"

# Regular expressions, in which {name} stands for a number or a word. The first that matches counts.
_FORMATS: dict[Step, tuple[str, ...]] = {
    Step.STARTED: (
        r"producer init cond={cond} part={}/{parts} elems={keys} payload={cap} state=ok",
    ),
    Step.SENT: ("sent" + _HOP,),
    Step.TOOK: ("took" + _HOP,),
    Step.LACKED: (r"lacks {lacking} of {chunks} chunks of cond={cond}; their keys pass",),
    Step.SCANNED: (r"producer child exhausted, publishing \(state=\w+\)",),
    Step.PUBLISHED: (
        r"published cond={cond}(?: type=(?:(?P<by_hops>C)|\S))? part={}/{parts} bytes={size}"
        + _CANCELLED + r" sent=(?:1|(?P<unsent>0))",
    ),
    Step.SUBSCRIBED: (r"subscribed cond={cond}, waiting up to {timeout} ms",),
    Step.ENROLLED: (r"subscribe cond={cond} from seg{segment} \(channel .*\)",),
    Step.FOLDED: (
        r"(?:\w+ )?part cond={cond} from seg{segment} \(says part {} of {}\) {}/{parts}"
        r" bytes={size}" + _STATE,
        r"local (?:\w+ )?part cond={cond} \(part {} of {}\) {}/{parts} bytes={size}" + _STATE,
    ),
    Step.DELIVERING: (r"delivering cond={cond} to {} subscriber\(s\)",),
    Step.PUSHED: (
        r"pushed cond={cond}" + _TYPE + r" bytes={size}" + _CANCELLED,
        r"pushed cond={cond}" + _TYPE + r" to seg{segment}" + _CHUNK + _CANCELLED
        + r" chunk_size={chunk_size}",
    ),
    Step.RECEIVED: (
        r"received cond={cond}" + _TYPE + r" bytes={size}" + _CANCELLED,
        r"received cond={cond}" + _TYPE + _CHUNK + _CANCELLED,
        # In anser4 this is all that a consumer says about a cancel.
        r"claimed cond={cond} \(pushed for ssid={} ccnt={}, cancelled=(?P<cancelled>1)\)",
    ),
    Step.MEASURED: (r"filter is {fill}% full, est\. FPR {}%",),
    Step.GAVE_UP: (r"gave up on cond={cond} after {timeout} ms(?: \(.*\))?",),
    Step.LEFT: (r"abandoning cond={cond}: the query is finishing",),
    Step.DROPPED: (r"unsubscribe cond={cond} from seg{segment} \(.* before\)",),
    Step.REFUSED: (
        r"producer has no usable filter; cancelling before the scan",
        r"not building a filter for {keys} key\(s\) in {} bytes: .*",
        r"abandoning the build: {keys} rows, above the limit of {}",
        r"not building a filter: smallest bitset serializes to {} bytes, cap is {}",
        r"publishing a cancel: filter is {fill}% full, .* limit",
        r"publishing a cancel \(.*\)",
        r"publish skipped(?: \(no producer state\)|: could not serialize part .*)",
    ),
    Step.REJECTED: (
        r"merged filter is {fill}% full, above the {}% limit; not worth delivering",
        r"(?:incompatible|unusable|merged) .*for condition {cond}\b.*; cancelling channel",
        r"cond={cond} carries both .*; cancelling channel",
    ),
    Step.DESCRIBED: (
        r"producer of cond={cond} sees hosts={hosts}",
        r"agreed cond={cond} kind={kind} keys={counted} span={span} pieces={} bytes={}"
        r" reach={reach} topology={topology}",
    ),
    Step.ROUTINE: (
        r"producer init cond={} .* state=NULL",  # a process that does not run the producer
        r"claimed cond={} \(.*\)",
        r"sized cond={} kind=\w+ keys={} bytes={}, asking {} producer\(s\)",  # mppsim's own
        r"dropping finished channel cond={} ccnt={}",
        r"reset drops {} channel\(s\)",
        r"publish skipped \(already published\)",
        r"no filter, failing open \(.*\)",
        r"no scan to push the filter into, .*",
    ),
    Step.TROUBLE: (
        r"(?:not subscribing to|could not (?:subscribe to|unsubscribe from|ask for the next chunk"
        r" of)|cannot consume|dropping (?:chunk|delivery)|ignoring NEXT) cond={cond}\b.*",
        r"(?:ignoring corrupted message|unknown payload type '.') from seg{segment}"
        r" \(cond={cond}\b.*",
        r"(?:could not deliver filter|unknown payload type '.'|checksum mismatch on filter|chunk"
        r"|inbox slot) for condition {cond}\b.*",
        r"cond={cond} (?:producer count changed|chunk did not flush) .*",
        r"condition {cond} (?:holds|delivered) payload type .*",
        r"ignoring malformed message from a segment.*",
        r"dropping a connection with {} unsent bytes of a delivered filter",
        r"dispatch (?:channel hash table corrupted|connection closed while awaiting a filter)",
        r"filter message has a bad (?:condition key|length|chunk frame)",
        r"could not read (?:the )?filter message",
        r"unexpected message type '.' while awaiting a filter",
        r"formatted a {} byte header, expected {}",
        r"has no frontend to send on .*",
        r"lost its (?:build side|probe scan)",
    ),
}  # fmt: skip
_WORDS = ("topology", "kind", "reach", "payload")
_DIGITS = {"": r"-?[\d.]+", "fill": r"\d+\.\d+", "cond": r"\d{1,9}", "segment": r"-?\d{1,9}"}
_DIGITS |= {"span": r"\d{1,20}", "peer": r"\d{1,9}"} | dict.fromkeys(_WORDS, r"[\w-]{1,24}")


def _compile(template: str) -> re.Pattern[str]:
    def number(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        digits = _DIGITS.get(name, r"\d{1,18}")
        return f"(?P<{name}>{digits})" if name else digits

    return re.compile(re.sub(r"\{(\w*)\}", number, template), re.ASCII | re.DOTALL)


_PATTERNS = [(step, _compile(form)) for step, forms in _FORMATS.items() for form in forms]
_SPEAKER = re.compile(
    r"anser(?::| bloom consumer:| in-place filter) (?:QD |seg(?P<segment>-?\d{1,4}) )?"
)
_FLAGS = ("cancelled", "complete", "unsent", "by_hops", "up", "lost")
_TYPES = {"fill": float} | dict.fromkeys(_WORDS, str) | dict.fromkeys(_FLAGS, bool)


def parse_message(text: str) -> Message | None:
    """The meaning of a message that starts with "anser"; None if it is of no known form."""
    if speaker := _SPEAKER.match(text):
        for step, pattern in _PATTERNS:
            if match := pattern.fullmatch(text, speaker.end()):
                return _message(text, step, speaker.groupdict() | match.groupdict())
    return None


def _message(text: str, step: Step, groups: dict[str, str | None]) -> Message:
    fields: dict = {
        name: _TYPES.get(name, int)(value) for name, value in groups.items() if value is not None
    }
    if "reached" in fields and fields.pop("reached") < fields["size"]:
        step = Step.CHUNK
    return Message(text, step, **fields)
