"""Bringing together the inputs of a cycle, whose paths are never made and so cannot move."""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.optimizer.motions.joins import even_subset
from mppsim.optimizer.motions.mover import Mover
from mppsim.optimizer.placement import Where
from mppsim.optimizer.planning import Planning
from mppsim.plan.cycles import Cycle
from mppsim.plan.nodes import Join, JoinKey, Node
from mppsim.plan.tree import outputs_among


def distribute_cycle(
    join: Join,
    cycle: Cycle,
    inputs: Sequence[Node],
    wanted: set[int],
    mover: Mover,
    planning: Planning,
) -> Join:
    """The first input and one neighbour are hashed by their key, and the others are copied.

    `inputs` are the cycle's, with their own motions.
    """
    placements, costs = planning.placements, planning.costs

    def hashing(neighbour: int, keys: Sequence[JoinKey]) -> list[Node]:
        left = [key.left for key in keys]
        route = placements(inputs[0]).route(left) or even_subset(left, planning)
        moved = [mover.copied(node, wanted) for node in inputs]
        moved[0] = mover.hashed_by([left[at] for at in route], inputs[0], wanted)
        if not placements(inputs[neighbour]).is_copied:
            right = [keys[at].right for at in route]
            moved[neighbour] = mover.hashed_by(right, inputs[neighbour], wanted)
        return moved

    def cost(moved: Sequence[Node]) -> float:
        total = 0.0
        for node, before in zip(moved, inputs, strict=True):
            is_copied = placements(node).is_copied
            total += costs.join(0, node.rows, is_copied)
            if node is not before:
                width = planning.estimator.width(outputs_among(node, wanted))
                total += (costs.broadcast if is_copied else costs.redistribute)(node.rows, width)
        return total

    choices = [hashing(2, cycle.near)]
    if len(cycle.paths) == 1:  # a square's marks are divided only by its near key
        choices.append(hashing(1, cycle.paths[0].keys))
    if planning.segments == 1 and all(placements(node).where is Where.SPREAD for node in inputs):
        choices = [list(inputs)]
    moved = min(choices, key=cost)
    paths = [
        replace(path, left=moved[2 * at], right=moved[2 * at + 1], needed=None)
        for at, path in enumerate(cycle.paths)
    ]
    right = paths[1] if len(paths) == 2 else moved[-1]
    return replace(join, left=paths[0], right=right, needed=None)
