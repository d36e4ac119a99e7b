"""The share of rows that meet a condition, judged from domains alone."""

import math
from collections.abc import Callable

from mppsim.optimizer.estimates.domains import Domain, match_chance
from mppsim.plan.expressions import Call, Column, Constant, Expression

# PostgreSQL's guess for an inequality, and ours for whatever else is unknown.
_UNKNOWN = 1 / 3
_PATTERN = 0.1
_THRESHOLD = 0.1  # on a computed value, as in HAVING, where people look for the outliers


def selectivity(condition: Expression, domain: Callable[[Expression], Domain]) -> float:
    if type(condition) is Constant:
        return 1.0 if condition.value else 0.0
    if type(condition) is not Call:
        return 0.5
    args = condition.args
    match condition.function:
        case "and":
            return math.prod([selectivity(arg, domain) for arg in args])
        case "or":
            return 1 - math.prod([1 - selectivity(arg, domain) for arg in args])
        case "not":
            return max(1 - selectivity(args[0], domain), 0.01)
        case "=" | "not_distinct":
            return match_chance(domain(args[0]), domain(args[1]))
        case "<>":
            return max(1 - match_chance(domain(args[0]), domain(args[1])), 0.01)
        case "in":
            return min(1.0, (len(args) - 1) / domain(args[0]).size)
        case "is_null":
            return max(domain(args[0]).null_share, 0.01)
        case "<" | "<=" | ">" | ">=" if type(args[1]) is not Column and domain(args[0]).low is None:
            return _THRESHOLD
        case "~~" | "~~*" | "~" | "~*":
            return _PATTERN
    return _UNKNOWN
