"""Keeps values of a source's own types, which are held as text, from behaving as text.

The pass follows each such column through a bound query. An operation is kept if text gives the
type's own answer, rewritten if it needs an enum's order, and refused otherwise. The binder leaves
`value::text` in the tree, and from there on the value is ordinary text.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.columns.types import INTEGER, TEXT, UNSTORED_KINDS
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.build import extend, map_nodes, passed_through, project
from mppsim.plan.expressions import Call, Column, Constant, Expression, Parameter, predicate
from mppsim.plan.functions import COMPARISONS
from mppsim.plan.query import Query
from mppsim.plan.remote import ANY_TEXT, ForeignType, RemoteTable
from mppsim.plan.signatures import SIGNATURES
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import map_expressions, outputs, value_rows

_EQUALITIES = frozenset({"=", "<>", "in", "not_distinct"})
_OF_ANY_TYPE = frozenset({"is_null", "concat", "concat_ws", "format", "count"})
# The functions that return one of their arguments, and which ones. CASE is apart.
_CHOICES = (
    dict.fromkeys(("coalesce", "greatest", "least", "min", "max"), slice(None))
    | dict.fromkeys(("any_value", "first_value", "last_value", "nth_value"), slice(1))
    | dict.fromkeys(("lag", "lead"), slice(0, None, 2))
    | {"let": slice(-1, None)}
)
_EXTREMES = frozenset({"greatest", "least", "min", "max"})
_OPERATIONS = {"output": "use in an array"} | dict.fromkeys(("~~", "!~~", "~~*", "!~~*"), "LIKE")
_MOST_LABELS = 1000  # a value's rank is found by a CASE


class _Foreign(NamedTuple):
    type: ForeignType
    column: str  # where the value comes from, for errors

    def refusal(self, operation: str, detail: str | None = None) -> SqlError:
        return SqlError(
            SqlState.FEATURE_NOT_SUPPORTED,
            f'{operation} is not supported for column "{self.column}" of type {self.type.name}',
            detail=detail or "mppsim holds its values as text, which could give another answer.",
            hint="Cast it with ::text to treat it as text, or do this in a view in its database.",
        )


def keep_foreign_types(query: Query, catalog: Catalog, parameters: n.Parameters) -> Query:
    return map_nodes(query, _Tracer(query, catalog, parameters).node)


class _Tracer:
    def __init__(self, query: Query, catalog: Catalog, parameters: n.Parameters) -> None:
        self._ids = query.ids
        self._catalog = catalog
        self._parameters = parameters
        self._columns: dict[int, _Foreign | None] = {}
        self._calls: dict[Call, _Foreign | None] = {}

    def node(self, node: n.Node) -> n.Node:
        """Its inputs have been seen."""
        if isinstance(node, n.Scan):
            self._scan(node)
        node = map_expressions(node, self._expression)
        if rows := value_rows(node):
            self._define(outputs(node), rows)
        match node:
            case n.Sort():
                ranks: dict[Column, Expression] = {}
                keys = self._sort_keys(node.keys, ranks)
                return replace(node, keys=keys, input=extend(node.input, ranks))
            case n.Aggregate() | n.GroupingSets() | n.Window():
                return self._grouping(node)
        return node

    def _scan(self, node: n.Scan) -> None:
        table = self._catalog.table(node.table)
        if isinstance(table, RemoteTable):
            for column, at in zip(node.columns, node.positions, strict=True):
                if type := table.readings[at].foreign:
                    name = f"{table.schema}.{table.name}.{table.columns[at].name}"
                    self._columns[column.id] = _Foreign(type, name)

    def _define(self, columns: Sequence[Column], rows: Sequence[Sequence[Expression]]) -> None:
        for column, choices in zip(columns, zip(*rows, strict=True), strict=False):
            self._columns[column.id] = self._one_of(choices)

    def _foreign(self, value: Expression) -> _Foreign | None:
        if isinstance(value, Column):
            return self._columns.get(value.id)
        return self._calls.get(value) if isinstance(value, Call) else None

    def _first_foreign(self, values: Sequence[Expression]) -> _Foreign | None:
        return next(filter(None, map(self._foreign, values)), None)

    def _one_of(self, choices: Sequence[Expression]) -> _Foreign | None:
        """What is known of a value that is any of `choices`."""
        found = self._first_foreign(choices)
        if found is None or all(self._is_of(found.type, each) for each in choices):
            return found
        if self._are_labels(choices):
            return found._replace(type=replace(found.type, labels=()))
        return found._replace(type=ForeignType(found.type.name, is_row=found.type.is_row))

    def _is_of(self, type: ForeignType, value: Expression) -> bool:
        """Whether a value has this type, or is a constant spelled as the source would send it."""
        if isinstance(value, Parameter):  # a plan for any values is never used with a source
            value = Constant(self._parameters.get(value.id), value.type)
        if not isinstance(value, Constant):
            return (own := self._foreign(value)) is not None and own.type == type
        if value.value is None or value.value in type.labels:
            return True
        return not type.labels and re.fullmatch(type.spelling, str(value.value)) is not None

    def _are_labels(self, values: Sequence[Expression]) -> bool:
        """Whether their equality is that of text, however the text among them is spelled."""
        return all(own.type.spelling == ANY_TEXT for own in map(self._foreign, values) if own)

    def _expression(self, value: Expression) -> Expression:
        if not isinstance(value, Call):
            return value
        function, args = value.function, tuple(map(self._expression, value.args))
        call = Call(function, args, value.type)
        found = self._first_foreign(args)
        if found is None:
            return args[0] if function == "cast" and args[0].type == value.type == TEXT else call
        if function in ("cast", "assign"):
            if not value.type.is_text or value.type.kind in UNSTORED_KINDS:
                raise found.refusal(f"a cast to {value.type}")
        elif function in _EQUALITIES:
            self._check_equality(args, "comparison")
        elif function in COMPARISONS:
            return Call(function, self._ordered(args, "comparison"), value.type)
        elif function == "case":
            self._calls[call] = self._one_of((*args[1::2], args[-1]))
        else:
            self._calls[call] = self._result(function, args, found)
        return call

    def _result(
        self, function: str, args: tuple[Expression, ...], found: _Foreign
    ) -> _Foreign | None:
        """Of a function, aggregate or window function that is given `found`."""
        if function in _EXTREMES and self._ordered(args, function) != args:
            raise found.refusal(function)
        if function == "let" and self._first_foreign(args[:-1]):
            raise found.refusal("this comparison")
        if function == "is_null" and found.type.is_row:
            raise found.refusal("IS NULL")
        if function in _CHOICES:
            return self._one_of(args[_CHOICES[function]])
        takes_text = function in SIGNATURES or function in ("||", "string_agg")
        for own in filter(None, map(self._foreign, args)):
            if not (function in _OF_ANY_TYPE or (takes_text and own.type.is_textual)):
                raise own.refusal(_OPERATIONS.get(function, function))
        return None

    def _check_equality(self, values: Sequence[Expression], operation: str) -> None:
        found = self._first_foreign(values)
        if found is not None and not self._are_labels(values):
            if not found.type.has_equality:
                raise found.refusal(operation)
            self._check_alike(found, values)

    def _check_alike(self, found: _Foreign, values: Sequence[Expression]) -> None:
        if not all(self._is_of(found.type, value) for value in values):
            detail = "The other value is of another type, or not spelled as this column's are."
            raise found.refusal("this comparison", detail)

    def _ordered(self, values: tuple[Expression, ...], operation: str) -> tuple[Expression, ...]:
        """Expressions that are in the order of `values`."""
        found = self._first_foreign(values)
        if found is None:
            return values
        labels = found.type.labels
        if not (found.type.has_order or 0 < len(labels) <= _MOST_LABELS):
            raise found.refusal(operation)
        self._check_alike(found, values)
        return tuple(_rank(value, labels) for value in values) if labels else values

    def _sort_column(self, value: Expression, ranks: dict[Column, Expression], use: str) -> Column:
        (rank,) = self._ordered((value,), use)
        if isinstance(rank, Column):
            return rank
        column = self._ids.column(rank.type)
        ranks[column] = rank
        return column

    def _sort_keys(
        self, keys: Sequence[n.SortKey], ranks: dict[Column, Expression]
    ) -> tuple[n.SortKey, ...]:
        """Adds to `ranks` the columns that the new keys need."""
        return tuple(replace(k, column=self._sort_column(k.column, ranks, "sorting")) for k in keys)

    def _grouping(self, node: n.Aggregate | n.GroupingSets | n.Window) -> n.Node:
        ranks: dict[Column, Expression] = {}
        results = passed_through(outputs(node))
        for key in node.partition if isinstance(node, n.Window) else node.keys:
            self._check_equality([key], "grouping")
        if isinstance(node, n.Window):
            windowed = tuple(self._call(call, results) for call in node.calls)
            node = replace(node, calls=windowed, order=self._sort_keys(node.order, ranks))
        else:
            calls = tuple(self._call(self._in_order(call, ranks), results) for call in node.calls)
            node = replace(node, calls=calls)
        if isinstance(node, n.GroupingSets):
            self._define(node.outputs, [node.keys])
        node = replace(node, input=extend(node.input, ranks))
        if all(column is value for column, value in results.items()):
            return node
        return project(node, results)

    def _in_order(self, call: n.AggregateCall, ranks: dict[Column, Expression]) -> n.AggregateCall:
        for arg in call.args if call.distinct else ():
            self._check_equality([arg], "DISTINCT")
        order = self._sort_keys(call.order, ranks)
        returns_key = call.function in ("mode", "percentile_disc")
        found = self._first_foreign([key.column for key in call.order])
        if found and order != call.order and (returns_key or call.distinct):
            raise found.refusal("this ordered aggregate")
        if returns_key:
            self._columns[call.column.id] = found
        return replace(call, order=order)

    def _call(self, call: n.AnyCall, results: dict[Column, Expression]) -> n.AnyCall:
        """The min or max of an enum is that of its ranks, which `results` turns into a label."""
        found = self._first_foreign(call.args)
        if found is None:
            return call
        if not (call.function in _EXTREMES and found.type.labels):
            self._columns[call.column.id] = self._result(call.function, call.args, found)
            return call
        self._columns[call.column.id], rank = found, self._ids.column(INTEGER)
        pairs = [
            (Constant(at, INTEGER), Constant(s, TEXT)) for at, s in enumerate(found.type.labels)
        ]
        results[call.column] = _lookup(rank, pairs)
        return replace(call, column=rank, args=self._ordered(call.args, call.function))


def _rank(value: Expression, labels: Sequence[str]) -> Expression:
    pairs = [(Constant(label, TEXT), Constant(at, INTEGER)) for at, label in enumerate(labels)]
    return _lookup(value, pairs)


def _lookup(key: Expression, pairs: Sequence[tuple[Constant, Constant]]) -> Expression:
    arms = [part for given, result in pairs for part in (predicate("=", key, given), result)]
    return Call("case", (*arms, Constant(None, arms[-1].type)), arms[-1].type)
