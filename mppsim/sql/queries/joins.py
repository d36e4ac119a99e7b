"""The names that a join offers, and its condition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import Call, Expression, columns_in
from mppsim.plan.nodes import JoinKind, Node
from mppsim.sql.context import Context
from mppsim.sql.queries.conditions import Conjunct, bind_conjuncts
from mppsim.sql.queries.pairing import Pairing
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.sources import Source, check_distinct_names, renamed
from mppsim.sql.syntax import strings

_ON = Clause("JOIN conditions")
_KINDS = {
    pg.JOIN_INNER: JoinKind.INNER,
    pg.JOIN_LEFT: JoinKind.LEFT,
    pg.JOIN_RIGHT: JoinKind.RIGHT,
    pg.JOIN_FULL: JoinKind.FULL,
}

Field = tuple[Source, int]


@dataclass(slots=True)
class Item:
    """Part of a FROM clause."""

    sources: list[Source]
    build: Callable[[], Node]  # once nothing more will be read from it
    lateral: set[int] = field(default_factory=set)  # columns of earlier items that it reads

    def fields(self) -> list[Field]:
        """What * stands for."""
        sources = [source for source in self.sources if not source.qualified_only]
        return [(source, position) for source in sources for position in range(len(source.names))]


def cross(left: Item, right: Item, level: Level) -> Item:
    check_distinct_names(left.sources, right.sources)
    pairing = Pairing(JoinKind.INNER, [], set(), level.context)
    return _joined(left, right, left.sources + right.sources, pairing)


def bind_join(node: pg.JoinExpr, left: Item, right: Item, level: Level) -> Item:
    check_distinct_names(left.sources, right.sources)
    kind = _KINDS[node.jointype]
    scope = Scope(level, left.sources + right.sources, _ON)
    if node.is_natural or node.using_clause:
        conjuncts, sources = _using(node, left, right, level)
    else:
        conjuncts, sources = bind_conjuncts(node.quals, scope, "JOIN/ON"), list(scope.sources)
    reads = columns_in(*[read.value for read in scope.subquery_reads])
    item = _joined(left, right, sources, Pairing(kind, conjuncts, reads, level.context))
    if alias := node.alias.aliasname:
        whole = _offering(alias, item.fields())
        names = renamed(whole.names, node.alias.colnames, f'join expression "{alias}"')
        item.sources = [Source(alias, names, whole.read)]
    return item


def _offering(name: str | None, fields: Sequence[Field]) -> Source:
    names = [source.names[position] for source, position in fields]
    return Source(name, names, lambda position: fields[position][0].read(fields[position][1]))


def _using(
    node: pg.JoinExpr, left: Item, right: Item, level: Level
) -> tuple[list[Conjunct], list[Source]]:
    """The condition, and sources in which each pair of columns is merged and comes first."""
    context = level.context
    left_side, right_side = _offering(None, left.fields()), _offering(None, right.fields())
    names = strings(node.using_clause) or [c for c in left_side.names if c in right_side.names]
    conjuncts, merged = [], []
    for name in names:
        pair = [_using_column(name, left_side, "left"), _using_column(name, right_side, "right")]
        if names.count(name) > 1:
            message = f'column name "{name}" appears more than once in USING clause'
            raise SqlError(SqlState.DUPLICATE_COLUMN, message)
        merged.append(_merge(_KINDS[node.jointype], pair, context))
        conjuncts.append(Conjunct(context.call("=", *pair), ()))
    alias = node.join_using_alias.aliasname or None
    inputs = [*left.sources, *right.sources, Source(alias, names, merged.__getitem__)]
    fields = [(inputs[-1], position) for position in range(len(names))]
    fields += [(s, at) for s, at in left.fields() + right.fields() if s.names[at] not in names]
    hidden = [replace(source, qualified_only=True) for source in inputs if source.name]
    return conjuncts, [*hidden, _offering(None, fields)]


def _using_column(name: str, side: Source, which: str) -> Expression:
    positions = side.positions(name)
    if not positions:
        message = f'column "{name}" specified in USING clause does not exist in {which} table'
        raise SqlError(SqlState.UNDEFINED_COLUMN, message)
    if len(positions) > 1:
        message = f'common column name "{name}" appears more than once in {which} table'
        raise SqlError(SqlState.AMBIGUOUS_COLUMN, message)
    return side.read(positions[0])


def _merge(kind: JoinKind, pair: list[Expression], context: Context) -> Expression:
    converted, type = context.unify(pair, "JOIN/USING")
    if kind is JoinKind.FULL:
        return Call("coalesce", tuple(converted), type)
    only_right_is_plain = converted[0] != pair[0] and converted[1] == pair[1]
    return converted[kind is JoinKind.RIGHT or (kind is JoinKind.INNER and only_right_is_plain)]


def _joined(left: Item, right: Item, sources: list[Source], pairing: Pairing) -> Item:
    def build() -> Node:
        return pairing.join(left.build(), right.build(), right.lateral)

    return Item(sources, build, left.lateral | right.lateral)
