"""How the reports write numbers."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from mppsim.bench.markdown import with_spread
from mppsim.bench.report import format_ms
from mppsim.experiments.journal import Row

NOT_APPLICABLE = "-"
_FEWEST_STRANGERS = 1000


def percent(share: float) -> str:
    return NOT_APPLICABLE if math.isnan(share) else f"{float(f'{100 * share:.3g}'):g}%"


def size(count: float) -> str:
    """In the source's units, which are powers of two."""
    if math.isnan(count):
        return NOT_APPLICABLE
    for unit, factor in (("GB", 2**30), ("MB", 2**20), ("kB", 2**10)):
        if count >= factor:
            return f"{number(count / factor)} {unit}"
    return f"{count:.0f} B"


def number(value: float) -> str:
    """To three digits, or whole if it has more."""
    if math.isnan(value):
        return NOT_APPLICABLE
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def milliseconds(value: float) -> str:
    return NOT_APPLICABLE if math.isnan(value) else format_ms(value)


def link_word(link: str) -> str:
    return "throttled" if link else "not throttled"


def middle(rows: Iterable[Row], column: str) -> float:
    """The median of the rows that have a figure."""
    return float(median([row[column] for row in rows if not math.isnan(row[column])] or [math.nan]))


def spread(rows: Sequence[Row], column: str) -> str:
    return with_spread([row[column] for row in rows])


def span(values: Iterable[float], write: Callable[[float], str]) -> str:
    known = [value for value in values if not math.isnan(value)] or [math.nan]
    return " to ".join(dict.fromkeys([write(min(known)), write(max(known))]))


def false_positive_rates(rows: Iterable[Row]) -> list[float]:
    """Of the cells of Level 2 that have enough rows without a partner to show one."""
    return [
        row["false_positive_rate"]
        for row in rows
        if row["probe_rows"] - row["matching_rows"] >= _FEWEST_STRANGERS
    ]
