"""Adding steps that run before the tree that is being rewritten."""

from collections.abc import Sequence

from mppsim.optimizer.rules.common.build import fresh_columns
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Parameter
from mppsim.plan.nodes import Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import outputs


class Steps:
    def __init__(self, ids: ColumnIds) -> None:
        self.ids = ids
        self.added: list[n.Share | n.SetParameters] = []

    def share(self, node: Node, name: str) -> n.Share:
        step = n.Share(node, self.ids.number(), name)
        self.added.append(step)
        return step

    def read(self, share: n.Share) -> n.SharedScan:
        """A new reader of all the share's columns."""
        sources = outputs(share.input)
        return n.SharedScan(share.share, share.name, fresh_columns(sources, self.ids), sources)

    def parameters(self, node: Node, columns: Sequence[Column]) -> list[Parameter]:
        """Parameters that hold these columns of the node's only row."""
        made = [Parameter(-self.ids.number(), column.type) for column in columns]
        self.added.append(n.SetParameters(node, tuple(columns), tuple(each.id for each in made)))
        return made
