"""Simplifying one expression."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from mppsim.columns.types import Kind
from mppsim.errors import SqlError
from mppsim.executor.context import Environment
from mppsim.executor.expressions import evaluate_constant
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import (
    NULL,
    OPPOSITES,
    arguments_of,
    disjunction,
    is_harmless,
)
from mppsim.plan.expressions import (
    FALSE,
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    Parameter,
    conjunction,
    conjuncts,
    predicate,
)
from mppsim.plan.functions import NOT_STRICT, is_volatile
from mppsim.plan.interrupts import check_interrupt

# A longer result is computed where it is used: the plan is cached and sent to every segment.
_LONGEST_FOLDED_STRING = 2**16


def simplify(expression: Expression, context: RuleContext) -> Expression:
    """An expression with the same value."""
    if type(expression) is not Call:
        if type(expression) is Parameter and expression.id in context.env.parameters:
            return Constant(context.env.parameters[expression.id], expression.type)
        return expression
    check_interrupt()
    args, constants, is_same = [], [], True
    for old in expression.args:
        arg = old if type(old) is Column else simplify(old, context)
        args.append(arg)
        is_same = is_same and arg is old
        if type(arg) is Constant:
            constants.append(arg.value)
    call = expression if is_same else Call(expression.function, tuple(args), expression.type)
    if call.function in _FORMS:
        return _FORMS[call.function](call)
    if None in constants and call.function not in NOT_STRICT:
        return Constant(None, call.type)
    # A function of no arguments, such as now(), reads the state of the session.
    return _evaluate(call, context) if constants and len(constants) == len(args) else call


def as_condition(condition: Expression) -> Expression:
    """Simplify further, for a place where NULL counts as false."""
    if type(condition) is not Call:
        return FALSE if condition == NULL else condition
    if condition.function in ("and", "or"):
        args = tuple([as_condition(arg) for arg in condition.args])
        if condition.function == "or":
            args = _null_safe(args)
        if args == condition.args:
            return condition
        return _FORMS[condition.function](predicate(condition.function, *args))
    match condition.function, condition.args:
        case ("coalesce", (value, Constant(False))) | ("not_distinct", (value, Constant(True))):
            return as_condition(value)
    return condition


def _null_safe(arms: tuple[Expression, ...]) -> tuple[Expression, ...]:
    """a = b OR (a IS NULL AND b IS NULL) is a IS NOT DISTINCT FROM b, which may be a join key."""
    for arm in arms:
        match arm:
            case Call("and", (Call("is_null", (one,)), Call("is_null", (other,)))):
                tested = {_uncast(one), _uncast(other)}
                for equality in arms:
                    operands = arguments_of(equality, "=")
                    if set(map(_uncast, operands)) == tested and not is_volatile(equality):
                        merged = predicate("not_distinct", *operands)
                        return tuple([merged if a is equality else a for a in arms if a is not arm])
    return arms


def _uncast(value: Expression) -> Expression:
    """A value that is NULL in the same rows. An infinite timestamp is NULL as a time."""
    inner = arguments_of(value, "cast")
    return inner[0] if inner and value.type.kind is not Kind.TIME else value


def unique(conditions: Sequence[Expression]) -> list[Expression]:
    """Without repeats, unless a repeat may have another value."""
    distinct = list(dict.fromkeys(conditions))
    if len(distinct) < len(conditions) and any(is_volatile(each) for each in distinct):
        return list(conditions)
    return distinct


class _ClockRead(Exception):
    pass


class _WithoutClock:
    """A plan is kept and run again later, so nothing in it may depend on when it was made."""

    def __init__(self, env: Environment) -> None:
        self.parameters = env.parameters
        self.settings = env.settings
        self.check_interrupt = env.check_interrupt

    @property
    def now(self) -> int:
        raise _ClockRead


def _evaluate(call: Call, context: RuleContext) -> Expression:
    if call not in context.folded:
        context.folded[call] = call
        if not is_volatile(call):
            # An error is left for run time, which may never come to this expression.
            with suppress(SqlError, _ClockRead):
                value = evaluate_constant(call, _WithoutClock(context.env))
                if not isinstance(value, str) or len(value) <= _LONGEST_FOLDED_STRING:
                    context.folded[call] = Constant(value, call.type)
    return context.folded[call]


def _and(call: Call) -> Expression:
    parts = unique(conjuncts(call))
    if FALSE in parts:
        return FALSE
    return call if len(parts) > 1 and tuple(parts) == call.args else conjunction(parts)


def _or(call: Call) -> Expression:
    flat = [arm for arg in call.args for arm in arguments_of(arg, "or") or (arg,)]
    arms = unique([arm for arm in flat if arm != FALSE])
    if TRUE in arms:
        return TRUE
    if len(arms) < 2:
        return disjunction(arms)
    return _factor(arms) or _as_list(arms) or disjunction(arms)


def _factor(arms: Sequence[Expression]) -> Expression | None:
    """(a AND b) OR (a AND c) is a AND (b OR c), in which `a` may be a join key."""
    parts = [conjuncts(arm) for arm in arms]
    in_all = set(parts[0]).intersection(*parts[1:])
    common = dict.fromkeys(part for part in parts[0] if part in in_all and is_harmless(part))
    if not common:
        return None
    rests = [conjunction(part for part in arm if part not in common) for arm in parts]
    return conjunction([*common, _or(predicate("or", *rests))])


def _as_list(arms: Sequence[Expression]) -> Expression | None:
    """a = 1 OR a = 2 is a IN (1, 2)."""
    tests = [arguments_of(arm, "=", "in") for arm in arms]
    if not all(test and isinstance(test[0], Column) and test[0] == tests[0][0] for test in tests):
        return None
    values = dict.fromkeys(value for test in tests for value in test[1:])
    if not all(type(value) is Constant for value in values):
        return None
    return predicate("in", tests[0][0], *values)


def _negate(value: Expression) -> Expression:
    match value:
        case Constant(truth):
            return NULL if truth is None else FALSE if truth else TRUE
        case Call("not", (inner,)):
            return inner
        case Call("and", args):
            return _or(predicate("or", *map(_negate, args)))
        case Call("or", args):
            return _and(predicate("and", *map(_negate, args)))
        case Call(function, args) if function in OPPOSITES:
            return predicate(OPPOSITES[function], *args)
    return predicate("not", value)


def _case(call: Call) -> Expression:
    *arms, otherwise = call.args
    kept: list[Expression] = []
    for condition, result in zip(arms[::2], arms[1::2], strict=True):
        if condition == TRUE:
            otherwise = result
            break
        if type(condition) is not Constant:
            kept += (condition, result)
    return Call("case", (*kept, otherwise), call.type) if kept else otherwise


def _coalesce(call: Call) -> Expression:
    kept: list[Expression] = []
    for arg in call.args:
        if type(arg) is not Constant:
            kept.append(arg)
        elif arg.value is not None:
            kept.append(arg)
            break
    if len(kept) > 1:
        return Call("coalesce", tuple(kept), call.type)
    return kept[0] if kept else Constant(None, call.type)


_FORMS: dict[str, Callable[[Call], Expression]] = {
    "and": _and,
    "or": _or,
    "not": lambda call: _negate(call.args[0]),
    "case": _case,
    "coalesce": _coalesce,
}
