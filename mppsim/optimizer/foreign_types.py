"""Keeps values of a source's own types, which are held as text, from behaving as text.

The pass follows each such column through a bound query. An operation is kept if text gives the
type's own answer, and refused otherwise. The binder leaves `value::text` in the tree, and from
there on the value is ordinary text.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mppsim.columns.types import TEXT, UNSTORED_KINDS
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.build import map_nodes
from mppsim.plan.expressions import Call, Column, Constant, Expression, Parameter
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
_OPERATIONS = {"array_item": "use in an array"} | dict.fromkeys(
    ("~~", "!~~", "~~*", "!~~*"), "LIKE"
)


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
    return map_nodes(query, _Tracer(catalog, parameters).node)


class _Tracer:
    def __init__(self, catalog: Catalog, parameters: n.Parameters) -> None:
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
                self._check_sort(node.keys)
            case n.Aggregate() | n.GroupingSets() | n.Window():
                self._check_grouping(node)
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
            return found
        return found._replace(type=ForeignType(found.type.name, is_row=found.type.is_row))

    def _is_of(self, type: ForeignType, value: Expression) -> bool:
        """Whether a value has this type, or is a constant spelled as the source would send it."""
        if isinstance(value, Parameter):  # a plan for any values is never used with a source
            value = Constant(self._parameters.get(value.id), value.type)
        if not isinstance(value, Constant):
            return (own := self._foreign(value)) is not None and own.type == type
        return value.value is None or re.fullmatch(type.spelling, str(value.value)) is not None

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
            if not value.type.is_string or value.type.kind in UNSTORED_KINDS:
                raise found.refusal(f"a cast to {value.type}")
        elif function in _EQUALITIES:
            self._check_equality(args, "comparison")
        elif function in COMPARISONS:
            self._check_order(args, "comparison")
        elif function == "case":
            self._calls[call] = self._one_of((*args[1::2], args[-1]))
        else:
            self._calls[call] = self._result(function, args, found)
        return call

    def _result(
        self, function: str, args: tuple[Expression, ...], found: _Foreign
    ) -> _Foreign | None:
        """Of a function, aggregate or window function that is given `found`."""
        if function in _EXTREMES:
            self._check_order(args, function)
        if function in ("let", "any_element") and self._first_foreign(args[:-1]):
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

    def _check_order(self, values: Sequence[Expression], operation: str) -> None:
        if found := self._first_foreign(values):
            if not found.type.has_order:
                raise found.refusal(operation)
            self._check_alike(found, values)

    def _check_sort(self, keys: Sequence[n.SortKey]) -> None:
        for key in keys:
            self._check_order([key.column], "sorting")

    def _check_grouping(self, node: n.Aggregate | n.GroupingSets | n.Window) -> None:
        for key in node.partition if isinstance(node, n.Window) else node.keys:
            self._check_equality([key], "grouping")
        if isinstance(node, n.Window):
            self._check_sort(node.order)
        if isinstance(node, n.GroupingSets):
            self._define(node.outputs, [node.keys])
        for call in node.calls:
            if found := self._first_foreign(call.args):
                self._columns[call.column.id] = self._result(call.function, call.args, found)
            if isinstance(call, n.AggregateCall):
                self._check_sort(call.order)
                for arg in call.args if call.distinct else ():
                    self._check_equality([arg], "DISTINCT")
                if call.function in ("mode", "percentile_disc"):
                    self._columns[call.column.id] = self._foreign(call.order[0].column)
