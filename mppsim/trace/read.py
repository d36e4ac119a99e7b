"""From log files to a `Trace`: every exchange, with its outcome and times."""

import codecs
import gzip
import itertools
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from mppsim.errors import SqlError, SqlState
from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.times import Times
from mppsim.trace.clocks import correct_clocks
from mppsim.trace.csv_log import read_csv_log
from mppsim.trace.exchange import Event, Exchange, Outcome, Process
from mppsim.trace.layout import layout_of
from mppsim.trace.lines import UNKNOWN, Lines
from mppsim.trace.messages import Step
from mppsim.trace.table import LineTable
from mppsim.trace.text_log import read_text_log

HOW_TO_CAPTURE = (
    "Run SET anser.debug = on and then the query, and give the CSV logs of the coordinator and of"
    " every segment, or a CSV export of gp_toolkit.gp_log_system, or gplogfilter's output. On"
    " Cloudberry use gpconfig -c anser.debug -v on, with anser.enable and anser.runtime_filter on."
    " psql shows the same lines, without times, after SET client_min_messages = log."
)
_CHUNK_BYTES = 2**22
_LOG_SUFFIXES = (".csv", ".tsv", ".log", ".txt", ".out")
_PADDED_COMMAND = re.compile(rb'([,;]) "?cmd\d+"?\1 ')
_OUTCOMES = (Outcome.TIMED_OUT, Outcome.CANCELLED, Outcome.INCOMPLETE, Outcome.DELIVERED)


class Trace:
    """Exchanges are numbered by session, command and cond, and built only when asked for."""

    def __init__(self, lines: Lines) -> None:
        table = self._table = LineTable(lines)
        self.notes = lines.notes + correct_clocks(table) + _left_over(lines, table)
        self._sessions, self._commands = (
            table.rows[name][table.starts] for name in ("session", "command")
        )
        self._sql = np.maximum.reduceat(table.rows["sql"], table.starts)
        self._outcomes = _outcomes(table)
        self._began, self._times = _times(table, self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    def select(
        self,
        session: int | None = None,
        command: int | None = None,
        cond: int | None = None,
        sql: str | None = None,
    ) -> np.ndarray:
        """The numbers of the exchanges that match, in order of time."""
        chosen = np.ones(len(self), bool)
        columns = (self._sessions, self._commands, self._table.conds)
        for wanted, column in zip((session, command, cond), columns, strict=True):
            if wanted is not None:
                chosen &= column == wanted
        if sql is not None:
            matching = [sql.lower() in text.lower() for text in self._table.statements]
            chosen &= np.array(matching)[self._sql]
        numbers = np.flatnonzero(chosen)
        return numbers[np.argsort(self._began[numbers], kind="stable")]

    def worst_first(self, numbers: np.ndarray) -> np.ndarray:
        """Timeouts, then the longest."""
        table = self._table
        span = np.nan_to_num(np.fmax.reduceat(table.time, table.starts) - self._began)
        length = np.where(np.isnan(self._times[:, -1]), span / 1000, self._times[:, -1])
        outcomes = self._outcomes[numbers]
        return numbers[np.lexsort((outcomes, -length[numbers], outcomes != 0))]

    def outcome_counts(self, numbers: np.ndarray) -> dict[Outcome, int]:
        counts = np.bincount(self._outcomes[numbers]).tolist()
        return {_OUTCOMES[code]: count for code, count in enumerate(counts) if count}

    def exchange(self, number: int) -> Exchange:
        table = self._table
        end = table.starts[number + 1] if number + 1 < len(self) else None
        span = slice(table.starts[number], end)
        rows, times = table.rows[span], (table.time[span] - self._began[number]) / 1000
        order = np.argsort(times, kind="stable")
        fields = rows[["segment", "slice", "pid", "message"]][order].tolist()
        return Exchange(
            session=_known(self._sessions[number]),
            command=_known(self._commands[number]),
            sql=table.statements[self._sql[number]] or None,
            cond=int(table.conds[number]),
            outcome=_OUTCOMES[self._outcomes[number]],
            began=_finite(self._began[number]),
            times=Times(*map(_finite, self._times[number])),
            events=[
                Event(time, Process(*process), table.messages[message])
                for time, (*process, message) in zip(times[order].tolist(), fields, strict=True)
            ],
            logged_settings=table.settings[rows["settings"].max()],
        )


def read_trace(paths: Iterable[Path], progress: Callable[[int], None] = lambda _: None) -> Trace:
    """Read files and directories of logs, telling `progress` the size of each piece read."""
    lines = Lines()
    for path in _files(paths):
        try:
            _read_file(path, lines, progress)
        except OSError as error:
            cause = error.strerror or str(error)
            raise SqlError(SqlState.IO_ERROR, f'could not read "{path}": {cause}') from None
        except pa.ArrowInvalid as error:
            message = f'could not read "{path}" as a Cloudberry CSV log'
            raise SqlError(
                SqlState.BAD_COPY_FILE_FORMAT, message, detail=str(error), hint=HOW_TO_CAPTURE
            ) from None
    return Trace(lines)


def _files(paths: Iterable[Path]) -> Iterable[Path]:
    files: list[Path] = []
    for path in paths:
        files += sorted(filter(_is_log, path.rglob("*"))) if path.is_dir() else [path]
    return {file.resolve(): file for file in files}.values()


def _is_log(path: Path) -> bool:
    return path.name.removesuffix(".gz").endswith(_LOG_SUFFIXES) and path.is_file()


def _read_file(path: Path, lines: Lines, progress: Callable[[int], None]) -> None:
    chunks = _chunks(path, lines, progress)
    head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    if padded := _PADDED_COMMAND.search(head[: head.find(b"anser: ")]):
        chunks = _unpadded(itertools.chain([head], chunks), padded[1])
        head = next(chunks)
    if b"\0" in head[:100]:
        lines.notes.append(f"{path} is not UTF-8 text, and was left out.")
    elif layout := layout_of(str(path), head):
        if b"anser: " in head[: layout.start]:
            lines.notes.append(f"{path} is cut off at its start; its first row was left out.")
        read_csv_log(str(path), itertools.chain([head[layout.start :]], chunks), layout, lines)
    else:
        read_text_log(str(path), itertools.chain([head], chunks), lines)


def _chunks(path: Path, lines: Lines, progress: Callable[[int], None]) -> Iterator[bytes]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        pieces, size = [], 0
        try:
            # Unlike read, read1 hands over everything that comes before a cut.
            while piece := file.read1(_CHUNK_BYTES):
                pieces.append(piece)
                if (size := size + len(piece)) >= _CHUNK_BYTES:
                    yield b"".join(pieces)
                    progress(size)
                    pieces, size = [], 0
        except (EOFError, zlib.error):
            lines.notes.append(f"{path} is cut off or damaged: its gzip stream ends early.")
        yield b"".join(pieces)


def _unpadded(chunks: Iterable[bytes], delimiter: bytes) -> Iterator[bytes]:
    """Without the space after each delimiter, which would hide the quote that opens a field."""
    is_quoted, rest = False, b""
    for chunk in chunks:
        data = rest + chunk
        rest = delimiter * data.endswith(delimiter)  # its space may be in the next chunk
        parts = data.removesuffix(rest).split(b'"')
        outside = slice(int(is_quoted), None, 2)
        parts[outside] = [part.replace(delimiter + b" ", delimiter) for part in parts[outside]]
        is_quoted ^= len(parts) % 2 == 0
        yield b'"'.join(parts)
    yield rest


def _left_over(lines: Lines, table: LineTable) -> list[str]:
    notes = []
    if lines.unknown:
        example = lines.unknown.most_common(1)[0][0]
        notes.append(f"Skipped {lines.unknown.total()} unknown anser line(s), such as: {example}")
    if table.strays:
        example = table.strays[0].text
        notes.append(f"{len(table.strays)} anser line(s) belong to no exchange, such as: {example}")
    return notes


def _outcomes(table: LineTable) -> np.ndarray:
    """Positions in `_OUTCOMES`."""
    cancel = table.field(lambda m: m.cancelled or m.step is Step.REJECTED, bool)
    gave_up = table.where(Step.GAVE_UP)
    cancelled = (table.count(cancel) > 0) & ~(table.first(gave_up) < table.first(cancel))
    served = table.count(table.where(Step.PUSHED, Step.RECEIVED)) > 0
    answered = table.count(table.where(Step.RECEIVED, Step.LEFT))
    delivered = served & (answered >= table.count(table.where(Step.SUBSCRIBED)))
    cases = {
        Outcome.CANCELLED: cancelled,
        Outcome.TIMED_OUT: table.count(gave_up) > 0,
        Outcome.DELIVERED: delivered,
    }
    codes = [_OUTCOMES.index(outcome) for outcome in cases]
    return np.select(list(cases.values()), codes, _OUTCOMES.index(Outcome.INCOMPLETE))


def _times(table: LineTable, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """When each exchange began, and its `Times`."""
    on_segment = table.rows["segment"] != COORDINATOR
    local_part = table.field(lambda m: m.step is Step.FOLDED and m.segment is None, bool)
    publishes_here = local_part | (table.where(Step.PUBLISHED) & ~on_segment)
    # The coordinator sets up every producer, but runs only those whose part is local.
    runs_producer = on_segment | (table.count(publishes_here) > 0)[table.exchange]
    started = table.first(table.where(Step.STARTED) & runs_producer)
    # A producer that gives up waiting sends a cancel, which is no part of the build.
    after_timeout = table.time >= table.first(table.where(Step.GAVE_UP))[table.exchange]
    withdrawn = after_timeout & table.field(lambda m: m.cancelled, bool)
    published = table.last(table.where(Step.PUBLISHED) & ~withdrawn | local_part)
    took_part = table.field(lambda m: m.step is Step.TOOK and m.up and m.size > 0, bool)
    folded = table.last(table.where(Step.FOLDED) | took_part)
    received = table.last(table.where(Step.RECEIVED))
    ended = np.fmax(received, table.last(table.where(Step.GAVE_UP)))
    ended[outcomes == _OUTCOMES.index(Outcome.INCOMPLETE)] = np.nan
    # Parts still come in after a cancel, and a publish is logged only once it is flushed.
    folded = np.where(received < folded, received, folded)
    overtaken = (folded < published) & ~np.isnan(received)
    published = np.where(overtaken, folded, published)
    phases = [published - started, folded - published, received - folded, ended - started]
    times = np.stack(phases, axis=1) / 1000
    began = np.where(np.isnan(started), np.fmin.reduceat(table.time, table.starts), started)
    return began, np.where(times < 0, np.nan, times.round(3))


def _known(number: int) -> int | None:
    return None if number == UNKNOWN else int(number)


def _finite(number: float) -> float | None:
    return None if math.isnan(number) else float(number)
