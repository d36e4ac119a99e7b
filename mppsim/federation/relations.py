"""Subtrees of a plan as one SELECT in a source's SQL, or `StaysLocal`."""

import itertools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from sqlglot import exp

from mppsim.columns.types import Kind
from mppsim.federation import calls
from mppsim.federation.dialects import DIALECTS
from mppsim.federation.dialects.base import Dialect, StaysLocal
from mppsim.federation.dialects.postgres import page_range
from mppsim.federation.expressions import Term, Translator, declared_digits, enclosed
from mppsim.plan import nodes as n
from mppsim.plan.build import join_conditions
from mppsim.plan.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    Parameter,
    by_id,
    conjunction,
    conjuncts,
)
from mppsim.plan.functions import COMPARISONS
from mppsim.plan.nodes import JoinKind
from mppsim.plan.remote import RemoteTable

_SIDES = {JoinKind.INNER: None, JoinKind.LEFT: "LEFT", JoinKind.FULL: "FULL"}
_MOST_PAIRS_TRIED = 1_000_000


@dataclass(frozen=True)
class Relation:
    """A SELECT that can still take joins, conditions and a select list."""

    table: RemoteTable  # the first one that it reads
    source: exp.Expr
    columns: Mapping[int, Term]
    joins: tuple[exp.Join, ...] = ()
    conditions: tuple[exp.Expr, ...] = ()
    computes: bool = False  # whether some column is more than one of `source` or `joins`
    clauses: Mapping[str, exp.Expr] = field(default_factory=dict)  # only on its way to `nested`

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.table.source_type]

    @property
    def is_bare(self) -> bool:
        return isinstance(self.source, exp.Table) and not self.joins

    def select(self, values: Mapping[int, exp.Expr]) -> exp.Select:
        named = [exp.alias_(sql.unnest(), column_name(id)) for id, sql in values.items()]
        select = exp.Select(expressions=named or [exp.convert(1).as_("c")])
        select = select.from_(self.source.copy(), copy=False)
        select.set("joins", [join.copy() for join in self.joins])
        for name, clause in self.clauses.items():
            select.set(name, clause.copy())
        return select.where(*[each.copy() for each in self.conditions], copy=False)

    def queries(self, columns: Sequence[Column], parts: int) -> tuple[str, ...]:
        """The text for each of so many readers."""
        values = {column.id: self.columns[column.id].sql for column in columns}
        for column in columns:
            if column.type.kind is Kind.NUMERIC:
                values[column.id] = self.dialect.fill(self.dialect.sent_numeric, values[column.id])
            elif column.type.is_text and self.columns[column.id].comparable:
                values[column.id] = self.dialect.fill(self.dialect.sent_text, values[column.id])
        ranges = [page_range(self.table.pages, part, parts) for part in range(parts)]
        return tuple(self.dialect.text(self.select(values).where(*each)) for each in ranges)


def column_name(id: int) -> str:
    return f"c{id}"


def table_reference(table: RemoteTable, alias: str) -> exp.Table:
    return exp.table_(table.name, table.remote_schema or None, quoted=True, alias=alias)


def _stored_column(table: RemoteTable, position: int, alias: str) -> exp.Expr:
    return exp.column(exp.to_identifier(table.columns[position].name, quoted=True), alias)


def read_column(table: RemoteTable, position: int, alias: str, dialect: Dialect) -> exp.Expr:
    stored = _stored_column(table, position, alias)
    return enclosed(dialect.fill(table.readings[position].template, stored))


class Deparser:
    """Each method takes the relations of a node's inputs, which are all of one source."""

    def __init__(self, parameter: Callable[[Parameter, RemoteTable], Term]) -> None:
        self._parameter = parameter
        self._aliases = (f"t{number}" for number in itertools.count(1))

    def scan(self, node: n.Scan, table: RemoteTable) -> Relation:
        alias, dialect = next(self._aliases), DIALECTS[table.source_type]
        columns = {
            column.id: Term(
                read_column(table, at, alias, dialect),
                column.type,
                declared_digits(column.type),
                table.readings[at].comparable,
            )
            for column, at in zip(node.columns, node.positions, strict=True)
        }
        rows = self.filter(Relation(table, table_reference(table, alias), columns), node.condition)
        # A template hides a column from its index. Where it only makes NULLs, a comparison that
        # holds for the column as read holds for the stored one too, so that is added.
        stored = {
            column.id: columns[column.id]._replace(sql=_stored_column(table, at, alias))
            for column, at in zip(node.columns, node.positions, strict=True)
            if table.readings[at].indexed
        }
        implied = [test for test in conjuncts(node.condition) if _compares(test, stored)]
        return replace(
            self.filter(replace(rows, columns=stored), conjunction(implied)), columns=columns
        )

    def filter(self, rows: Relation, condition: Expression) -> Relation:
        added = map(self._translator(rows).condition, conjuncts(condition))
        return replace(rows, conditions=(*rows.conditions, *added))

    def project(self, node: n.Project, rows: Relation) -> Relation:
        computes = not all(isinstance(value, Column) for value in node.expressions)
        rows = self._plain(rows) if computes else rows
        columns = by_id(node.columns, map(self._translator(rows).value, node.expressions))
        return replace(rows, columns=columns, computes=computes or rows.computes)

    def join(self, node: n.Join, left: Relation, right: Relation) -> Relation:
        _check_join(node, left.dialect)
        if node.kind is JoinKind.FULL:
            left = self._nested(left)
        if right.joins or right.computes or node.kind is JoinKind.FULL:
            right = self._nested(right)
        left = self._plain(left)
        both = replace(left, columns={**left.columns, **right.columns})
        translate = self._translator(both)
        tests = [*map(translate.condition, join_conditions(node)), *right.conditions]
        if node.kind in _SIDES:
            on = exp.and_(*tests) if tests else exp.condition("1 = 1")
            join = exp.Join(this=right.source.copy(), on=on, side=_SIDES[node.kind])
            return replace(both, joins=(*left.joins, join))
        exists = exp.Exists(this=replace(right, conditions=tuple(tests)).select({}))
        if node.mark is not None:
            mark = {node.mark.id: translate.truth(enclosed(exists))}
            return replace(left, columns={**left.columns, **mark}, computes=True)
        test = exists if node.kind is JoinKind.SEMI else exp.Not(this=exists)
        return replace(left, conditions=(*left.conditions, test))

    def aggregate(self, node: n.Aggregate, rows: Relation) -> Relation:
        if not (node.keys or node.calls):
            raise StaysLocal("it reads nothing")
        rows = self._plain(rows)
        translate = self._translator(rows, may_overflow=True)
        keys = {key.id: translate.value(key) for key in node.keys}
        group = [translate.compared([key])[0] for key in keys.values()]
        results = {call.column.id: calls.aggregate(call, translate) for call in node.calls}
        clauses = {"group": exp.Group(expressions=group)} if group else {}
        return self._nested(replace(rows, columns=keys | results, clauses=clauses))

    def window(self, node: n.Window, rows: Relation) -> Relation:
        rows = self._plain(rows)
        translate = self._translator(rows)
        results = {call.column.id: calls.windowed(call, node, translate) for call in node.calls}
        return self._nested(replace(rows, columns={**rows.columns, **results}))

    def first_rows(
        self, rows: Relation, order: Sequence[n.SortKey], count: int, offset: int = 0
    ) -> Relation:
        rows = self._plain(rows)
        clauses: dict[str, exp.Expr] = {"limit": exp.Limit(expression=exp.convert(count))}
        if order:
            clauses["order"] = exp.Order(expressions=calls.sort_keys(order, self._translator(rows)))
        if offset:
            clauses["offset"] = exp.Offset(expression=exp.convert(offset))
        return self._nested(replace(rows, clauses=clauses))

    def union(self, node: n.Append, branches: Sequence[Relation]) -> Relation:
        alias, translate = next(self._aliases), self._translator(branches[0])
        terms = [
            by_id(node.columns, [branch.columns[source.id] for source in sources])
            for branch, sources in zip(branches, node.sources, strict=True)
        ]
        columns = {
            c.id: translate.one_of(_reference(c.id, alias), c.type, [each[c.id] for each in terms])
            for c in node.columns
        }
        selects: list[exp.Query] = [
            branch.select({id: term.sql for id, term in each.items()})
            for branch, each in zip(branches, terms, strict=True)
        ]
        union = reduce(lambda a, b: exp.Union(this=a, expression=b, distinct=False), selects)
        return Relation(branches[0].table, union.subquery(alias, copy=False), columns)

    def _translator(self, rows: Relation, may_overflow: bool = False) -> Translator:
        def parameter(wanted: Parameter) -> Term:
            return self._parameter(wanted, rows.table)

        return Translator(rows.dialect, rows.columns, parameter, may_overflow)

    def _plain(self, rows: Relation) -> Relation:
        """With columns that may be repeated, padded with NULLs, grouped by and sorted by."""
        return self._nested(rows) if rows.computes else rows

    def _nested(self, rows: Relation) -> Relation:
        alias = next(self._aliases)
        select = rows.select({id: term.sql for id, term in rows.columns.items()})
        columns = {id: t._replace(sql=_reference(id, alias)) for id, t in rows.columns.items()}
        return Relation(rows.table, select.subquery(alias, copy=False), columns)


def _reference(id: int, alias: str) -> exp.Expr:
    return exp.column(column_name(id), alias)


def _compares(test: Expression, columns: Container[int]) -> bool:
    """Whether a test compares one of `columns` with constants."""
    if not (isinstance(test, Call) and test.function in {*COMPARISONS, "in"}):
        return False
    varying = [arg for arg in test.args if not isinstance(arg, Constant)]
    return len(varying) == 1 and isinstance(varying[0], Column) and varying[0].id in columns


def _check_join(node: n.Join, dialect: Dialect) -> None:
    if node.kind is JoinKind.SINGLE:
        raise StaysLocal("a subquery with several rows must be our error")
    hashed = [key for key in node.keys if dialect.hashes_null_safe_keys or not key.null_safe]
    if node.keys and not hashed and node.left.rows * node.right.rows > _MOST_PAIRS_TRIED:
        raise StaysLocal(f"{dialect.title} would try every pair of rows")
    plain = [k for k in hashed if isinstance(k.left, Column) and isinstance(k.right, Column)]
    if node.kind is JoinKind.FULL and not (dialect.has_full_join and plain):
        raise StaysLocal(f"this FULL JOIN is not on the list for {dialect.title}")
