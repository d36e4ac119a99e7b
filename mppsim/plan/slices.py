"""Which slice each node of a finished plan belongs to."""

from mppsim.plan.nodes import Motion, Node, Plan
from mppsim.plan.tree import inputs


def slice_numbers(plan: Plan) -> dict[int, int]:
    """Slices by node number. They count from the top down, and a motion is in its senders'."""
    slices: dict[int, int] = {}
    count = 0
    pending: list[tuple[Node, int]] = [(step.root, 0) for step in reversed(plan.steps)]
    while pending:
        node, current = pending.pop()
        if isinstance(node, Motion):
            current = count = count + 1
        slices[node.number] = current
        pending.extend((child, current) for child in reversed(inputs(node)))
    return slices
