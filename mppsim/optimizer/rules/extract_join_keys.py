"""Make each equality between the two sides of a join a key, which a hash table can match."""

from collections.abc import Set

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.plan import nodes as n
from mppsim.plan.build import possible_keys
from mppsim.plan.expressions import TRUE, Expression, columns_in, conjunction, conjuncts
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import Node
from mppsim.plan.tree import output_ids


@for_each(n.Join)
def extract_join_keys(node: n.Join, _context: RuleContext) -> Node:
    if node.condition == TRUE:
        return node
    right_ids = output_ids(node.right)
    keys = list(node.keys)
    rest = []
    for condition in conjuncts(node.condition):
        if key := as_key(condition, right_ids):
            keys.append(key)
        else:
            rest.append(condition)
    return replace(node, keys=tuple(dict.fromkeys(keys)), condition=conjunction(rest))


def as_key(condition: Expression, right_ids: Set[int]) -> n.JoinKey | None:
    """A key is computed once for a row, not once for a pair, so it must not be volatile."""
    for key in possible_keys(condition):
        left, right = columns_in(key.left), columns_in(key.right)
        if left and right and right <= right_ids and right_ids.isdisjoint(left):
            return None if is_volatile(condition) else key
    return None
