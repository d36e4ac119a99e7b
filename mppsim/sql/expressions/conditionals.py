"""Expressions that evaluate only some of their parts.

Each tells the scope on what premises a part is evaluated, so that a subquery there gets a guard.
"""

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, UNKNOWN
from mppsim.plan.expressions import Call, Constant, Expression, predicate
from mppsim.sql.scope import Scope


def bind_logic(node: pg.BoolExpr, scope: Scope) -> Expression:
    if node.boolop == pg.NOT_EXPR:
        return predicate("not", scope.bind_condition(node.args[0], "NOT"))
    function = "and" if node.boolop == pg.AND_EXPR else "or"
    outside, args = len(scope.premises), []
    for arg in node.args:
        condition = scope.bind_condition(arg, function.upper())
        args.append(condition)
        decides = predicate("not", condition) if function == "and" else condition
        scope.premises.append((decides, False))
    del scope.premises[outside:]
    return Call(function, tuple(args), BOOLEAN)


def bind_case(node: pg.CaseExpr, scope: Scope) -> Expression:
    subject = scope.evaluated_once(scope.bind_typed(node.arg)) if node.HasField("arg") else None
    outside, conditions, results = len(scope.premises), [], []
    for arm in node.args:
        if subject is None:
            condition = scope.bind_condition(arm.case_when.expr, "CASE/WHEN")
        else:
            condition = scope.context.call("=", subject, scope.bind(arm.case_when.expr))
        conditions.append(condition)
        scope.premises.append((condition, True))
        results.append(scope.bind(arm.case_when.result))
        scope.premises[-1] = (condition, False)
    has_else = node.HasField("defresult")
    otherwise = scope.bind(node.defresult) if has_else else Constant(None, UNKNOWN)
    del scope.premises[outside:]
    # PostgreSQL lets ELSE have the first say in the result's type.
    (otherwise, *results), type = scope.context.unify([otherwise, *results], "CASE")
    arms = [part for arm in zip(conditions, results, strict=True) for part in arm]
    return Call("case", (*arms, otherwise), type)


def bind_coalesce(node: pg.CoalesceExpr, scope: Scope) -> Expression:
    outside, args = len(scope.premises), []
    for arg in node.args:
        args.append(scope.bind(arg))
        if args[-1].type != UNKNOWN:
            scope.premises.append((predicate("is_null", args[-1]), True))
    del scope.premises[outside:]
    return scope.context.call("coalesce", *args)


def bind_extreme(node: pg.MinMaxExpr, scope: Scope) -> Expression:
    name = "greatest" if node.op == pg.IS_GREATEST else "least"
    return scope.context.call(name, *[scope.bind(arg) for arg in node.args])
