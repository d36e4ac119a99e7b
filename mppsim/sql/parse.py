"""SQL text to PostgreSQL's syntax trees."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import postgast
from google.protobuf.internal import api_implementation
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, invalid_byte, too_complex
from mppsim.sql.cloudberry import Clauses, lift_clauses
from mppsim.sql.token_reader import syntax_error
from mppsim.sql.tokens import depth_bound, scan, statements

# Protobuf's own limit on depth would fail a sum of 60 terms. Without it the parser recurses until
# the process crashes, somewhere above 20,000 terms, so deeper trees are refused beforehand.
api_implementation._c_module.SetAllowOversizeProtos(True)
MAX_DEPTH = 11_000
# Parsing takes up to a few hundred times a text's size in memory.
MAX_TEXT_BYTES = 16 * 2**20


@dataclass(frozen=True)
class ParsedStatement:
    text: str  # of this statement alone
    node: pg.Node
    clauses: Clauses
    source: bytes  # all the text that was parsed; the tree's locations are offsets into it


def parse(text: str) -> list[ParsedStatement]:
    if "\0" in text:
        raise invalid_byte(0)
    source = text.encode()
    if len(source) > MAX_TEXT_BYTES:
        message = f"SQL text is longer than {MAX_TEXT_BYTES // 2**20} MB"
        hint = "Send fewer statements at a time, and pass data as parameters or with COPY."
        raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, hint=hint)
    # A short text cannot be deep, and one that the grammar accepts has no Cloudberry clause.
    if len(text) <= MAX_DEPTH:
        try:
            return [_statement(source, raw, Clauses()) for raw in postgast.parse(text).stmts]
        except postgast.PgQueryError:
            pass
    return _parse_with_tokens(text, source)


@lru_cache(maxsize=256)
def parse_stored_query(text: str) -> pg.SelectStmt:
    """The tree of a query that the catalog keeps. It is shared, so it must not be changed."""
    return parse(text)[0].node.select_stmt


def _parse_with_tokens(text: str, source: bytes) -> list[ParsedStatement]:
    remainder = bytearray(source)
    try:
        groups = list(statements(scan(text)))
        if any(depth_bound(group) > MAX_DEPTH for group in groups):
            raise too_complex()
        clauses = [lift_clauses(source, group, remainder) for group in groups]
        tree = postgast.parse(remainder.decode())
    except postgast.PgQueryError as error:
        if not error.cursorpos:
            raise SqlError(SqlState.SYNTAX_ERROR, error.message) from None
        offset = len(remainder.decode()[: error.cursorpos - 1].encode())
        raise syntax_error(error.message, source, offset) from None
    ends = [group[-1].end for group in groups]
    return [
        _statement(source, raw, clauses[bisect_left(ends, raw.stmt_location + 1)])
        for raw in tree.stmts
    ]


def _statement(source: bytes, raw: pg.RawStmt, clauses: Clauses) -> ParsedStatement:
    end = raw.stmt_location + raw.stmt_len if raw.stmt_len else len(source)
    text = source[raw.stmt_location : end].decode().strip()
    if clauses.attaches is not None:
        text = f"ATTACH '...' AS {clauses.attaches.name}"  # others can see a statement's text
    return ParsedStatement(text, raw.stmt, clauses, source)
