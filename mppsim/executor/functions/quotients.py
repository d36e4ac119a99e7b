"""Comparing a numeric quotient, as in `paid / listed > 0.8`, without working its digits out.

Doubles settle every row whose quotient is not very near the bound; only those are divided exactly.
"""

from functools import partial

import numpy as np

from mppsim.columns.rows import rows_where
from mppsim.columns.strict import apply_strictly, row_count, spread, take_rows
from mppsim.columns.types import BOOLEAN, DOUBLE, NUMERIC, Kind
from mppsim.columns.vector import Vector
from mppsim.executor.functions.comparison import compare
from mppsim.executor.functions.site import Compile, Evaluator
from mppsim.plan.expressions import Call
from mppsim.plan.functions import COMPARISONS
from mppsim.values.arithmetic import divide

# Both the doubles and PostgreSQL's rounded quotient are right to about 15 digits.
_NEAR = 1e-9


def compares_quotient(call: Call) -> bool:
    if call.function not in COMPARISONS:
        return False
    left = call.args[0]
    return type(left) is Call and left.function == "/" and left.type.kind is Kind.NUMERIC


def quotient_comparison(call: Call, compile: Compile) -> Evaluator:
    quotient, bound = call.args
    assert type(quotient) is Call
    dividend, divisor, limit = map(compile, (*quotient.args, bound))
    holds = partial(_holds, call.function)
    return lambda batch: apply_strictly(
        holds, [dividend(batch), divisor(batch), limit(batch)], BOOLEAN
    )


def _holds(operator: str, *args: Vector) -> Vector:
    if any(arg.values.ndim > 1 for arg in args):
        return Vector(_exactly(operator, *args))
    dividend, divisor, bound = args
    with np.errstate(divide="ignore", invalid="ignore"):
        quotients = spread(dividend, row_count(*args)).values / divisor.values
    limit = bound.values * 10.0 ** (dividend.scale - divisor.scale - bound.scale)
    gaps = quotients - limit
    holds = compare(operator, Vector(gaps), Vector(np.zeros(1)), DOUBLE)
    # A zero divisor leaves an infinity or a NaN, which is never clear. The exact division fails.
    is_clear = np.abs(gaps) > _NEAR * np.abs(quotients)
    if not is_clear.all():
        rows = rows_where(~is_clear)
        holds[rows] = _exactly(operator, *[take_rows(arg, rows) for arg in args])
    return Vector(holds)


def _exactly(operator: str, dividend: Vector, divisor: Vector, bound: Vector) -> np.ndarray:
    return compare(operator, divide(dividend, divisor), bound, NUMERIC)
