"""What describes a kind of source. A template is SQL whose columns a and b stand for arguments."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import sqlglot
from sqlglot import exp

from mppsim.columns.types import Kind, NamedType, SqlType
from mppsim.plan.remote import Reading, Source

BATCH_BYTES = 2**20
# Drivers that count only rows are asked for so few at a time if a row could be of any size.
_ROWS_OF_ANY_SIZE = 256
_TEXT_OID = 25

# These mean the same everywhere, on the types that a dialect lists.
STANDARD_FUNCTIONS = {
    **{operator: f"a {operator} b" for operator in ("=", "<>", "<", "<=", ">", ">=")},
    **{f"{operator} numeric": f"a {operator} b" for operator in "+-"},
    "not": "NOT a",
    "is_null": "a IS NULL",
    "% integer": "a % b",
}
STANDARD_AGGREGATES = {"count": "COUNT", "sum": "SUM", "min": "MIN", "max": "MAX"} | {
    name: name.upper() for name in ("row_number", "rank", "dense_rank")
}
# These are in every source but SQL Server.
COMMON_FUNCTIONS = STANDARD_FUNCTIONS | {
    "~~": "a LIKE b",
    "!~~": "NOT (a LIKE b)",
    "* numeric": "a * b",
}


class StaysLocal(Exception):
    """The source is not known to compute this as we do. The message says what."""


class Connection(Protocol):
    """All its queries read one snapshot, if the source has snapshots."""

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Of about `BATCH_BYTES`."""

    def cancel(self) -> None:
        """Called from another thread than `batches`."""

    def close(self) -> None: ...


class CatalogColumn(NamedTuple):
    """A row of `Dialect.columns_query`."""

    name: str
    type: str
    length: int | None  # characters, or the precision of a decimal
    scale: int | None
    detail: str  # whatever else the dialect must know to read it
    table_rows: float  # estimated; not positive if unknown
    table_pages: int  # 0 unless segments may each read a range of them
    labels: list[str] | None = None  # of an enum, in order

    @classmethod
    def of(cls, row: Sequence[Any]) -> "CatalogColumn":
        """MySQL 8 sends whole numbers as decimals."""
        values: list[Any] = [int(value) if isinstance(value, Decimal) else value for value in row]
        return cls(*values)

    @property
    def digest(self) -> str:
        definition = self._replace(table_rows=0, table_pages=0)
        return hashlib.blake2b(repr(definition).encode(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Dialect:
    title: str
    sqlglot_name: str
    connect: Callable[[Source], Connection]
    columns_query: str  # of the table b in the schema a, which is NULL for the default one
    default_schema: str  # an expression for its name
    reading: Callable[[CatalogColumn], Reading]
    # The types that it compares as we do, each with the template that casts to it.
    types: Mapping[Kind, str]
    # Templates, by the name in `plan.functions`; an arithmetic one also by its family of types.
    functions: Mapping[str, str]
    aggregates: Mapping[str, str]  # with the window functions
    decimal_digits: int | None  # None if its decimals are unbounded and keep their own scales
    # Raises ValueError for a connection string that is bad, or whose password errors would quote.
    check_address: Callable[[str], object] = str
    address_hint: str = ""
    text_order: str = "a"  # makes text sort by its UTF-8 bytes
    sent_numeric: str = "a"
    sent_text: str = "a"  # of text that is comparable
    has_booleans: bool = True  # whether a condition is a value
    has_full_join: bool = True
    hashes_null_safe_keys: bool = True
    places_nulls: bool = True  # has NULLS FIRST and LAST; otherwise NULL is the lowest value
    reports_overflow: bool = False  # of integers and floats, wherever we do

    def fill(self, template: str, *args: exp.Expr) -> exp.Expr:
        by_name = dict(zip("ab", args, strict=False))

        def place(part: exp.Expr) -> exp.Expr:
            is_slot = isinstance(part, exp.Column) and not part.table and part.name in by_name
            return by_name[part.name].copy() if is_slot else part

        return _parsed(template, self.sqlglot_name).transform(place)

    def text(self, sql: exp.Expr) -> str:
        return sql.sql(self.sqlglot_name, unsupported_level=sqlglot.ErrorLevel.RAISE)


@cache
def _parsed(template: str, dialect: str) -> exp.Expr:
    return sqlglot.parse_one(template, read=dialect)


def decimal_type(column: CatalogColumn) -> SqlType:
    return SqlType(Kind.NUMERIC, column.length, column.scale)


def enum_type(name: str, labels: Sequence[str]) -> SqlType:
    """It is in no catalog of ours, so there it shows as text."""
    return SqlType(Kind.ENUM, named=NamedType(name, _TEXT_OID, tuple(labels)))


def rows_per_fetch(columns: int, has_text: bool) -> int:
    return _ROWS_OF_ANY_SIZE if has_text else max(1, BATCH_BYTES // (8 * columns))


def gathered(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, joined or cut into batches of about `BATCH_BYTES`."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += piece.get_total_buffer_size()
        if size >= BATCH_BYTES:
            whole = piece if len(held) == 1 else pa.concat_batches(held)
            rows = math.ceil(whole.num_rows / (size // BATCH_BYTES)) or 1
            yield from (whole[at : at + rows] for at in range(0, whole.num_rows, rows))
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)
