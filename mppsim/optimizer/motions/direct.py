"""Direct dispatch: a statement whose rows all have one distribution key runs on one segment."""

from itertools import islice, permutations

from msgspec.structs import replace

from mppsim.optimizer.rules.common.logic import arguments_of
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression, by_id, columns_in, conjuncts, substitute
from mppsim.plan.functions import is_volatile
from mppsim.plan.tables import Catalog, Policy
from mppsim.plan.tree import descendants, has_volatile, map_inputs

# On a segment that scans no row, these add nothing to the result.
_NEEDING_ROWS = {n.Filter, n.Project, n.Aggregate, n.Expand, n.Window, n.Sort, n.Limit}


def dispatch_directly(plan: n.Plan, catalog: Catalog) -> n.Plan:
    """Applies to one table that is scanned and gathered, and to an INSERT of one row of values."""
    step, *later = plan.steps
    if later:
        return plan
    others = (node for node in descendants(step.root) if type(node) not in _NEEDING_ROWS)
    match list(islice(others, 4)):
        case [n.Motion(kind=n.MotionKind.GATHER), n.Scan() as scan]:
            if key := _fixed_key(scan, catalog):
                return replace(plan, steps=(n.Step(_from_one(step.root), step.site),), key=key)
        case [n.Insert() as insert, n.Motion(keys=keys) as motion, n.Values()] if keys:
            if (row := _only_row(motion.input)) and not has_volatile(motion.input):
                step = n.Step(replace(insert, input=motion.input), n.Site.ONE_SEGMENT)
                return replace(plan, steps=(step,), key=tuple(substitute(k, row) for k in keys))
    return plan


def _only_row(node: n.Node) -> dict[int, Expression] | None:
    """Each column's value, by its id, if the node makes exactly one row from no table."""
    if type(node) is n.Values and len(node.values) == 1:
        return by_id(node.columns, node.values[0])
    if type(node) is n.Project and (row := _only_row(node.input)) is not None:
        return by_id(node.columns, [substitute(value, row) for value in node.expressions])
    return None


def _fixed_key(scan: n.Scan, catalog: Catalog) -> tuple[Expression, ...]:
    distribution = catalog.table(scan.table).distribution
    if distribution.policy is not Policy.HASH:
        return ()
    positions = by_id(scan.columns, scan.positions)
    fixed = {
        positions[column.id]: value
        for test in conjuncts(scan.condition)
        for column, value in permutations(arguments_of(test, "="), 2)
        if type(column) is Column and not columns_in(value) and not is_volatile(value)
    }
    is_whole = all(position in fixed for position in distribution.columns)
    return tuple(fixed[position] for position in distribution.columns) if is_whole else ()


def _from_one(node: n.Node) -> n.Node:
    if type(node) is n.Motion:
        return replace(node, senders=n.Site.ONE_SEGMENT)
    return map_inputs(node, _from_one)
