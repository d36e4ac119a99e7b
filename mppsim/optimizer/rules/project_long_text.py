"""Compute join keys and aggregates' arguments that may be long text in a projection below them.

A projection cuts its batches to size, and operators that hold rows count the bytes of their input
columns. So `max(repeat(s, 1000))` takes little memory, and a join on such a key can spill.
"""

from msgspec.structs import replace

from mppsim.columns.pool import SHORT_STRING
from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.plan import nodes as n
from mppsim.plan.build import extend, only_if, passed_through, project
from mppsim.plan.expressions import TRUE, Call, Column, Constant, Expression, Parameter
from mppsim.plan.nodes import Node
from mppsim.plan.tree import expressions_of, outputs

# For each function that can multiply the length of text: the argument that says by how much.
_GROWTH_ARGUMENT = {"repeat": 1, "lpad": 1, "rpad": 1, "replace": 2, "regexp_replace": 2}
_MOST_GROWTH = 16


@for_each(n.Join, n.Aggregate, n.Window)
def project_long_text(node: n.Join | n.Aggregate | n.Window, context: RuleContext) -> Node:
    if Call not in map(type, expressions_of(node)):
        return node
    left: dict[Column, Expression] = {}
    right: dict[Column, Expression] = {}

    def named(
        value: Expression, values: dict[Column, Expression], filter: Expression
    ) -> Expression:
        if not (type(value) is Call and _may_be_long(value)):
            return value
        column = context.ids.column(value.type)
        values[column] = only_if(filter, value)
        return column

    def reading_columns(call: n.AnyCall) -> n.AnyCall:
        return replace(call, args=tuple(named(arg, left, call.filter) for arg in call.args))

    changed: Node
    if type(node) is n.Join:
        keys = [
            replace(key, left=named(key.left, left, TRUE), right=named(key.right, right, TRUE))
            for key in node.keys
        ]
        inputs = {"left": extend(node.left, left), "right": extend(node.right, right)}
        changed = replace(node, keys=tuple(keys), **inputs)
    else:
        calls = tuple(map(reading_columns, node.calls))
        changed = replace(node, calls=calls, input=extend(node.input, left))
    if not (left or right):
        return node
    same_columns = outputs(changed) == outputs(node)
    return changed if same_columns else project(changed, passed_through(outputs(node)))


def _may_be_long(value: Expression) -> bool:
    """Whether it may be text that is far longer than the columns that it is made from."""
    if not value.type.is_text:
        return False
    if type(value) is Constant:
        return len(str(value.value)) > SHORT_STRING
    if type(value) is not Call:
        return type(value) is Parameter
    if value.function in _GROWTH_ARGUMENT:
        growth = value.args[_GROWTH_ARGUMENT[value.function]]
        if type(growth) is not Constant:
            return True
        size = growth.value if isinstance(growth.value, int) else len(str(growth.value))
        if size > (SHORT_STRING if value.function.endswith("pad") else _MOST_GROWTH):
            return True
    return value.function == "format" or any(map(_may_be_long, value.args))
