"""Queries on tables of made-up rows: what their output must say, and the errors they are spared."""

from collections.abc import Iterable

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, Kind
from mppsim.plan import nodes as n
from mppsim.plan.build import map_nodes
from mppsim.plan.expressions import Call, Constant, Expression, rewrite
from mppsim.plan.functions import resolve_call
from mppsim.plan.query import Query
from mppsim.plan.tables import Relation, Table
from mppsim.plan.tree import columns_read, descendants, map_expressions, output_ids

CAVEAT = "stand-ins, made from statistics, which do not show correlation between columns"


def stand_in_names(relations: Iterable[Relation]) -> str:
    """The names of the stand-ins among these, for a message. Empty if there are none."""
    return ", ".join(sorted(r.name for r in relations if isinstance(r, Table) and r.stand_in))


def forgiving(query: Query) -> Query:
    """A query may rely on facts that no statistics show: that a year and a month have one serial
    number, or that a total is never 0. So an uncorrelated scalar subquery gives its first row, and
    division by zero gives NULL."""

    def forgive(node: n.Node) -> n.Node:
        if (
            type(node) is n.Apply
            and node.kind is n.ApplyKind.SCALAR
            and _needs_limit(node.subquery)
        ):
            first = n.Limit(node.subquery, Constant(1, BIGINT), Constant(None, BIGINT))
            node = replace(node, subquery=first)
        return map_expressions(node, lambda expression: rewrite(expression, _null_for_zero))

    return map_nodes(query, forgive)


def _needs_limit(subquery: n.Node) -> bool:
    """Whether it may return several rows. False if correlated: a LIMIT would change its plan."""
    nodes = list(descendants(subquery))
    top = next(node for node in nodes if type(node) not in (n.Project, n.Filter))
    has_one_row = type(top) is n.Aggregate and not top.keys
    return not has_one_row and columns_read(*nodes) <= set().union(*map(output_ids, nodes))


def _null_for_zero(call: Expression) -> Expression:
    if type(call) is not Call or call.function not in ("/", "%") or type(call.args[1]) is Constant:
        return call
    dividend, divisor = call.args
    zero = "0" if divisor.type.kind is Kind.NUMERIC else 0.0 if divisor.type.is_float else 0
    safe = resolve_call("nullif", [divisor, Constant(zero, divisor.type)])
    return replace(call, args=(dividend, safe))
