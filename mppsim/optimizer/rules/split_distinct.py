"""Compute DISTINCT aggregates by grouping twice: by the keys and the argument, then by the keys."""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, BOOLEAN, INTEGER, SqlType
from mppsim.optimizer.aggregates import IGNORE_REPEATS, Split, merge, split
from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.optimizer.rules.expand_aggregates import expand
from mppsim.plan import nodes as n
from mppsim.plan.build import extend, nulls_for, only_if, partition, passed_through
from mppsim.plan.expressions import (
    TRUE,
    Column,
    Constant,
    Expression,
    columns_in,
    conjunction,
    predicate,
)
from mppsim.plan.nodes import AggregateCall, Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import columns_read, outputs_among, substitute_in

# The columns whose distinct combinations some calls take in, and those calls.
_Groups = dict[tuple[Column, ...], list[AggregateCall]]
_Values = dict[Column, Expression]

# Up to so many groups, a column for each is cheaper than telling their copies apart by a filter.
_MOST_SEPARATE_GROUPS = 4


@for_each(n.Aggregate)
def split_distinct(node: n.Aggregate, context: RuleContext) -> Node:
    if not any(call.distinct for call in node.calls):
        return node
    ids = context.ids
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
    if len(groups) > _MOST_SEPARATE_GROUPS:
        numbered = _NumberedCopies(ids)
        groups = numbered.add_distinct(values, groups)
        if len(halves.partial) > _MOST_SEPARATE_GROUPS:
            halves = numbered.add_plain(halves)
        rows, halves = _copy_for_each(node, numbered.copies, halves, ids)
    elif len(groups) > 1:
        copies = [{column: values[column] for column in group} for group in groups]
        rows, halves = _copy_for_each(node, copies, halves, ids)
    arguments = [column for group in groups for column in group]
    first = n.Aggregate(rows, tuple(dict.fromkeys((*node.keys, *arguments))), halves.partial)
    calls = [call for group in groups.values() for call in group]
    projection = halves.projection | passed_through(call.column for call in calls)
    second = merge(first, node.keys, Split((), (*halves.final, *calls), projection), n.Phase.WHOLE)
    if type(second) is n.Aggregate:
        return expand(second, ids)
    assert isinstance(second, n.Project) and type(second.input) is n.Aggregate
    return replace(second, input=expand(second.input, ids))


def _name_arguments(calls: Sequence[AggregateCall], ids: ColumnIds) -> tuple[_Values, _Groups]:
    """Give each group of calls columns of its own, which are NULL where their FILTER fails.

    Every aggregate skips a row whose first argument is NULL.
    """
    named: dict[tuple[Expression, ...], tuple[Column, ...]] = {}
    values: _Values = {}
    groups: _Groups = {}
    for call in calls:
        first, *others = call.args + tuple(key.column for key in call.order)
        read = tuple(dict.fromkeys([first, *[x for x in others if type(x) is not Constant]]))
        wanted = tuple(only_if(call.filter, value) for value in read)
        if wanted not in named:
            named[wanted] = tuple(
                ids.like(value) if type(value) is Column else ids.column(value.type)
                for value in read
            )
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


class _NumberedCopies:
    """Arguments of one type share a column, and each call picks its copy of the rows by a number.

    With columns of their own, 500 groups would make 500 copies of 500 columns each.
    """

    def __init__(self, ids: ColumnIds) -> None:
        self._ids = ids
        self._number = ids.column(INTEGER, "copy")
        self._columns: dict[tuple[str, SqlType], Column] = {}
        self.copies: list[_Values] = []

    def add_distinct(self, values: _Values, groups: _Groups) -> _Groups:
        """The calls as one group, whose columns are the number and the shared ones."""
        calls = []
        for group, members in groups.items():
            renaming = {c.id: self._column(f"argument{at}", c.type) for at, c in enumerate(group)}
            is_mine = self._add({renaming[column.id]: values[column] for column in group})
            calls += [_reading(call, renaming, is_mine) for call in members]
        return {(self._number, *self._columns.values()): calls}

    def add_plain(self, halves: Split) -> Split:
        """Likewise for other calls, or each distinct value would have a state for each of them."""
        if any(len(call.args) > 1 for call in halves.partial):
            return halves
        partials: dict[tuple[str, Column, SqlType], AggregateCall] = {}
        tests: dict[Expression, Expression] = {}
        finals = []
        for call, final in zip(halves.partial, halves.final, strict=True):
            value = only_if(call.filter, call.args[0] if call.args else TRUE)
            column = self._column("value", value.type)
            if value not in tests:
                tests[value] = self._add({column: value})
            shared = partials.setdefault(
                (call.function, column, call.column.type),
                AggregateCall(call.column, call.function, (column,)),
            )
            finals.append(_reading(final, {call.column.id: shared.column}, tests[value]))
        return Split(tuple(partials.values()), tuple(finals), halves.projection)

    def _column(self, label: str, type: SqlType) -> Column:
        if (label, type) not in self._columns:
            self._columns[label, type] = self._ids.column(type, label)
        return self._columns[label, type]

    def _add(self, values: _Values) -> Expression:
        """Add a copy, and return the test for its rows."""
        number = Constant(len(self.copies), INTEGER)
        self.copies.append({self._number: number, **values})
        return predicate("=", self._number, number)


def _reading(call: AggregateCall, renaming: dict[int, Column], filter: Expression) -> AggregateCall:
    return replace(substitute_in(call, renaming), filter=filter)


def _copy_for_each(
    node: n.Aggregate, arguments: Sequence[_Values], halves: Split, ids: ColumnIds
) -> tuple[Node, Split]:
    """A copy of each row for each group, in which the other groups' arguments are NULL.

    Calls that have no copy of their own read the first.
    """
    read = columns_read(*halves.partial) | columns_in(*node.keys)
    kept = passed_through(outputs_among(node.input, read))
    is_first = ids.column(BOOLEAN, "is_first_copy")
    nulls = nulls_for(column for values in arguments for column in values)
    copies = [
        kept | nulls | values | {is_first: Constant(number == 0, BOOLEAN)}
        for number, values in enumerate(arguments)
    ]
    expanded = n.Expand(
        node.input, tuple(copies[0]), tuple(tuple(copy.values()) for copy in copies)
    )
    once = [
        call
        if call.args and call.args[0] in nulls
        else replace(call, filter=conjunction([is_first, call.filter]))
        for call in halves.partial
    ]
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
