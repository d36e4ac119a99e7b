"""Adding steps that run before the tree that is being rewritten."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from mppsim.plan import nodes as n
from mppsim.plan.build import shared_scan
from mppsim.plan.expressions import Column, Parameter
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tree import outputs


class Steps:
    def __init__(self, ids: ColumnIds) -> None:
        self.ids = ids
        self.added: list[n.Share | n.SetParameters] = []

    def rewrite_trees(self, query: Query, change: Callable[[Node], Node]) -> Query:
        """Change each tree, and run the steps that this adds just before it."""
        for step in query.before:
            changed = replace(step, input=change(step.input))
            self.added.append(changed)
        root = change(query.root)
        return replace(query, root=root, before=tuple(self.added))

    def share(self, node: Node, name: str) -> n.Share:
        step = n.Share(node, self.ids.number(), name)
        self.added.append(step)
        return step

    def read(self, share: n.Share) -> n.SharedScan:
        """A new reader of all the share's columns."""
        return shared_scan(share, outputs(share), self.ids)

    def parameters(self, node: Node, columns: Sequence[Column]) -> list[Parameter]:
        """Parameters that hold these columns of the node's only row."""
        made = [Parameter(-self.ids.number(), column.type) for column in columns]
        self.added.append(n.SetParameters(node, tuple(columns), tuple(each.id for each in made)))
        return made
