"""GROUP BY, and the rule that what follows it reads only keys and aggregates."""

from collections.abc import Sequence
from itertools import combinations, product
from math import prod

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import INTEGER
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Column, Constant, Expression, columns_in, walk
from mppsim.plan.nodes import Node
from mppsim.sql.building import attach, check_groupable
from mppsim.sql.expressions.subqueries import GROUP_BY
from mppsim.sql.queries.targets import Target, numbered_target
from mppsim.sql.scope import Groups, Level, Read, Scope
from mppsim.sql.sources import Source
from mppsim.sql.syntax import bare_name, error_at, location_of

_MAX_SETS = 4096
_MAX_CUBE = 12

KeySet = tuple[Expression, ...]


def bind_group_by(
    node: pg.SelectStmt, targets: list[Target], sources: Sequence[Source], level: Level
) -> None:
    groups = level.groups = Groups()
    scope, ids = Scope(level, sources, GROUP_BY), level.context.ids
    choices = [_sets(item, targets, scope) for item in node.group_clause]
    if prod(map(len, choices)) > _MAX_SETS:
        message = f"too many grouping sets present (maximum {_MAX_SETS})"
        raise SqlError(SqlState.STATEMENT_TOO_COMPLEX, message)
    level.before_grouping += scope.steps
    keys = list(dict.fromkeys(key for sets in choices for keys in sets for key in keys))
    check_groupable(keys)
    positions = {key: position for position, key in enumerate(keys)}
    sets = [
        tuple(sorted({positions[key] for part in chosen for key in part}))
        for chosen in product(*choices)
    ]
    if node.group_distinct:
        sets = list(dict.fromkeys(sets))
    groups.keys = {key: level.grouping_inputs.column(key) for key in keys}
    if len(sets) > 1:
        groups.sets, groups.set_number = sets, ids.column(INTEGER, "grouping set")
        groups.keys = {key: ids.like(column) for key, column in groups.keys.items()}


def _sets(node: pg.Node, targets: list[Target], scope: Scope) -> list[KeySet]:
    """The grouping sets that one item of GROUP BY stands for."""
    if not node.HasField("grouping_set"):
        return [_keys(node, targets, scope)]
    kind, content = node.grouping_set.kind, node.grouping_set.content
    if kind == pg.GROUPING_SET_SETS:
        return [keys for item in content for keys in _sets(item, targets, scope)]
    parts = [_keys(item, targets, scope) for item in content]
    sizes = range(len(parts), -1, -1)
    if kind != pg.GROUPING_SET_CUBE:  # ROLLUP; () is the ROLLUP of nothing
        return [sum(parts[:size], ()) for size in sizes]
    if len(parts) > _MAX_CUBE:
        message = f"CUBE is limited to {_MAX_CUBE} elements"
        raise error_at(location_of(node), SqlState.TOO_MANY_COLUMNS, message)
    return [sum(chosen, ()) for size in sizes for chosen in combinations(parts, size)]


def _keys(node: pg.Node, targets: list[Target], scope: Scope) -> KeySet:
    if node.row_expr.row_format == pg.COERCE_IMPLICIT_CAST:  # (a, b) without the word ROW
        return tuple(key for arg in node.row_expr.args for key in _keys(arg, targets, scope))
    name, position = bare_name(node), numbered_target(node, len(targets), "GROUP BY")
    meant = [] if position is None else [targets[position]]
    if name is not None and not scope.candidates(name):  # an input column comes first
        meant = [target for target in targets if target.name == name]
    for target in meant:
        target.key = target.key or scope.context.typed(target.bind(scope))
    keys = {target.key for target in meant if target.key is not None}
    if len(keys) > 1:
        message = f'GROUP BY "{name}" is ambiguous'
        raise error_at(location_of(node), SqlState.AMBIGUOUS_COLUMN, message)
    return tuple(keys) or (scope.bind_typed(node),)


class Grouping:
    """Rewrites the expressions of a grouped level, all of them bound, to read the groups."""

    def __init__(self, level: Level) -> None:
        self.level = level
        self.groups = level.groups or Groups()
        self.keys = self.groups.keys
        self.inputs: dict[int, Read] = {}
        for scope in level.after_grouping:
            for read in scope.reads:
                for column_id in columns_in(read.value):
                    self.inputs.setdefault(column_id, read)
            for read in scope.subquery_reads:
                self._check_subquery_read(read)

    def lift(self, value: Expression) -> Expression:
        if type(value) is Constant:
            return value
        if value in self.keys:
            return self.keys[value]
        if type(value) is Call:
            return Call(value.function, tuple([self.lift(arg) for arg in value.args]), value.type)
        if type(value) is Column and value.id in self.inputs and not self._adopt(value):
            read = self.inputs[value.id]
            raise error_at(
                read.location,
                SqlState.GROUPING_ERROR,
                f'column "{_shown(read)}" must appear in the GROUP BY clause or be used in an '
                "aggregate function",
            )
        return value

    def _check_subquery_read(self, read: Read) -> None:
        if read.name is None:
            return
        for part in walk(read.value):
            if type(part) is Column and part not in self.keys and not self._adopt(part):
                message = f'subquery uses ungrouped column "{_shown(read)}" from outer query'
                raise error_at(read.location, SqlState.GROUPING_ERROR, message)

    def _adopt(self, column: Column) -> bool:
        """Make a column a key, if the keys include the primary key of its table."""
        if self.groups.sets:
            return False
        for scan in self.level.scans:
            primary = next((key for key in scan.table.unique_keys if key.primary), None)
            if (
                primary is not None
                and column in scan.columns.values()
                and all(scan.columns.get(position) in self.keys for position in primary.columns)
            ):
                self.keys[column] = column
                return True
        return False

    def aggregate(self, node: Node) -> Node:
        level, groups = self.level, self.groups
        keys = tuple(level.grouping_inputs.column(key) for key in self.keys)
        node = level.grouping_inputs.add_to(attach(node, level.before_grouping))
        calls = tuple(replace(call, column=column) for call, column in level.aggregates.items())
        if not groups.sets:
            return n.Aggregate(node, keys, calls)
        results = tuple(self.keys.values())
        return n.GroupingSets(node, keys, results, tuple(groups.sets), groups.set_number, calls)


def _shown(read: Read) -> str:
    return f"{read.source}.{read.name}" if read.source else str(read.name)
