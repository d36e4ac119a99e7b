"""What PostgreSQL's grammar lacks: ATTACH, DETACH, and some clauses of tables and of SET.

They are read from the tokens and overwritten with blanks, so that the rest keeps its positions.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import postgast
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState
from mppsim.plan.remote import Source
from mppsim.plan.tables import Policy
from mppsim.sql.tokens import CLOSE, OPEN, SEMICOLON, Token, character_position
from mppsim.values.identifiers import identifier

STORAGE_OPTIONS = "WITH (storage options)"
PARTITIONING = "PARTITION BY"
_FIRST_KEYWORD = pg.ABORT_P
_TABLE_ADJECTIVES = ("global", "local", "temp", "temporary", "unlogged")


@dataclass
class Clauses:
    policy: Policy | None = None
    key: list[tuple[str, int]] = field(default_factory=list)  # names, and where they stand
    redistributes: bool = False  # ALTER TABLE ... SET WITH or SET DISTRIBUTED
    keyword_value: str | None = None  # SET name = keyword
    attaches: Source | None = None
    detaches: str | None = None
    ignored: list[str] = field(default_factory=list)  # clauses that have no effect here


def lift_clauses(source: bytes, statement: list[Token], remainder: bytearray) -> Clauses:
    """Read one statement's clauses, and blank them in `remainder`, a copy of `source`."""
    reader = _Reader(source, statement, remainder)
    if reader.accept("alter", "table"):
        reader.alter_table()
    elif reader.accept("set"):
        reader.keyword_value()
    elif reader.accept("attach"):
        reader.attach()
    elif reader.accept("detach"):
        reader.detach()
    elif reader.reach_create_table():
        reader.create_table()
    return reader.clauses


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


class _Reader:
    def __init__(self, source: bytes, tokens: list[Token], remainder: bytearray) -> None:
        self.source, self.tokens, self.remainder = source, tokens, remainder
        self.words = [self.spelling(token).lower() for token in tokens]
        self.at = 0
        self.clauses = Clauses()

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

    def blank_from(self, first: int, replacement: bytes = b"") -> None:
        start, end = self.tokens[first].start, self.tokens[self.at - 1].end
        self.remainder[start:end] = replacement.ljust(end - start)

    def skip_parentheses(self) -> None:
        self.expect("(")
        depth = 1
        while depth:
            if self.at == len(self.tokens):
                raise self.syntax_error()
            kind = self.tokens[self.at].kind
            depth += (kind == OPEN) - (kind == CLOSE)
            self.at += 1

    def reach_create_table(self) -> bool:
        if not (self.sees("create") or self.sees("explain")) or "create" not in self.words:
            return False
        self.at = self.words.index("create") + 1
        while any(self.accept(word) for word in _TABLE_ADJECTIVES):
            pass
        return self.accept("table")

    def create_table(self) -> None:
        depth = 0
        while self.at < len(self.tokens):
            first = self.at
            if self.table_clause() if depth == 0 else depth == 1 and self.encoding():
                self.blank_from(first)
            elif self.accept("orientation", "=", "row"):  # not a value that the grammar takes
                self.blank_from(self.at - 1, b"x")
            else:
                depth += self.sees("(") - self.sees(")")
                self.at += 1

    def table_clause(self) -> bool:
        return self.distribution() or self.partitioning()

    def alter_table(self) -> None:
        while self.at < len(self.tokens) and not self.accept("set"):
            self.at += 1
        first = self.at
        if self.accept("with"):
            self.skip_parentheses()
        self.distribution()
        if self.at > first:
            if self.at < len(self.tokens) and self.tokens[self.at].kind != SEMICOLON:
                raise self.syntax_error()
            self.clauses.redistributes = True
            self.blank_from(first, b"LOGGED")  # any action that the grammar knows will do

    def keyword_value(self) -> None:
        """Some of our settings take reserved words, as in `SET anser.transfer = both`."""
        self.at = len(self.tokens) - (self.tokens[-1].kind == SEMICOLON)
        value = self.words[self.at - 1]
        is_keyword = self.tokens[self.at - 1].kind >= _FIRST_KEYWORD and value != "default"
        if is_keyword and self.words[self.at - 2] in ("=", "to"):
            self.clauses.keyword_value = value
            self.blank_from(self.at - 1, b"x")

    def attach(self) -> None:
        self.accept("database")
        address = self.string()
        self.expect("as")
        name = self.name()
        self.expect("(")
        self.expect("type")
        self.clauses.attaches = Source(name, self.name(), address)
        self.expect(")")
        self.blank_statement()

    def detach(self) -> None:
        self.accept("database")
        self.clauses.detaches = self.name()
        self.blank_statement()

    def blank_statement(self) -> None:
        """Any statement that the grammar knows will do, if it has the same ends."""
        if self.at < len(self.tokens) and self.tokens[self.at].kind != SEMICOLON:
            raise self.syntax_error()
        size = self.tokens[self.at - 1].end - self.tokens[0].start
        self.blank_from(0, b"SHOW".ljust(size - 1) + b"x")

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

    def distribution(self) -> bool:
        if self.clauses.policy is not None:
            return False
        if self.accept("distributed", "randomly"):
            self.clauses.policy = Policy.RANDOM
        elif self.accept("distributed", "replicated"):
            self.clauses.policy = Policy.REPLICATED
        elif self.accept("distributed", "by"):
            self.clauses.policy = Policy.HASH
            self.expect("(")
            self.key_column()
            while self.accept(","):
                self.key_column()
            self.expect(")")
        return self.clauses.policy is not None

    def key_column(self) -> None:
        self.clauses.key.append((self.name(), self.tokens[self.at - 1].start))

    def name(self) -> str:
        return identifier(self.take(lambda kind: kind == pg.IDENT or kind >= _FIRST_KEYWORD))

    def partitioning(self) -> bool:
        if not self.sees("partition", "by"):
            return False
        while True:
            if self.accept("partition", "by") or self.accept("subpartition", "by"):
                if not any(self.accept(method) for method in ("range", "list", "hash")):
                    raise self.syntax_error()
            elif not (self.accept("subpartition", "template") or self.sees("(")):
                break
            self.skip_parentheses()
        self.clauses.ignored.append(PARTITIONING)
        return True

    def encoding(self) -> bool:
        """ENCODING (a = b), after a column or as `, [DEFAULT] COLUMN [name] ENCODING (a = b)`."""
        is_element = self.sees(",", "default", "column") or self.sees(",", "column")
        ahead = 3 * is_element
        if not (self.sees("encoding", "(", ahead=ahead) and self.sees("=", ahead=ahead + 3)):
            return False
        self.at += ahead + 1
        self.skip_parentheses()
        self.clauses.ignored.append("ENCODING")
        return True
