"""Put a shared result in the place of its only reader, and drop one that has none."""

from collections import Counter

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.plan import nodes as n
from mppsim.plan.build import map_nodes
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query
from mppsim.plan.tree import bottom_up, descendants


def inline_shares(query: Query, _context: RuleContext) -> Query:
    """Wrong while an Apply is left, which could run its subquery's reader many times."""
    readers = _count_readers(query)
    shares = [step for step in query.before if type(step) is n.Share]
    bodies = {step.share: step.input for step in shares if readers[step.share] < 2}
    if not bodies:
        return query

    def inline(node: Node) -> Node:
        if type(node) is n.SharedScan and node.share in bodies:
            return n.Project(bottom_up(bodies[node.share], inline), node.columns, node.sources)
        return node

    kept = [step for step in query.before if type(step) is not n.Share or step.share not in bodies]
    return map_nodes(replace(query, before=tuple(kept)), inline)


def _count_readers(query: Query) -> Counter[int]:
    readers: Counter[int] = Counter()
    for tree in (query.root, *reversed(query.before)):
        if type(tree) is not n.Share or readers[tree.share]:
            readers.update(node.share for node in descendants(tree) if type(node) is n.SharedScan)
    return readers
