"""Drop the parts of a plan that certainly have no rows."""

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.plan import nodes as n
from mppsim.plan.build import extend, map_nodes, no_rows, nulls_for
from mppsim.plan.expressions import FALSE
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import Query
from mppsim.plan.tree import inputs, outputs


def drop_empty(query: Query, _context: RuleContext) -> Query:
    return map_nodes(query, _drop)


def _is_empty(node: Node) -> bool:
    return type(node) is n.Values and not node.values


def _drop(node: Node) -> Node:
    if not any(map(_is_empty, inputs(node))):
        return node
    match node:
        case n.Aggregate(keys=()):
            return node  # has a row even so
        case n.Append():
            return _without_empty_branches(node)
        case n.Join() if not _is_empty(node.left):
            return _without_partners(node)
        case n.Join(JoinKind.FULL) if not _is_empty(node.right):
            return extend(node.right, nulls_for(outputs(node.left)))
    return no_rows(node)


def _without_empty_branches(node: n.Append) -> Node:
    kept = [pair for pair in zip(node.inputs, node.sources, strict=True) if not _is_empty(pair[0])]
    if not kept:
        return no_rows(node)
    branches, sources = zip(*kept, strict=True)
    if len(kept) == 1:
        return n.Project(branches[0], node.columns, sources[0])
    return n.Append(branches, node.columns, sources)


def _without_partners(join: n.Join) -> Node:
    if join.kind in (JoinKind.INNER, JoinKind.SEMI):
        return no_rows(join)
    if join.kind is JoinKind.ANTI:
        return join.left
    return extend(join.left, {join.mark: FALSE} if join.mark else nulls_for(outputs(join.right)))
