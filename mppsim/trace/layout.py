"""Which columns a log file has, and in what order.

The server writes 30, separated by commas. `gplogfilter` separates the same 30 by bars. An export of
`gp_toolkit.gp_log_system` has any of them: its header names them, or else their values do.
"""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from mppsim.errors import SqlError, SqlState

# The columns that replay reads, by their names in gp_log_system: the position of each in the
# server's log, and what its values begin with.
COLUMNS = {
    "logtime": (0, r"\d{4}-\d\d-\d\d.\d\d:"),
    "logpid": (3, r"p\d+$"),
    "logsession": (9, r"con\d+$"),
    "logcmdcount": (10, r"cmd\d+$"),
    "logsegment": (11, r"seg-?\d+$"),
    "logslice": (12, r"slice-?\d+$"),
    "logmessage": (18, r"anser[: ]"),
    "logcontext": (23, r"mppsim settings: "),
    "logdebug": (24, r"(?i)(?:select|with|explain|insert|update|delete|create|execute)\b"),
}
NEEDED = ("logtime", "logsession", "logcmdcount", "logsegment", "logmessage")
SERVER_WIDTH = 30
# A row quoted inside another's text has its quotes doubled, which tells it from a real one.
ROW_START = re.compile(rb'^"?\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[^,\n]{0,20},(?!""[^,])', re.MULTILINE)

_SERVER_POSITIONS = {name: position for name, (position, _) in COLUMNS.items()}
_DELIMITER = re.compile(r"[,;|\t]")
_HEADER = re.compile(r"\blogmessage\b", re.IGNORECASE)
_FIRST_DATA = re.compile(r"\bcon\d|\banser: ")
_BESIDE_COMMAND = re.compile(r'\bcmd\d+"?([,;|\t])|([,;|\t])"?cmd\d+\b')
_FIRST_ROW_BYTES = 2**16


class Layout(NamedTuple):
    start: int  # bytes before the first row, such as a title and a header
    positions: dict[str, int] = _SERVER_POSITIONS
    width: int = SERVER_WIDTH
    delimiter: str = ","
    is_export: bool = False  # written by psql, gplogfilter or a spreadsheet, not by the server


def layout_of(name: str, head: bytes) -> Layout | None:
    """From the first bytes of a file; None if it does not have columns."""
    layout = _by_header(head[:_FIRST_ROW_BYTES].decode("latin-1"))
    if layout is None:
        row = ROW_START.search(head)
        first = _rows(head[row.start() :][:_FIRST_ROW_BYTES], ",")[:1] if row else []
        if [len(fields) for fields in first] != [SERVER_WIDTH]:
            layout = _by_values(head.replace(b"\0", b""))
        if layout is None:
            return Layout(row.start()) if row else None
    if missing := [column for column in NEEDED if column not in layout.positions]:
        raise SqlError(
            SqlState.BAD_COPY_FILE_FORMAT,
            f'could not find the column {", ".join(missing)} in "{name}"',
            hint=f"Export at least {', '.join(NEEDED)} as CSV with a header, and keep logtime as"
            " text in a spreadsheet.",
        )
    return layout


def _by_header(text: str) -> Layout | None:
    start = 0
    for line in io.StringIO(text, newline=""):
        start += len(line)
        if _FIRST_DATA.search(line):
            break
        if _HEADER.search(line) and (delimiter := _DELIMITER.search(line)):
            names = [it.strip('"\r\n \xc2\xa0').lower() for it in line.split(delimiter[0])]
            # An export may have the query that made it as its title.
            if "logmessage" in names and not names[0].startswith("select "):
                positions = {name: names.index(name) for name in COLUMNS if name in names}
                return Layout(start, positions, len(names), delimiter[0], is_export=True)
    return None


def _by_values(head: bytes) -> Layout | None:
    if not (beside := _BESIDE_COMMAND.search(head.decode("latin-1"))):
        return None
    delimiter = beside[1] or beside[2]
    rows = [row for row in _rows(head, delimiter)[:-1] if len(row) > 1]  # the last may be cut off
    width = max(widths := Counter(map(len, rows)), key=widths.__getitem__, default=0)
    if width == SERVER_WIDTH:
        is_export = delimiter != "," or not ROW_START.search(head)
        return Layout(0, delimiter=delimiter, is_export=True) if is_export else None
    columns = [set(values) for values in zip(*(it for it in rows if len(it) == width), strict=True)]
    positions = {}
    for name, (_, pattern) in COLUMNS.items():
        # The most distinct values: that tells logtime from logsessiontime.
        counts = [sum(map(bool, map(re.compile(pattern).match, values))) for values in columns]
        if any(counts):
            positions[name] = counts.index(max(counts))
    if "logcmdcount" not in positions:
        return None
    return Layout(0, positions, width, delimiter, is_export=True)


def _rows(data: bytes, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # a huge field ends the sample
        rows += csv.reader(io.StringIO(data.decode("latin-1"), newline=""), delimiter=delimiter)
    return rows
