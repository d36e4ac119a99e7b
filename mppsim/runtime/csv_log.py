"""A process's log, in the 30 CSV columns of Cloudberry's server log."""

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from mppsim.plan.nodes import Plan
from mppsim.plan.slices import slice_numbers
from mppsim.settings import Settings
from mppsim.wire.messages import Client


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


class CsvLog:
    """The file is made when its first line is."""

    def __init__(self, process_directory: Path, content: int) -> None:
        self._path = process_directory / "log" / f"gpdb-{datetime.now(UTC):%Y-%m-%d_%H%M%S}.csv"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self.content = content

    def append(self, lines: str) -> None:
        # One write to a file in append mode, so that sessions' lines do not mix.
        # A full disk costs the line, not the statement.
        with suppress(OSError), open(self._path, "ab", buffering=0) as file:
            content = lines.encode()
            if (written := file.write(content)) < len(content):
                file.truncate(file.tell() - written)  # an open quote would swallow later lines


class ForwardedLog(CsvLog):
    """One session's lines on another machine, kept until they can go to the coordinator."""

    def __init__(self, content: int) -> None:
        self.content = content
        self._lines: list[str] = []

    def append(self, lines: str) -> None:
        self._lines.append(lines)

    def take(self) -> str:
        lines, self._lines = self._lines, []
        return "".join(lines)


@dataclass
class StatementLog:
    """Writes one statement's lines."""

    log: CsvLog
    client: Client
    command: int
    plan: Plan
    sql: str
    settings: Settings
    show_client: Callable[[str, int], None]

    def write(self, text: str, node_number: int | None = None) -> None:
        client, slice_number = self.client, 0 if node_number is None else self._slices[node_number]
        fields = [""] * 30
        fields[:13] = [
            f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f} UTC",
            _quoted(client.user),
            _quoted(client.database),
            f"p{os.getpid()}",
            f"th{threading.get_native_id()}",
            _quoted(client.host),
            _quoted(str(client.port)),
            f"{datetime.fromtimestamp(client.connected, UTC):%Y-%m-%d %H:%M:%S} UTC",
            "0",
            f"con{client.session}",
            f"cmd{self.command}",
            f"seg{self.log.content}",
            f"slice{slice_number}" if slice_number else "",
        ]
        fields[16:19] = ['"LOG"', '"00000"', _quoted(text)]
        # From the context, replay learns whose log this is, and its link and knobs.
        context = f"mppsim settings: {json.dumps(self.settings.changed)}"
        fields[23:26] = [_quoted(context), _quoted(self.sql), "0"]
        self.log.append(",".join(fields) + "\n")
        if self.settings.client_min_messages in ("debug", "log"):
            self.show_client(text, slice_number)

    @cached_property
    def _slices(self) -> dict[int, int]:
        return slice_numbers(self.plan)
