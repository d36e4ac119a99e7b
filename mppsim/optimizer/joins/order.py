"""The pass that estimates every node and puts each run of joins in a good order."""

from random import Random

from msgspec.structs import replace

from mppsim.optimizer.joins.graph import JoinGraph, bits, can_reorder
from mppsim.optimizer.joins.search import Search, Tree, applied_in
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.extract_join_keys import as_key
from mppsim.plan import nodes as n
from mppsim.plan.build import mirrored
from mppsim.plan.expressions import conjunction
from mppsim.plan.nodes import JoinKey, JoinKind, Node
from mppsim.plan.tree import inputs, output_ids, with_inputs


def order_joins(node: Node, planning: Planning) -> Node:
    """No RIGHT join is left. A reordered join may return more columns than it did."""
    if type(node) is n.Join and node.kind is JoinKind.RIGHT:
        node = mirrored(node)
    seed = planning.settings.optimizer_join_seed
    if type(node) is n.Join and (seed or may_reorder(planning)) and _has_a_choice(node):
        graph = JoinGraph(node, lambda child: order_joins(child, planning), planning.estimator)
        search = Search(graph, output_ids(node), planning)
        return as_nodes(search.random_tree(Random(seed)) if seed else search.best_tree(), graph)
    ordered = [order_joins(child, planning) for child in inputs(node)]
    return planning.estimator.annotate(with_inputs(node, ordered))


def order_leaves_first(join: n.Join, kept: set[int], planning: Planning) -> Node:
    """The order for joins whose inputs will be grouped, and of which only `kept` is not."""
    if not (may_reorder(planning) and _has_a_choice(join)):
        return join
    graph = JoinGraph(join, lambda child: child, planning.estimator)
    return as_nodes(Search(graph, kept, planning).leaves_first(kept), graph)


def may_reorder(planning: Planning) -> bool:
    settings = planning.settings
    is_as_written = settings.join_collapse_limit == 1 or settings.optimizer_join_order == "query"
    return not (is_as_written or settings.optimizer_join_seed)


def _has_a_choice(join: n.Join) -> bool:
    below = [
        side.input if isinstance(side, (n.Filter, n.Project)) else side for side in inputs(join)
    ]
    return any(map(can_reorder, below)) and can_reorder(join)


def as_nodes(tree: Tree, graph: JoinGraph) -> Node:
    if tree.left is None or tree.right is None:
        return graph.relations[tree.relations.bit_length() - 1].node
    left, right = as_nodes(tree.left, graph), as_nodes(tree.right, graph)
    conditions = [
        condition
        for needs, condition, _ in graph.conditions
        if applied_in(tree, needs)
        and not (applied_in(tree.left, needs) or applied_in(tree.right, needs))
    ]
    if tree.right.attaches is not None and (written := tree.right.attaches.attached_by):
        join = replace(written, left=left, right=right, needed=None, rows=tree.rows)
        if not conditions:
            return join
        unfiltered = replace(join, rows=max(left.rows, tree.rows))
        return n.Filter(unfiltered, conjunction(conditions), rows=tree.rows)
    keys, others = [], []
    for number in bits(tree.left.classes & tree.right.classes):
        one, other = graph.members(number, tree.left.relations, tree.right.relations)
        keys.append(JoinKey(one.expression, other.expression))
    for condition in conditions:
        if key := as_key(condition, graph.columns_from(condition, tree.right.relations)):
            keys.append(key)
        else:
            others.append(condition)
    condition = conjunction(others)
    return n.Join(
        JoinKind.INNER, left, right, tuple(keys), condition, closes=tree.closes, rows=tree.rows
    )
