"""A plan's rows with larger tables, on more processes, or with fewer loops."""

from collections.abc import Collection

from msgspec.structs import replace

from mppsim.plan.nodes import Site
from mppsim.prediction.occupancy import groups_behind, processes_per_group
from mppsim.prediction.target import Target
from mppsim.prediction.work import AGGREGATES, Kind, Operator, Spread, Work, map_below, operators

_SKEW_OF_A_BUSY_KEY = 1.5  # the fullest process's rows over the average
_FEW_GROUPS = 1000  # are taken to be categories, of which more rows have no more


def resized(work: Work, partial: Collection[int], processes: int, target: Target) -> Work:
    """`partial`: the aggregates with groups of their own in each of the plan's `processes`."""
    scale = target.settings.target_scale
    if scale == 1 and processes == target.processes:
        return work

    def visit(operator: Operator) -> tuple[Operator, float, float]:
        """Also returns its rows' growth, and the part of that which is due to larger tables."""
        below = [visit(each) for each in operator.inputs]
        growth, by_size = max((each[1:] for each in below), default=(scale, scale))
        if operator.kind in AGGREGATES or operator.kind is Kind.LIMIT:
            is_fixed = operator.kind is Kind.LIMIT or operator.rows <= _FEW_GROUPS
            growth = by_size = 1.0 if is_fixed else by_size
            if operator.number in partial:
                growth *= _more_partial_groups(operator, processes, target.processes)
        loops = operator.loops
        if operator.site is Site.SEGMENTS and not operator.is_copied:
            each_runs_once = loops <= processes
            loops = loops * target.processes / processes if each_runs_once else loops * scale
        elif loops > 1:
            loops *= scale
        operator = replace(
            operator,
            rows=operator.rows * growth,
            examined=operator.examined * growth,
            loops=loops,
            spread=operator.spread and _spread(operator.spread, processes, target.processes),
            inputs=tuple(each[0] for each in below),
            subplans=tuple(visit(each)[0] for each in operator.subplans),
            memory_bytes=None if scale > 1 else operator.memory_bytes,
        )
        return operator, growth, by_size

    filters = [
        replace(
            each,
            keys=each.keys * scale,
            spec=replace(
                each.spec,
                estimated_rows=each.spec.estimated_rows * scale,
                producers=target.processes if each.spec.producers == processes else 1,
            ),
        )
        for each in work.filters
    ]
    note = "The plan keeps its shape, though the server might choose another at that size."
    if all(each.site is Site.COORDINATOR for each in operators(*work.steps)):
        note += " It runs in one process."
    return Work(tuple(visit(step)[0] for step in work.steps), tuple(filters), (*work.notes, note))


def _spread(spread: Spread, before: int, after: int) -> Spread:
    """A busy key keeps its share among more processes. A slight imbalance only keeps its ratio."""
    excess = sum(spread.heaviest) * (before - 1)
    if 1 + excess >= _SKEW_OF_A_BUSY_KEY or after <= before:
        return spread
    return replace(spread, heaviest=(excess / (after - 1),))


def _more_partial_groups(aggregate: Operator, before: int, after: int) -> float:
    rows = aggregate.input_rows
    if not aggregate.keys:
        return after / before
    groups = groups_behind(aggregate.rows, rows, before)
    return processes_per_group(rows, groups, after) / processes_per_group(rows, groups, before)


def repeated(operator: Operator, share: float, target: Target) -> Operator:
    """Scale an operator that is rerun for each outer row, if only `share` of those are left."""
    if share == 1 or operator.loops <= target.processes:
        return operator
    return replace(
        map_below(operator, lambda each: repeated(each, share, target)),
        rows=operator.rows * share,
        examined=operator.examined * share,
        loops=operator.loops * share,
    )
