"""Anser's lines from any kind of log, kept as rows of numbers.

A log repeats a few messages and statements very many times, so each text is kept and parsed once.
"""

from collections import Counter

import numpy as np

from mppsim.trace.messages import Message, Step, parse_message

UNKNOWN = -99  # a session, command, segment or cond that the log does not give
SKIP = -1  # in place of the number of a message that is unknown or of no interest
_SETTINGS_PREFIX = "mppsim settings: "

LINE = np.dtype(
    [
        ("time", "f8"),  # microseconds since 1970; NaN if the log has no times
        ("session", "i4"),
        ("command", "i4"),
        ("segment", "i4"),
        ("slice", "i4"),
        ("pid", "i4"),
        ("message", "i4"),  # a position in `Lines.messages`
        ("sql", "i4"),  # a position in `Lines.statements`
        ("settings", "i4"),  # a position in `Lines.settings`
    ],
    align=True,
)


class Lines:
    def __init__(self) -> None:
        self.blocks: list[np.ndarray] = []
        self.messages: list[Message] = []
        self.statements: dict[str, int] = {"": 0}
        self.settings: dict[str, int] = {"": 0}  # as JSON; only mppsim logs them
        self.unknown: Counter[str] = Counter()
        self.notes: list[str] = []  # what the user should know about the files
        self.untimed_commands = 0  # statements of text logs, which we number ourselves
        self._numbers: dict[str, int] = {}

    def message_number(self, text: str, occurrences: int = 1) -> int:
        if text not in self._numbers:
            message = parse_message(text)
            if message is None:
                self.unknown[text] += occurrences
                return SKIP
            self._numbers[text] = SKIP if message.step is Step.ROUTINE else len(self.messages)
            self.messages.append(message)
        return self._numbers[text]

    def settings_number(self, context: str) -> int:
        if not context.startswith(_SETTINGS_PREFIX):
            return 0
        return self.settings.setdefault(context.removeprefix(_SETTINGS_PREFIX), len(self.settings))

    def sql_number(self, sql: str) -> int:
        return self.statements.setdefault(sql.replace("\r\n", "\n").strip(), len(self.statements))
