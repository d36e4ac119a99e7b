"""Direct dispatch: a query whose rows all have one distribution key runs on one segment."""

from msgspec.structs import replace

from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Column, Expression, columns_in, conjuncts
from mppsim.plan.functions import is_volatile
from mppsim.plan.tables import Catalog, Policy
from mppsim.plan.tree import descendants, inputs, with_inputs

# On a segment that scans no row, these add nothing to the result.
_NEEDING_ROWS = (n.Filter, n.Project, n.Aggregate, n.Expand, n.Window, n.Sort, n.Limit)


def dispatch_directly(plan: n.Plan, catalog: Catalog) -> n.Plan:
    """Applies to one table that is scanned and gathered, with no other motion."""
    step, *later = plan.steps
    others = [node for node in descendants(step.root) if not isinstance(node, _NEEDING_ROWS)]
    match others:
        case [n.Motion(kind=n.MotionKind.GATHER), n.Scan() as scan] if not later:
            if key := _fixed_key(scan, catalog):
                return replace(plan, steps=(n.Step(_from_one(step.root), step.site),), key=key)
    return plan


def _fixed_key(scan: n.Scan, catalog: Catalog) -> tuple[Expression, ...]:
    distribution = catalog.table(scan.table).distribution
    if distribution.policy is not Policy.HASH:
        return ()
    positions = {column.id: at for column, at in zip(scan.columns, scan.positions, strict=True)}
    fixed = {
        positions[column.id]: value
        for test in conjuncts(scan.condition)
        if isinstance(test, Call) and test.function == "="
        for column, value in (test.args, test.args[::-1])
        if isinstance(column, Column) and not columns_in(value) and not is_volatile(value)
    }
    is_whole = all(position in fixed for position in distribution.columns)
    return tuple(fixed[position] for position in distribution.columns) if is_whole else ()


def _from_one(node: n.Node) -> n.Node:
    if isinstance(node, n.Motion):
        return replace(node, senders=n.Site.ONE_SEGMENT)
    return with_inputs(node, [_from_one(child) for child in inputs(node)])
