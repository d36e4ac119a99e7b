"""SQL text to PostgreSQL's syntax trees."""

from bisect import bisect_left
from dataclasses import dataclass

import postgast
from google.protobuf.internal import api_implementation
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState
from mppsim.sql.cloudberry import Clauses, lift_clauses
from mppsim.sql.tokens import SEMICOLON, Token, character_position, depth_bound, scan, statements

# Protobuf's own limit on depth would fail a sum of 60 terms. Without it the parser recurses until
# the process crashes, somewhere above 20,000 terms, so deeper trees are refused beforehand.
api_implementation._c_module.SetAllowOversizeProtos(True)  # type: ignore[attr-defined]
MAX_DEPTH = 10_000


@dataclass(frozen=True)
class ParsedStatement:
    text: str  # of this statement alone
    node: pg.Node
    clauses: Clauses
    source: bytes  # all the text that was parsed; the tree's locations are offsets into it


def too_complex() -> SqlError:
    hint = "The statement is nested too deeply; split it up."
    return SqlError(SqlState.STATEMENT_TOO_COMPLEX, "stack depth limit exceeded", hint=hint)


def parse(text: str) -> list[ParsedStatement]:
    if "\0" in text:
        message = 'invalid byte sequence for encoding "UTF8": 0x00'
        raise SqlError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message)
    source = text.encode()
    # A short text cannot be deep, and one that the grammar accepts has no Cloudberry clause.
    if len(text) <= MAX_DEPTH:
        try:
            return [_statement(source, raw, Clauses()) for raw in postgast.parse(text).stmts]
        except postgast.PgQueryError:
            pass
    return _parse_with_tokens(text, source)


def _parse_with_tokens(text: str, source: bytes) -> list[ParsedStatement]:
    remainder = bytearray(source)
    try:
        groups = list(statements(scan(text)))
        if any(depth_bound(group) > MAX_DEPTH for group in groups):
            raise too_complex()
        clauses = [lift_clauses(source, group, remainder) for group in groups]
        tree = postgast.parse(remainder.decode())
    except postgast.PgQueryError as error:
        offset = len(remainder.decode()[: error.cursorpos - 1].encode())
        position = character_position(source, offset) if error.cursorpos else None
        raise SqlError(SqlState.SYNTAX_ERROR, error.message, position=position) from None
    ends = [group[-1].end for group in groups]
    return [
        _statement(source, raw, clauses[bisect_left(ends, raw.stmt_location + 1)])
        for raw in tree.stmts
    ]


def _statement(source: bytes, raw: pg.RawStmt, clauses: Clauses) -> ParsedStatement:
    end = raw.stmt_location + raw.stmt_len if raw.stmt_len else len(source)
    text = source[raw.stmt_location : end].decode().strip()
    return ParsedStatement(text, raw.stmt, clauses, source)


def split(text: str) -> tuple[list[str], str]:
    """The statements that a semicolon has ended, each with it, and the unfinished rest.

    The rest is empty if only blanks and comments follow the last statement.
    """
    source = text.encode()
    tokens, is_open = _scan_leniently(text)
    complete, rest = [], 0
    for group in statements(tokens):
        unclosed = sum((token.kind == ord("(")) - (token.kind == ord(")")) for token in group)
        if group[-1].kind != SEMICOLON or unclosed > 0:
            is_open = True
            break
        if len(group) > 1:
            complete.append(source[group[0].start : group[-1].end].decode())
        rest = group[-1].end
    return complete, source[rest:].decode().lstrip() if is_open else ""


def _scan_leniently(text: str) -> tuple[list[Token], bool]:
    """The tokens, and whether a quote or comment is open. Other faults are left to `parse`."""
    while True:
        try:
            return scan(text), False
        except postgast.PgQueryError as error:
            at = error.cursorpos - 1
            if error.message.startswith("unterminated") and at >= 0:
                return scan(text[:at]), True
            if not 0 <= at < len(text) or text[at] == "x":
                return [Token(0, 0, 0), Token(SEMICOLON, 0, len(text.encode()))], False
            width = 2 if text.startswith('""', at) else 1
            text = text[:at] + "x" * len(text[at : at + width].encode()) + text[at + width :]
