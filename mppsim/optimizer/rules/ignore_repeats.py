"""Where repeated rows make no difference, keep a join from multiplying them."""

import math

from msgspec.structs import replace

from mppsim.optimizer.aggregates import IGNORE_REPEATS
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.compare_with_extremes import with_extremes
from mppsim.plan import nodes as n
from mppsim.plan.build import mirrored
from mppsim.plan.expressions import Column, columns_in
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import Query
from mppsim.plan.tree import LEFT_ONLY, expressions_of, map_inputs, output_ids, with_inputs

# With fewer rows for each key, a SEMI join saves less than it costs in freedom of join order.
_MANY = 4


def ignore_repeats(query: Query, context: RuleContext) -> Query:
    """Below DISTINCT or EXISTS, an inner join of two tables that reads only one is a SEMI join.

    Runs after `prune_columns`, which tells what is read.
    """
    visitor = _Visitor(context)
    root = visitor.visit(query.root, True)
    before = []
    for step in reversed(query.before):
        repeats_matter = type(step) is not n.Share or step.share in visitor.counted
        before.append(replace(step, input=visitor.visit(step.input, repeats_matter)))
    return replace(query, root=root, before=tuple(reversed(before)))


class _Visitor:
    def __init__(self, context: RuleContext) -> None:
        self.context = context
        self.counted: set[int] = set()  # shares with a reader to which repeats matter

    def visit(self, node: Node, repeats_matter: bool) -> Node:
        if type(node) is n.Scan:
            return node
        if type(node) is n.SharedScan and repeats_matter:
            self.counted.add(node.share)
        elif type(node) is n.Aggregate:
            repeats_matter = not IGNORE_REPEATS.issuperset([call.function for call in node.calls])
        elif type(node) in (n.Window, n.Limit) or (
            type(node) is n.Join and node.kind is JoinKind.SINGLE
        ):
            repeats_matter = True
        repeats_matter = repeats_matter or any(map(is_volatile, expressions_of(node)))
        if type(node) is not n.Join:
            return map_inputs(node, lambda child: self.visit(child, repeats_matter))
        if not repeats_matter and (semi := self._as_semi_join(node)) is not None:
            return with_extremes(semi, self.context.ids)
        left = self.visit(node.left, repeats_matter)
        right = self.visit(node.right, repeats_matter and node.kind not in LEFT_ONLY)
        return with_inputs(node, (left, right))

    def _as_semi_join(self, join: n.Join) -> n.Join | None:
        if join.kind is JoinKind.INNER and type(join.left) is type(join.right) is n.Scan:
            read = columns_in(*join.needed or ())
            for each in (join, mirrored(join)):
                if read <= output_ids(each.left) and self._has_many_partners(each):
                    return replace(each, kind=JoinKind.SEMI)
        return None

    def _has_many_partners(self, join: n.Join) -> bool:
        scan, keys = join.right, join.keys
        assert isinstance(scan, n.Scan)
        if not keys or not all(type(key.right) is Column for key in keys):
            return False
        table = self.context.catalog.statistics(scan.table)
        positions = [scan.positions[scan.columns.index(key.right)] for key in keys]
        if min(positions) < 0:
            return False
        return table.rows >= _MANY * math.prod(table.column(each).distinct for each in positions)
