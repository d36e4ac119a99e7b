"""A link, in the words and units of tc-netem(8)."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_PREFIXES |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
# As in tc, "bps" counts bytes, a bare rate counts bits and a bare time counts microseconds.
_BYTES_PER_SECOND = {"": 1 / 8} | {
    prefix + unit: factor * size
    for prefix, factor in _PREFIXES.items()
    for unit, size in (("bit", 1 / 8), ("bps", 1))
}
_SECONDS = {"": 1e-6} | {
    prefix + unit: factor
    for prefix, factor in (("", 1.0), ("m", 1e-3), ("u", 1e-6))
    for unit in ("s", "sec", "secs")
}
_QUANTITY = re.compile(r"(\d{1,18}(?:\.\d*)?|\.\d+)([a-z]*|%)", re.ASCII)
_EXAMPLE = 'Write a link as "rate 1gbit delay 1ms", or with jitter as "delay 10ms 2ms".'
_LONGEST_DELAY = 3600
_LARGEST_SLOWDOWN = 1000
_OPTIONS = ("rate", "delay", "loss", "partition", "slow")


@dataclass(frozen=True)
class Link:
    rate: float | None = None  # bytes a second; None is unlimited
    delay: float = 0.0  # seconds, one way
    jitter: float = 0.0  # the delay is uniform within this many seconds either side
    loss: float = 0.0  # the share of packets that are lost
    partition: frozenset[int] = frozenset()  # hosts that reach only each other
    slow_host: int | None = None
    slowdown: float = 1.0  # divides that host's rate and multiplies its delay


@lru_cache(maxsize=64)
def parse_link(text: str) -> Link | None:
    """Read "rate 1gbit delay 1ms"; None for no link. A ValueError says what to write instead."""
    options = _options(text)
    if not options:
        return None
    rate = _rate(options["rate"]) if "rate" in options else None
    delay, jitter, *_ = *(_times(options["delay"]) if "delay" in options else []), 0.0, 0.0
    link = Link(rate, delay, jitter)
    if "loss" in options:
        link = replace(link, loss=_loss(options["loss"]))
    if "partition" in options:
        link = replace(link, partition=_partition(options["partition"]))
    return _with_slow_host(link, options["slow"]) if "slow" in options else link


def _options(text: str) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    values = None
    for word in text.lower().split():
        if word in options:
            raise ValueError(f'"{word}" is given twice. {_EXAMPLE}')
        if word in _OPTIONS:
            values = options[word] = []
        elif values is None or (values and word[0].isalpha()):
            raise ValueError(f'Expected one of {", ".join(_OPTIONS)}, not "{word}". {_EXAMPLE}')
        else:
            values.append(word)
    return options


def _rate(words: list[str]) -> float:
    if len(words) != 1:
        raise ValueError(f'"rate" takes one value. {_EXAMPLE}')
    rate = _quantity(words[0], _BYTES_PER_SECOND, "a rate, such as 500kbit, 100mbit or 1gbit")
    if rate < 1:
        raise ValueError("The rate must be at least 8bit. Leave it out for no limit.")
    return rate


def _times(words: list[str]) -> list[float]:
    if len(words) not in (1, 2):
        raise ValueError(f'"delay" takes a time and, optionally, a jitter. {_EXAMPLE}')
    times = [_quantity(word, _SECONDS, "a time, such as 200us, 1ms or 0.5s") for word in words]
    if max(times) > _LONGEST_DELAY:
        raise ValueError(f"Delay and jitter must be at most {_LONGEST_DELAY}s.")
    return times


def _loss(words: list[str]) -> float:
    shares = [_quantity(word, {"": 0.01, "%": 0.01}, "a percentage") for word in words]
    if len(shares) != 1 or shares[0] > 1:
        raise ValueError('"loss" takes one percentage, up to 100, as in "loss 0.1%".')
    return shares[0]


def _partition(words: list[str]) -> frozenset[int]:
    if not words:
        raise ValueError('"partition" takes the hosts to cut off, as in "partition 2 3".')
    return frozenset(map(_host, words))


def _with_slow_host(link: Link, words: list[str]) -> Link:
    if len(words) != 2 or not (link.rate or link.delay):
        raise ValueError(
            '"slow" takes a host and a factor, and needs a rate or a delay to apply it to, '
            'as in "rate 1gbit slow 2 10x".'
        )
    slowdown = _quantity(words[1], {"": 1, "x": 1}, "a factor, such as 10x")
    if not 1 <= slowdown <= _LARGEST_SLOWDOWN:
        raise ValueError(f"The factor must be from 1 to {_LARGEST_SLOWDOWN}.")
    return replace(link, slow_host=_host(words[0]), slowdown=slowdown)


def _host(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", word):
        raise ValueError(f'"{word}" is not the number of a host.')
    return int(word)


def _quantity(word: str, units: dict[str, float], expected: str) -> float:
    match = _QUANTITY.fullmatch(word)
    if not match or match[2] not in units:
        raise ValueError(f'"{word}" is not {expected}.')
    return float(match[1]) * units[match[2]]
