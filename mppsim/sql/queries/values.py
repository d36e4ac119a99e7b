"""VALUES."""

from collections.abc import Callable, Sequence
from itertools import groupby, repeat

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import SqlType
from mppsim.errors import SqlState
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.sql.building import ONE_ROW, Step, attach
from mppsim.sql.context import Rows
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.syntax import error_at, location_of

_VALUES = Clause("VALUES")

BindCell = Callable[[pg.Node, int, Scope], Expression]


class ValueRows:
    """The bound rows of VALUES. `bind_cell` is given each cell with its position in the row."""

    def __init__(self, node: pg.SelectStmt, level: Level, bind_cell: BindCell) -> None:
        self.level = level
        self.rows: list[tuple[Expression, ...]] = []
        self.steps: dict[int, list[Step]] = {}  # by row, for those that read some column
        scope, width = Scope(level, [], _VALUES), len(node.values_lists[0].list.items)
        outer_reads = level.outer_read_count()
        for row in node.values_lists:
            cells = row.list.items
            if len(cells) != width:
                message = "VALUES lists must all be the same length"
                raise error_at(location_of(cells[0]), SqlState.SYNTAX_ERROR, message)
            self.rows.append(tuple(map(bind_cell, cells, range(width), repeat(scope))))
            if scope.steps or (level.outer and level.outer_read_count() > outer_reads):
                self.steps[len(self.rows) - 1], scope.steps = scope.steps, []

    def build(self, types: Sequence[SqlType]) -> n.Values | n.Append:
        """The rows, which have `types`. Those that read columns are each a query of its own."""
        context, rows = self.level.context, self.rows
        columns = tuple(map(context.ids.column, types))
        if not self.steps:
            return n.Values(columns, tuple(rows))
        parts: list[n.Values | n.Project] = []
        # A run of plain rows has no key; each other row has its number.
        for key, run in groupby(range(len(rows)), lambda at: at if at in self.steps else None):
            own = tuple(map(context.ids.column, types))
            if key is None:
                parts.append(n.Values(own, tuple(rows[at] for at in run)))
            else:
                parts.append(n.Project(attach(ONE_ROW, self.steps[key]), own, rows[key]))
        return n.Append(tuple(parts), columns, tuple(part.columns for part in parts))


def bind_values(node: pg.SelectStmt, level: Level) -> Rows:
    values = ValueRows(node, level, lambda cell, _, scope: scope.bind(cell))
    unified = [level.context.unify(cells, "VALUES") for cells in zip(*values.rows, strict=True)]
    values.rows = list(zip(*[cells for cells, _ in unified], strict=True))
    names = tuple(f"column{at + 1}" for at in range(len(unified)))
    return Rows.of(values.build([type for _, type in unified]), names)
