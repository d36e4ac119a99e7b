"""Runs the shell's input, and prints what comes back."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from mppsim.cli.console import tables
from mppsim.cli.console.server import Server, text_rows
from mppsim.cluster.scanner import Command, Scanner
from mppsim.errors import SqlError, SqlState

ON = ("on", "true", "yes", "1", "")
_NUMBER_OIDS = {20, 21, 23, 700, 701, 1700}
_MAX_INCLUDE_DEPTH = 50
_HAS_NUL = (
    "ERROR:  SQL text cannot contain NUL\n"
    "HINT:  If the file is in UTF-16, as PowerShell's > writes it, save it as UTF-8."
)


class Stop(Exception):
    """Gives up the scripts being run, after an error under ON_ERROR_STOP."""


class CommandError(Exception):
    """A backslash command cannot do what it was asked."""


@dataclass(frozen=True)
class BackslashCommand:
    run: Callable[["Interpreter", list[str]], None]
    arguments: str
    description: str


def is_on(text: str) -> bool:
    return text.lower() in ON


class Interpreter:
    def __init__(
        self,
        server: Server,
        variables: dict[str, str],
        data_dir: Path,
        commands: Mapping[str, BackslashCommand],
    ) -> None:
        self._commands = commands
        self.server = server
        self.data_dir = data_dir
        self.variables = variables
        self.scanner = Scanner(variables)
        self.timing = False
        self.expanded = False
        self.has_failed = False
        self.last_statement = ""
        self.restriction: str | None = None  # the key that \unrestrict must give
        self._script_lines: Iterator[str] | None = None
        self._place = ""  # the file and line being run, to put before errors
        self._depth = 0
        server.on_notice(self._complain)

    def run_file(self, path: Path) -> None:
        if self._depth >= _MAX_INCLUDE_DEPTH:
            raise CommandError(f"{path}: files are included too deeply")
        try:
            file = path.expanduser().open(
                encoding="utf-8-sig", errors="surrogateescape", newline=""
            )
        except OSError as error:
            raise CommandError(f"{path}: {error.strerror}") from None
        with file:
            self.run_script(file, str(path))

    def run_script(self, lines: Iterable[str], name: str = "") -> None:
        """COPY FROM STDIN reads the lines after it, and the last statement needs no semicolon."""
        outer = self.scanner, self._script_lines, self._place
        self.scanner, self._script_lines = Scanner(self.variables), self._numbered(lines, name)
        self._depth += 1
        try:
            for line in self._script_lines:
                self.run_line(line)
            self._run_unfinished()
        finally:
            self._depth -= 1
            self.scanner, self._script_lines, self._place = outer

    def run_text(self, text: str) -> None:
        """As a script, except that COPY FROM STDIN reads the standard input."""
        self.run_line(text)
        self._run_unfinished()

    def _run_unfinished(self) -> None:
        if not self.scanner.is_idle:
            self.run_statement(self.scanner.take_statement())

    def _numbered(self, lines: Iterable[str], name: str) -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            self._place = f"mppsim:{name}:{number}: " if name else ""
            yield line

    def run_line(self, line: str) -> None:
        for item in self.scanner.feed(line):
            if isinstance(item, Command):
                self._run_command(item)
            else:
                self.run_statement(item)

    def _run_command(self, command: Command) -> None:
        try:
            if "\0" in command.name:
                raise CommandError(_HAS_NUL)
            if self.restriction is not None and command.name != "unrestrict":
                raise CommandError(
                    "backslash commands are restricted; only \\unrestrict is allowed"
                )
            if command.name not in self._commands:
                raise CommandError(f"invalid command \\{command.name}\nTry \\? for help.")
            self._commands[command.name].run(self, command.arguments)
        except CommandError as error:
            self._fail(f"{error}\n")
        except SqlError as error:
            if error.state is SqlState.CONNECTION_FAILURE:
                raise
            self._fail(f"ERROR:  {error.message}\n")
        sys.stdout.flush()

    def run_statement(self, sql: str) -> None:
        if "\0" in sql:
            self._fail(f"{_HAS_NUL}\n")
            return
        self.last_statement = sql
        started = time.perf_counter()
        results = self.server.execute(sql, self._script_lines or _copy_input())
        elapsed = time.perf_counter() - started
        for result in results:
            self._print_result(result)
        if self.timing:
            print(format_timing(elapsed * 1000))
        sys.stdout.flush()
        if self.server.was_interrupted:
            raise KeyboardInterrupt

    def show(self, grid: tables.Grid) -> None:
        layout = tables.expanded if self.expanded and grid.footers is None else tables.aligned
        sys.stdout.writelines(f"{line}\n" for line in layout(grid))

    def _print_result(self, result: PGresult) -> None:
        if result.status == ExecStatus.TUPLES_OK:
            columns = range(result.nfields)
            headers = [(result.fname(column) or b"").decode() for column in columns]
            numbers = frozenset(c for c in columns if result.ftype(c) in _NUMBER_OIDS)
            self.show(tables.Grid(headers, text_rows(result), numbers))
        elif result.status == ExecStatus.FATAL_ERROR:
            self._fail(result.error_message.decode(errors="replace"))
        elif result.command_status:
            print(result.command_status.decode())

    def _complain(self, message: str) -> None:
        sys.stdout.flush()
        sys.stderr.write(self._place + message)

    def _fail(self, message: str) -> None:
        self.has_failed = True
        self._complain(message)
        if is_on(self.variables.get("ON_ERROR_STOP", "off")):
            raise Stop


def _copy_input() -> Iterator[str]:
    if sys.stdin.isatty():
        print("Enter data to be copied. End with \\. on a line by itself, or with Ctrl-D.")
    while line := sys.stdin.readline():
        yield line


def format_timing(milliseconds: float) -> str:
    text = f"Time: {milliseconds:.3f} ms"
    if milliseconds < 1000:
        return text
    minutes, seconds = divmod(milliseconds / 1000, 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{text} ({f'{hours:02}:' if hours else ''}{minutes:02}:{seconds:06.3f})"
