"""Direct dispatch: a statement whose rows all have one distribution key runs on one segment."""

from itertools import islice

from msgspec.structs import replace

from mppsim.plan import nodes as n
from mppsim.plan.expressions import (
    Call,
    Column,
    Expression,
    columns_in,
    conjuncts,
    substitute,
)
from mppsim.plan.functions import is_volatile
from mppsim.plan.tables import Catalog, Policy
from mppsim.plan.tree import descendants, has_volatile, inputs, with_inputs

# On a segment that scans no row, these add nothing to the result.
_NEEDING_ROWS = {n.Filter, n.Project, n.Aggregate, n.Expand, n.Window, n.Sort, n.Limit}


def dispatch_directly(plan: n.Plan, catalog: Catalog) -> n.Plan:
    """Applies to one table that is scanned and gathered, and to an INSERT of one row of values."""
    step, *later = plan.steps
    others = (node for node in descendants(step.root) if type(node) not in _NEEDING_ROWS)
    match list(islice(others, 4)):
        case [n.Motion(kind=n.MotionKind.GATHER), n.Scan() as scan] if not later:
            if key := _fixed_key(scan, catalog):
                return replace(plan, steps=(n.Step(_from_one(step.root), step.site),), key=key)
        case [n.Insert() as insert, n.Motion(keys=keys) as motion, n.Values()] if (
            keys and not later
        ):
            if (row := _only_row(motion.input)) and not has_volatile(motion.input):
                step = n.Step(replace(insert, input=motion.input), n.Site.ONE_SEGMENT)
                return replace(plan, steps=(step,), key=tuple(substitute(k, row) for k in keys))
    return plan


def _only_row(node: n.Node) -> dict[int, Expression] | None:
    """Each column's value, by its id, if the node makes exactly one row from no table."""
    if type(node) is n.Values and len(node.values) == 1:
        return {column.id: cell for column, cell in zip(node.columns, *node.values, strict=True)}
    if type(node) is n.Project and (row := _only_row(node.input)) is not None:
        pairs = zip(node.columns, node.expressions, strict=True)
        return {column.id: substitute(value, row) for column, value in pairs}
    return None


def _fixed_key(scan: n.Scan, catalog: Catalog) -> tuple[Expression, ...]:
    distribution = catalog.table(scan.table).distribution
    if distribution.policy is not Policy.HASH:
        return ()
    positions = {column.id: at for column, at in zip(scan.columns, scan.positions, strict=True)}
    fixed = {
        positions[column.id]: value
        for test in conjuncts(scan.condition)
        if type(test) is Call and test.function == "="
        for column, value in (test.args, test.args[::-1])
        if type(column) is Column and not columns_in(value) and not is_volatile(value)
    }
    is_whole = all(position in fixed for position in distribution.columns)
    return tuple(fixed[position] for position in distribution.columns) if is_whole else ()


def _from_one(node: n.Node) -> n.Node:
    if type(node) is n.Motion:
        return replace(node, senders=n.Site.ONE_SEGMENT)
    return with_inputs(node, [_from_one(child) for child in inputs(node)])
