"""What segments must know of a table's constraints and partitions."""

from msgspec import Struct

from mppsim.columns.types import Scalar
from mppsim.errors import SqlState
from mppsim.plan.expressions import Expression


class RowCheck(Struct, frozen=True):
    """The ids of the columns in these expressions are their positions in the table."""

    violated: Expression
    state: SqlState
    message: str
    leaves: tuple[int, ...] | None = None  # the partitions that it holds for; None is all


class RowRules(Struct, frozen=True):
    checks: tuple[RowCheck, ...] = ()
    route: Expression | None = None  # the oid of a row's partition, or 0 if there is none


class PartitionLevel(Struct, frozen=True, array_like=True):
    """The partitions of a table that is divided by a list of one column's values, or their hash."""

    position: int
    modulus: int | None  # None for lists
    values: tuple[Scalar, ...]  # every listed value, or every remainder that has a partition
    leaves: tuple[tuple[int, ...], ...]  # for each of `values`, the partitions that may hold it
