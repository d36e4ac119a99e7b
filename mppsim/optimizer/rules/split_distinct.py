"""Compute DISTINCT aggregates by grouping twice: by the keys and the argument, then by the keys."""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, BOOLEAN
from mppsim.optimizer.aggregates import IGNORE_REPEATS, Split, merge, split
from mppsim.optimizer.rules.common.build import (
    extend,
    map_nodes,
    nulls_for,
    only_if,
    partition,
    passed_through,
)
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.expand_aggregates import expand
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Constant, Expression, columns_in, conjunction, predicate
from mppsim.plan.nodes import AggregateCall, Node
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tree import columns_read, map_inputs, outputs

# The columns whose distinct combinations some calls take in, and those calls.
_Groups = dict[tuple[Column, ...], list[AggregateCall]]
_Values = dict[Column, Expression]


def split_distinct(query: Query, _context: RuleContext) -> Query:
    def visit(node: Node) -> Node:
        if isinstance(node, n.Aggregate) and any(call.distinct for call in node.calls):
            return _split(node, query.ids)
        return node

    return map_nodes(query, visit)


def _split(node: n.Aggregate, ids: ColumnIds) -> Node:
    distinct, plain = partition(
        node.calls, lambda call: call.distinct and call.function not in IGNORE_REPEATS
    )
    plain = [replace(call, distinct=False) for call in plain]
    if not distinct:
        return replace(node, calls=tuple(plain))
    values, groups = _name_arguments(distinct, ids)
    rows = extend(node.input, values)
    halves = split(plain, ids)
    if halves is None:
        rows, calls = _take_first_of_each(rows, node.keys, groups, ids)
        return expand(n.Aggregate(rows, node.keys, (*plain, *calls)), ids)
    if len(groups) > 1:
        rows, halves = _copy_for_each(node, values, groups, halves, ids)
    arguments = [column for group in groups for column in group]
    first = n.Aggregate(rows, tuple(dict.fromkeys((*node.keys, *arguments))), halves.partial)
    calls = [call for group in groups.values() for call in group]
    projection = halves.projection | passed_through(call.column for call in calls)
    second = merge(first, node.keys, Split((), (*halves.final, *calls), projection))
    if isinstance(second, n.Aggregate):
        return expand(second, ids)
    return map_inputs(second, lambda aggregate: expand(aggregate, ids))


def _name_arguments(calls: Sequence[AggregateCall], ids: ColumnIds) -> tuple[_Values, _Groups]:
    """Give each group of calls columns of its own, which are NULL where their FILTER fails.

    Every aggregate skips a row whose first argument is NULL.
    """
    named: dict[tuple[Expression, ...], tuple[Column, ...]] = {}
    values: _Values = {}
    groups: _Groups = {}
    for call in calls:
        first, *others = call.args + tuple(key.column for key in call.order)
        read = tuple(dict.fromkeys([first, *[x for x in others if not isinstance(x, Constant)]]))
        wanted = tuple(only_if(call.filter, value) for value in read)
        if wanted not in named:
            named[wanted] = tuple(ids.column(value.type, _label(value, ids)) for value in read)
            values.update(zip(named[wanted], wanted, strict=True))
        column_of: dict[Expression, Column] = dict(zip(read, named[wanted], strict=True))
        groups.setdefault(named[wanted], []).append(
            AggregateCall(
                call.column,
                call.function,
                tuple(column_of.get(arg, arg) for arg in call.args),
                order=tuple(replace(key, column=column_of[key.column]) for key in call.order),
            )
        )
    return values, groups


def _label(value: Expression, ids: ColumnIds) -> str | None:
    return ids.labels.get(value.id) if isinstance(value, Column) else None


def _copy_for_each(
    node: n.Aggregate, values: _Values, groups: _Groups, halves: Split, ids: ColumnIds
) -> tuple[Node, Split]:
    """A copy of each row for each group, in which the other groups' arguments are NULL."""
    read = columns_read(*halves.partial) | columns_in(*node.keys)
    kept = passed_through(column for column in outputs(node.input) if column.id in read)
    is_first = ids.column(BOOLEAN, "is_first_copy")
    copies = [
        kept
        | nulls_for(values)
        | {column: values[column] for column in group}
        | {is_first: Constant(number == 0, BOOLEAN)}
        for number, group in enumerate(groups)
    ]
    expanded = n.Expand(
        node.input, tuple(copies[0]), tuple(tuple(copy.values()) for copy in copies)
    )
    once = [replace(call, filter=conjunction([is_first, call.filter])) for call in halves.partial]
    return expanded, halves._replace(partial=tuple(once))


def _take_first_of_each(
    rows: Node, keys: Sequence[Column], groups: _Groups, ids: ColumnIds
) -> tuple[Node, list[AggregateCall]]:
    """For when another call needs every row: number the repeats, and filter all but the first."""
    calls = []
    for group, members in groups.items():
        number = ids.column(BIGINT, "row_number")
        rows = n.Window(rows, (*keys, *group), (), (n.WindowCall(number, "row_number", ()),))
        is_first = predicate("=", number, Constant(1, BIGINT))
        calls += [replace(call, filter=is_first) for call in members]
    return rows, calls
