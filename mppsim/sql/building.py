"""Shorthands for the plan nodes that several clauses make."""

from collections.abc import Container, Iterable, Sequence

from mppsim.columns.types import BIGINT
from mppsim.plan import nodes as n
from mppsim.plan.build import extend
from mppsim.plan.casts import require_comparable
from mppsim.plan.expressions import Column, Constant, Expression, predicate
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import outputs, with_inputs

ONE_ROW = n.Values((), ((),))
NO_BOUND = Constant(None, BIGINT)

# A node that computes a column for an expression. Its input is ONE_ROW until it is attached.
Step = n.Apply | n.Series | n.Project


def attach(node: Node, steps: Iterable[Step]) -> Node:
    for step in steps:
        if type(step) is n.Project:
            node = extend(node, dict(zip(step.columns, step.expressions, strict=True)))
        else:
            node = with_inputs(step, (node, step.subquery) if type(step) is n.Apply else [node])
    return node


def keep(node: Node, columns: tuple[Column, ...]) -> Node:
    return node if outputs(node) == columns else n.Project(node, columns, columns)


def project(
    node: Node, values: Sequence[Expression], ids: ColumnIds, foreign: Container[int] = ()
) -> n.Project:
    """Compute `values`, each under an id of its own. `foreign` columns are not of `node`."""
    columns: dict[Column, None] = {}
    for value in values:
        if type(value) is Column and value not in columns and value.id not in foreign:
            columns[value] = None
        else:
            columns[ids.column(value.type)] = None
    return n.Project(node, tuple(columns), tuple(values))


def check_groupable(keys: Iterable[Expression]) -> None:
    for key in keys:
        require_comparable(key.type, "grouping or DISTINCT")


def distinct(node: Node, columns: tuple[Column, ...]) -> Node:
    check_groupable(columns)
    if not columns:
        return n.Limit(node, Constant(1, BIGINT), NO_BOUND)
    return n.Aggregate(node, columns, ())


def numbered(
    node: Node,
    partition: Sequence[Column],
    order: Sequence[n.SortKey],
    ids: ColumnIds,
    function: str = "row_number",
) -> tuple[Node, Column]:
    check_groupable(partition)
    number = ids.column(BIGINT, f"{function}()")
    call = n.WindowCall(number, function, ())
    return n.Window(node, tuple(partition), tuple(order), (call,)), number


def first_of_each(
    node: Node, partition: Sequence[Column], order: Sequence[n.SortKey], ids: ColumnIds
) -> Node:
    node, number = numbered(node, partition, order, ids)
    return n.Filter(node, predicate("=", number, Constant(1, BIGINT)))


def connect(function: str, conditions: Sequence[Expression]) -> Expression:
    """AND or OR of one or more conditions."""
    return conditions[0] if len(conditions) == 1 else predicate(function, *conditions)


class Computed:
    """Gives expressions the columns that keys of groups, windows and sorts must be."""

    def __init__(self, ids: ColumnIds, foreign: set[int]) -> None:
        self.ids, self.foreign = ids, foreign
        self.columns: dict[Expression, Column] = {}

    def column(self, value: Expression) -> Column:
        if type(value) is Column and value.id not in self.foreign:
            return value
        if value not in self.columns:
            self.columns[value] = self.ids.column(value.type)
        return self.columns[value]

    def add_to(self, node: Node) -> Node:
        return extend(node, {column: value for value, column in self.columns.items()})
