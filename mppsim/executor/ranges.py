"""The ranges that a condition puts on its integer and time columns, for skipping blocks."""

from mppsim.columns.vector import INT64_MAX, INT64_MIN
from mppsim.executor.context import Environment
from mppsim.executor.functions.membership import MIRRORED
from mppsim.plan.expressions import Call, Column, Constant, Expression, Parameter, conjuncts

Range = tuple[int, int]  # both ends included


def column_ranges(condition: Expression, environment: Environment) -> dict[int, Range]:
    """For some columns, a range outside which the condition is not true."""
    ranges: dict[int, Range] = {}
    for part in conjuncts(condition):
        for column, (low, high) in _ranges_of(part, environment).items():
            known = ranges.get(column, (low, high))
            ranges[column] = (max(low, known[0]), min(high, known[1]))
    return ranges


def _ranges_of(test: Expression, environment: Environment) -> dict[int, Range]:
    if not isinstance(test, Call):
        return {}
    if test.function == "or":
        arms = [column_ranges(arm, environment) for arm in test.args]
        return {
            column: (min(arm[column][0] for arm in arms), max(arm[column][1] for arm in arms))
            for column in set(arms[0]).intersection(*arms)
        }
    function, args = test.function, test.args
    if function in MIRRORED and not isinstance(args[0], Column):
        function, args = MIRRORED[function], args[::-1]
    if function not in (*MIRRORED, "in"):
        return {}
    column, *others = args
    values = [value for other in others if (value := _integer(other, environment)) is not None]
    if not (isinstance(column, Column) and column.type.is_ordinal and len(values) == len(others)):
        return {}
    # A strict comparison keeps its end: at worst one more block is read.
    low = INT64_MIN if function in ("<", "<=") else min(values)
    high = INT64_MAX if function in (">", ">=") else max(values)
    return {column.id: (low, high)}


def _integer(expression: Expression, environment: Environment) -> int | None:
    value = None
    if isinstance(expression, Constant):
        value = expression.value
    elif isinstance(expression, Parameter):
        value = environment.parameters[expression.id]
    return value if isinstance(value, int) else None
