"""What the inputs say, in the terms of pg_class and pg_stats."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mppsim.columns.combine import to_scalars
from mppsim.columns.types import TEXT
from mppsim.errors import SqlError
from mppsim.files.blocks import Place
from mppsim.values import array_text
from mppsim.values.text import literal

SYSTEM_SCHEMAS = ("information_schema", "gp_toolkit")  # besides those that begin with pg_
MOST_ROWS = 1e15
_SHARES_ROUNDING = 0.01
_DISTRIBUTED = re.compile(r"\bDISTRIBUTED\s+(BY|RANDOMLY|REPLICATED)\b", re.IGNORECASE)


class TableName(NamedTuple):
    schema: str | None  # None if the input does not say
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class Statement(NamedTuple):
    text: str
    place: Place

    def blame(self, error: SqlError) -> SqlError:
        """The error with its line, and without any string that it quotes."""
        message = error.message.partition(" at or near \"'")[0].partition(" at or near \"E'")[0]
        above = self.text[: (error.position or 1) - 1].count("\n")
        plain = SqlError(error.state, message, hint=error.hint)
        return self.place.below(above).blame(plain) if self.place.path else plain


class ColumnRow(NamedTuple):
    """A row of pg_stats, with values as text."""

    place: Place
    table: TableName
    column: str | int  # a name, or a number from 1
    inherited: bool  # whether it covers the table's partitions
    null_share: float
    width: int
    distinct: float
    common: Mapping[str, float]
    histogram: list[str]
    correlation: float


@dataclass
class Dump:
    definitions: list[Statement] = field(default_factory=list)
    row_counts: dict[TableName, float] = field(default_factory=dict)
    columns: list[ColumnRow] = field(default_factory=list)
    # Of the partitions that the definitions leave out:
    parents: dict[TableName, TableName] = field(default_factory=dict)
    # The queries of each file, and whether the user named it as one of queries.
    scripts: list[tuple[list[Statement], bool]] = field(default_factory=list)
    segments: int | None = None

    @cached_property
    def is_distributed(self) -> bool:
        """Whether the definitions say how rows are spread over segments."""
        return any(_DISTRIBUTED.search(statement.text) for statement in self.definitions)

    def add_row_count(self, place: Place, table: TableName, fields: Mapping[str, str]) -> None:
        rows = _number(place, "reltuples", fields["reltuples"], -1, MOST_ROWS)
        if rows >= 0:  # -1 is a table that was never analyzed
            self.row_counts[table] = rows

    def add_column(
        self, place: Place, table: TableName, column: str | int, fields: Mapping[str, str]
    ) -> None:
        """`fields` are named as in pg_stats. One that is missing or empty is NULL."""

        def number(name: str, low: float, high: float) -> float:
            return _number(place, name, fields.get(name) or "0", low, high)

        def array(name: str) -> list[str]:
            return _array(place, name, fields[name]) if fields.get(name) else []

        values = array("most_common_vals")
        listed = fields.get("most_common_freqs", "").strip("{}")
        shares = [
            _number(place, "most_common_freqs", text, 0, 1) for text in listed.split(",") if listed
        ]
        if len(values) != len(shares):
            raise place.malformed(f"there are {len(values)} common values but {len(shares)} shares")
        if sum(shares) > 1 + _SHARES_ROUNDING:
            raise place.malformed("the shares of the common values add up to more than 1")
        row = ColumnRow(
            place,
            table,
            column,
            fields.get("inherited", "").lower() in ("t", "true", "1"),
            number("null_frac", 0, 1),
            round(number("avg_width", 0, 2**30)),
            max(number("n_distinct", -1 - _SHARES_ROUNDING, MOST_ROWS), -1),
            dict(zip(values, shares, strict=True)),
            array("histogram_bounds"),
            number("correlation", -1 - _SHARES_ROUNDING, 1 + _SHARES_ROUNDING),
        )
        self.columns.append(row)


def _number(place: Place, name: str, text: str, low: float, high: float) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        hint = "Write it as the server does, with a decimal point and no thousands separator."
        raise place.malformed(f"{name} must be a number from {round(low)} to {high:.1g}", hint)
    return number


def _array(place: Place, name: str, text: str) -> list[str]:
    try:
        items = to_scalars(array_text.split(array_text.tidy(literal(text))).values, TEXT)
    except SqlError:
        raise place.malformed(f"{name} is not an array such as {{1,2}}") from None
    return [str(item) for item in items if item is not None]
