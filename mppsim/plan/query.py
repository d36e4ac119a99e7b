"""A bound statement that reads or changes rows: the binder's output and the optimizer's input."""

from dataclasses import dataclass, field

import msgspec

from mppsim.columns.types import SqlType
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import Node, SetParameters, Share
from mppsim.plan.row_rules import RowRules
from mppsim.plan.tables import Table


@dataclass
class ColumnIds:
    """Hands out a statement's ids, and remembers what to call each column in EXPLAIN."""

    labels: dict[int, str] = field(default_factory=dict)
    last: int = 0

    def number(self) -> int:
        self.last += 1
        return self.last

    def column(self, type: SqlType, label: str | None = None) -> Column:
        column = Column(self.number(), type)
        if label is not None:
            self.labels[column.id] = label
        return column

    def like(self, column: Column) -> Column:
        """A new column with the type and the label of an old one."""
        return self.column(column.type, self.labels.get(column.id))


@dataclass(frozen=True)
class Change:
    """What to do to a table. INSERT adds the query's rows, DELETE removes, UPDATE does both."""

    table: Table
    inserts: bool  # the query's columns begin with the new row
    deletes: bool  # the query's columns end with the old row's SEGMENT_ID and ROW_ID
    rules: RowRules = field(default_factory=RowRules)


class Query(msgspec.Struct, frozen=True):
    root: Node
    columns: tuple[Column, ...]  # of the result, in order; one may appear twice
    ids: ColumnIds
    before: tuple[Share | SetParameters, ...] = ()  # each may read the ones before it
    change: Change | None = None
