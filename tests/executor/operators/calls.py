"""Aggregate calls, for grouping and for windows."""

from mppsim.columns import types as t
from mppsim.plan.expressions import Constant
from tests.executor.operators.harness import DOMAINS

_SUM_TYPES = {
    "small": t.BIGINT,
    "extreme": t.NUMERIC,
    "money": t.NUMERIC,
    "numeric": t.NUMERIC,
    "float": t.DOUBLE,
    "interval": t.INTERVAL,
}


def common_calls(column):
    """SQL with {} where FILTER and OVER go, and the same as (function, type, arguments)."""
    yield "count(*){}", ("count", t.BIGINT, ())
    calls = [("count", "text", t.BIGINT), *[("sum", *each) for each in _SUM_TYPES.items()]]
    calls += [(f, name, None) for f in ("min", "max") for name in DOMAINS if name != "flag"]
    calls += [(f, "flag", None) for f in ("bool_and", "bool_or")]
    calls += [(f, "small", None) for f in ("bit_and", "bit_or")]
    for function, name, type in calls:
        yield f'{function}("{name}"){{}}', (function, type or column[name].type, (column[name],))
    moment = (column["finite"], column["finite"], Constant(1.0, t.DOUBLE))
    yield "regr_sxy(finite, finite){}", ("comoment", t.DOUBLE, moment)
