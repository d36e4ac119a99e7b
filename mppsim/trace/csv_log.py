"""Cloudberry's CSV server log, or an export of it, read a block at a time."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mppsim.errors import SqlError, SqlState
from mppsim.trace.layout import COLUMNS, NEEDED, ROW_START, Layout
from mppsim.trace.lines import LINE, SKIP, UNKNOWN, Lines

_THREADS = min(pa.cpu_count(), 8)
_COUNTERS = {
    "session": "logsession", "command": "logcmdcount", "segment": "logsegment",
    "slice": "logslice", "pid": "logpid",
}  # fmt: skip
_TO_SECONDS = len("2026-09-03 10:15:02")
# A statement may have a line that begins with a timestamp, but hardly with these four columns.
_ROW_UP_TO_PID = re.compile(ROW_START.pattern + rb'(?:[^,\n]*,){2}"?p?\d+"?,', re.MULTILINE)
_COUNTER = re.compile(r"[a-z]*(-?\d{1,9})", re.ASCII)
_ZONE = re.compile(r" ?(?:[A-Z]{0,6}|([+-])(\d\d):?(\d\d)?)", re.ASCII)


def read_csv_log(name: str, chunks: Iterable[bytes], layout: Layout, lines: Lines) -> None:
    widths: Counter[int] = Counter()  # of the rows left out
    earlier = len(lines.blocks)
    for table, malformed, unended in _parsed_blocks(chunks, layout):
        _keep_anser_rows(name, table, lines)
        if unended and malformed:
            lines.notes.append(f"{name} is cut off in the middle of its last row, now left out.")
            malformed.pop()
        widths.update(malformed)
    if widths:
        needs = "" if layout.is_export else f" An export needs at least {', '.join(NEEDED)}."
        lines.notes.append(
            f"{name}: left out {widths.total()} row(s) that do not have the log's {layout.width}"
            f" columns; most have {widths.most_common(1)[0][0]}.{needs}"
        )
    times = [block["time"] for block in lines.blocks[earlier:]]
    if sum(map(len, times)) > 1 and not any((each % 1e6).any() for each in times):
        lines.notes.append(
            f"{name} has its times in whole seconds, so the phases below are wrong. A spreadsheet"
            " rounds logtime unless that column is text."
        )


def _parsed_blocks(
    chunks: Iterable[bytes], layout: Layout
) -> Iterator[tuple[pa.Table, list[int], bool]]:
    """Parses a few blocks ahead, and no more, so that memory stays small."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future] = deque()
        for block, last in _whole_rows(chunks, layout.is_export):
            pending.append(pool.submit(_parse, block, last, layout))
            while pending and (last or len(pending) > _THREADS):
                yield pending.popleft().result()


def _whole_rows(chunks: Iterable[bytes], is_export: bool) -> Iterator[tuple[bytes, bool]]:
    """Blocks that begin and end with a row, and whether each is the last.

    A server's log may be damaged, so there a row is known by its timestamp. An export's rows may
    begin with any column, and end at a line end outside quotes.
    """
    rest, quotes = b"", 0
    for chunk in chunks:
        if is_export:  # some versions of gplogfilter put NULs before each row
            chunk = chunk.replace(b"\0", b"")
            quotes += chunk.count(b'"')
        cut = _last_unquoted_line_end(chunk, quotes) if is_export else _last_row_end(chunk)
        if cut < 0:
            rest += chunk
        else:
            yield b"".join((rest, memoryview(chunk)[: cut + 1])), False
            rest = chunk[cut + 1 :]
    yield rest, True


def _last_row_end(chunk: bytes) -> int:
    cut = len(chunk)
    while (cut := chunk.rfind(b"\n", 0, cut)) >= 0 and not _ROW_UP_TO_PID.match(chunk, cut + 1):
        pass
    return cut


def _last_unquoted_line_end(chunk: bytes, quotes: int) -> int:
    """`quotes`: how many the file has, up to the end of the chunk."""
    end = len(chunk)
    while (cut := chunk.rfind(b"\n", 0, end)) >= 0:
        quotes, end = quotes - chunk.count(b'"', cut, end), cut
        if quotes % 2 == 0:
            break
    return cut


def _parse(block: bytes, last: bool, layout: Layout) -> tuple[pa.Table, list[int], bool]:
    """Anser's rows, the widths of malformed rows, and whether the file ends inside a row."""
    malformed: list[int] = []

    def skip(row: csv.InvalidRow) -> str:
        malformed.append(row.actual_columns)
        return "skip"

    # Logs mix the encodings of their databases, and Arrow would refuse what is not UTF-8.
    text = (block if block.isascii() else block.decode(errors="replace").encode()) or b"\n"
    named = {position: name for name, position in layout.positions.items()}
    names = [named.get(position, str(position)) for position in range(layout.width)]
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=skip
        ),
        csv.ConvertOptions(
            include_columns=list(COLUMNS),
            include_missing_columns=True,
            column_types=dict.fromkeys(COLUMNS, pa.string()),
            check_utf8=False,
        ),
    )
    if layout.is_export:
        table = pa.table({it: pc.utf8_trim_whitespace(table[it].fill_null("")) for it in COLUMNS})
    unended = last and (not block.endswith(b"\n") or block.count(b'"') % 2 == 1)
    return table.filter(pc.starts_with(table["logmessage"], "anser")), malformed, unended


def _keep_anser_rows(name: str, table: pa.Table, lines: Lines) -> None:
    if not table.num_rows:
        return
    rows = np.empty(table.num_rows, LINE)
    texts, positions = _distinct(table["logmessage"])
    numbers = list(map(lines.message_number, texts, np.bincount(positions).tolist()))
    rows["message"] = np.array(numbers)[positions]
    rows["time"] = _microseconds(name, table["logtime"])
    for field, column in _COUNTERS.items():
        rows[field] = _each(table[column], _counter)
    rows["sql"] = _each(table["logdebug"], lines.sql_number)
    rows["settings"] = _each(table["logcontext"], lines.settings_number)
    wanted = rows["message"] != SKIP
    lines.blocks.append(rows if wanted.all() else rows[wanted])


def _distinct(column: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    encoded = column.dictionary_encode().combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _each(column: pa.ChunkedArray, convert: Callable[[str], int]) -> np.ndarray:
    texts, positions = _distinct(column)
    return np.array([convert(text) for text in texts])[positions]


def _counter(text: str) -> int:
    match = _COUNTER.fullmatch(text.strip())
    return int(match[1]) if match else UNKNOWN


def _microseconds(name: str, stamps: pa.ChunkedArray) -> np.ndarray:
    """The server writes six digits after the second, and psql leaves out their trailing zeros."""
    zones = pc.ascii_ltrim(_bytes(stamps, _TO_SECONDS, 64), ".0123456789")
    lengths = pc.subtract(pc.binary_length(stamps), pc.binary_length(zones)).to_numpy()
    times = np.empty(len(stamps), np.int64)
    chosen = stamps
    try:
        for length in np.flatnonzero(np.bincount(lengths)).tolist():
            chosen = stamps if (is_chosen := lengths == length).all() else stamps.filter(is_chosen)
            clock = _bytes(chosen, 0, length).cast(pa.timestamp("us"))
            times[is_chosen] = clock.cast(pa.int64()).to_numpy()
        return times - _each(zones, _zone_offset)
    except ValueError as error:
        raise SqlError(
            SqlState.INVALID_DATETIME_FORMAT,
            f'could not read the times in "{name}", such as {chosen[0].as_py()!r:.60}',
            detail=str(error),
            hint="They must be like 2026-09-03 10:15:02.108700. Export with DateStyle ISO, and keep"
            " logtime as text in a spreadsheet.",
        ) from None


def _bytes(texts: pa.ChunkedArray, start: int, stop: int) -> pa.ChunkedArray:
    return pc.binary_slice(texts.cast(pa.binary()), start, stop).cast(pa.string())


def _zone_offset(zone: str) -> int:
    """Names such as CST are ambiguous, so `clocks` works out differences between those."""
    if not (match := _ZONE.fullmatch(zone)):
        raise ValueError(f"{zone!r:.40} is not a time zone")
    if not match[1]:
        return 0
    return int(f"{match[1]}1") * (int(match[2]) * 60 + int(match[3] or 0)) * 60_000_000
