"""Expressions in a source's SQL, or `StaysLocal`."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from mppsim.columns.types import Kind, Scalar, SqlType
from mppsim.federation.dialects.base import Dialect, StaysLocal
from mppsim.plan.expressions import Call, Column, Constant, Expression, Parameter, columns_in
from mppsim.plan.functions import COMPARISONS, can_fail

_EPOCH = datetime(1970, 1, 1)
_INTEGER_DIGITS = {Kind.SMALLINT: 5, Kind.INTEGER: 10, Kind.BIGINT: 19}
_LARGEST_SCALE = 30  # MySQL's
_ARITHMETIC = frozenset("+-*/%")
_ORDERINGS = COMPARISONS - {"=", "<>"}
_CONDITIONS = COMPARISONS | {"and", "or", "not", "is_null", "not_distinct", "in", "~~", "!~~"}


class Digits(NamedTuple):
    """Of a decimal: the most before the point, and exactly how many after it."""

    whole: int
    scale: int


class Term(NamedTuple):
    sql: exp.Expr
    type: SqlType
    digits: Digits | None = None  # of an exact number; None for a NULL, or where nothing bounds it
    comparable: bool = True


def declared_digits(type: SqlType) -> Digits | None:
    if type.kind is Kind.NUMERIC and type.length is not None and type.scale is not None:
        return Digits(type.length - type.scale, type.scale)
    return Digits(_INTEGER_DIGITS[type.kind], 0) if type.is_integer else None


def enclosed(sql: exp.Expr) -> exp.Expr:
    """sqlglot writes no parentheses that the tree lacks."""
    is_operator = isinstance(sql, (exp.Binary, exp.Predicate, exp.Not, exp.Neg))
    return exp.Paren(this=sql) if is_operator else sql


class Values:
    """Constants, casts and the checks on types, for one dialect."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def cast(self, sql: exp.Expr, type: SqlType) -> exp.Expr:
        return self.dialect.fill(self._cast_template(type), sql)

    def decimal(self, sql: exp.Expr, type: SqlType, digits: Digits | None) -> Term:
        """With its exact remote type, so that no later step rounds or overflows."""
        if self.dialect.decimal_digits is None:
            return Term(sql, type)
        whole, scale = self._fitting(digits or Digits(1, 0))
        template = f"CAST(a AS DECIMAL({max(whole + scale, 1)}, {scale}))"
        return Term(self.dialect.fill(template, sql), type, digits)

    def constant(self, value: Scalar, type: SqlType) -> Term:
        self._cast_template(type)
        if type.kind is Kind.NUMERIC:
            if value is None:
                return self.decimal(self.cast(exp.null(), type), type, None)
            text = f"{Decimal(str(value)):f}"
            whole, _, fraction = text.lstrip("-").partition(".")
            number = self.cast(exp.Literal.string(text), type)
            return self.decimal(number, type, Digits(len(whole), len(fraction)))
        if isinstance(value, bool) or (isinstance(value, int) and type.is_integer):
            return Term(enclosed(exp.convert(value)), type, declared_digits(type))
        literal = exp.null() if value is None else exp.Literal.string(_spelling(value, type))
        return Term(self.cast(literal, type), type)

    def compared(self, terms: Sequence[Term]) -> list[exp.Expr]:
        """Terms that may be compared with each other."""
        for term in terms:
            self._cast_template(term.type)
            if not term.comparable or term.type.has_many_spellings:
                raise StaysLocal("the source cannot compare these values as mppsim does")
        self.widest(terms)
        return [term.sql for term in terms]

    def ordered(self, term: Term) -> exp.Expr:
        (sql,) = self.compared([term])
        is_text = term.type.is_text
        if is_text and not term.type.sorts_as_text:
            raise StaysLocal(f"type {term.type.name} does not sort as its text")
        return enclosed(self.dialect.fill(self.dialect.text_order, sql)) if is_text else sql

    def widest(self, terms: Sequence[Term]) -> Digits | None:
        known = [term.digits for term in terms if term.digits is not None]
        if not known or self.dialect.decimal_digits is None:
            return None
        return self._fitting(Digits(*map(max, zip(*known, strict=True))))

    def one_of(self, sql: exp.Expr, type: SqlType, choices: Sequence[Term]) -> Term:
        """A value that is any of `choices`."""
        self.compared(choices)
        digits = self.widest(choices)
        if digits and any(each.digits and each.digits.scale != digits.scale for each in choices):
            raise StaysLocal(f"{self.dialect.title} would give all these numerics one scale")
        return Term(sql, type, digits)

    def _fitting(self, digits: Digits) -> Digits:
        if sum(digits) > (self.dialect.decimal_digits or 0) or digits.scale > _LARGEST_SCALE:
            raise StaysLocal(f"a numeric could have more digits than {self.dialect.title} keeps")
        return digits

    def _cast_template(self, type: SqlType) -> str:
        template = self.dialect.types.get(Kind.TEXT if type.is_text else type.kind)
        if template is None:
            raise StaysLocal(f"type {type.kind} is not on the list for {self.dialect.title}")
        return template


def _spelling(value: Scalar, type: SqlType) -> str:
    if not type.is_ordinal:
        return str(value)
    assert isinstance(value, int)
    try:
        step = timedelta(days=value) if type.kind is Kind.DATE else timedelta(microseconds=value)
        moment = _EPOCH + step
    except OverflowError:
        raise StaysLocal("a date is outside the years 1 to 9999") from None
    if type.kind is Kind.TIME:
        return "24:00:00" if step.days else str(moment.time())
    return str(moment.date() if type.kind is Kind.DATE else moment)


class Translator(Values):
    def __init__(
        self,
        dialect: Dialect,
        columns: Mapping[int, Term],
        parameter: Callable[[Parameter], Term],
        may_overflow: bool = False,
    ) -> None:
        """`may_overflow`: the source will evaluate these on no row that we would spare."""
        super().__init__(dialect)
        self._columns = columns
        self._parameter = parameter
        self._may_overflow = may_overflow and dialect.reports_overflow

    def value(self, expression: Expression) -> Term:
        if isinstance(expression, Column):
            term = self._columns[expression.id]
            return term._replace(sql=term.sql.copy())
        if isinstance(expression, Constant):
            return self.constant(expression.value, expression.type)
        if isinstance(expression, Parameter):
            return self._parameter(expression)
        if expression.function in _CONDITIONS:
            return self.truth(self.condition(expression))
        term = self._call(expression)
        return term._replace(sql=enclosed(term.sql))

    def truth(self, condition: exp.Expr) -> Term:
        if not self.dialect.has_booleans:
            raise StaysLocal(f"a condition is not a value in {self.dialect.title}")
        return Term(condition, SqlType(Kind.BOOLEAN))

    def condition(self, expression: Expression) -> exp.Expr:
        if isinstance(expression, Call) and expression.function in _CONDITIONS:
            return enclosed(self._test(expression.function, expression.args))
        sql = self.value(expression).sql
        return sql if self.dialect.has_booleans else enclosed(sql.eq(1))

    def _test(self, function: str, args: Sequence[Expression]) -> exp.Expr:
        if function in ("and", "or"):
            combine = exp.and_ if function == "and" else exp.or_
            return combine(*map(self.condition, args), copy=False)
        if function == "not":
            return self._apply(function, self.condition(args[0]))
        terms = [self.value(arg) for arg in args]
        if function == "is_null":
            return self._apply(function, terms[0].sql)
        first, *rest = self.compared(terms)
        if function == "in":
            return exp.In(this=first, expressions=rest)
        if function.endswith("~~") and not _is_plain_pattern(args[1]):
            raise StaysLocal("a LIKE pattern is not a constant without _ and \\")
        first = self.ordered(terms[0]) if function in _ORDERINGS else first
        return self._apply(function, first, *rest)

    def _call(self, call: Call) -> Term:
        function, args, type = call.function, call.args, call.type
        if function == "case":
            results = [self.value(arg) for arg in (*args[1::2], args[-1])]
            pairs = zip(args[:-1:2], results, strict=False)
            arms = [exp.If(this=self.condition(test), true=result.sql) for test, result in pairs]
            return self.one_of(exp.Case(ifs=arms, default=results[-1].sql), type, results)
        if function == "cast":
            return self._conversion(self.value(args[0]), type)
        if function in _ARITHMETIC and len(args) == 2:
            return self._arithmetic(call)
        if function == "extract" and args[1].type.kind in (Kind.DATE, Kind.TIMESTAMP):
            field = args[0].value if isinstance(args[0], Constant) else ""
            function, args = f"extract {field}", args[1:]
        if function != "coalesce":
            self._template(function)
        terms = [self.value(arg) for arg in args]
        first, *rest = self.compared(terms)
        if function == "coalesce":
            sql = exp.Coalesce(this=first, expressions=rest) if rest else first
            return self.one_of(sql, type, terms)
        return Term(self._apply(function, first, *rest), type, declared_digits(type))

    def _conversion(self, term: Term, type: SqlType) -> Term:
        """Only the casts that lose nothing."""
        source, kinds = term.type, (term.type.kind, type.kind)
        self.compared([term])
        if type.length is None:
            if source.is_text and type.is_string and (type.kind is not Kind.CHAR or source == type):
                return term._replace(type=type)
            is_exact = source.is_integer or source.kind is Kind.NUMERIC
            scale = 0 if source.is_integer else source.scale
            if is_exact and type.kind is Kind.NUMERIC and type.scale in (None, scale):
                return self.decimal(self.cast(term.sql, type), type, term.digits)
        widens = (
            source.is_integer and type.is_integer and source.dtype.itemsize <= type.dtype.itemsize
        )
        if widens or kinds in ((Kind.REAL, Kind.DOUBLE), (Kind.DATE, Kind.TIMESTAMP)):
            return Term(self.cast(term.sql, type), type, declared_digits(type))
        raise StaysLocal(f"a cast from {source} to {type} is not on the list")

    def _arithmetic(self, call: Call) -> Term:
        type, operator = call.type, call.function
        family = "integer" if type.is_integer else "float" if type.is_float else type.kind.value
        name = f"{operator} {family}"
        self._template(name)
        if any(arg.type.kind is Kind.DATE for arg in call.args):
            raise StaysLocal("arithmetic on dates is not on the list")
        terms = [self.value(arg) for arg in call.args]
        if not all(term.comparable for term in terms):
            raise StaysLocal("the source cannot compute with these values as mppsim does")
        if type.kind is Kind.NUMERIC:
            return self._decimal_arithmetic(name, type, *terms)
        bare = Call(operator, tuple(_hidden(arg) for arg in call.args), type)
        if can_fail(bare) and not (self._may_overflow and operator in "+-*" and columns_in(call)):
            raise StaysLocal(f'"{operator}" could fail, and the source may try it on other rows')
        left = self.cast(terms[0].sql, type)
        return Term(self._apply(name, left, terms[1].sql), type, declared_digits(type))

    def _decimal_arithmetic(self, name: str, type: SqlType, left: Term, right: Term) -> Term:
        one, other = left.digits or Digits(1, 0), right.digits or Digits(1, 0)
        digits = Digits(max(one.whole, other.whole) + 1, max(one.scale, other.scale))
        if name.startswith("*"):
            digits = Digits(one.whole + other.whole, one.scale + other.scale)
        # DuckDB computes in the width of the operands.
        widened = Digits(sum(digits) - one.scale, one.scale) if name.startswith("*") else digits
        operand = self.decimal(left.sql, type, widened).sql
        return self.decimal(self._apply(name, operand, right.sql), type, digits)

    def _apply(self, function: str, *args: exp.Expr) -> exp.Expr:
        return self.dialect.fill(self._template(function), *args)

    def _template(self, function: str) -> str:
        if function not in self.dialect.functions:
            raise StaysLocal(f'"{function}" is not on the list for {self.dialect.title}')
        return self.dialect.functions[function]


def _hidden(arg: Expression) -> Expression:
    """A stand-in that cannot fail, so that only the operator above it is judged."""
    return Column(0, arg.type) if isinstance(arg, Call) else arg


def _is_plain_pattern(pattern: Expression) -> bool:
    """Sources differ in their escape character, and in whether _ is a byte or a character."""
    return isinstance(pattern, Constant) and set(str(pattern.value)).isdisjoint("_\\")
