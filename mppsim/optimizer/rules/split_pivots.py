"""Test the conditions of a pivot once for each group of rows, not once for each row.

    SELECT week, sum(CASE WHEN day = 1 THEN x END), sum(CASE WHEN day = 2 THEN x END) ...

first computes sum(x) by week and day. That aggregate may also go below a join, as it reads only x.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.columns.types import Kind
from mppsim.optimizer.aggregates import IGNORE_REPEATS, zero_if_null
from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.optimizer.rules.common.logic import arguments_of, is_harmless
from mppsim.plan import nodes as n
from mppsim.plan.build import passed_through, project
from mppsim.plan.expressions import TRUE, Call, Column, Constant, Expression, columns_in
from mppsim.plan.nodes import AggregateCall, Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import descendants, expressions_of, outputs_among

_FUNCTIONS = IGNORE_REPEATS | {"sum", "count"}
_LEAST_TESTS = 3
_LEAST_ROWS_FOR_A_GROUP = 4  # with fewer, grouping twice costs more than the tests


@for_each(n.Aggregate)
def split_pivots(node: n.Aggregate, context: RuleContext) -> Node:
    tests = {test for call in node.calls for test in _tests(call)}
    if len(tests) < _LEAST_TESTS or not all(map(_can_split, node.calls)):
        return node
    extra = outputs_among(node.input, columns_in(*tests))
    keys = tuple(dict.fromkeys((*node.keys, *extra)))
    if all(map(_is_plain, extra)) and _has_few_groups(node.input, keys, context.catalog):
        return _split(node, keys, context.ids)
    return node


def _tests(call: AggregateCall) -> list[Expression]:
    arms = [arm for arg in call.args for arm in arguments_of(arg, "case")[:-1:2]]
    return arms if call.filter == TRUE else [*arms, call.filter]


def _can_split(call: AggregateCall) -> bool:
    """Each result of a CASE will be computed for every row."""
    return call.function in _FUNCTIONS and all(map(is_harmless, expressions_of(call)))


def _is_plain(column: Column) -> bool:
    """Unlike 1.0 and 1.00, no test can tell two equal values of these types apart."""
    type = column.type
    is_plain_text = type.is_text and not type.has_many_spellings
    return type.is_ordinal or is_plain_text or type.kind is Kind.BOOLEAN


def _has_few_groups(rows: Node, keys: Sequence[Column], catalog: Catalog) -> bool:
    unknown = set(keys)
    groups, largest = 1.0, 0
    for scan in descendants(rows):
        if type(scan) is n.Scan:
            table = catalog.statistics(scan.table)
            own = {
                column: table.column(position).distinct + 1
                for column, position in zip(scan.columns, scan.positions, strict=True)
                if column in unknown and position >= 0
            }
            unknown -= own.keys()
            groups *= min(math.prod(own.values()), table.rows)
            largest = max(largest, table.rows)
    return not unknown and groups * _LEAST_ROWS_FOR_A_GROUP <= largest


def _split(node: n.Aggregate, keys: tuple[Column, ...], ids: ColumnIds) -> Node:
    partials: dict[tuple[object, ...], AggregateCall] = {}

    def partial(call: AggregateCall, *args: Expression) -> Expression:
        type = call.column.type
        if args and isinstance(args[0], Constant) and args[0].value is None:
            return Constant(None, type)
        made = AggregateCall(ids.column(type, call.function), call.function, args)
        return partials.setdefault((call.function, args, type), made).column

    finals = []
    values = passed_through(node.keys)
    for call in node.calls:
        if arms := [arm for arg in call.args for arm in arguments_of(arg, "case")]:
            results = [*range(1, len(arms), 2), len(arms) - 1]
            merged = [partial(call, arm) if at in results else arm for at, arm in enumerate(arms)]
            value: Expression = Call("case", tuple(merged), call.column.type)
        else:
            value = partial(call, *call.args)
        if call.function == "count":
            total = ids.like(call.column)
            finals.append(replace(call, column=total, function="sum", args=(value,)))
            values[call.column] = zero_if_null(total)
        else:
            finals.append(replace(call, args=(value,)))
            values[call.column] = call.column
    groups = n.Aggregate(node.input, keys, tuple(partials.values()))
    return project(n.Aggregate(groups, node.keys, tuple(finals)), values)
