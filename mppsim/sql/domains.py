"""A domain's values have its base type. Its constraints are tested where a value becomes one."""

from collections.abc import Iterator

from mppsim.columns.types import TEXT
from mppsim.errors import SqlState, unsupported
from mppsim.plan.build import only_if
from mppsim.plan.expressions import FALSE, Constant, Expression, predicate
from mppsim.plan.objects import UserType
from mppsim.plan.row_rules import RowCheck
from mppsim.sql.context import Context
from mppsim.sql.row_expressions import bind_over, parse_expression
from mppsim.sql.scope import Scope


def is_false(condition: Expression) -> Expression:
    """A check passes if it is true or NULL."""
    return predicate("coalesce", predicate("not", condition), FALSE)


def base_domains(domain: UserType, context: Context) -> list[UserType]:
    """The domain, the one that it is based on, and so on."""
    if domain.base_domain is None:
        return [domain]
    base = context.definitions.get(domain.base_domain, UserType)
    return [domain, *base_domains(base, context)]


def domain_checks(domain: UserType, value: Expression, context: Context) -> Iterator[RowCheck]:
    name = domain.shown_name
    for each in reversed(base_domains(domain, context)):
        if value.type.is_array and not each.type.is_array:
            if each.checks or each.not_null:
                with context.unless_restoring():
                    feature = f"an array of domain {each.shown_name}, with its constraints,"
                    raise unsupported(feature)
            return
        if each.not_null:
            message = f"domain {name} does not allow null values"
            yield RowCheck(predicate("is_null", value), SqlState.NOT_NULL_VIOLATION, message)
        for check in each.checks:
            message = f'value for domain {name} violates check constraint "{check.name}"'
            with context.unless_restoring():
                with context.elsewhere(context.names):
                    node = parse_expression(check.sql)
                    holds = bind_over(node, ["value"], lambda _: value, context, "CHECK")
                yield RowCheck(is_false(holds), SqlState.CHECK_VIOLATION, message)


def as_domain(value: Expression, domain: UserType, scope: Scope) -> Expression:
    """`value` has the base type already."""
    result = value = scope.evaluated_once(value)
    for check in reversed(list(domain_checks(domain, value, scope.context))):
        error = Constant(check.state.value, TEXT), Constant(check.message, TEXT)
        result = only_if(predicate("unless_violated", check.violated, *error), result)
    return result
