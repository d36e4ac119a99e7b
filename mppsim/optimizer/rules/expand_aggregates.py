"""Compute each aggregate from the few that the executor knows, and each of those only once."""

from collections.abc import Callable

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, DOUBLE, NUMERIC, Kind, SqlType
from mppsim.optimizer.aggregates import sum_type, where_known
from mppsim.optimizer.rules.common.context import RuleContext, for_each
from mppsim.plan import nodes as n
from mppsim.plan.build import passed_through, project
from mppsim.plan.casts import coerce
from mppsim.plan.expressions import Call, Column, Constant, Expression, predicate
from mppsim.plan.functions import is_volatile, resolve_call
from mppsim.plan.nodes import AggregateCall, AnyCall, Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import expressions_of, outputs

_ONE = Constant(1.0, DOUBLE)
_ZERO = Constant(0.0, DOUBLE)


@for_each(n.Aggregate, n.GroupingSets, n.Window)
def expand_aggregates(node: n.Aggregate | n.GroupingSets | n.Window, context: RuleContext) -> Node:
    """DISTINCT calls are left for `split_distinct`: the squares of distinct values may repeat."""
    return expand(node, context.ids)


def expand(node: n.Aggregate | n.GroupingSets | n.Window, ids: ColumnIds) -> Node:
    functions = {call.function for call in node.calls}
    if len(functions) == len(node.calls) and functions.isdisjoint(_FORMULAS):
        return node
    made: dict[AnyCall, AnyCall] = {}  # by the same call without its id

    def add(call: AnyCall) -> Column:
        key = replace(call, column=Column(0, SqlType(call.column.type.kind)))
        if key in made and any(map(is_volatile, expressions_of(call))):
            key = call
        return made.setdefault(key, call).column

    values: dict[Column, Expression] = {}  # for each old column that no call in `made` has
    for call in node.calls:
        formula = _FORMULAS.get(call.function)
        if formula is None or (isinstance(call, AggregateCall) and call.distinct):
            if (column := add(call)) != call.column:
                values[call.column] = column
        else:
            values[call.column] = formula(_Parts(call, add, ids))
    expanded = replace(node, calls=tuple(made.values()))
    return project(expanded, passed_through(outputs(node)) | values) if values else node


class _Parts:
    """Primitive aggregates over the rows that one call takes in."""

    def __init__(self, call: AnyCall, add: Callable[[AnyCall], Column], ids: ColumnIds) -> None:
        self._call = call
        self._add = add
        self._ids = ids
        self.type = call.column.type
        self.args = call.args
        if self.type.is_float or len(call.args) == 2:
            self.args = tuple(coerce(arg, DOUBLE, "implicit") for arg in call.args)
        # Functions of a pair, such as corr(y, x), skip the rows in which either is NULL.
        self._filter = where_known(call.filter, *call.args) if len(call.args) == 2 else call.filter
        self.y, self.x = self.args[0], self.args[-1]

    def primitive(self, function: str, type: SqlType, *args: Expression) -> Column:
        column = self._ids.column(type, function)
        return self._add(
            replace(self._call, column=column, function=function, args=args, filter=self._filter)
        )

    def count(self) -> Expression:
        return self.primitive("count", BIGINT, self._call.args[0])

    def sum(self, value: Expression) -> Expression:
        return self.primitive("sum", sum_type(value.type), value)

    def comoment(self, one: Expression, other: Expression) -> Expression:
        return self.primitive("comoment", DOUBLE, one, other, _ONE)


def _call(function: str, *args: Expression) -> Expression:
    return resolve_call(function, args)


def _exact(value: Expression) -> Expression:
    return coerce(value, NUMERIC, "implicit") if value.type.is_integer else value


def _unless(condition: Expression, then: Expression | None, value: Expression) -> Expression:
    return Call("case", (condition, then or Constant(None, value.type), value), value.type)


def _is_zero(value: Expression) -> Expression:
    return predicate("=", value, _ZERO)


def _less(count: Expression, lost: int) -> Expression:
    """The degrees of freedom; NULL if there are none."""
    if not lost:
        return count  # no rows make the dividend NULL
    bound = Constant(lost, BIGINT)
    return _unless(predicate("<=", count, bound), None, _call("-", count, bound))


def _mean(parts: _Parts, value: Expression) -> Expression:
    return _call("/", _exact(parts.sum(value)), parts.count())


def _covariance(parts: _Parts, lost: int) -> Expression:
    return _call("/", parts.comoment(parts.y, parts.x), _less(parts.count(), lost))


def _variance(parts: _Parts, lost: int, root: bool = False) -> Expression:
    def finish(variance: Expression) -> Expression:
        function = "sqrt" if parts.type.is_float else "variance_root"
        return _call(function, variance) if root else variance

    if parts.type.is_float:
        return finish(_covariance(parts, lost))
    value = parts.x
    narrow = value.type.kind in (Kind.SMALLINT, Kind.INTEGER)
    wide = coerce(value, BIGINT, "implicit") if narrow else _exact(value)
    count, total = parts.count(), _exact(parts.sum(value))
    squares = parts.sum(_call("*", wide, wide))
    spread = _call("-", _call("*", _exact(count), squares), _call("*", total, total))
    divisor = _call("*", _exact(count), _exact(_less(count, lost)))
    zero = Constant("0", NUMERIC)
    # PostgreSQL shows no spread as a bare 0.
    none = predicate(
        "and", predicate("=", spread, zero), predicate(">", count, Constant(lost, BIGINT))
    )
    return _unless(none, zero, finish(_call("/", spread, divisor)))


def _moments(parts: _Parts) -> tuple[Expression, Expression, Expression]:
    x, y = parts.x, parts.y
    return parts.comoment(x, x), parts.comoment(y, y), parts.comoment(y, x)


def _correlation(parts: _Parts) -> Expression:
    xx, yy, xy = _moments(parts)
    flat = predicate("or", _is_zero(xx), _is_zero(yy))
    return _unless(flat, None, _call("/", xy, _call("sqrt", _call("*", xx, yy))))


def _slope(parts: _Parts) -> Expression:
    xx = parts.comoment(parts.x, parts.x)
    return _unless(_is_zero(xx), None, _call("/", parts.comoment(parts.y, parts.x), xx))


def _intercept(parts: _Parts) -> Expression:
    return _call("-", _mean(parts, parts.y), _call("*", _slope(parts), _mean(parts, parts.x)))


def _determination(parts: _Parts) -> Expression:
    xx, yy, xy = _moments(parts)
    ratio = _call("/", _call("*", xy, xy), _call("*", xx, yy))
    return _unless(_is_zero(xx), None, _unless(_is_zero(yy), _ONE, ratio))


_FORMULAS: dict[str, Callable[[_Parts], Expression]] = {
    "every": lambda parts: parts.primitive("bool_and", parts.type, parts.x),
    "avg": lambda parts: _mean(parts, parts.x),
    "var_pop": lambda parts: _variance(parts, 0),
    "var_samp": lambda parts: _variance(parts, 1),
    "variance": lambda parts: _variance(parts, 1),
    "stddev_pop": lambda parts: _variance(parts, 0, root=True),
    "stddev_samp": lambda parts: _variance(parts, 1, root=True),
    "stddev": lambda parts: _variance(parts, 1, root=True),
    "covar_pop": lambda parts: _covariance(parts, 0),
    "covar_samp": lambda parts: _covariance(parts, 1),
    "corr": _correlation,
    "regr_count": lambda parts: parts.count(),
    "regr_avgx": lambda parts: _mean(parts, parts.x),
    "regr_avgy": lambda parts: _mean(parts, parts.y),
    "regr_sxx": lambda parts: parts.comoment(parts.x, parts.x),
    "regr_syy": lambda parts: parts.comoment(parts.y, parts.y),
    "regr_sxy": lambda parts: parts.comoment(parts.y, parts.x),
    "regr_slope": _slope,
    "regr_intercept": _intercept,
    "regr_r2": _determination,
}
