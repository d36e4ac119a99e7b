"""Expressions that evaluate only some of their parts.

Each tells the scope on what premises a part is evaluated, so that a subquery there gets a guard.
"""

from collections.abc import Sequence

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, UNKNOWN
from mppsim.plan.expressions import TRUE, Call, Constant, Expression, predicate
from mppsim.plan.functions import computing_once
from mppsim.sql.scope import Premise, Scope, fails


def bind_logic(node: pg.BoolExpr, scope: Scope) -> Expression:
    if node.boolop == pg.NOT_EXPR:
        return predicate("not", scope.bind_condition(node.args[0], "NOT"))
    function = "and" if node.boolop == pg.AND_EXPR else "or"
    undecided = (lambda arg: fails(predicate("not", arg))) if function == "and" else fails
    outside = len(scope.premises)
    for arg in node.args:
        scope.premises.append(Premise(scope.bind_condition(arg, function.upper()), undecided))
    return Call(function, _withdraw(scope, outside), BOOLEAN)


def bind_case(node: pg.CaseExpr, scope: Scope) -> Expression:
    context, outside, results = scope.context, len(scope.premises), []
    subject = Premise(scope.bind_typed(node.arg), lambda _: TRUE) if node.HasField("arg") else None
    scope.premises += [subject] if subject else []

    def condition(when: Expression) -> Expression:
        return context.call("=", subject.value, when) if subject else when

    for arm in node.args:
        when = arm.case_when.expr
        value = scope.bind(when) if subject else scope.bind_condition(when, "CASE/WHEN")
        scope.premises.append(premise := Premise(value, condition))
        results.append(scope.bind(arm.case_when.result))
        premise.test = lambda when: fails(condition(when))
    has_else = node.HasField("defresult")
    otherwise = scope.bind(node.defresult) if has_else else Constant(None, UNKNOWN)
    tested = _withdraw(scope, outside)
    # PostgreSQL lets ELSE have the first say in the result's type.
    (otherwise, *results), type = context.unify([otherwise, *results], "CASE")

    def choose(conditions: Sequence[Expression]) -> Expression:
        arms = [part for arm in zip(conditions, results, strict=True) for part in arm]
        return Call("case", (*arms, otherwise), type)

    if subject is None:
        return choose(tested)
    return computing_once(
        tested[:1], lambda value: choose([context.call("=", value, when) for when in tested[1:]])
    )


def bind_coalesce(node: pg.CoalesceExpr, scope: Scope) -> Expression:
    outside = len(scope.premises)
    for arg in node.args:
        scope.premises.append(Premise(scope.bind(arg), _is_null))
    return scope.context.call("coalesce", *_withdraw(scope, outside))


def _is_null(value: Expression) -> Expression:
    return TRUE if value.type == UNKNOWN else predicate("is_null", value)


def _withdraw(scope: Scope, outside: int) -> tuple[Expression, ...]:
    """Remove all but the first `outside` premises, and return their values."""
    values = tuple([premise.value for premise in scope.premises[outside:]])
    del scope.premises[outside:]
    return values


def bind_extreme(node: pg.MinMaxExpr, scope: Scope) -> Expression:
    name = "greatest" if node.op == pg.IS_GREATEST else "least"
    return scope.context.call(name, *[scope.bind(arg) for arg in node.args])
