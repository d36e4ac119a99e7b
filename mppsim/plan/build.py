"""Small constructors of nodes and expressions."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Call, Column, Constant, Expression, conjunction, conjuncts
from mppsim.plan.nodes import JoinKey, JoinKind, Node
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tree import bottom_up, descendants, map_inputs, outputs

T = TypeVar("T")

MIRRORED = {
    JoinKind.INNER: JoinKind.INNER,
    JoinKind.FULL: JoinKind.FULL,
    JoinKind.LEFT: JoinKind.RIGHT,
    JoinKind.RIGHT: JoinKind.LEFT,
    JoinKind.SEMI: JoinKind.RIGHT_SEMI,
    JoinKind.ANTI: JoinKind.RIGHT_ANTI,
}


def partition(items: Iterable[T], test: Callable[[T], bool]) -> tuple[list[T], list[T]]:
    """The items that pass `test`, and the others."""
    passed: list[T] = []
    failed: list[T] = []
    for item in items:
        (passed if test(item) else failed).append(item)
    return passed, failed


def map_trees(query: Query, change: Callable[[Node], Node]) -> Query:
    """Change the input of each step, then the root."""
    before = tuple([replace(step, input=change(step.input)) for step in query.before])
    return replace(query, before=before, root=change(query.root))


def map_nodes(query: Query, change: Callable[[Node], Node], kinds: Container[type] = ()) -> Query:
    """As `bottom_up`, in every tree."""
    return map_trees(query, lambda tree: bottom_up(tree, change, kinds))


def all_nodes(query: Query) -> list[Node]:
    return [node for tree in (*query.before, query.root) for node in descendants(tree)]


def filtered(node: Node, conditions: Sequence[Expression]) -> Node:
    return n.Filter(node, conjunction(conditions)) if conditions else node


def project(node: Node, values: Mapping[Column, Expression]) -> n.Project:
    return n.Project(node, tuple(values), tuple(values.values()))


def passed_through(columns: Iterable[Column]) -> dict[Column, Expression]:
    return {column: column for column in columns}


def extend(node: Node, values: Mapping[Column, Expression]) -> Node:
    """The node's columns and some more."""
    if list(values) == list(values.values()):
        return node
    return project(node, passed_through(outputs(node)) | dict(values))


def as_columns(
    node: Node, expressions: Sequence[Expression], ids: ColumnIds
) -> tuple[Node, tuple[Column, ...]]:
    """The node, extended so that each expression is one of its columns."""
    named = {
        value: value if type(value) is Column else ids.column(value.type) for value in expressions
    }
    extended = extend(node, {column: value for value, column in named.items()})
    return extended, tuple(named[value] for value in expressions)


def exposing(node: n.Project, columns: Iterable[Column]) -> n.Project:
    """A projection that also passes on some columns of its input."""
    values = dict(zip(node.columns, node.expressions, strict=True))
    return project(node.input, values | passed_through(columns))


def definitions(node: n.Project) -> dict[int, Expression]:
    """The expression of each column that a projection makes."""
    return {
        column.id: value
        for column, value in zip(node.columns, node.expressions, strict=True)
        if column != value
    }


def expose_order(node: Node) -> tuple[Node, tuple[n.SortKey, ...]]:
    """The order that the node's rows are in, if any, and the node made to return its keys."""
    if type(node) is n.Sort:
        return node, node.keys
    if not isinstance(node, (n.Project, n.Filter, n.Limit)):
        return node, ()
    below, order = expose_order(node.input)
    node = map_inputs(node, lambda _: below)
    if order and type(node) is n.Project:
        return exposing(node, [key.column for key in order]), order
    return node, order


def fresh_columns(columns: Iterable[Column], ids: ColumnIds) -> tuple[Column, ...]:
    return tuple(map(ids.like, columns))


def shared_scan(share: n.Share, sources: tuple[Column, ...], ids: ColumnIds) -> n.SharedScan:
    """A new reader of some of a share's columns."""
    columns = fresh_columns(sources, ids)
    return n.SharedScan(share.share, share.name, columns, sources, rows=share.rows)


def no_rows(node: Node) -> n.Values:
    return n.Values(outputs(node), ())


def nulls_for(columns: Iterable[Column]) -> dict[Column, Expression]:
    return {column: Constant(None, column.type) for column in columns}


def only_if(condition: Expression, value: Expression) -> Expression:
    """`value` where `condition` is true; elsewhere NULL, and not evaluated."""
    if condition == TRUE:
        return value
    return Call("case", (condition, value, Constant(None, value.type)), value.type)


def join_conditions(join: n.Join) -> list[Expression]:
    """Everything that partners must meet, keys included."""
    conditions = conjuncts(join.condition)
    return [key.equality for key in join.keys] + conditions if join.keys else conditions


def possible_keys(condition: Expression) -> list[JoinKey]:
    """An equality as a key, either way round. Empty for any other condition."""
    if type(condition) is not Call or condition.function not in ("=", "not_distinct"):
        return []
    (one, other), null_safe = condition.args, condition.function == "not_distinct"
    return [JoinKey(one, other, null_safe), JoinKey(other, one, null_safe)]


def mirrored(join: n.Join) -> n.Join:
    """The same join with its inputs exchanged."""
    keys = tuple([JoinKey(key.right, key.left, key.null_safe) for key in join.keys])
    return replace(join, kind=MIRRORED[join.kind], left=join.right, right=join.left, keys=keys)
