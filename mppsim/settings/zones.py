"""Time zones that are a fixed offset from UTC, as PostgreSQL spells them."""

import re
from datetime import timedelta, timezone

_POSIX = re.compile(
    r"(<[^>]+>|[a-z]*)([+-]?)(2[0-3]|[01]?\d)(?::([0-5]?\d)(?::([0-5]?\d))?)?", re.I
)


def posix_zone(name: str) -> timezone | None:
    """As in UTC+3 or <+0530>-05:30: any name, and then the hours *west* of Greenwich."""
    if not (match := _POSIX.fullmatch(name)):
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.groups()[2:])
    west = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return timezone(west if match[2] == "-" else -west, match[1].strip("<>").upper())


def posix_name(seconds_east: int) -> str:
    """PostgreSQL's name for the zone that SET TIME ZONE gets as a number or an interval."""
    minutes, seconds = divmod(abs(seconds_east), 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    clock = clock.removesuffix(":00").removesuffix(":00")
    return f"<-{clock}>+{clock}" if seconds_east < 0 else f"<+{clock}>-{clock}"
