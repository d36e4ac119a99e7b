"""What is known about tables whose rows we do not have: the generator's input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mppsim.columns.types import SqlType

# Values are as in `columns.types.Scalar`: a date is a count of days, a numeric its decimal text.
Value = Any

# PostgreSQL's guess for a column without statistics.
_UNKNOWN_DISTINCT = 200


class Pattern(NamedTuple):
    like: str
    ignores_case: bool = False


@dataclass
class ColumnProfile:
    name: str
    type: SqlType
    # As in pg_stats:
    distinct: float = 0.0  # a count; below 0, minus a share of the rows; 0 if unknown
    null_share: float = 0.0
    width: int = 0  # average bytes, with the length header; 0 if unknown
    common: Mapping[Value, float] = field(default_factory=dict)  # shares of all rows
    histogram: Sequence[Value] = ()  # equal-depth bounds of the other values
    correlation: float = 0.0  # of the values' order with the rows', from -1 to 1
    # What queries compare the column with:
    constants: set[Value] = field(default_factory=set)  # by = or IN
    limits: set[Value] = field(default_factory=set)  # by < and the like
    patterns: set[Pattern] = field(default_factory=set)
    # What statistics do not tell, for made-up databases:
    skew: float = 0.0  # Zipf's exponent. Joined columns have the same popular keys.
    follows: str | None = None  # an earlier column, whose order `correlation` then refers to

    def known_values(self) -> set[Value]:
        return {*self.common, *self.histogram, *self.constants, *self.limits}


@dataclass
class TableProfile:
    name: str
    rows: int
    columns: Sequence[ColumnProfile]
    unique_keys: Sequence[tuple[str, ...]] = ()

    def column(self, name: str) -> ColumnProfile:
        return next(column for column in self.columns if column.name == name)

    def is_unique(self, name: str) -> bool:
        """By a constraint, or by the statistics."""
        column = self.column(name)
        has_no_repeats = column.distinct < 0 and column.null_share - column.distinct > 0.999
        return (name,) in self.unique_keys or has_no_repeats

    def distinct(self, name: str) -> float:
        """The column's number of distinct values."""
        column = self.column(name)
        present = self.rows * (1 - column.null_share)
        if self.is_unique(name):
            return present
        stated = column.distinct if column.distinct >= 0 else -column.distinct * self.rows
        count = max(stated or _UNKNOWN_DISTINCT, len(column.common))
        # ANALYZE underestimates a clustered column, often so far that a key could not be unique.
        for key in self.unique_keys:
            if name == max(key, key=self._stated_distinct):
                needed = present
                for other in set(key) - {name}:
                    shares = self.column(other).common.values()
                    needed *= max(shares, default=1 / self._stated_distinct(other))
                count = max(count, needed)
        return min(count, present)

    def _stated_distinct(self, name: str) -> float:
        distinct = self.column(name).distinct
        return max(-distinct * self.rows, distinct, 1) if distinct else _UNKNOWN_DISTINCT


class Join(NamedTuple):
    """Columns of two tables that are compared for equality, in pairs."""

    table: str
    columns: tuple[str, ...]
    other_table: str
    other_columns: tuple[str, ...]

    def reversed(self) -> "Join":
        return Join(self.other_table, self.other_columns, self.table, self.columns)
