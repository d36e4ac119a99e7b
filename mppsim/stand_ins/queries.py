"""What queries ask of the tables: which columns they join, and which constants they look for."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from mppsim.columns.types import Kind, SqlType
from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.fold_constants import fold_constants
from mppsim.plan import nodes as n
from mppsim.plan.build import all_nodes
from mppsim.plan.expressions import Call, Column, Constant, Expression, walk
from mppsim.plan.nodes import Parameters
from mppsim.plan.query import Query
from mppsim.plan.tree import expressions_of, outputs, value_rows
from mppsim.settings import Settings
from mppsim.stand_ins.profiles import ColumnProfile, Join, Pattern, TableProfile, Value
from mppsim.values.calendar import DAY

_EQUALITIES = ("=", "not_distinct")
_INEQUALITIES = ("<", "<=", ">", ">=")
_LIKES = ("~~", "!~~", "~~*", "!~~*")


class _Environment(NamedTuple):
    settings: Settings
    now: int
    parameters: Parameters

    def check_interrupt(self) -> None:
        pass


class _Origin(NamedTuple):
    """A stored column, in one of a query's scans."""

    scan: int
    table: str
    column: ColumnProfile


def note_query(
    query: Query, catalog: Any, settings: Settings, profiles: Mapping[int, TableProfile]
) -> Iterator[Join]:
    """Add the query's constants to the columns of `profiles`, by oid, and yield its joins."""
    environment = _Environment(settings, int(time.time() * 1e6), {})
    nodes = all_nodes(fold_constants(query, RuleContext(catalog, environment, query.ids)))
    origins = _Origins(nodes, catalog, profiles)
    keys = [key.equality for node in nodes if type(node) is n.Join for key in node.keys]
    calls = [c for e in (*keys, *expressions_of(*nodes)) for c in walk(e) if type(c) is Call]
    joined: dict[tuple[int, str, int, str], dict[str, str]] = defaultdict(dict)
    for call in calls:
        if call.function in _EQUALITIES:
            for pair in origins.pairs(*call.args):
                one, other = sorted(pair, key=lambda origin: origin.scan)
                columns = joined[one.scan, one.table, other.scan, other.table]
                if other.column.name not in columns.values():
                    columns.setdefault(one.column.name, other.column.name)
        if call.function in (*_EQUALITIES, "in", "<>", *_INEQUALITIES, *_LIKES):
            for origin in origins.of(call.args[0]):
                _note_constants(origin.column, call.function, call.args[1:])
            for origin in origins.of(call.args[1]) if call.function not in _LIKES else ():
                _note_constants(origin.column, call.function, call.args[:1])
    for (_, table, _, other_table), columns in joined.items():
        yield Join(table, tuple(columns), other_table, tuple(columns.values()))


class _Origins:
    """Follows a column down through projections, unions and WITH queries."""

    def __init__(
        self, nodes: Sequence[n.Node], catalog: Any, profiles: Mapping[int, TableProfile]
    ) -> None:
        self._stored: dict[int, _Origin] = {}
        self._sources: dict[int, set[Expression]] = defaultdict(set)
        for number, node in enumerate(nodes):
            if type(node) is n.Scan and (table := profiles.get(node.table)):
                by_name = {column.name: column for column in table.columns}
                names = dict(enumerate(c.name for c in catalog.table(node.table).columns))
                for column, position in zip(node.columns, node.positions, strict=True):
                    if profile := by_name.get(names.get(position, "")):
                        self._stored[column.id] = _Origin(number, table.name, profile)
            rows = [node.keys] if type(node) is n.GroupingSets else value_rows(node)
            columns = node.outputs if type(node) is n.GroupingSets else outputs(node)
            for row in rows:
                for column, source in zip(columns, row, strict=True):
                    self._sources[column.id].add(source)

    def of(self, expression: Expression) -> list[_Origin]:
        seen, pending = {expression}, [expression]
        for current in pending:
            sources = self._sources[current.id] if type(current) is Column else set()
            if type(current) is Call and current.function in ("cast", "coalesce"):
                sources = set(current.args)
            pending += sources - seen
            seen |= sources
        ids = sorted(each.id for each in seen if type(each) is Column)
        return [self._stored[id] for id in ids if id in self._stored]

    def pairs(self, left: Expression, right: Expression) -> list[tuple[_Origin, _Origin]]:
        return [(a, b) for a in self.of(left) for b in self.of(right) if a.scan != b.scan]


def _note_constants(column: ColumnProfile, function: str, operands: Sequence[Expression]) -> None:
    for operand in operands:
        value = _as_value_of(operand, column.type) if type(operand) is Constant else None
        if value is None:
            continue
        if function in _LIKES:
            if column.type.is_string:
                column.patterns.add(Pattern(value, function.endswith("*")))
        elif function in _INEQUALITIES:
            column.limits.add(value)
        elif not column.type.is_string or len(value) <= (column.type.length or len(value)):
            column.constants.add(value)


def _as_value_of(constant: Constant, type: SqlType) -> Value:
    """None unless a column of `type` can hold it. A comparison may have widened the column."""
    value: Value = constant.value
    kinds = constant.type.kind, type.kind
    if value is None or (constant.type.is_string and type.is_string):
        return value
    if kinds in ((Kind.TIMESTAMP, Kind.DATE), (Kind.TIMESTAMPTZ, Kind.DATE)):
        return value // DAY
    if not all(t.is_integer or t.is_float or t.kind is Kind.NUMERIC for t in (constant.type, type)):
        return value if kinds[0] is kinds[1] else None
    number = Decimal(str(value))
    if not number.is_finite():
        return None
    return int(number) if type.is_integer else float(number) if type.is_float else str(number)
