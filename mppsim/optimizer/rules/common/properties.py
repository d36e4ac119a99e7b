"""What is certain about a node's rows. In each function, a negative answer proves nothing."""

from mppsim.columns.types import Kind
from mppsim.optimizer.rules.common.logic import rejects_nulls
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Column, Constant, Expression
from mppsim.plan.functions import COMPARISONS
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import output_ids


def fixed_count(value: Expression) -> int | None:
    """The value of a LIMIT or OFFSET, if it is a valid constant."""
    if type(value) is Constant and isinstance(value.value, int) and value.value >= 0:
        return value.value
    return None


def rows_skipped(limit: n.Limit) -> int | None:
    if type(limit.offset) is Constant and limit.offset.value is None:
        return 0
    return fixed_count(limit.offset)


def has_at_most_one_row(node: Node) -> bool:
    match node:
        case n.Values():
            return len(node.values) <= 1
        case n.Aggregate(keys=()):
            return True
        case n.Limit() if fixed_count(node.count) in (0, 1):
            return True
        case n.Project() | n.Filter() | n.Sort() | n.Limit() | n.Window() | n.Aggregate():
            return has_at_most_one_row(node.input)
    return False


def is_never_null(value: Expression, node: Node, catalog: Catalog) -> bool:
    """Whether an expression has a value in every row of `node`."""
    match value:
        case Constant():
            return value.value is not None
        case Column():
            return value.id in output_ids(node) and _column_is_never_null(value, node, catalog)
        case Call("cast") if value.type.kind is Kind.TIME:
            return False  # an infinite timestamp has no time of day
        case Call(function, args) if function == "cast" or function in COMPARISONS:
            return all(is_never_null(arg, node, catalog) for arg in args)
    return False


def _column_is_never_null(column: Column, node: Node, catalog: Catalog) -> bool:
    match node:
        case n.Scan():
            position = node.positions[node.columns.index(column)]
            return position < 0 or catalog.table(node.table).columns[position].not_null
        case n.Project():
            return is_never_null(node.expressions[node.columns.index(column)], node.input, catalog)
        case n.Filter() if rejects_nulls(node.condition, {column.id}):
            return True
        case n.Filter() | n.Sort() | n.Limit() | n.Aggregate() | n.Window():
            return is_never_null(column, node.input, catalog)
        case n.Join(JoinKind.INNER):
            return any(is_never_null(column, side, catalog) for side in (node.left, node.right))
        case n.Join(
            JoinKind.LEFT | JoinKind.SINGLE | JoinKind.SEMI | JoinKind.ANTI | JoinKind.MARK
        ):
            return is_never_null(column, node.left, catalog)
    return False


def constant_value(column: Column, node: Node) -> Constant | None:
    """The value that one of the node's columns has in every row."""
    match node:
        case n.Project():
            value = node.expressions[node.columns.index(column)]
            if type(value) is Column:
                return constant_value(value, node.input)
            return value if type(value) is Constant else None
        case n.Filter() | n.Sort() | n.Limit():
            return constant_value(column, node.input)
        case n.Aggregate() if column in node.keys:
            return constant_value(column, node.input)
    return None
