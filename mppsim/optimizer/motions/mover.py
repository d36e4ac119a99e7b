"""Making motions."""

from collections.abc import Sequence

from mppsim.optimizer.placement import Placements, Where
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import Motion, MotionKind, Node
from mppsim.plan.tree import outputs_among


class Mover:
    """Each method takes the ids of the columns that are wanted after the motion."""

    def __init__(self, placements: Placements, segments: int) -> None:
        self._placements = placements
        self._segments = segments

    def move(
        self, kind: MotionKind, node: Node, wanted: set[int], keys: Sequence[Expression] = ()
    ) -> Motion:
        senders = self._placements(node).site
        columns = outputs_among(node, wanted)
        return Motion(kind, node, senders, columns, tuple(keys), rows=node.rows)

    def to_coordinator(self, node: Node, wanted: set[int]) -> Node:
        if self._placements(node).where in (Where.COORDINATOR, Where.ANYWHERE):
            return node
        return self.move(MotionKind.GATHER, node, wanted)

    def hashed_by(self, key: Sequence[Expression], node: Node, wanted: set[int]) -> Node:
        placement = self._placements(node)
        if placement.is_hashed_by(key) or (self._segments == 1 and placement.where is Where.SPREAD):
            return node
        return self.move(MotionKind.REDISTRIBUTE, node, wanted, key)

    def spread(self, node: Node, wanted: set[int]) -> Node:
        if self._placements(node).where is Where.SPREAD:
            return node
        return self.move(MotionKind.REDISTRIBUTE, node, wanted)

    def copied(self, node: Node, wanted: set[int]) -> Node:
        if self._placements(node).is_copied:
            return node
        return self.move(MotionKind.BROADCAST, node, wanted)

    def keeps_together(self, key: Sequence[Expression], node: Node) -> bool:
        """Whether a process that has a row has all those with the same key."""
        placement = self._placements(node)
        if placement.where is not Where.SPREAD or self._segments == 1:
            return True
        return bool(placement.route(key))
