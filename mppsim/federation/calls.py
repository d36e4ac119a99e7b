"""Aggregates, window functions and sort keys in a source's SQL."""

from collections.abc import Sequence

from sqlglot import exp

from mppsim.columns.types import Kind
from mppsim.federation.dialects.base import StaysLocal
from mppsim.federation.expressions import Digits, Term, Translator, declared_digits
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Constant

_ROW_COUNT_DIGITS = 12  # a sum is taken to have fewer than 10**12 terms
_WITHOUT_FRAME = frozenset({"row_number", "rank", "dense_rank", "lag", "lead"})


def aggregate(call: n.AggregateCall, translate: Translator) -> Term:
    return _typed(call, *_function(call, translate), translate)


def windowed(call: n.WindowCall, window: n.Window, translate: Translator) -> Term:
    function, argument = _function(call, translate)
    partition = [translate.compared([translate.value(key)])[0] for key in window.partition]
    over = exp.Window(this=function, partition_by=partition)
    if window.order:
        over.set("order", exp.Order(expressions=sort_keys(window.order, translate)))
    elif call.function in _WITHOUT_FRAME or call.frame.unit is not n.FrameUnit.RANGE:
        raise StaysLocal("a window without ORDER BY depends on the order of its rows")
    if window.order and call.function not in _WITHOUT_FRAME:
        over.set("spec", _frame(call.frame))
    elif call.function not in _WITHOUT_FRAME:
        _frame(call.frame)  # all rows are peers, so any frame that is on the list has them all
    return _typed(call, over, argument, translate)


def sort_keys(keys: Sequence[n.SortKey], translate: Translator) -> list[exp.Expr]:
    written: list[exp.Expr] = []
    for key in keys:
        sql, nulls_first = translate.ordered(translate.value(key.column)), key.nulls_first
        if not translate.dialect.places_nulls and nulls_first == key.descending:
            flag = translate.dialect.fill("CASE WHEN a IS NULL THEN 1 ELSE 0 END", sql)
            written.append(exp.Ordered(this=flag, desc=nulls_first, nulls_first=not nulls_first))
            nulls_first = not nulls_first
        written.append(exp.Ordered(this=sql, desc=key.descending, nulls_first=nulls_first))
    return written


def _function(call: n.AnyCall, translate: Translator) -> tuple[exp.Expr, Term | None]:
    """The call and its argument."""
    dialect, function = translate.dialect, call.function
    if function not in dialect.aggregates or len(call.args) > 1:
        raise StaysLocal(f'"{function}" is not on the list for {dialect.title}')
    term = translate.value(call.args[0]) if call.args else None
    args = [] if term is None else [_argument(call, term, translate)]
    if call.filter != TRUE:
        value = args[0] if args else exp.convert(1)
        args = [exp.Case(ifs=[exp.If(this=translate.condition(call.filter), true=value)])]
    if any(arg.find(exp.Select) for arg in args):  # SQL Server refuses it
        raise StaysLocal("a subquery in an aggregate is not on the list")
    if function == "count" and not args:
        args = [exp.Star()]
    return exp.Anonymous(this=dialect.aggregates[function], expressions=args), term


def _argument(call: n.AnyCall, term: Term, translate: Translator) -> exp.Expr:
    if call.function == "count":
        return term.sql
    if call.function != "sum":
        return translate.ordered(term)
    (sql,), type = translate.compared([term]), call.column.type
    if type.is_float and not translate.dialect.reports_overflow:
        raise StaysLocal(f"a sum of floats is not on the list for {translate.dialect.title}")
    if translate.dialect.decimal_digits is None or not term.type.is_integer:
        return sql
    # SQL Server adds integers in their own width.
    return translate.decimal(sql, type, Digits(_sum_digits(term).whole, 0)).sql


def _typed(call: n.AnyCall, sql: exp.Expr, argument: Term | None, of: Translator) -> Term:
    type = call.column.type
    if argument is None or call.function == "count":
        return Term(sql, type, declared_digits(type))
    if call.function != "sum":
        return Term(sql, type, argument.digits)
    if type.kind is Kind.NUMERIC:
        return of.decimal(sql, type, _sum_digits(argument))
    return Term(of.cast(sql, type), type, declared_digits(type))


def _sum_digits(term: Term) -> Digits:
    whole, scale = term.digits or Digits(1, 0)
    return Digits(whole + _ROW_COUNT_DIGITS, scale)


def _frame(frame: n.Frame) -> exp.WindowSpec:
    if frame.exclude or frame.unit is n.FrameUnit.GROUPS:
        raise StaysLocal("GROUPS and EXCLUDE are not on the list")
    if frame.start.direction > 0 or frame.end.direction < 0:
        raise StaysLocal("a frame without its own row is not on the list")
    spec = exp.WindowSpec(kind=frame.unit.name)
    for end, bound in (("start", frame.start), ("end", frame.end)):
        spec.set(end, _distance(bound, frame.unit))
        spec.set(f"{end}_side", {-1: "PRECEDING", 1: "FOLLOWING"}.get(bound.direction))
    return spec


def _distance(bound: n.FrameBound, unit: n.FrameUnit) -> exp.Expr | str:
    match bound.offset:
        case None:
            return "UNBOUNDED" if bound.direction else "CURRENT ROW"
        case Constant(value=int(rows)) if unit is n.FrameUnit.ROWS and 0 <= rows < 2**31:
            return exp.convert(rows)
    raise StaysLocal("only a constant number of rows is on the list as a frame's offset")
