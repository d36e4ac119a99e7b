"""A join on a key and one inequality, as running totals over both inputs' rows.

For `a.k = b.k AND a.x > b.y`, the rows of both are sorted together by key and value. The partners
of a row of `a` are then the rows of `b` before it, which a window aggregates in one pass.
"""

from typing import NamedTuple

from mppsim.columns.types import BIGINT, BOOLEAN
from mppsim.optimizer.eager.candidates import equal_means_same
from mppsim.optimizer.eager.grouping import Grouping, Place
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.common.logic import is_harmless
from mppsim.optimizer.rules.compare_with_extremes import left_first
from mppsim.plan import nodes as n
from mppsim.plan.build import fresh_columns, only_if, passed_through, project
from mppsim.plan.casts import unify
from mppsim.plan.expressions import (
    FALSE,
    TRUE,
    Column,
    Constant,
    Expression,
    by_id,
    conjunction,
    is_known,
    predicate,
    substitute,
)
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import columns_read, outputs, outputs_among


class Inequality(NamedTuple):
    """A join whose right input is needed only for aggregates."""

    join: n.Join
    operator: str
    operands: list[tuple[Expression, Expression]]  # left and right: of each key, then compared
    equal: dict[Column, Expression]  # the right input's keys that are read above, and the left's


def as_inequality(
    join: n.Join, place: Place, grouping: Grouping, planning: Planning
) -> Inequality | None:
    comparison = left_first(join.condition, planning.estimator.column_ids(join.right))
    if comparison is None or join.kind not in (JoinKind.INNER, JoinKind.LEFT):
        return None
    operands = [(key.left, key.right) for key in join.keys] + [comparison[1:]]
    if any(key.null_safe for key in join.keys) or not all(_can_mix(*pair) for pair in operands):
        return None
    wanted = grouping.early_key(join.right, _place_of_right(join, place))
    equal: dict[Column, Expression] = {
        key.right: key.left
        for key in join.keys
        if type(key.right) is Column and key.right in wanted and key.left.type == key.right.type
        if join.kind is JoinKind.INNER and equal_means_same(key.right.type)
    }
    return Inequality(join, comparison[0], operands, equal) if len(equal) == len(wanted) else None


def with_running_totals(
    inequality: Inequality, place: Place, grouping: Grouping, planning: Planning
) -> Node:
    """The join's left rows, each once, with the partial aggregates of its partners."""
    join, operator, operands, equal = inequality
    ids, annotate = planning.ids, planning.estimator.annotate
    is_padded = _place_of_right(join, place).is_padded
    partials = grouping.pending.take(planning.estimator.column_ids(join.right), is_padded)
    has_partner: Expression = predicate(">", partials.count(), Constant(0, BIGINT))
    kept = outputs_among(join.left, place.read | grouping.pending.columns())

    # Each column of the union, with its value in the left rows and in the right rows.
    values: dict[Column, list[Expression]] = {c: [c, Constant(None, c.type)] for c in kept}
    for column in outputs_among(join.right, columns_read(*partials.calls)):
        values[column] = [Constant(None, column.type), column]
    values |= {column: [left, column] for column, left in equal.items()}
    typed = [unify(pair, "JOIN") for pair in operands]
    if operator == "<>":  # a NULL sorts before all partners, but this frame also looks ahead
        typed.insert(0, ([is_known(operands[-1][0]), TRUE], BOOLEAN))
    *partition, order = shared = [ids.column(type) for _, type in typed]
    values |= {column: list(pair) for column, (pair, _) in zip(shared, typed, strict=True)}
    is_right = ids.column(BOOLEAN, "is_partner")
    values[is_right] = [FALSE, TRUE]

    matchable = conjunction(is_known(right) for _, right in operands)
    sides = (join.left, annotate(n.Filter(join.right, matchable)))
    branches = []
    for at, side in enumerate(sides):
        row = {c if pair[at] == c else ids.like(c): pair[at] for c, pair in values.items()}
        branches.append(annotate(project(side, row)))
    sources = tuple([outputs(branch) for branch in branches])
    rows = annotate(n.Append(tuple(branches), tuple(values), sources))

    frame = n.Frame(
        end=n.FrameBound(1 if operator == "<>" else 0), exclude="" if "=" in operator else "group"
    )
    columns = [call.column for call in partials.calls]
    totals = fresh_columns(columns, ids)
    calls = [
        n.WindowCall(total, call.function, call.args, frame, conjunction([is_right, call.filter]))
        for total, call in zip(totals, partials.calls, strict=True)
    ]
    by_value = n.SortKey(order, descending=operator in ("<", "<="), nulls_first=True)
    rows = annotate(n.Window(rows, tuple(partition), (by_value,), tuple(calls)))

    has_partner = substitute(has_partner, by_id(columns, totals))
    is_outer = join.kind is JoinKind.LEFT
    returned = conjunction([predicate("not", is_right), TRUE if is_outer else has_partner])
    rows = n.Filter(rows, returned, rows=join.left.rows)
    results = {
        column: only_if(has_partner if is_outer else TRUE, total)
        for column, total in zip(columns, totals, strict=True)
    }
    return annotate(project(rows, passed_through((*kept, *equal)) | results))


def _place_of_right(join: n.Join, place: Place) -> Place:
    """Without the columns that only the join itself reads."""
    return place._replace(is_padded=place.of_input(join, 1).is_padded)


def _can_mix(left: Expression, right: Expression) -> bool:
    alike = left.type.kind is right.type.kind or (left.type.is_integer and right.type.is_integer)
    return alike and is_harmless(left) and is_harmless(right)
