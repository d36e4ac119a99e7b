"""Cloudberry's CSV server log, read a block at a time."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mppsim.trace.lines import LINE, SKIP, UNKNOWN, Lines

_WIDTH = 30
_THREADS = min(pa.cpu_count(), 8)
_POSITIONS = {
    "time": 0, "pid": 3, "session": 9, "command": 10, "segment": 11, "slice": 12, "message": 18,
    "context": 23, "sql": 24,
}  # fmt: skip
_NAMES = [next((n for n, p in _POSITIONS.items() if p == at), str(at)) for at in range(_WIDTH)]
_STAMP_LENGTH = len("2026-09-03 10:15:02.108700")
# A row quoted inside another's text has its quotes doubled, which tells it from a real one.
ROW_START = re.compile(rb'^"?\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[^,\n]{0,20},(?!""[^,])', re.MULTILINE)
_COUNTER = re.compile(r"[a-z]*(-?\d{1,9})", re.ASCII)
_OFFSET = re.compile(r" ?([+-])(\d\d):?(\d\d)?", re.ASCII)


def read_csv_log(name: str, chunks: Iterable[bytes], lines: Lines) -> None:
    widths: Counter[int] = Counter()  # of the rows left out
    for table, malformed, unended in _parsed_blocks(chunks):
        _keep_anser_rows(table, lines)
        if unended and malformed:
            lines.notes.append(f"{name} is cut off in the middle of its last row, now left out.")
            malformed.pop()
        widths.update(malformed)
    if widths:
        lines.notes.append(
            f"{name}: left out {widths.total()} row(s) that do not have the {_WIDTH} columns of a"
            f" Cloudberry log; most have {widths.most_common(1)[0][0]}."
        )


def _parsed_blocks(chunks: Iterable[bytes]) -> Iterator[tuple[pa.Table, list[int], bool]]:
    """Parses a few blocks ahead, and no more, so that memory stays small."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future] = deque()
        for block, last in _whole_rows(chunks):
            pending.append(pool.submit(_parse, block, last))
            while pending and (last or len(pending) > _THREADS):
                yield pending.popleft().result()


def _whole_rows(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Blocks that begin and end with a row, and whether each is the last."""
    rest = b""
    for chunk in chunks:
        cut = len(chunk)
        while (cut := chunk.rfind(b"\n", 0, cut)) >= 0 and not ROW_START.match(chunk, cut + 1):
            pass
        if cut < 0:
            rest += chunk
        else:
            yield b"".join((rest, memoryview(chunk)[: cut + 1])), False
            rest = chunk[cut + 1 :]
    yield rest, True


def _parse(block: bytes, last: bool) -> tuple[pa.Table, list[int], bool]:
    """Anser's rows, the widths of malformed rows, and whether the file ends inside a row."""
    malformed: list[int] = []

    def skip(row: csv.InvalidRow) -> str:
        malformed.append(row.actual_columns)
        return "skip"

    # Logs mix the encodings of their databases, and Arrow would refuse what is not UTF-8.
    text = block if block.isascii() else block.decode(errors="replace").encode()
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=_NAMES, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(newlines_in_values=True, invalid_row_handler=skip),
        csv.ConvertOptions(
            include_columns=list(_POSITIONS),
            column_types=dict.fromkeys(_POSITIONS, pa.string()),
            check_utf8=False,
        ),
    )
    unended = last and (not block.endswith(b"\n") or block.count(b'"') % 2 == 1)
    return table.filter(pc.starts_with(table["message"], "anser")), malformed, unended


def _keep_anser_rows(table: pa.Table, lines: Lines) -> None:
    if not table.num_rows:
        return
    rows = np.empty(table.num_rows, LINE)
    texts, positions = _distinct(table["message"])
    numbers = list(map(lines.message_number, texts, np.bincount(positions).tolist()))
    rows["message"] = np.array(numbers)[positions]
    rows["time"] = _microseconds(table["time"])
    for name in ("session", "command", "segment", "slice", "pid"):
        rows[name] = _each(table[name], _counter)
    rows["sql"] = _each(table["sql"], lines.sql_number)
    rows["settings"] = _each(table["context"], lines.settings_number)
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


def _microseconds(stamps: pa.ChunkedArray) -> np.ndarray:
    clock = pc.binary_slice(stamps.cast(pa.binary()), 0, _STAMP_LENGTH).cast(pa.string())
    zones = pc.binary_slice(stamps.cast(pa.binary()), _STAMP_LENGTH, 64).cast(pa.string())
    return clock.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() - _each(zones, _zone_offset)


def _zone_offset(zone: str) -> int:
    """Names such as CST are ambiguous, so `clocks` works out differences between those."""
    match = _OFFSET.fullmatch(zone)
    if not match:
        return 0
    return int(f"{match[1]}1") * (int(match[2]) * 60 + int(match[3] or 0)) * 60_000_000
