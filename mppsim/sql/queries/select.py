"""One SELECT: its clauses are bound, and then their nodes are stacked."""

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import TEXT, Kind
from mppsim.plan.expressions import Constant, Expression
from mppsim.plan.tree import map_expressions
from mppsim.sql.building import attach, keep, project
from mppsim.sql.context import Rows
from mppsim.sql.expressions.windows import define_windows
from mppsim.sql.queries.conditions import bind_conjuncts, filter_by
from mppsim.sql.queries.from_clause import bind_from
from mppsim.sql.queries.grouping import Grouping, bind_group_by
from mppsim.sql.queries.joins import Item
from mppsim.sql.queries.ordering import Arrangement
from mppsim.sql.queries.targets import Target, list_targets, targets_of
from mppsim.sql.queries.windowing import Windows
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.sources import Source
from mppsim.sql.syntax import NOWHERE

WHERE = Clause("WHERE")
_HAVING = Clause("HAVING", aggregates=True)
_SELECT = Clause("SELECT", aggregates=True, windows=True, series=True)


def bind_select(node: pg.SelectStmt, level: Level, leave_untyped: bool) -> Rows:
    item = bind_from(node.from_clause, level)
    scope = Scope(level, item.sources, _SELECT)
    return _select(node, item, list_targets(node.target_list, scope), scope, leave_untyped)


def order_and_limit(rows: Rows, node: pg.SelectStmt, level: Level) -> Rows:
    """Apply the clauses that may follow VALUES or a set operation."""
    source = Source(None, rows.names, rows.columns.__getitem__)
    item, scope = Item([source], lambda: rows.node), Scope(level, [source], _SELECT)
    return _select(node, item, targets_of(source, NOWHERE), scope, leave_untyped=False)


def _select(
    node: pg.SelectStmt, item: Item, targets: list[Target], scope: Scope, leave_untyped: bool
) -> Rows:
    level, sources = scope.level, item.sources
    where = bind_conjuncts(node.where_clause, Scope(level, sources, WHERE), "WHERE")
    if node.group_clause:
        bind_group_by(node, targets, sources, level)
    define_windows(node.window_clause, level)
    names = tuple(target.name for target in targets)
    values = [target.key or target.bind(scope) for target in targets]
    untyped = _set_untyped_aside(values) if leave_untyped else {}
    values = [level.context.typed(value) for value in values]
    having = bind_conjuncts(node.having_clause, Scope(level, sources, _HAVING), "HAVING")
    arrangement = Arrangement(node, names, values, scope)

    grouping = Grouping(level) if level.groups or level.aggregates or having else None
    lift = grouping.lift if grouping else _unchanged
    values = [lift(value) for value in values]
    for position, target in enumerate(targets):
        if grouping and target.key is not None:  # a constant is a key only if it is named as one
            values[position] = grouping.keys[target.key]
    having = [conjunct.mapped(lift) for conjunct in having]
    windows, steps = Windows(level, lift), [map_expressions(step, lift) for step in scope.steps]

    plan = filter_by(item.build(), where)
    if grouping:
        plan = filter_by(grouping.aggregate(plan), having)
    result = project(attach(windows.add_to(plan), steps), values, level.context.ids, level.foreign)
    columns = result.columns[: len(names)]
    plan = keep(arrangement.apply(result, result.columns), columns)
    return Rows(plan, columns, names, {columns[at].id: value for at, value in untyped.items()})


def _unchanged(value: Expression) -> Expression:
    return value


def _set_untyped_aside(values: list[Expression]) -> dict[int, Expression]:
    """Put NULLs in place of untyped literals and $n, until INSERT or UNION gives them a type."""
    untyped = {at: value for at, value in enumerate(values) if value.type.kind is Kind.UNKNOWN}
    for position in untyped:
        values[position] = Constant(None, TEXT)
    return untyped
