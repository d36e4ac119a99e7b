"""Make an outer join inner where a later condition drops the rows that it fills with NULLs."""

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import is_small, rejects_nulls
from mppsim.plan import nodes as n
from mppsim.plan.build import definitions, join_conditions, map_trees
from mppsim.plan.expressions import Expression, columns_in, conjunction, conjuncts, substitute
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import Query
from mppsim.plan.tree import map_inputs, output_ids, with_inputs


def reduce_outer_joins(query: Query, _context: RuleContext) -> Query:
    """Also turns each RIGHT join around, so that later rules see only LEFT and FULL ones."""
    return map_trees(query, lambda tree: _reduce(tree, []))


def _reduce(node: Node, later: list[Expression]) -> Node:
    """Rows of `node` that fail one of the `later` conditions have no effect on the result."""
    match node:
        case n.Join():
            return _reduce_join(node, later)
        case n.Filter():
            later = later + conjuncts(node.condition)
        case n.Project() if later:
            made = definitions(node)
            later = [substitute(each, made) for each in later if is_small(each)]
        case n.Aggregate():
            keys = {key.id for key in node.keys}
            later = [condition for condition in later if columns_in(condition) <= keys]
        case _:
            later = []
    return map_inputs(node, lambda child: _reduce(child, later))


def _reduce_join(join: n.Join, later: list[Expression]) -> Node:
    def survives_nulls_in(side: Node) -> bool:
        nulls = output_ids(side)
        return not any(rejects_nulls(condition, nulls) for condition in later)

    if join.kind in (JoinKind.LEFT, JoinKind.RIGHT, JoinKind.FULL):
        keeps_left = join.kind is not JoinKind.RIGHT and survives_nulls_in(join.right)
        keeps_right = join.kind is not JoinKind.LEFT and survives_nulls_in(join.left)
        if keeps_right and not keeps_left:
            condition = conjunction(join_conditions(join))
            join = n.Join(JoinKind.LEFT, join.right, join.left, condition=condition)
        elif not keeps_right:
            join = replace(join, kind=JoinKind.LEFT if keeps_left else JoinKind.INNER)
    own = join_conditions(join)
    match join.kind:
        case JoinKind.INNER | JoinKind.SEMI:
            for_left = for_right = later + own
        case JoinKind.FULL:
            for_left = for_right = []
        case _:
            for_left, for_right = later, own
    return with_inputs(join, (_reduce(join.left, for_left), _reduce(join.right, for_right)))
