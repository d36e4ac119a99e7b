"""Walking and rebuilding plan trees."""

import operator
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from mppsim.columns.types import SqlType
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Constant, Expression, columns_in, substitute
from mppsim.plan.functions import is_volatile
from mppsim.plan.interrupts import check_interrupt
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import ColumnIds

Reader = TypeVar("Reader", bound=Node | n.AnyCall)

LEFT_ONLY = frozenset({JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK})
RIGHT_ONLY = frozenset({JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI})


# The planner tests `type(node) is`: for a Struct, an isinstance that fails takes six times as long,
# and a class pattern in `match` ten times.


def inputs(node: Node) -> tuple[Node, ...]:
    if type(node) is n.Join:
        return (node.left, node.right)
    if type(node) is n.Scan or type(node) is n.Values or type(node) is n.SharedScan:
        return ()
    if type(node) is n.RemoteScan:
        return ()
    if type(node) is n.Append:
        return node.inputs
    if type(node) is n.Apply:
        return (node.input, node.subquery)
    unary: (
        n.Series | n.Filter | n.Project | n.Aggregate | n.Expand | n.Window | n.Sort | n.Limit
    ) | (n.Motion | n.Auxiliary) = node
    return (unary.input,)


def inputs_in_run_order(node: Node) -> tuple[Node, ...]:
    return (node.right, node.left) if type(node) is n.Join else inputs(node)


def with_inputs(node: Node, new: Sequence[Node]) -> Node:
    check_interrupt()
    if type(node) is n.Join:
        left, right = new
        is_same = left is node.left and right is node.right
        return node if is_same else replace(node, left=left, right=right)
    if not new or all(map(operator.is_, new, inputs(node))):
        return node
    if type(node) is n.Append:
        return replace(node, inputs=tuple(new))
    if type(node) is n.Apply:
        return replace(node, input=new[0], subquery=new[1])
    return replace(node, input=new[0])


def map_inputs(node: Node, change: Callable[[Node], Node]) -> Node:
    if type(node) is n.Scan:
        return node
    if type(node) is n.Join:
        return with_inputs(node, (change(node.left), change(node.right)))
    old = inputs(node)
    if len(old) != 1:
        return with_inputs(node, [change(child) for child in old])
    new = change(old[0])
    return node if new is old[0] else with_inputs(node, (new,))


def bottom_up(node: Node, change: Callable[[Node], Node], kinds: Container[type] = ()) -> Node:
    """Change each node of those kinds, or of any, after its inputs."""

    def visit(each: Node) -> Node:
        each = map_inputs(each, visit)
        return change(each) if not kinds or type(each) in kinds else each

    return visit(node)


def descendants(node: Node) -> Iterator[Node]:
    """The node and everything below it, parents first."""
    check_interrupt()
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending += inputs(current)[::-1]


def outputs(node: Node) -> tuple[Column, ...]:
    """The columns that a node returns."""
    if type(node) is n.Join:
        if node.needed is not None:
            return node.needed
        left = () if node.kind in RIGHT_ONLY else outputs(node.left)
        right = () if node.kind in LEFT_ONLY else outputs(node.right)
        return (*left, *right, node.mark) if node.mark else left + right
    if type(node) is n.Scan or type(node) is n.Project or type(node) is n.Motion:
        return node.columns
    if type(node) is n.Aggregate:
        return (*node.keys, *[call.column for call in node.calls])
    if type(node) is n.SharedScan or type(node) is n.Append or type(node) is n.Expand:
        return node.columns
    if type(node) is n.Values or type(node) is n.RemoteScan:
        return node.columns
    if type(node) is n.Apply:
        return outputs(node.input) + ((node.mark,) if node.mark else outputs(node.subquery))
    if type(node) is n.GroupingSets:
        return (*node.outputs, node.set_number, *[call.column for call in node.calls])
    if type(node) is n.Window:
        return (*outputs(node.input), *[call.column for call in node.calls])
    if type(node) is n.Series:
        return (*outputs(node.input), node.column)
    same_columns: n.Filter | n.Sort | n.Limit | n.FilterNode | n.StepRoot = node
    return outputs(same_columns.input)


def output_ids(node: Node) -> set[int]:
    return {column.id for column in outputs(node)}


def outputs_among(node: Node, ids: Container[int]) -> tuple[Column, ...]:
    return tuple({column: None for column in outputs(node) if column.id in ids})


def value_rows(node: Node) -> Sequence[Sequence[Expression]]:
    """The lists of values that become the node's columns by position."""
    if type(node) is n.Project:
        return [node.expressions]
    if type(node) is n.Values:
        return node.values
    if type(node) is n.Expand:
        return node.projections
    if type(node) is n.Append:
        return node.sources
    if type(node) is n.SharedScan:
        return [node.sources]
    _without_any: (
        n.Scan | n.RemoteScan | n.Series | n.Filter | n.Join | n.Aggregate | n.Window | n.Sort
    ) | (n.Limit | n.Motion | n.Auxiliary) = node
    return []


def below_projections(node: Node) -> Node:
    while type(node) is n.Project:
        node = node.input
    return node


# The fields in which each kind of node or part holds what it reads. A field holds an expression,
# a part, None, or tuples of those.
_READS: dict[type, tuple[str, ...]] = {
    n.Scan: ("condition",),
    n.Values: ("values",),
    n.Series: ("start", "stop", "step"),
    n.Filter: ("condition",),
    n.Project: ("expressions",),
    n.Join: ("keys", "condition"),
    n.Apply: ("condition", "guard"),
    n.Aggregate: ("keys", "calls"),
    n.GroupingSets: ("keys", "calls"),
    n.Expand: ("projections",),
    n.Window: ("partition", "order", "calls"),
    n.Sort: ("keys",),
    n.Limit: ("count", "offset"),
    n.Append: ("sources",),
    n.SharedScan: (),
    n.RemoteScan: (),
    n.Motion: ("keys",),
    n.FilterProducer: ("keys",),
    n.FilterConsumer: ("keys",),
    n.Share: (),
    n.SetParameters: ("columns",),
    n.Insert: ("columns",),
    n.Delete: ("row_id",),
    n.JoinKey: ("left", "right"),
    n.SortKey: ("column",),
    n.AggregateCall: ("args", "filter", "order"),
    n.WindowCall: ("args", "filter", "frame"),
    n.Frame: ("start", "end"),
    n.FrameBound: ("offset",),
}
assert _READS.keys() >= set(get_args(Node)), "every node must say what it reads"


def expressions_of(*holders: Node | n.AnyCall) -> list[Expression]:
    """Everything that nodes or calls read, bare columns such as sort keys included."""
    found = []
    pending: list[Any] = list(holders)
    for item in pending:
        if type(item) is tuple:
            pending += item
        elif type(item) in _READS:
            for field in _READS[type(item)]:
                pending.append(getattr(item, field))
        elif item is not None:
            found.append(item)
    return found


def columns_read(*holders: Node | n.AnyCall) -> set[int]:
    return columns_in(*expressions_of(*holders))


def has_volatile(*trees: Node) -> bool:
    nodes = [node for tree in trees for node in descendants(tree)]
    return any(map(is_volatile, expressions_of(*nodes)))


def map_expressions(node: Reader, change: Callable[[Expression], Expression]) -> Reader:
    """Change each of `expressions_of(node)`. A bare column, such as a sort key, must stay one."""
    return _map_reads(node, change)


def _map_reads(item: Any, change: Callable[[Expression], Expression]) -> Any:
    if type(item) is tuple:
        check_interrupt()
        parts = []
        for part in item:
            parts.append(_map_reads(part, change))
        return item if tuple(parts) == item else tuple(parts)
    if type(item) not in _READS:
        return item if item is None else change(item)
    for field in _READS[type(item)]:
        old = getattr(item, field)
        if (new := _map_reads(old, change)) is not old:
            item = replace(item, **{field: new})
    return item


def substitute_in(node: Reader, by_column: Mapping[int, Expression]) -> Reader:
    """Replace columns that a node or call itself reads."""
    return map_expressions(node, lambda read: substitute(read, by_column))


def copy_tree(node: Node, ids: ColumnIds) -> tuple[Node, dict[int, Column]]:
    """The same tree with fresh ids for the columns that it makes, and each old id's new column."""
    made = {column.id: column for each in descendants(node) for column in outputs(each)}
    fresh = {old: ids.like(column) for old, column in made.items()}

    def visit(item: Any) -> Any:
        if type(item) is Column:
            return fresh.get(item.id, item)
        if type(item) is tuple:
            return tuple([visit(part) for part in item])
        if isinstance(item, (Constant, SqlType)) or not isinstance(item, Struct):
            return item
        return replace(item, **{name: visit(value) for name, value in asdict(item).items()})

    return visit(node), fresh
