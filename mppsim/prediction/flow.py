"""The rows that really pass each operator on the target.

Two things make them differ from `Work`'s counts. A filter has other false positives there, or is
not used at all. And each process has its own groups and first rows, so that more processes return
more. Either multiplies the rows from its operator up to the one that undoes it.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from mppsim.prediction.filters import Fate, is_probed
from mppsim.prediction.occupancy import processes_per_group
from mppsim.prediction.target import Target
from mppsim.prediction.work import AGGREGATES, Kind, Operator, Work

_PARTIAL = (-1, None)
# Multipliers of the counted rows, by cause: a filter with the join that undoes it, or _PARTIAL.
_Factors = dict[tuple[int, int | None], float]


class Flow(NamedTuple):
    """Over all processes; a copied row counts once."""

    rows: float
    examined: float
    is_probing: bool = False  # of a consumer


def flows(work: Work, fates: Mapping[int, Fate], target: Target) -> dict[int, Flow]:
    """Each operator's flow, by its number."""
    found: dict[int, Flow] = {}

    def visit(operator: Operator) -> _Factors:
        for subplan in operator.subplans:
            visit(subplan)
        factors = _combined(operator, [visit(each) for each in operator.inputs])
        taken = sum(found[each.number].rows for each in operator.inputs)
        if operator.join is None:
            factors = {why: f for why, f in factors.items() if why[1] != operator.number}
        probing = False
        if operator.kind is Kind.CONSUMER:
            counted = max(operator.rows, 1) / max(operator.input_rows, 1)
            passing, probing = _passing(operator, counted, fates, target)
            cause = (operator.number if operator.filter is None else operator.filter, operator.join)
            factors[cause] = factors.get(cause, 1) * passing / counted
        elif operator.partial is not None:
            factors[_PARTIAL] = _copies_of_each_row(operator, taken, target.processes)
        elif operator.kind in AGGREGATES or operator.kind is Kind.LIMIT or _is_top(operator):
            factors.pop(_PARTIAL, None)
            if not operator.keys or operator.kind is Kind.SORT:
                factors = {}
        factor = math.prod(factors.values(), start=1.0)
        rows = operator.rows * factor if factor <= 1 else max(operator.rows, 1) * factor
        is_join = len(operator.inputs) == 2 and operator.kind is not Kind.APPEND
        examined = operator.examined * factor if is_join else taken or operator.examined
        found[operator.number] = Flow(rows, examined, probing)
        return factors

    for step in work.steps:
        visit(step)
    return found


def _is_top(operator: Operator) -> bool:
    return operator.kind is Kind.SORT and operator.rows < operator.input_rows


def _combined(operator: Operator, below: list[_Factors]) -> _Factors:
    if operator.kind is Kind.APPEND:
        total = max(operator.input_rows, 1)
        factors: _Factors = {}
        for branch, own in zip(operator.inputs, below, strict=True):
            for why, factor in own.items():
                factors[why] = factors.get(why, 1) + (factor - 1) * branch.rows / total
        return factors
    if len(below) < 2:
        return dict(*below)
    # A key that one side of a join has lost is lost to the join.
    return below[0] | {why: min(f, below[0].get(why, f)) for why, f in below[1].items()}


def _passing(
    consumer: Operator, counted: float, fates: Mapping[int, Fate], target: Target
) -> tuple[float, bool]:
    """The share of its rows that pass, and whether it tests them."""
    if consumer.filter is None:
        return 1.0, False
    fate = fates[consumer.filter]
    matching = counted if consumer.matching is None else consumer.matching
    # Rows outside the keys' bounds fail for certain, and the skipped blocks show how many do.
    within = consumer.own_unskipped if fate.shape.census.span < 2**63 else 1.0
    passing = matching + max(within - matching, 0) * fate.false_positive_rate
    if is_probed(fate, 1 - passing / max(within, 1e-9), target.settings):
        return passing, True
    return (within if fate.is_usable and target.prices.skip_row else 1.0), False


def _copies_of_each_row(operator: Operator, taken: float, processes: int) -> float:
    assert operator.partial is not None
    if operator.kind is Kind.AGGREGATE and not operator.keys:
        return processes
    if operator.kind not in AGGREGATES:
        return max(min(taken / max(operator.rows, 1), processes), 1)
    at_random = processes_per_group(taken, operator.rows, processes)
    return 1 + operator.partial * (at_random - 1)
