"""Reading from a person: history, editing of whole statements, and completion."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.shortcuts import CompleteStyle

from mppsim.cli.console.commands import COMMANDS
from mppsim.cli.console.describe import catalog_names
from mppsim.cli.console.interpreter import Interpreter, Stop
from mppsim.cluster.driver import quote_name
from mppsim.cluster.scanner import Command, Scanner
from mppsim.errors import SqlError
from mppsim.passwords import may_hold_password
from mppsim.settings import SETTINGS

_KEYWORDS = """
    ALTER ANALYZE AND BEGIN BETWEEN BY CASE COMMIT COPY CREATE CROSS DELETE DESC DISTINCT
    DISTRIBUTED DROP ELSE END EXCEPT EXISTS EXPLAIN FROM FULL GROUP HAVING INNER INSERT INTERSECT
    INTO JOIN LATERAL LEFT LIKE LIMIT NOT NULL OFFSET ORDER OVER PARTITION RANDOMLY REPLICATED RESET
    RIGHT ROLLBACK SCHEMA SELECT SET SHOW TABLE TEMPORARY THEN TRUNCATE UNION UPDATE USING VALUES
    VIEW WHEN WHERE WITH
"""
_SETTING_BEING_TYPED = re.compile(r"(?:^|;)\s*(?:set(?:\s+local)?|reset|show)\s+([\w.]*)\Z", re.I)


class _History(FileHistory):
    """A full or read-only disk costs the history, not the session."""

    def load_history_strings(self) -> Iterator[str]:
        with suppress(OSError):
            yield from super().load_history_strings()

    def store_string(self, string: str) -> None:
        if not may_hold_password(string):
            with suppress(OSError):
                super().store_string(string)


def interact(shell: Interpreter, history_file: Path) -> None:
    """Run what the user types, until Ctrl-D."""
    session: PromptSession[str] = PromptSession(
        history=_History(history_file),
        completer=ShellCompleter(shell),
        complete_while_typing=False,
        complete_style=CompleteStyle.READLINE_LIKE,
        multiline=True,
        key_bindings=_enter_binding(),
    )
    print('mppsim shell. Type "\\?" for help.\n')
    with suppress(EOFError):
        while True:
            mark = shell.server.transaction_mark
            prompt = f"mppsim{'=' if shell.scanner.is_idle else '-'}{mark}# "
            try:
                text = session.prompt(prompt, prompt_continuation=f"mppsim-{mark}# ")
                shell.run_line(_as_command(text))
            except (KeyboardInterrupt, Stop):
                shell.scanner.take_statement()


def _as_command(text: str) -> str:
    return {"help": "\\?", "exit": "\\q", "quit": "\\q"}.get(text.strip(" ;").lower(), text)


def _enter_binding() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter")
    def run_or_continue(event: KeyPressEvent) -> None:
        if is_complete(_as_command(event.current_buffer.text)):
            event.current_buffer.validate_and_handle()
        else:
            event.current_buffer.insert_text("\n")

    return bindings


def is_complete(text: str) -> bool:
    """Whether the text ends with a whole statement or with a backslash command."""
    scanner = Scanner({})
    items = [list(scanner.feed(line)) for line in text.split("\n")][-1]
    return scanner.is_idle or any(isinstance(item, Command) for item in items)


class ShellCompleter(Completer):
    def __init__(self, shell: Interpreter) -> None:
        self._shell = shell

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        if path := re.search(r"\\i\s+(\S*)\Z", text):
            yield from PathCompleter(expanduser=True).get_completions(Document(path[1]), event)
            return
        start, candidates = self._candidates(text)
        for word in sorted(candidates):
            if word.lstrip('"').lower().startswith(start.lower()):
                yield Completion(word, -len(start))

    def _candidates(self, text: str) -> tuple[str, set[str]]:
        """The word being typed, and the words of its kind."""
        if setting := _SETTING_BEING_TYPED.search(text):
            return setting[1], set(SETTINGS)
        sign, start = re.findall(r"(\\|::|:|)(\w*)\Z", text)[0]
        if sign == "\\":
            return start, set(COMMANDS)
        if sign == ":":
            return start, set(self._shell.variables)
        words = set((_KEYWORDS.lower() if start.islower() else _KEYWORDS).split())
        with suppress(SqlError):  # the catalog cannot be read in a failed transaction
            names = catalog_names(self._shell.server)
            words |= {n if re.fullmatch(r"[a-z_][a-z\d_]*", n) else quote_name(n) for n in names}
        return start, words
