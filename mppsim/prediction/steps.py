"""The priced steps that an expression takes for one row."""

from collections import Counter
from collections.abc import Iterable, Mapping

from mppsim.columns.types import Kind
from mppsim.plan.expressions import Call, Expression, conjuncts, walk
from mppsim.plan.nodes import AnyCall
from mppsim.prediction.work import Counts

_FREE = frozenset({"and", "or", "not", "case"})
_COMPARISONS = frozenset({"=", "<>", "<", "<=", ">", ">=", "in", "not_distinct"})


def expression_steps(expressions: Iterable[Expression]) -> Counts:
    """A part that occurs twice is computed once. A set's order would vary the sums' last digit."""
    calls = dict.fromkeys(part for each in expressions for part in walk(each) if type(part) is Call)
    return dict(Counter(_price_of(c) for c in calls if c.args and c.function not in _FREE))


def condition_steps(condition: Expression, passing: float) -> Counts:
    """Later conjuncts see fewer rows. Each is taken to drop the same share."""
    parts, steps = conjuncts(condition), Counts()
    for at, part in enumerate(parts):
        steps = added(steps, expression_steps([part]), min(passing, 1) ** (at / len(parts)))
    return steps


def call_steps(calls: Iterable[AnyCall]) -> Counts:
    """The steps of aggregates or window functions, and of their arguments."""
    calls = list(calls)
    steps = expression_steps(each for call in calls for each in (*call.args, call.filter))
    for call in calls:
        is_numeric = call.function != "count" and call.column.type.kind is Kind.NUMERIC
        steps = added(steps, {"numeric_aggregate" if is_numeric else "aggregate": 1})
    return steps


def added(counts: Counts, more: Mapping[str, float], times: float = 1.0) -> Counts:
    return counts | {name: counts.get(name, 0) + count * times for name, count in more.items()}


def _price_of(call: Call) -> str:
    type, compares = call.args[0].type, call.function in _COMPARISONS
    if type.is_text:
        return "text_comparison" if compares else "text_function"
    if Kind.NUMERIC not in (type.kind, call.type.kind):
        return "operation"
    if compares:
        return "numeric_comparison"
    return "numeric_division" if call.function in ("/", "%", "sqrt") else "numeric_operation"
