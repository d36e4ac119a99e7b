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
from mppsim.plan.objects import Check

# Positions of the system columns that a scan can read.
SEGMENT_ID = -1  # integer: gp_segment_id
ROW_ID = -2  # bigint: names a row within its segment, for UPDATE and DELETE

NO_ORIGIN = (0, 0)  # of a computed column


class Policy(StrEnum):
    HASH = "hash"
    RANDOM = "random"
    REPLICATED = "replicated"
    COORDINATOR = "coordinator"  # system tables


class Distribution(msgspec.Struct, frozen=True):
    policy: Policy
    columns: tuple[int, ...] = ()  # positions, for HASH


class TableColumn(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    type: SqlType
    not_null: bool = False
    default: str | None = None  # SQL text, like every expression that the catalog keeps
    target_distinct: int | None = None  # its distinct values on the cluster of a prediction
    domain: int | None = None  # `type` is then the domain's base type, or an array of that
    sequence: int | None = None  # the one that it owns
    identity: str | None = None  # ALWAYS or BY DEFAULT; `default` draws from `sequence`
    generated: str | None = None
    refusal: str | None = None  # why `generated` cannot be computed, nor the column be read
    comment: str | None = None

    @property
    def type_oids(self) -> tuple[int, ...]:
        """Of its domain, and of its enum or opaque type."""
        return tuple(filter(None, (self.domain, self.type.named.oid if self.type.named else 0)))


class ResultColumn(TableColumn, frozen=True):
    origin: tuple[int, int] = NO_ORIGIN  # the relation's oid, and the column's number there


class UniqueKey(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    columns: tuple[int, ...]
    primary: bool = False
    expressions: tuple[str, ...] = ()  # further parts of the key
    where: str | None = None
    nulls_are_distinct: bool = True
    is_constraint: bool = True  # and not just an index
    comment: str | None = None

    @property
    def rule(self) -> tuple[object, ...]:
        """Equal for two keys that refuse the same rows."""
        return frozenset(self.columns), self.expressions, self.where, self.nulls_are_distinct


class Index(msgspec.Struct, frozen=True):
    """Only its definition is kept."""

    name: str
    method: str
    elements: tuple[str, ...]
    where: str | None = None
    comment: str | None = None


class ForeignKey(msgspec.Struct, frozen=True):
    """Recorded and never enforced, so nothing may rely on it."""

    name: str
    columns: tuple[str, ...]
    table: int
    referenced: tuple[str, ...]
    on_update: str = "a"  # the letters of pg_constraint
    on_delete: str = "a"
    comment: str | None = None


class Trigger(msgspec.Struct, frozen=True):
    """A trigger, rule or exclusion constraint. None can run, so what would fire it is refused."""

    name: str
    kind: str
    events: tuple[str, ...]  # INSERT, UPDATE, DELETE, TRUNCATE
    is_enabled: bool = True
    comment: str | None = None


class Partitioning(msgspec.Struct, frozen=True):
    strategy: str  # RANGE, LIST or HASH
    keys: tuple[str, ...]
    refusal: str | None = None  # why a row's partition cannot be found; bounds are then as written


class Bound(msgspec.Struct, frozen=True, omit_defaults=True):
    """Which rows a partition takes; with nothing set, those that no other does.

    A value is a quoted literal, NULL, MINVALUE or MAXVALUE. A range includes `lower` but not
    `upper`, and an extra MAXVALUE moves either to just after the values before it.
    """

    values: tuple[str, ...] = ()
    lower: tuple[str, ...] = ()
    upper: tuple[str, ...] = ()
    modulus: int = 0
    remainder: int = 0

    @property
    def is_default(self) -> bool:
        return not (self.values or self.lower or self.modulus)

    def __str__(self) -> str:
        if self.values:
            return f"FOR VALUES IN ({', '.join(self.values)})"
        if self.modulus:
            return f"FOR VALUES WITH (modulus {self.modulus}, remainder {self.remainder})"
        ends = ", ".join(self.lower), ", ".join(self.upper)
        return "FOR VALUES FROM ({}) TO ({})".format(*ends) if self.lower else "DEFAULT"


class Table(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    oid: int
    schema: str
    name: str
    columns: tuple[TableColumn, ...]
    distribution: Distribution
    unique_keys: tuple[UniqueKey, ...] = ()
    target_rows: int | None = None  # its size on the cluster that a prediction is for
    stand_in: bool = False  # its rows are made up from statistics
    checks: tuple[Check, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    indexes: tuple[Index, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    partitioning: Partitioning | None = None
    # A partition has its parent's columns and distribution, and its files belong to the root.
    parent: int | None = None
    bound: Bound | None = None
    column_order: tuple[int, ...] = ()  # positions, if it was declared in another order
    inherits: tuple[int, ...] = ()
    query: "View | None" = None  # of a materialized view
    is_populated: bool = True
    comment: str | None = None

    @property
    def kind(self) -> str:
        return "table" if self.query is None else "materialized view"

    @property
    def depends_on(self) -> tuple[int, ...]:
        return self.query.depends_on if self.query else ()

    @property
    def declared_positions(self) -> Sequence[int]:
        return self.column_order or range(len(self.columns))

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
    kind: str = "view"  # another only with a `refusal`, such as "foreign table"
    refusal: str | None = None  # why it cannot be read; it then has no columns
    comment: str | None = None

    def check_is_readable(self) -> None:
        if self.refusal:
            message = f'{self.kind} "{self.name}" cannot be read: {self.refusal}'
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)


Relation = Table | View


class FileEntry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """One file of a table on one segment."""

    name: str
    rows: int
    checksum: int
    partition: int = 0  # the oid of the leaf whose rows these are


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
