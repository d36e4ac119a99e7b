"""What follows from conditions."""

import itertools
from collections.abc import Iterable, Mapping, Sequence, Set

from msgspec.structs import replace

from mppsim.columns.types import BOOLEAN
from mppsim.plan.expressions import (
    FALSE,
    Call,
    Column,
    Constant,
    Expression,
    columns_in,
    conjunction,
    conjuncts,
    substitute,
    walk,
)
from mppsim.plan.functions import COMPARISONS, NOT_STRICT, can_fail, is_volatile

NULL = Constant(None, BOOLEAN)
OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_TESTS = COMPARISONS | {"in"}
_MOST_CALLS = 500


def arguments_of(expression: Expression, *functions: str) -> tuple[Expression, ...]:
    """The arguments, if this is a call of one of the functions; else none."""
    if type(expression) is Call and expression.function in functions:
        return expression.args
    return ()


def columns_of(*expressions: Expression) -> list[Column]:
    """From left to right, with repeats."""
    return [part for each in expressions for part in walk(each) if type(part) is Column]


def is_harmless(expression: Expression) -> bool:
    """Whether it may be evaluated more often, and on more rows, than the query says."""
    return not can_fail(expression) and not is_volatile(expression)


def is_small(expression: Expression) -> bool:
    """Whether to go on substituting into it: each projection passed could double its size."""
    calls = 0
    pending = [expression]
    for part in pending:
        if type(part) is Call:
            calls += 1
            if calls > _MOST_CALLS:
                return False
            pending += part.args
    return True


def disjunction(conditions: Iterable[Expression]) -> Expression:
    parts = tuple(part for each in conditions for part in arguments_of(each, "or") or (each,))
    if len(parts) > 1:
        return Call("or", parts, BOOLEAN)
    return parts[0] if parts else FALSE


def is_null_with(expression: Expression, nulls: Set[int]) -> bool:
    """True: it is NULL whenever all the columns in `nulls` are. False proves nothing."""
    if type(expression) is Column:
        return expression.id in nulls
    if type(expression) is not Call:
        return False
    if expression.function == "in":
        return is_null_with(expression.args[0], nulls)
    return expression.function not in NOT_STRICT and any(
        is_null_with(arg, nulls) for arg in expression.args
    )


def rejects_nulls(condition: Expression, nulls: Set[int]) -> bool:
    """True: no row passes in which all the columns in `nulls` are NULL."""
    match condition:
        case Call("and", args):
            return any(rejects_nulls(arg, nulls) for arg in args)
        case Call("or", args):
            return all(rejects_nulls(arg, nulls) for arg in args)
        case Call("not", (Call("is_null", (value,)),)):
            return is_null_with(value, nulls)
    return is_null_with(condition, nulls)


def implied_for(conditions: Iterable[Expression], columns: Set[int]) -> list[Expression]:
    """What the ORs among `conditions` say about `columns` alone.

    (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4) implies a.x = 1 OR a.x = 3.
    """
    implied = []
    for condition in conditions:
        arms = []
        for arm in arguments_of(condition, "or"):
            if not (parts := _parts_about(arm, columns)):
                break
            arms.append(conjunction(parts))
        else:
            if arms:
                implied.append(disjunction(dict.fromkeys(arms)))
    return implied


def _parts_about(condition: Expression, columns: Set[int]) -> list[Expression]:
    parts = []
    for part in conjuncts(condition):
        read = columns_in(part)
        if read and read <= columns and is_harmless(part):
            parts.append(part)
        elif not read.isdisjoint(columns):
            parts += implied_for([part], columns)
    return parts


def across_equalities(
    equalities: Iterable[Expression], facts: Sequence[Expression]
) -> list[Expression]:
    """New facts: from a = b and a < 5, b < 5."""
    tests = [(column, fact) for fact in facts if (column := _compared_column(fact)) is not None]
    if not tests:
        return []
    equals = _equal_columns(equalities)
    inferred = dict.fromkeys(
        substitute(fact, {column.id: other})
        for column, fact in tests
        for other in equals.get(column, ())
        if other != column and is_harmless(fact)
    )
    known = set(facts)
    return [fact for fact in inferred if fact not in known]


def within_one_input(
    conditions: Sequence[Expression], input_of: Mapping[int, int]
) -> list[Expression]:
    """The same conditions, in which a.x < b.y is a.x < a.z if another says that b.y = a.z."""
    equals: dict[Column, list[Column]] | None = None
    moved = list(conditions)
    for at, condition in enumerate(conditions):
        match arguments_of(condition, "<", "<=", ">", ">=", "<>"):
            case (Column() as x, Column() as y):
                equals = _equal_columns(conditions) if equals is None else equals
                for one, other in itertools.product(*[[c, *equals.get(c, ())] for c in (x, y)]):
                    is_alike = one.type.kind is x.type.kind and other.type.kind is y.type.kind
                    if is_alike and input_of[one.id] == input_of[other.id]:
                        moved[at] = replace(condition, args=(one, other))
                        break
    return moved


def _equal_columns(conditions: Iterable[Expression]) -> dict[Column, list[Column]]:
    equals: dict[Column, list[Column]] = {}
    for condition in conditions:
        match arguments_of(condition, "=", "not_distinct"):
            case (left, right) if type(left) is Column and type(right) is Column:
                ours, theirs = equals.setdefault(left, [left]), equals.setdefault(right, [right])
                if ours is not theirs:
                    ours += theirs
                    equals.update(dict.fromkeys(theirs, ours))
    return equals


def _compared_column(condition: Expression) -> Column | None:
    """The one column that a condition compares with fixed values, if that is all it does.

    Other functions may tell equal values apart, as a cast to text does 1.0 and 1.00.
    """
    if parts := arguments_of(condition, "and", "or"):
        found = {_compared_column(part) for part in parts}
        return found.pop() if len(found) == 1 else None
    if type(condition) is not Call or condition.function not in _TESTS:
        return None
    varying = [arg for arg in condition.args if type(arg) is not Constant and columns_in(arg)]
    return varying[0] if len(varying) == 1 and isinstance(varying[0], Column) else None
