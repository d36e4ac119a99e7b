"""Drop each sort whose order nothing sees."""

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.plan import nodes as n
from mppsim.plan.build import expose_order
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query
from mppsim.plan.tree import map_inputs


def drop_sorts(query: Query, _context: RuleContext) -> Query:
    """The order of an INSERT's rows is kept too: sorted blocks are skipped better."""
    before = tuple(replace(step, input=_drop(step.input, False)) for step in query.before)
    return replace(query, before=before, root=_drop(query.root, True))


def _drop(node: Node, order_is_seen: bool) -> Node:
    if type(node) is n.Sort and not order_is_seen:
        return _drop(node.input, False)
    if type(node) is n.Limit or (type(node) is n.Window and not (node.partition or node.order)):
        order_is_seen = True
    elif type(node) not in (n.Project, n.Filter, n.Series):
        order_is_seen = False
    if type(node) is n.Aggregate:
        node = _adopt_order(node)
    return map_inputs(node, lambda child: _drop(child, order_is_seen))


def _adopt_order(node: n.Aggregate) -> n.Aggregate:
    """People sort a subquery to order a string_agg over it, but a motion would mix the rows."""

    def lacks_order(call: n.AggregateCall) -> bool:
        return call.function == "string_agg" and not call.order

    if not any(map(lacks_order, node.calls)):
        return node
    rows, order = expose_order(node.input)
    calls = [replace(call, order=order) if lacks_order(call) else call for call in node.calls]
    return replace(node, input=rows, calls=tuple(calls))
