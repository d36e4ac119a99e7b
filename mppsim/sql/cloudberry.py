"""What PostgreSQL's grammar lacks: ATTACH, DETACH, and some clauses of tables and of SET.

They are read from the tokens and overwritten with blanks, so that the rest keeps its positions.
"""

from dataclasses import dataclass, field

from mppsim.plan.remote import Source
from mppsim.plan.tables import Policy
from mppsim.sql.classic_partitions import ListedLevel, read_levels
from mppsim.sql.skipped import skipped
from mppsim.sql.token_reader import FIRST_KEYWORD, TokenReader
from mppsim.sql.tokens import SEMICOLON, Token

_TABLE_ADJECTIVES = ("global", "local", "temp", "temporary", "unlogged")


@dataclass
class Clauses:
    policy: Policy | None = None
    key: list[tuple[str, int]] = field(default_factory=list)  # names, and where they stand
    redistributes: bool = False  # ALTER TABLE ... SET WITH or SET DISTRIBUTED
    keyword_value: str | None = None  # SET name = keyword
    attaches: Source | None = None
    detaches: str | None = None
    partitions: list[ListedLevel] = field(default_factory=list)
    storage: slice | None = None  # where WITH (options) stands; it is left for the grammar
    ignored: list[str] = field(default_factory=list)  # clauses that have no effect here


def lift_clauses(source: bytes, statement: list[Token], remainder: bytearray) -> Clauses:
    """Read one statement's clauses, and blank them in `remainder`, a copy of `source`."""
    reader = _Reader(source, statement, remainder)
    if skipped(source, statement):
        reader.reach_end()
        reader.blank_statement()
    elif reader.accept("alter", "table"):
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


class _Reader(TokenReader):
    def __init__(self, source: bytes, tokens: list[Token], remainder: bytearray) -> None:
        super().__init__(source, tokens)
        self.remainder = remainder
        self.clauses = Clauses()

    def blank_from(self, first: int, replacement: bytes = b"") -> None:
        start, end = self.tokens[first].start, self.tokens[self.at - 1].end
        self.remainder[start:end] = replacement.ljust(end - start)

    def reach_end(self) -> None:
        self.at = len(self.tokens) - (self.tokens[-1].kind == SEMICOLON)

    def reach_create_table(self) -> bool:
        if not (self.sees("create") or self.sees("explain")) or "create" not in self.words:
            return False
        self.at = self.words.index("create") + 1
        while any(self.accept(word) for word in _TABLE_ADJECTIVES):
            pass
        return self.accept("table") or self.accept("materialized", "view")

    def create_table(self) -> None:
        depth = 0
        while self.at < len(self.tokens):
            first = self.at
            if self.table_clause() if depth == 0 else depth == 1 and self.encoding():
                self.blank_from(first)
            elif self.accept("orientation", "=", "row"):  # not a value that the grammar takes
                self.blank_from(self.at - 1, b"x")
            else:
                if depth == 0 and self.sees("with", "("):
                    self.note_storage()
                depth += self.sees("(") - self.sees(")")
                self.at += 1

    def note_storage(self) -> None:
        first = self.at
        self.at += 1
        self.parenthesized()
        self.clauses.storage = slice(self.tokens[first].start, self.tokens[self.at - 1].end)
        self.at = first

    def table_clause(self) -> bool:
        if self.clauses.partitions or not self.sees("partition", "by"):
            return self.distribution()
        self.clauses.partitions = read_levels(self)
        return True

    def alter_table(self) -> None:
        while self.at < len(self.tokens) and not self.accept("set"):
            self.at += 1
        first = self.at
        if self.accept("with"):
            self.parenthesized()
        self.distribution()
        if self.at > first:
            self.expect_end()
            self.clauses.redistributes = True
            self.blank_from(first, b"LOGGED")  # any action that the grammar knows will do

    def keyword_value(self) -> None:
        """Some of our settings take reserved words, as in `SET anser.transfer = both`."""
        self.reach_end()
        value = self.words[self.at - 1]
        is_keyword = self.tokens[self.at - 1].kind >= FIRST_KEYWORD and value != "default"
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
        self.expect_end()
        size = self.tokens[self.at - 1].end - self.tokens[0].start
        self.blank_from(0, b"SHOW".ljust(size - 1) + b"x")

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
        if not (self.sees(",") or self.sees(")")):  # an operator class
            self.name()
            if self.accept("."):
                self.name()

    def encoding(self) -> bool:
        """ENCODING (a = b) after a column, or as an element of its own with its comma."""
        first = self.at
        if self.sees("encoding", "(") and self.sees("=", ahead=3):
            self.at += 1
            self.parenthesized()
        elif not (self.accept(",") and self.column_encoding()):
            self.at = first
            return False
        self.clauses.ignored.append("ENCODING")
        return True
