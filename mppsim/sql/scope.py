"""Where an expression stands: which names it sees, and what it may contain."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, INTEGER
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import nodes as n
from mppsim.plan.build import only_if
from mppsim.plan.expressions import (
    FALSE,
    Column,
    Expression,
    columns_in,
    conjunction,
    predicate,
    substitute,
)
from mppsim.plan.functions import is_volatile
from mppsim.plan.interrupts import check_interrupt
from mppsim.sql.building import ONE_ROW, Computed, Step
from mppsim.sql.context import Context, Extent, Rows
from mppsim.sql.sources import SEGMENT_ID_NAME, Source, TableScan
from mppsim.sql.syntax import error_at, errors_at, locate, location_of, unsupported_at

_REFUSED_FORMS = {
    "named_arg_expr": "a named argument",
    "row_expr": "a row value outside a comparison",
    "current_of_expr": "WHERE CURRENT OF",
}


class Clause(NamedTuple):
    name: str  # as messages call it
    aggregates: bool = False  # may have them, so is evaluated after grouping
    windows: bool = False
    series: bool = False


class Read(NamedTuple):
    value: Expression
    source: str | None
    name: str | None  # None for an aggregate
    location: int


@dataclass(slots=True)
class Premise:
    """The current part of an expression is evaluated only in rows where `test(value)` is true.

    `Scope.guard` may replace `value` by a column, so the expression must be built from it last.
    """

    value: Expression
    test: Callable[[Expression], Expression]


def holds(condition: Expression) -> Expression:
    return condition


def fails(condition: Expression) -> Expression:
    return predicate("not", predicate("coalesce", condition, FALSE))


class Ordering(NamedTuple):
    value: Expression
    descending: bool
    nulls_first: bool


class WindowUse(NamedTuple):
    partition: tuple[Expression, ...]
    order: tuple[Ordering, ...]
    call: n.WindowCall


@dataclass
class Groups:
    """What GROUP BY says."""

    keys: dict[Expression, Column] = field(default_factory=dict)  # each one's column after grouping
    sets: list[tuple[int, ...]] = field(default_factory=list)  # if there are several
    set_number: Column = field(default_factory=lambda: Column(0, INTEGER))
    # The subqueries in GROUP BY, by their syntax tree: the value, and the locations in the tree.
    subqueries: dict[str, tuple[Expression, list[int]]] = field(default_factory=dict)


@dataclass
class Cte:
    bind: Callable[[], Rows]
    names: tuple[str, ...]
    share: n.Share | None  # None if each use binds it anew
    extent: Extent
    reads: int = 0


class Level:
    """One SELECT, apart from its subqueries, and what its clauses gather for it."""

    def __init__(self, context: Context, outer: "Scope | None", ctes: Mapping[str, Cte]) -> None:
        self.context, self.outer, self.ctes = context, outer, ctes
        self.scans: list[TableScan] = []
        self.foreign: set[int] = set()  # ids of the columns that it reads from enclosing queries
        self.groups: Groups | None = None
        self.aggregates: dict[n.AggregateCall, Column] = {}
        self.before_grouping: list[Step] = []
        self.grouping_inputs = Computed(context.ids, self.foreign)
        self.after_grouping: list[Scope] = []
        self.named_windows: dict[str, pg.WindowDef] = {}
        self.windows: dict[WindowUse, Column] = {}
        self.before_windows: list[Step] = []
        self.draws: dict[object, list[Expression]] = {}  # see `Scope.drawn`
        self.is_at_order_by = False

    def enclosing(self) -> "Iterator[Scope]":
        scope = self.outer
        while scope is not None:
            yield scope
            scope = scope.level.outer

    def outer_read_count(self) -> int:
        """Grows whenever something in this level reads a column of an enclosing one."""
        return sum(len(scope.subquery_reads) for scope in self.enclosing())


class Scope:
    """One clause of a level. Whoever makes it attaches its `steps` to the clause's input."""

    def __init__(self, level: Level, sources: Sequence[Source], clause: Clause) -> None:
        self.level, self.sources, self.clause = level, sources, clause
        self.context = level.context
        self.steps: list[Step] = []
        self.reads: list[Read] = []
        self.subquery_reads: list[Read] = []
        self.premises: list[Premise] = []
        if clause.aggregates:
            level.after_grouping.append(self)

    def bind(self, node: pg.Node) -> Expression:
        check_interrupt()
        kind = node.WhichOneof("node") or ""
        binder = self.context.binders.expressions.get(kind)
        if binder is None:
            feature = _REFUSED_FORMS.get(kind, kind.replace("_", " ").upper())
            raise unsupported_at(location_of(node), feature)
        try:
            return binder(getattr(node, kind), self)
        except SqlError as error:
            locate(error, location_of(node))
            raise

    def bind_typed(self, node: pg.Node) -> Expression:
        return self.context.typed(self.bind(node))

    def bind_condition(self, node: pg.Node, construct: str) -> Expression:
        condition = self.bind(node)
        if condition.type == BOOLEAN:
            return condition
        with errors_at(location_of(node)):
            return self.context.require(condition, BOOLEAN, construct)

    def bind_subquery(self, query: pg.SelectStmt) -> Rows:
        return self.context.binders.query(query, self.context, self, self.level.ctes)

    def guard(self) -> Expression:
        """True in the rows for which the current part is evaluated."""
        tests: list[Expression] = []
        for premise in self.premises:
            if is_volatile(premise.value):  # asked again, it might answer otherwise
                premise.value = self._computed(premise.value, conjunction(tests))
            tests.append(premise.test(premise.value))
        return conjunction(tests)

    def check_series_allowed(self) -> None:
        if not self.clause.series:
            raise unsupported(f"a set-returning function in {self.clause.name}")
        if self.premises:
            raise unsupported("a set-returning function in a conditional expression")

    def evaluated_once(self, value: Expression) -> Expression:
        """Something that can stand for `value` in several nodes of the plan."""
        return self._computed(value, self.guard()) if is_volatile(value) else value

    def drawn(self, function: object, args: Sequence[Expression]) -> Sequence[Expression]:
        """The arguments of an aggregate or window function, with a column for each volatile one.

        Two such calls then differ, unless ORDER BY repeats one from the select list.
        """
        if not any(map(is_volatile, args)):
            return args
        key = (function, *args)
        if not (self.level.is_at_order_by and key in self.level.draws):
            self.level.draws[key] = [self.evaluated_once(arg) for arg in args]
        return self.level.draws[key]

    def _computed(self, value: Expression, guard: Expression) -> Column:
        column = self.context.ids.column(value.type)
        self.steps.append(n.Project(ONE_ROW, (column,), (only_if(guard, value),)))
        return column

    def column(self, qualifier: Sequence[str], name: str, location: int) -> Expression:
        if qualifier:
            owner, source = self.source(qualifier, location)
            found = [(source, position) for position in source.positions(name)]
        else:
            owner, found = self, self.candidates(name)
            while not found and owner.level.outer is not None:
                owner = owner.level.outer
                found = owner.candidates(name)
        if len(found) == 1:
            return self.read(owner, *found[0], location)
        if found:
            message = f'column reference "{name}" is ambiguous'
            raise error_at(location, SqlState.AMBIGUOUS_COLUMN, message)
        if not qualifier and any(source.name == name for source in self.sources):
            raise unsupported_at(location, "a reference to a whole row")
        shown = f"{qualifier[-1]}.{name}" if qualifier else f'"{name}"'
        raise error_at(location, SqlState.UNDEFINED_COLUMN, f"column {shown} does not exist")

    def candidates(self, name: str) -> list[tuple[Source, int]]:
        return [
            (source, position)
            for source in self.sources
            if not source.qualified_only
            for position in source.positions(name)
        ]

    def source(self, qualifier: Sequence[str], location: int) -> "tuple[Scope, Source]":
        name, schema = qualifier[-1], qualifier[-2] if len(qualifier) > 1 else None
        owner: Scope | None = self
        while owner is not None:
            found = [s for s in owner.sources if s.name == name and schema in (None, s.schema)]
            if len(found) > 1:
                message = f'table reference "{name}" is ambiguous'
                raise error_at(location, SqlState.AMBIGUOUS_ALIAS, message)
            if found:
                return owner, found[0]
            owner = owner.level.outer
        message = f'missing FROM-clause entry for table "{name}"'
        raise error_at(location, SqlState.UNDEFINED_TABLE, message)

    def read(self, owner: "Scope", source: Source, position: int, location: int) -> Expression:
        """The value here of a column that `owner`, this scope or an enclosing one, offers."""
        value = source.read(position)
        name = source.names[position] if position >= 0 else SEGMENT_ID_NAME
        read = Read(value, source.name, name, location)
        if owner is self:
            self.reads.append(read)
            return value
        owner.subquery_reads.append(read)
        groups = owner.level.groups
        if groups is not None and groups.sets and owner.clause.aggregates:
            keys = {key.id: out for key, out in groups.keys.items() if isinstance(key, Column)}
            value = substitute(value, keys)
        self.level.foreign |= columns_in(value)
        return value
