"""Numbers and log text, as people read them."""

from collections.abc import Iterable

from mppsim.trace.exchange import instance_name

_MOST_NAMES = 8


def milliseconds(ms: float | None) -> str:
    return "-" if ms is None else f"{ms:,.1f} ms"


def byte_size(size: float) -> str:
    for unit, factor in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size:.0f} bytes"


def segment_list(segments: Iterable[int]) -> str:
    names = [instance_name(segment) for segment in sorted(set(segments))]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [f"{len(names) - _MOST_NAMES} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def one_line(text: str, width: int = 400) -> str:
    """Log text that cannot move a terminal's cursor or fill its screen."""
    line = " ".join(text.split())
    line = line if len(line) <= width else line[: width - 3] + "..."
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
