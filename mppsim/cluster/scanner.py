"""Cuts a psql script into statements and backslash commands, filling in variables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mppsim.cluster.driver import quote_name, quote_text

_VARIABLE = r""":(?:\w+|'\w+'|"\w+")"""
_TOKEN = re.compile(
    rf"""
    (?P<space> \s+ | --[^\n]* )
    | (?P<opening> [eE]?' | " | /\* | \$(?:[^\W\d]\w*)?\$ )
    | (?P<command> \\(?P<name>[^\s\\]*) (?P<arguments>(?:'(?:[^'\\\n]|\\.)*'|[^\\\n])*) (?:\\\\)? )
    | (?P<variable> {_VARIABLE} )
    | :: | [^\W\d][\w$]* | .
    """,
    re.VERBOSE,
)
_ESCAPE_STRING_REST = re.compile(r"(?:[^'\\]|\\.|'')*+'", re.DOTALL)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_ARGUMENT = re.compile(r"""(?:'(?:[^'\\]|\\.)*'|"[^"]*"|\S)+""")
_ARGUMENT_PART = re.compile(
    rf"""::|"[^"]*"|(?P<variable>{_VARIABLE})|'(?P<text>(?:[^'\\]|\\.|'')*)'"""
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(frozen=True)
class Command:
    name: str
    arguments: list[str]


class Scanner:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._statement: list[str] = []
        self._parentheses = 0
        self._opening = ""  # of the quote or comment that the last line ended in
        self._comment_depth = 0
        self._last_word = ""
        self._awaited_ends = 0  # in a function's BEGIN ATOMIC body, where ; ends nothing

    @property
    def is_idle(self) -> bool:
        """Whether no statement has been begun."""
        return not self._statement

    def take_statement(self) -> str:
        """Whatever has been read since the last statement ended."""
        text = "".join(self._statement).rstrip("\n")
        self._statement, self._parentheses, self._opening, self._comment_depth = [], 0, "", 0
        self._awaited_ends = 0
        return text

    def feed(self, line: str) -> Iterator[str | Command]:
        """Yield what the line completes. Each is to be run before the rest is scanned."""
        yield from self._scan(line.removesuffix("\n") + "\n", frozenset())

    def _scan(self, text: str, expanding: frozenset[str]) -> Iterator[str | Command]:
        at = self._read_quoted(text, 0) if self._opening else 0
        while token := _TOKEN.match(text, at):
            at = token.end()
            if token["command"]:
                yield Command(token["name"], self._arguments(token["arguments"]))
            elif token["variable"] and token[0] not in expanding:
                yield from self._scan(self._value(token[0]), expanding | {token[0]})
            elif self._statement or not token["space"]:
                self._statement.append(token[0])
                if token["opening"]:
                    self._opening = token[0]
                    self._comment_depth = int(token[0] == "/*")
                    at = self._read_quoted(text, at)
                elif token[0] in "()":
                    self._parentheses = max(self._parentheses + (1 if token[0] == "(" else -1), 0)
                elif token[0] == ";" and not (self._parentheses or self._awaited_ends):
                    yield self.take_statement()
                elif not token["space"]:
                    self._note_word(token[0].lower())

    def _note_word(self, word: str) -> None:
        if self._awaited_ends:
            self._awaited_ends += (word == "case") - (word == "end")
        elif (self._last_word, word) == ("begin", "atomic"):
            self._awaited_ends = int(self._statement[0].lower() == "create")
        self._last_word = word

    def _read_quoted(self, text: str, start: int) -> int:
        """Copy up to the end of the open quote or comment, or of the text; return where that is."""
        end = self._closing(text, start)
        if end is not None:
            self._opening = ""
        self._statement.append(text[start:end])
        return len(text) if end is None else end

    def _closing(self, text: str, start: int) -> int | None:
        if self._opening == "/*":
            for mark in _COMMENT_MARK.finditer(text, start):
                self._comment_depth += 1 if mark[0] == "/*" else -1
                if not self._comment_depth:
                    return mark.end()
            return None
        if self._opening.lower() == "e'":
            rest = _ESCAPE_STRING_REST.match(text, start)
            return rest.end() if rest else None
        found = text.find(self._opening, start)
        return None if found < 0 else found + len(self._opening)

    def _value(self, reference: str) -> str:
        """What :name, :'name' or :"name" stands for. An unknown one stays as it is."""
        value = self._variables.get(reference.strip(":'\""))
        if value is None:
            return reference
        if reference[1] == "'":
            return quote_text(value)
        return quote_name(value) if reference[1] == '"' else value

    def _arguments(self, text: str) -> list[str]:
        return [_ARGUMENT_PART.sub(self._argument_part, word) for word in _ARGUMENT.findall(text)]

    def _argument_part(self, part: re.Match[str]) -> str:
        if part["text"] is not None:
            return re.sub(r"[\\'](.)", lambda m: _ESCAPES.get(m[1], m[1]), part["text"])
        return self._value(part[0]) if part["variable"] else part[0]
