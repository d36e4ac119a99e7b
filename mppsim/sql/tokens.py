"""What is read from the scanner's tokens, without the grammar. Offsets count UTF-8 bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import postgast
from postgast import pg_query_pb2 as pg

from mppsim.passwords import may_hold_password

OPEN, CLOSE, COMMA, DOT, SEMICOLON = map(ord, "(),.;")
_COMMENTS = (pg.SQL_COMMENT, pg.C_COMMENT)
_CLOSERS = {OPEN: CLOSE, ord("["): ord("]"), pg.CASE: pg.END_P}
# The grammar makes flat lists of what these separate...
_SEPARATORS = frozenset({COMMA, pg.AND, pg.OR, pg.WHEN})
# ...but these nest whatever lies between them.
_SET_OPERATORS = frozenset({pg.UNION, pg.INTERSECT, pg.EXCEPT})
_CHAINS = _SET_OPERATORS | {pg.JOIN, pg.BETWEEN}


class Token(NamedTuple):
    kind: int
    start: int
    end: int


def scan(text: str) -> list[Token]:
    tokens = postgast.scan(text).tokens
    return [Token(t.token, t.start, t.end) for t in tokens if t.token not in _COMMENTS]


def statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """Each statement's tokens. A semicolon in parentheses or BEGIN ATOMIC ends nothing."""
    start = depth = awaited_ends = 0
    for index, (kind, _, _) in enumerate(tokens):
        depth = max(0, depth + (kind == OPEN) - (kind == CLOSE))
        if awaited_ends:
            awaited_ends += (kind == pg.CASE) - (kind == pg.END_P)
        elif kind == pg.ATOMIC and tokens[index - 1].kind == pg.BEGIN_P:
            awaited_ends = int(tokens[start].kind == pg.CREATE)
        elif kind == SEMICOLON and not depth:
            yield tokens[start : index + 1]
            start = index + 1
    if start < len(tokens):
        yield tokens[start:]


@dataclass(slots=True)
class _Bracket:
    closer: int
    run: int = 0  # tokens since the last separator
    longest_run: int = 0
    chained: int = 0
    deepest_inner: int = 0

    @property
    def depth(self) -> int:
        return max(self.run, self.longest_run) + self.chained + self.deepest_inner


def depth_bound(statement: list[Token]) -> int:
    """A number that the depth of the statement's tree exceeds by at most a small factor."""
    brackets = [_Bracket(SEMICOLON)]
    previous = 0
    for kind, _, _ in statement:
        bracket = brackets[-1]
        if previous in (DOT, pg.AS) and kind != OPEN:  # here a keyword is only a name
            bracket.run += 1
        elif kind in _CLOSERS:
            bracket.run += 1
            brackets.append(_Bracket(_CLOSERS[kind]))
        elif kind == bracket.closer and len(brackets) > 1:
            brackets.pop()
            brackets[-1].deepest_inner = max(brackets[-1].deepest_inner, bracket.depth)
        elif kind in _SEPARATORS:
            bracket.longest_run, bracket.run = max(bracket.longest_run, bracket.run), 0
        elif kind in _CHAINS:
            bracket.chained += 1
            if kind in _SET_OPERATORS:  # its two sides are beside each other, not nested
                bracket.longest_run, bracket.run = max(bracket.longest_run, bracket.run), 0
        else:
            bracket.run += 1
        previous = kind
    return sum(bracket.depth for bracket in brackets)


def character_position(source: bytes, offset: int) -> int | None:
    """An offset as error messages give it: in characters, from 1.

    Clients print the line around it, so a text that may hold a password gets none.
    """
    if may_hold_password(source.decode(errors="ignore")):
        return None
    return len(source[:offset].decode(errors="ignore")) + 1


def text_after_as(text: str) -> str:
    """The query in CREATE VIEW ... AS query."""
    tokens = scan(text)
    first = next(token for token in tokens if token.kind == pg.AS)
    return text.encode()[first.end : tokens[-1].end].decode().strip()


def leading_keywords(text: str) -> str:
    """What to call a statement, such as "CREATE SEQUENCE" or "GRANT"."""
    words = [text.encode()[token.start : token.end].decode().upper() for token in scan(text)[:6]]
    words = [word for word in words if word not in ("OR", "REPLACE", "TEMP", "TEMPORARY")]
    return " ".join(words[: 2 if words[0] in ("CREATE", "ALTER", "DROP") else 1])
