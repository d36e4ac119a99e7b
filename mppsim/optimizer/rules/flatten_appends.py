"""Make nested UNION ALLs one."""

from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import Node

Branch = tuple[Node, tuple[Column, ...]]


@for_each(n.Append)
def flatten_appends(node: n.Append, _context: RuleContext) -> Node:
    flat = [
        each for pair in zip(node.inputs, node.sources, strict=True) for each in branches(*pair)
    ]
    inputs, sources = zip(*flat, strict=True)
    return n.Append(inputs, node.columns, sources)


def branches(node: Node, columns: tuple[Column, ...]) -> list[Branch]:
    """The inputs of the UNION ALL that `node` is or renames, each with its form of `columns`."""
    if type(node) is n.Append:
        positions = [node.columns.index(column) for column in columns]
        return [
            (branch, tuple(sources[position] for position in positions))
            for branch, sources in zip(node.inputs, node.sources, strict=True)
        ]
    if type(node) is n.Project:
        values = dict(zip(node.columns, node.expressions, strict=True))
        renamed = tuple(value for each in columns if isinstance(value := values[each], Column))
        if len(renamed) == len(columns) and len(found := branches(node.input, renamed)) > 1:
            return found
    return [(node, columns)]
