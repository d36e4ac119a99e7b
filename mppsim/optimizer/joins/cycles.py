"""The pass that finds cycles among joins that multiply rows, and has them ordered again.

A cycle may also run through a subquery. `EXISTS (an edge that closes this path)` is an inner join
with the distinct edges. `EXISTS (a path that this edge closes)`, or a count of such paths, needs
only the paths that some edge closes.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.optimizer.joins.cycle_search import CycleSearch, has_cycle
from mppsim.optimizer.joins.graph import JoinGraph, can_reorder
from mppsim.optimizer.joins.order import as_nodes, may_reorder
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.build import definitions
from mppsim.plan.expressions import TRUE, Column, substitute
from mppsim.plan.nodes import JoinKey, JoinKind, Node
from mppsim.plan.tree import (
    bottom_up,
    columns_read,
    copy_tree,
    descendants,
    has_volatile,
    inputs,
    map_inputs,
    output_ids,
    with_inputs,
)

_CHEAP_TO_COPY = (n.Scan, n.SharedScan, n.Filter, n.Project)


def close_cycles(tree: Node, planning: Planning) -> Node:
    """For a tree whose joins are ordered."""
    mode = planning.settings.enable_intersect_join
    if mode == "off" or not (planning.costs.may_broadcast and may_reorder(planning)):
        return tree
    return _Closer(planning).visit(tree, output_ids(tree))


class _Closer:
    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self._annotate = planning.estimator.annotate
        self._is_forced = planning.settings.enable_intersect_join == "force"

    def visit(self, node: Node, wanted: set[int]) -> Node:
        if not self._may_have_cycle(node):
            return node
        read = wanted | columns_read(node)
        if type(node) is n.Join and (closed := self._closed(node, wanted)):
            return closed
        if type(node) is n.Join and (right := self._restricted_right(node)):
            closed = self.visit(right, read)
            if _closings(closed) > _closings(right):
                return replace(node, left=self.visit(node.left, read), right=closed)
        below = columns_read(node) if isinstance(node, (n.Project, n.Aggregate)) else read
        return map_inputs(node, lambda child: self.visit(child, below))

    def _may_have_cycle(self, node: Node) -> bool:
        """In any order, the join that closes a cycle has two keys, and one below it multiplies."""
        multiplies = self._planning.skew.blows_up
        return any(
            type(below) is n.Join and below is not join and (self._is_forced or multiplies(below))
            for join in descendants(node)
            if type(join) is n.Join and len(join.keys) > 1 and not join.closes
            for below in descendants(join)
        )

    def _closed(self, top: n.Join, wanted: set[int]) -> Node | None:
        if not can_reorder(top):
            return None
        joins = self._without_semi_joins(top)
        assert type(joins) is n.Join
        graph = JoinGraph(joins, lambda child: child, self._planning.estimator)
        if not has_cycle(graph):
            return None
        tree = CycleSearch(graph, wanted & graph.relation_of.keys(), self._planning).best_tree()
        closed = as_nodes(tree, graph)
        return self._in_relations(closed, wanted) if _closings(closed) > _closings(top) else None

    def _in_relations(self, node: Node, wanted: set[int]) -> Node:
        """Go on below a run of joins."""
        read = wanted | columns_read(node)
        if isinstance(node, (n.Join, n.Filter)):
            return map_inputs(node, lambda child: self._in_relations(child, read))
        return self.visit(node, wanted)

    def _without_semi_joins(self, node: Node) -> Node:
        if not (type(node) is n.Filter or can_reorder(node)):
            return node
        node = map_inputs(node, self._without_semi_joins)
        if type(node) is not n.Join or node.kind is not JoinKind.SEMI or node.condition != TRUE:
            return node
        columns = tuple(dict.fromkeys(k.right for k in node.keys if type(k.right) is Column))
        if len(columns) < max(len(node.keys), 2):
            return node
        distinct = self._annotate(n.Aggregate(node.right, columns, ()))
        return replace(node, kind=JoinKind.INNER, right=distinct)

    def _restricted_right(self, join: n.Join) -> Node | None:
        """The right input, with its joins limited to the keys that the left input has."""
        if len(join.keys) < 2 or join.kind is JoinKind.FULL or has_volatile(join):
            return None
        if not all(isinstance(node, _CHEAP_TO_COPY) for node in descendants(join.left)):
            return None
        left, fresh = copy_tree(join.left, self._planning.ids)
        keys = [JoinKey(k.right, substitute(k.left, fresh), k.null_safe) for k in join.keys]
        return self._restricted(join.right, keys, bottom_up(left, self._annotate))

    def _restricted(self, node: Node, keys: Sequence[JoinKey], partners: Node) -> Node | None:
        if not all(type(key.left) is Column for key in keys):
            return None
        if type(node) is n.Join:
            return self._annotate(n.Join(JoinKind.SEMI, node, partners, tuple(keys)))
        if type(node) is n.Project:
            keys = [replace(key, left=substitute(key.left, definitions(node))) for key in keys]
        elif type(node) is not n.Filter and not (
            type(node) is n.Aggregate and all(key.left in node.keys for key in keys)
        ):
            return None
        below = self._restricted(inputs(node)[0], keys, partners)
        return below and self._annotate(with_inputs(node, [below]))


def _closings(node: Node) -> int:
    return sum([type(each) is n.Join and bool(each.closes) for each in descendants(node)])
