"""Make two projections in a row one."""

from collections import Counter

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.plan import nodes as n
from mppsim.plan.build import definitions
from mppsim.plan.expressions import Call, Column, substitute, walk
from mppsim.plan.functions import has_effect
from mppsim.plan.nodes import Node


@for_each(n.Project)
def merge_projections(node: n.Project, _context: RuleContext) -> Node:
    """Not if that would compute something twice, which is slow, and wrong for random()."""
    if type(node.input) is not n.Project:
        return node
    made = definitions(node.input)
    uses = Counter(
        part.id
        for value in node.expressions
        for part in walk(value)
        if type(part) is Column and isinstance(made.get(part.id), Call)
    )
    if any(count > 1 for count in uses.values()):
        return node
    if any(map(has_effect, made.values())):  # it might be dropped, or land in an arm of a CASE
        return node
    expressions = tuple([substitute(value, made) for value in node.expressions])
    return replace(node, input=node.input.input, expressions=expressions)
