"""Walking and rebuilding plan trees."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import JoinKind, Node

LEFT_ONLY = frozenset({JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK})
RIGHT_ONLY = frozenset({JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI})


def inputs(node: Node) -> tuple[Node, ...]:
    if isinstance(node, n.Join):
        return (node.left, node.right)
    if isinstance(node, (n.Scan, n.Values, n.SharedScan)):
        return ()
    if isinstance(node, n.Append):
        return node.inputs
    if isinstance(node, n.Apply):
        return (node.input, node.subquery)
    return (node.input,)


def inputs_in_run_order(node: Node) -> tuple[Node, ...]:
    return (node.right, node.left) if isinstance(node, n.Join) else inputs(node)


def with_inputs(node: Node, new: Sequence[Node]) -> Node:
    if all(one is other for one, other in zip(new, inputs(node), strict=True)):
        return node
    if isinstance(node, n.Join):
        return replace(node, left=new[0], right=new[1])
    if isinstance(node, n.Append):
        return replace(node, inputs=tuple(new))
    if isinstance(node, n.Apply):
        return replace(node, input=new[0], subquery=new[1])
    return replace(node, input=new[0])


def map_inputs(node: Node, change: Callable[[Node], Node]) -> Node:
    return with_inputs(node, [change(child) for child in inputs(node)])


def bottom_up(node: Node, change: Callable[[Node], Node]) -> Node:
    return change(with_inputs(node, [bottom_up(child, change) for child in inputs(node)]))


def descendants(node: Node) -> Iterator[Node]:
    """The node and everything below it, parents first."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(inputs(current)))


def outputs(node: Node) -> tuple[Column, ...]:
    """The columns that a node returns."""
    match node:
        case n.Scan() | n.Project() | n.Values() | n.Append() | n.Expand():
            return node.columns
        case n.SharedScan() | n.Motion():
            return node.columns
        case n.Join(needed=needed) if needed is not None:
            return needed
        case n.Join():
            left = () if node.kind in RIGHT_ONLY else outputs(node.left)
            right = () if node.kind in LEFT_ONLY else outputs(node.right)
            return (*left, *right, *([node.mark] if node.mark else ()))
        case n.Apply():
            return outputs(node.input) + ((node.mark,) if node.mark else outputs(node.subquery))
        case n.Aggregate():
            return (*node.keys, *[call.column for call in node.calls])
        case n.GroupingSets():
            return (*node.outputs, node.set_number, *[call.column for call in node.calls])
        case n.Window():
            return (*outputs(node.input), *[call.column for call in node.calls])
        case n.Series():
            return (*outputs(node.input), node.column)
    return outputs(node.input)
