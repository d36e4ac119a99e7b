"""The named sets of columns that FROM offers to expressions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT, INTEGER
from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.nodes import Scan
from mppsim.plan.query import ColumnIds
from mppsim.plan.row_rules import PartitionLevel
from mppsim.plan.tables import ROW_ID, SEGMENT_ID, Table
from mppsim.sql.syntax import strings

SEGMENT_ID_NAME = "gp_segment_id"
_SYSTEM_COLUMNS = {SEGMENT_ID: (SEGMENT_ID_NAME, INTEGER), ROW_ID: ("ctid", BIGINT)}


@dataclass(slots=True)
class Source:
    name: str | None
    names: Sequence[str]
    read: Callable[[int], Expression]  # by position
    schema: str | None = None  # of a table without an alias
    is_table: bool = False
    qualified_only: bool = False  # a join with USING offers its columns in its place
    _positions: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        self._positions = dict(zip(self.names, range(len(self.names)), strict=True))

    def positions(self, name: str) -> Sequence[int]:
        position = self._positions.get(name)
        if position is None:
            return (SEGMENT_ID,) if name == SEGMENT_ID_NAME and self.is_table else ()
        if len(self._positions) == len(self.names):
            return (position,)
        return [position for position, own in enumerate(self.names) if own == name]


class TableScan:
    """A scan that gets each column when something first reads it."""

    def __init__(self, table: Table, alias: str, ids: ColumnIds) -> None:
        self.table, self.alias, self.ids = table, alias, ids
        self.columns: dict[int, Column] = {}
        self.partitions: tuple[PartitionLevel, ...] = ()

    def read(self, position: int) -> Column:
        column = self.columns.get(position)
        if column is None:
            if position < 0:
                name, type = _SYSTEM_COLUMNS[position]
            else:
                name, type = self.table.columns[position].name, self.table.columns[position].type
            column = self.columns[position] = self.ids.column(type, f"{self.alias}.{name}")
        return column

    def node(self) -> Scan:
        columns, positions = tuple(self.columns.values()), tuple(self.columns)
        return Scan(
            self.table.oid,
            self.table.name,
            self.alias,
            columns,
            positions,
            partitions=self.partitions,
        )


def renamed(names: Sequence[str], aliases: Sequence[pg.Node], owner: str) -> tuple[str, ...]:
    """`names`, with the first ones replaced by a list of column aliases."""
    if len(aliases) > len(names):
        raise SqlError(
            SqlState.INVALID_COLUMN_REFERENCE,
            f"{owner} has {len(names)} columns available but {len(aliases)} columns specified",
        )
    return (*strings(aliases), *names[len(aliases) :])


def check_distinct_names(old: Sequence[Source], new: Sequence[Source]) -> None:
    for one in new:
        for other in old:
            in_two_schemas = one.schema and other.schema and one.schema != other.schema
            if one.name is not None and one.name == other.name and not in_two_schemas:
                message = f'table name "{one.name}" specified more than once'
                raise SqlError(SqlState.DUPLICATE_ALIAS, message)
