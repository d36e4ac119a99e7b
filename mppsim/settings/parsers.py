"""Reading a setting's value from text. Each parser raises ValueError with a hint for the user."""

import math
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from zoneinfo import available_timezones

from mppsim.settings.zones import posix_name, posix_zone
from netem import parse_link

_BOOLEANS = dict.fromkeys(("on", "true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("off", "false", "f", "no", "n", "0"), False
)
BYTES = {"B": 1, "kB": 2**10, "MB": 2**20, "GB": 2**30}
KILOBYTES = {"kB": 1, "MB": 2**10, "GB": 2**20}
MILLISECONDS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000}
MAX_INT = 2**31 - 1
ENGINES = ("cloudberry", "postgres", "mppsim")


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError("Available values: on, off.")
    return _BOOLEANS[text.lower()]


def one_of(*choices: str) -> Callable[[str], str]:
    return partial(_choose, choices)


def _choose(choices: tuple[str, ...], text: str) -> str:
    spellings = {choice.lower(): choice for choice in choices}
    if "on" in choices:
        spellings |= {word: "on" if truth else "off" for word, truth in _BOOLEANS.items()}
    if text.lower() not in spellings:
        raise ValueError(f"Available values: {', '.join(choices)}.")
    return spellings[text.lower()]


def real(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not low <= number <= high:
            raise ValueError(f"Give a number from {low:g} to {high:g}.")
        return number

    return parse


def integer(low: int, high: int, units: Mapping[str, int] | None = None) -> Callable[[str], int]:
    factors = {"": 1, **(units or {})}

    def parse(text: str) -> int:
        match = re.fullmatch(r"\s*(-?\d{1,18}(?:\.\d+)?)\s*([A-Za-z]*)\s*", text)
        if match and match[2] in factors:
            number = round(float(match[1]) * factors[match[2]])
            if low <= number <= high:
                return number
        suffix = f" Valid units are {', '.join(units)}." if units else ""
        raise ValueError(f"Give a whole number from {low} to {high}.{suffix}")

    return parse


def parse_bytes(text: str) -> int:
    """A size with its unit, such as 4GB. Raises ValueError."""
    return integer(1, 2**60, BYTES | {"TB": 2**40})(text)


def link(text: str) -> str:
    parse_link(text)
    return text.strip()


def engine(text: str) -> str:
    if text.lower() in ("", *ENGINES):
        return text.lower()
    if not (os.path.isabs(text) and os.path.isfile(text)):
        raise ValueError(
            f"Give {', '.join(ENGINES)}, or the absolute path of a file from mppsim calibrate."
        )
    return text


def time_zone(text: str) -> str:
    for name in available_timezones():
        if name.lower() == text.lower():
            return name
    if re.fullmatch(r"\s*[-+]?\d\d?(\.\d*)?", text):
        text = posix_name(round(float(text) * 3600))
    elif span := re.fullmatch(r"(?i)interval '([-+]?)(\d\d?)(?::([0-5]\d))?(?: hours?)?'", text):
        text = posix_name(int(f"{span[1]}1") * (3600 * int(span[2]) + 60 * int(span[3] or 0)))
    if posix_zone(text) is None:
        raise ValueError("Give an IANA name such as Europe/Berlin, or the hours east of UTC.")
    return text.upper()


def encoding(text: str) -> str:
    if re.sub("[^a-z0-9]", "", text.lower()) not in ("utf8", "unicode", "sqlascii"):
        raise ValueError("Available values: UTF8. A dump has that if made with pg_dump -E UTF8.")
    return "UTF8"


def date_style(text: str) -> str:
    if not set(text.lower().replace(",", " ").split()) <= {"iso", "mdy"}:
        raise ValueError("Available values: ISO, MDY.")
    return "ISO, MDY"
