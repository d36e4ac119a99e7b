"""How every command and report writes numbers. NaN stands for a missing figure."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import median

KB, MB, GB = 2**10, 2**20, 2**30  # as in PostgreSQL, and so in our settings
NOT_APPLICABLE = "-"


def number(value: float) -> str:
    """To three digits, or whole if it has more."""
    if math.isnan(value):
        return NOT_APPLICABLE
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def percent(share: float) -> str:
    return NOT_APPLICABLE if math.isnan(share) else f"{float(f'{100 * share:.3g}'):g}%"


def change(ratio: float) -> str:
    """A new figure over an old one, in percent more or less; a large one as a factor."""
    if math.isnan(ratio):
        return NOT_APPLICABLE
    if ratio >= 3:
        return times(ratio)
    if abs(ratio - 1) < 0.0005:
        return "0%"
    decimals = 1 if abs(ratio - 1) < 0.095 or ratio < 0.01 else 0
    return f"{ratio - 1:+.{decimals}%}"


def size(count: float) -> str:
    for unit, factor in (("TB", GB * KB), ("GB", GB), ("MB", MB), ("kB", KB)):
        if count >= factor:
            return f"{number(count / factor)} {unit}"
    return NOT_APPLICABLE if math.isnan(count) else f"{count:.0f} B"


def gb_per_second(count: float, ms: float) -> float:
    return count / GB / (ms / 1000)


def milliseconds(ms: float) -> str:
    return NOT_APPLICABLE if math.isnan(ms) else f"{ms:.{2 if ms < 10 else 1 if ms < 1000 else 0}f}"


def duration(ms: float) -> str:
    for unit, factor, least in (("h", 3_600_000, 2), ("min", 60_000, 2), ("s", 1000, 1)):
        if ms >= factor * least:
            return f"{number(ms / factor)} {unit}"
    return f"{number(round(ms, 3))} ms"


def whole(rows: float) -> str:
    return f"{rows:,.0f}"


def times(ratio: float) -> str:
    """A ratio near 1 keeps a digit more."""
    return f"{float(f'{ratio:.{3 if 1 <= ratio < 2 else 2}g}'):,g}x"


def listed(words: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def min_max(times: Sequence[float]) -> str:
    return f"{milliseconds(min(times))}-{milliseconds(max(times))}"


def with_spread(times: Sequence[float]) -> str:
    return f"{milliseconds(median(times))} ({min_max(times)})"


def span(values: Iterable[float], write: Callable[[float], str]) -> str:
    known = [value for value in values if not math.isnan(value)] or [math.nan]
    return " to ".join(dict.fromkeys([write(min(known)), write(max(known))]))
