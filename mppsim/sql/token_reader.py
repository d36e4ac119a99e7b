"""Reading one statement token by token, for the syntax that PostgreSQL's grammar lacks."""

from collections.abc import Callable

import postgast
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState
from mppsim.sql.tokens import CLOSE, COMMA, OPEN, SEMICOLON, Token, character_position
from mppsim.values.identifiers import identifier

FIRST_KEYWORD = pg.ABORT_P


def syntax_error(message: str, source: bytes, offset: int) -> SqlError:
    """`message` quotes the text, so it is dropped if any token could be part of a password."""
    if position := character_position(source, offset):
        return SqlError(SqlState.SYNTAX_ERROR, message, position=position)
    line = source.count(b"\n", 0, offset) + 1
    detail = f"The error is on line {line}, which is not shown because it may hold a password."
    if b"attach" not in source.lower():
        return SqlError(SqlState.SYNTAX_ERROR, "syntax error", detail=detail)
    hint = "Write ATTACH 'connection string' AS name (TYPE postgres), with a ; before and after."
    message = "syntax error in ATTACH or in a statement beside it"
    return SqlError(SqlState.SYNTAX_ERROR, message, detail=detail, hint=hint)


class TokenReader:
    def __init__(self, source: bytes, tokens: list[Token]) -> None:
        self.source, self.tokens = source, tokens
        self.words = [self.spelling(token).lower() for token in tokens]
        self.at = 0

    def spelling(self, token: Token) -> str:
        return self.source[token.start : token.end].decode()

    def sees(self, *words: str, ahead: int = 0) -> bool:
        return tuple(self.words[self.at + ahead : self.at + ahead + len(words)]) == words

    def accept(self, *words: str) -> bool:
        found = self.sees(*words)
        self.at += len(words) * found
        return found

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.syntax_error()

    def syntax_error(self) -> SqlError:
        if self.at < len(self.tokens):
            token = self.tokens[self.at]
            message, offset = f'syntax error at or near "{self.spelling(token)}"', token.start
        else:
            message, offset = "syntax error at end of input", self.tokens[-1].end
        return syntax_error(message, self.source, offset)

    def expect_end(self) -> None:
        if self.at < len(self.tokens) and self.tokens[self.at].kind != SEMICOLON:
            raise self.syntax_error()

    def parenthesized(self) -> list[str]:
        """The text of each item of a list in parentheses."""
        self.expect("(")
        depth, items, start = 1, [], self.tokens[self.at - 1].end
        while depth:
            if self.at == len(self.tokens):
                raise self.syntax_error()
            kind, _, end = self.tokens[self.at]
            depth += (kind == OPEN) - (kind == CLOSE)
            if not depth or (depth == 1 and kind == COMMA):
                items.append(self.source[start : self.tokens[self.at - 1].end].decode().strip())
                start = end
            self.at += 1
        return items

    def column_encoding(self) -> bool:
        """[DEFAULT] COLUMN [name] ENCODING (a = b)."""
        found = (self.sees("column") or self.sees("default", "column")) and self.sees(
            "encoding", ahead=2
        )
        if found:
            self.at += 3
            self.parenthesized()
        return found

    def take(self, is_wanted: Callable[[int], bool]) -> str:
        """The spelling of the next token, which must be of a wanted kind."""
        if self.at == len(self.tokens) or not is_wanted(self.tokens[self.at].kind):
            raise self.syntax_error()
        self.at += 1
        return self.spelling(self.tokens[self.at - 1])

    def string(self) -> str:
        literal = self.take(lambda kind: kind == pg.SCONST)
        select = postgast.parse(f"SELECT {literal}").stmts[0].stmt
        return select.select_stmt.target_list[0].res_target.val.a_const.sval.sval

    def name(self) -> str:
        return identifier(self.take(lambda kind: kind == pg.IDENT or kind >= FIRST_KEYWORD))
