"""What the binder and the optimizer know about tables and views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.types import Scalar, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.exchange.port import ClusterShape

# Positions of the system columns that a scan can read.
SEGMENT_ID = -1  # integer: gp_segment_id
ROW_ID = -2  # bigint: names a row within its segment, for UPDATE and DELETE


class Policy(StrEnum):
    HASH = "hash"
    RANDOM = "random"
    REPLICATED = "replicated"
    COORDINATOR = "coordinator"  # system tables


class Distribution(msgspec.Struct, frozen=True):
    policy: Policy
    columns: tuple[int, ...] = ()  # positions, for HASH


class TableColumn(msgspec.Struct, frozen=True):
    name: str
    type: SqlType
    not_null: bool = False
    default: str | None = None  # SQL text
    target_distinct: int | None = None  # its distinct values on the cluster of a prediction


class UniqueKey(msgspec.Struct, frozen=True):
    name: str
    columns: tuple[int, ...]
    primary: bool = False


class Table(msgspec.Struct, frozen=True, tag=True):
    oid: int
    schema: str
    name: str
    columns: tuple[TableColumn, ...]
    distribution: Distribution
    unique_keys: tuple[UniqueKey, ...] = ()
    target_rows: int | None = None  # its size on the cluster that a prediction is for
    stand_in: bool = False  # its rows are made up from statistics

    def null_violation(self, column: TableColumn) -> SqlError:
        return SqlError(
            SqlState.NOT_NULL_VIOLATION,
            f'null value in column "{column.name}" of relation "{self.name}" '
            "violates not-null constraint",
        )


class Reference(NamedTuple):
    """A place where a view's text names a relation."""

    location: int  # in bytes
    oid: int
    width: int  # how many columns it had when the view was made
    has_alias: bool


class View(msgspec.Struct, frozen=True, tag=True):
    oid: int
    schema: str
    name: str
    columns: tuple[TableColumn, ...]
    sql: str
    search_path: tuple[str, ...]  # as it stood when the view was made
    depends_on: tuple[int, ...]
    references: tuple[Reference, ...] | None = None  # None until `upgrade_definitions` adds them


Relation = Table | View


class FileEntry(msgspec.Struct, frozen=True, array_like=True):
    """One file of a table on one segment."""

    name: str
    rows: int
    checksum: int


# A connection's temporary relations are in a schema that it sees under this name.
TEMPORARY_SCHEMA = "pg_temp"


@dataclass(frozen=True)
class ColumnStatistics:
    null_share: float
    distinct: float  # without NULL
    low: float | None  # of numbers and times, in their own units
    high: float | None
    width: float  # bytes a value takes on a link
    # The smallest hashes of the distinct values, sorted. Below the lower of two columns' last
    # entries, their sketches are the same random sample of values, which shows how they overlap.
    sketch: np.ndarray
    stretch: float = 1.0  # how many times wider its range is on the target of a prediction


class TableStatistics(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def sample(self) -> Batch:
        """Rows drawn evenly from the table, or all of a small one; column ids are positions."""

    def column(self, position: int) -> ColumnStatistics: ...


class AttachedTables(Protocol):
    def table(self, schema: str, name: str) -> Table | None:
        """An empty `schema` is the default one."""


class Catalog(Protocol):
    """The database as one statement sees it."""

    @property
    def segments(self) -> int: ...

    @property
    def cluster(self) -> ClusterShape: ...

    @property
    def session_id(self) -> int: ...

    def answers(self, function: str, search_path: Sequence[str]) -> Mapping[Any, Scalar]:
        """All that a function such as pg_get_viewdef returns, by its argument."""

    def has_schema(self, schema: str) -> bool: ...

    def relation(self, schema: str, name: str) -> Relation | None: ...

    @property
    def attached(self) -> Mapping[str, AttachedTables]: ...

    def table(self, oid: int) -> Table: ...

    def statistics(self, oid: int) -> TableStatistics: ...
