"""Expressions as SQL text, for people to read."""

from collections.abc import Iterable

import numpy as np

from mppsim.columns.types import Kind
from mppsim.plan import nodes as n
from mppsim.plan.expressions import TRUE, Call, Column, Constant, Expression, Parameter
from mppsim.plan.tree import descendants
from mppsim.values.infinity import INFINITIES, SPELLINGS

# A computed column is shown as its expression only up to this length, which bounds nesting too.
_LONGEST_NAME = 120
_TIME_UNITS = {Kind.DATE: "D", Kind.TIMESTAMP: "us", Kind.TIMESTAMPTZ: "us"}


class Writer:
    def __init__(self, plan: n.Plan) -> None:
        self._names = dict(plan.labels)
        for step in plan.steps:
            for node in reversed(list(descendants(step.root))):
                self._name_columns(node)

    def all(self, expressions: Iterable[Expression]) -> list[str]:
        return [self.one(expression) for expression in expressions]

    def one(self, expression: Expression) -> str:
        match expression:
            case Column(id) if id < 0:
                return f"value{-id}"
            case Column():
                return self._names.get(expression.id, f"column{expression.id}")
            case Parameter():
                return f"${expression.id}" if expression.id > 0 else f"$init{-expression.id}"
            case Constant():
                return _literal(expression)
        return self._call(expression)

    def sort_key(self, key: n.SortKey) -> str:
        nulls = " NULLS FIRST" if key.nulls_first else " NULLS LAST"
        direction = " DESC" if key.descending else ""
        return (
            self.one(key.column) + direction + (nulls if key.nulls_first != key.descending else "")
        )

    def _name_columns(self, node: n.Node) -> None:
        if isinstance(node, n.Project):
            texts = zip(node.columns, self.all(node.expressions), strict=True)
        elif isinstance(node, (n.Aggregate, n.Window)):
            columns = [call.column for call in node.calls]
            texts = zip(columns, [self._aggregate(call) for call in node.calls], strict=True)
        elif isinstance(node, n.Append):
            texts = zip(node.columns, self.all(node.sources[0]), strict=True)
        else:
            return
        for column, text in texts:
            if len(text) <= _LONGEST_NAME:
                self._names.setdefault(column.id, text)

    def _aggregate(self, call: n.AnyCall) -> str:
        args = ", ".join(self.all(call.args)) or ("*" if call.function == "count" else "")
        where = "" if call.filter == TRUE else f" FILTER (WHERE {self.one(call.filter)})"
        return f"{call.function}({args}){where}"

    def _call(self, call: Call) -> str:
        function, args = call.function, self.all(call.args)
        match function:
            case "and" | "or":
                return "(" + f" {function.upper()} ".join(args) + ")"
            case "not":
                return f"(NOT {args[0]})"
            case "is_null":
                return f"({args[0]} IS NULL)"
            case "not_distinct":
                return f"({args[0]} IS NOT DISTINCT FROM {args[1]})"
            case "in":
                return f"({args[0]} IN ({', '.join(args[1:])}))"
            case "let":
                values = ", ".join(f"value{at} = {arg}" for at, arg in enumerate(args[:-1], 1))
                return f"(LET {values} IN {args[-1]})"
            case "cast" | "assign":
                return f"({args[0]})::{call.type}"
            case "case":
                arms = zip(args[:-1:2], args[1::2], strict=True)
                cases = " ".join(f"WHEN {test} THEN {result}" for test, result in arms)
                return f"CASE {cases} ELSE {args[-1]} END"
        if function[0].isalpha():
            return f"{function}({', '.join(args)})"
        return f"({function} {args[0]})" if len(args) == 1 else f"({f' {function} '.join(args)})"


def _literal(constant: Constant) -> str:
    value, kind = constant.value, constant.type.kind
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        text = f"{value[0]} mons {value[1]} days {value[2] / 1e6:g} secs"
    elif value in INFINITIES.get(kind, ()):
        text = SPELLINGS[value == INFINITIES[kind][1]]
    elif kind in _TIME_UNITS:
        moment = np.array(value, f"datetime64[{_TIME_UNITS[kind]}]")
        text = str(moment).replace("T", " ").removesuffix(".000000")
    elif kind is Kind.TIME:
        text = str(np.array(value, "datetime64[us]")).partition("T")[2].removesuffix(".000000")
    elif constant.type.is_text:
        text = str(value).replace("'", "''")
    else:
        return str(value)
    return f"'{text}'::{kind}"
