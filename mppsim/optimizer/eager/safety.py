"""Which expressions may be computed early, for rows that a join would have removed."""

import itertools
import math

import numpy as np

from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Column, Constant, Expression, calls_in
from mppsim.plan.functions import is_volatile, never_fails
from mppsim.plan.nodes import Node
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import descendants

_ROUNDING = 1 - 2**-40  # bounds are doubles, which hold large bigints inexactly


class Safety:
    """Integer arithmetic cannot overflow if its columns' lowest and highest values say so.

    Every write widens those bounds, and a plan is kept only while its tables are unchanged.
    """

    def __init__(self, tree: Node, catalog: Catalog) -> None:
        self._tree = tree
        self._catalog = catalog

    def is_safe(self, expression: Expression) -> bool:
        calls = calls_in(expression)
        return not is_volatile(expression) and all(never_fails(c) or self._fits(c) for c in calls)

    def _fits(self, call: Call) -> bool:
        bounds = self._computed_bounds(call) if call.type.is_integer else None
        return bounds is not None and max(map(abs, bounds)) < _highest(call) * _ROUNDING

    def _bounds(self, value: Expression) -> tuple[float, float]:
        match value:
            case Constant(value=int(number)):
                return number, number
            case Column() if bounds := self._stored_bounds(value):
                return bounds
            case Call() if bounds := self._computed_bounds(value):
                return bounds
        return -_highest(value), _highest(value)

    def _computed_bounds(self, call: Call) -> tuple[float, float] | None:
        args = (*call.args[1::2], call.args[-1]) if call.function == "case" else call.args
        if not all(arg.type.is_integer for arg in args):
            return None
        ends = [self._bounds(arg) for arg in args]
        match call.function, len(args):
            case "+", 2:
                values = [x + y for x, y in itertools.product(*ends)]
            case "-", 2:
                values = [x - y for x, y in itertools.product(*ends)]
            case "*", 2:
                values = [math.prod(corner) for corner in itertools.product(*ends)]
            case "-" | "abs", 1:
                values = [sign * end for end in ends[0] for sign in (1, -1)]
            case "cast" | "case" | "coalesce", _:
                values = [end for pair in ends for end in pair]
            case _:
                return None
        return min(values), max(values)

    def _stored_bounds(self, column: Column) -> tuple[float, float] | None:
        for scan in descendants(self._tree):
            if type(scan) is n.Scan and column in scan.columns:
                position = scan.positions[scan.columns.index(column)]
                stored = self._catalog.statistics(scan.table).column(position)
                if stored.low is not None and stored.high is not None:
                    return stored.low, stored.high
        return None


def _highest(integer: Expression) -> float:
    return float(np.iinfo(integer.type.dtype).max) + 1
