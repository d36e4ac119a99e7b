"""Traces without times: psql's output, and the short form of Anser's README."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from mppsim.exchange.port import COORDINATOR
from mppsim.trace.lines import LINE, SKIP, UNKNOWN, Lines
from mppsim.trace.messages import Message, Step

_PSQL = re.compile(r"(?:^\s*|\b[A-Z]{3,7}\d?:\s+(?:\w{5}: )?)(anser[: ].*)")
_SHORT_FORM = re.compile(r"\s*(QD|seg-?\d{1,4})\s+(?=[a-z])(.*)")
_IDENTITY = re.compile(
    r"\s+\((?:seg(?P<segment>-?\d{1,4})(?: slice(?P<slice>\d{1,4}))?|(?:mirror )?entry db)"
    r" \S+:\d+(?: pid=(?P<pid>\d{1,9}))?\)$"
)
_PROMPT = re.compile(r"\w+([=(-])[*!]?[#>] (.*)")
_STATEMENT_END = re.compile(r"\(\d+ rows?\)|(?:psql:\S+ )?ERROR: .*")
_UNKNOWN_FORM = "one in a file that is neither a server log, an export of one, nor psql's output"
_ONCE_A_STATEMENT = (Step.STARTED, Step.PUBLISHED, Step.SUBSCRIBED, Step.FOLDED)


def read_text_log(name: str, chunks: Iterable[bytes], lines: Lines) -> None:
    reader = _Reader(lines)
    for line, ended in _lines(chunks):
        unknown = lines.unknown.total() if not ended else 0
        reader.read(line.strip("\ufeff").rstrip())
        if not ended and lines.unknown.total() > unknown:
            lines.notes.append(f"{name} is cut off in the middle of its last line.")
    lines.blocks.append(np.array(reader.rows, LINE))


def _lines(chunks: Iterable[bytes]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it has its line end."""
    rest = b""
    for chunk in chunks:
        *whole, rest = re.split(rb"[\r\n]", rest + chunk)
        yield from ((line.decode(errors="replace"), True) for line in whole)
    yield rest.decode(errors="replace"), False


class _Reader:
    """Numbers the statements, which end with a result, a prompt, or a line said twice."""

    def __init__(self, lines: Lines) -> None:
        self.rows: list[tuple] = []
        self._lines = lines
        self._sql = ""
        self._said: set[tuple] = set()

    def read(self, line: str) -> None:
        if prompt := _PROMPT.fullmatch(line):
            self._said.clear()
            self._sql = prompt[2] if prompt[1] == "=" else f"{self._sql}\n{prompt[2]}"
        elif "anser" in line and (psql := _PSQL.search(line)):
            self._read_psql(psql[1])
        elif short := _SHORT_FORM.fullmatch(line):
            segment = COORDINATOR if short[1] == "QD" else int(short[1].removeprefix("seg"))
            speaker = "" if short[2].startswith("producer") else f"{short[1]} "
            self._add(f"anser: {speaker}{short[2]}", segment, UNKNOWN, UNKNOWN)
        elif "anser: " in line:
            self._lines.unknown[_UNKNOWN_FORM] += 1
        elif _STATEMENT_END.fullmatch(line):
            self._said.clear()
            self._sql = ""

    def _read_psql(self, text: str) -> None:
        if identity := _IDENTITY.search(text):
            segment = int(identity["segment"] or COORDINATOR)
            slice_, pid = (int(identity[name] or UNKNOWN) for name in ("slice", "pid"))
            self._add(text[: identity.start()], segment, slice_, pid)
        else:
            speaker = re.match(r"anser: seg(\d{1,4}) ", text)
            self._add(text, int(speaker[1]) if speaker else COORDINATOR, UNKNOWN, UNKNOWN)

    def _add(self, text: str, segment: int, slice_: int, pid: int) -> None:
        lines = self._lines
        number = lines.message_number(text)
        if number == SKIP:
            return
        self._note_statement(lines.messages[number], (segment, slice_, pid))
        command, sql = lines.untimed_commands, lines.sql_number(self._sql)
        self.rows.append((math.nan, UNKNOWN, command, segment, slice_, pid, number, sql, 0))

    def _note_statement(self, message: Message, process: tuple[int, int, int]) -> None:
        remark = (message.text, process)
        if message.step in _ONCE_A_STATEMENT and not message.cancelled and remark in self._said:
            self._said.clear()
        if not self._said:
            self._lines.untimed_commands += 1
        self._said.add(remark)
