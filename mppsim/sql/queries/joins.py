"""Joins. Their conditions are left whole; the optimizer finds the keys in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Expression, columns_in, conjunction
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import outputs
from mppsim.sql.building import attach
from mppsim.sql.context import Context
from mppsim.sql.queries.conditions import Conjunct, bind_conjuncts, filter_by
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


def cross(left: Item, right: Item) -> Item:
    check_distinct_names(left.sources, right.sources)
    return _joined(JoinKind.INNER, left, right, left.sources + right.sources, [], set())


def bind_join(node: pg.JoinExpr, left: Item, right: Item, level: Level) -> Item:
    check_distinct_names(left.sources, right.sources)
    kind = _KINDS[node.jointype]
    scope = Scope(level, left.sources + right.sources, _ON)
    if node.is_natural or node.using_clause:
        conjuncts, sources = _using(node, left, right, level)
    else:
        conjuncts, sources = bind_conjuncts(node.quals, scope, "JOIN/ON"), list(scope.sources)
    subquery_reads = columns_in(*[read.value for read in scope.subquery_reads])
    item = _joined(kind, left, right, sources, conjuncts, subquery_reads)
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


def _joined(
    kind: JoinKind,
    left: Item,
    right: Item,
    sources: list[Source],
    conjuncts: list[Conjunct],
    subquery_reads: set[int],
) -> Item:
    def build() -> Node:
        left_node, right_node = left.build(), right.build()
        if right.lateral and right.lateral & _ids(left_node):
            return _lateral(kind, left_node, right_node, conjuncts)
        plain = conjunction(condition for condition, steps in conjuncts if not steps)
        others = [conjunct for conjunct in conjuncts if conjunct.steps]
        if kind is JoinKind.INNER or not others:
            return filter_by(n.Join(kind, left_node, right_node, condition=plain), others)
        return _outer_with_subqueries(kind, left_node, right_node, conjuncts, subquery_reads)

    return Item(sources, build, left.lateral | right.lateral)


def _ids(node: Node) -> set[int]:
    return {column.id for column in outputs(node)}


def _lateral(kind: JoinKind, left: Node, right: Node, conjuncts: list[Conjunct]) -> Node:
    if kind is JoinKind.INNER:
        return filter_by(n.Apply(n.ApplyKind.INNER, left, right), conjuncts)
    if kind is JoinKind.LEFT:
        return n.Apply(n.ApplyKind.LEFT, left, filter_by(right, conjuncts))
    raise SqlError(
        SqlState.INVALID_COLUMN_REFERENCE,
        "invalid reference to FROM-clause entry",
        detail="The combining JOIN type must be INNER or LEFT for a LATERAL reference.",
    )


def _outer_with_subqueries(
    kind: JoinKind, left: Node, right: Node, conjuncts: list[Conjunct], subquery_reads: set[int]
) -> Node:
    """Subqueries that read one side are computed on it. Others must run for each pair."""
    sides = [left, right]
    for _, steps in conjuncts:
        reads = set(subquery_reads)
        for step in steps:
            applied = (step.condition, step.guard) if isinstance(step, n.Apply) else ()
            reads |= columns_in(*applied, *getattr(step, "expressions", ()))
        reads_left, reads_right = (bool(reads & _ids(side)) for side in sides)
        if steps and reads_left and reads_right:
            break
        sides[reads_right] = attach(sides[reads_right], steps)
    else:
        condition = conjunction(conjunct.condition for conjunct in conjuncts)
        return n.Join(kind, sides[0], sides[1], condition=condition)
    if kind is JoinKind.FULL:
        raise unsupported("FULL JOIN on a subquery that reads both sides")
    kept, other = (left, right) if kind is JoinKind.LEFT else (right, left)
    return _lateral(JoinKind.LEFT, kept, other, conjuncts)
