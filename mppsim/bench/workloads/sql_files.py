"""Reading a user's SQL file, and telling its queries from its other statements."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.sql.parse import parse
from mppsim.sql.syntax import first_select
from mppsim.sql.tokens import SEMICOLON, scan, statements


@dataclass(frozen=True)
class Statement:
    text: str
    line: int  # where it starts in its file
    node: pg.Node

    @property
    def is_query(self) -> bool:
        return is_query(self.node)


def is_query(node: pg.Node) -> bool:
    """Whether it changes nothing, so that it may be repeated."""
    is_select = node.HasField("select_stmt")
    return is_select and not first_select(node.select_stmt).HasField("into_clause")


def read_sql(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SqlError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, f'"{path}" is not UTF-8') from None


def read_statements(path: Path) -> list[Statement]:
    """Of a file that is to be timed, and so must have a query."""
    found = split_statements(read_sql(path), path)
    if not any(statement.is_query for statement in found):
        raise invalid_parameter(f'there is no query in "{path}"')
    return found


def split_statements(text: str, path: Path) -> list[Statement]:
    try:
        parsed = parse(text)
    except SqlError as error:
        with blamed_on(path, error.position and text.count("\n", 0, error.position - 1) + 1):
            raise
    source, line, at, found = text.encode(), 1, 0, []
    # The text comes from the tokens, since the parser's has no password in an ATTACH.
    groups = [group for group in statements(scan(text)) if group[0].kind != SEMICOLON]
    for group, statement in zip(groups, parsed, strict=True):
        line, at = line + source.count(b"\n", at, group[0].start), group[0].start
        found.append(Statement(source[at : group[-1].end].decode(), line, statement.node))
    return found


@contextmanager
def blamed_on(path: Path, line: int | None) -> Iterator[None]:
    try:
        yield
    except SqlError as error:
        error.message = f"{path}{f':{line}' if line else ''}: {error.message}"
        raise
