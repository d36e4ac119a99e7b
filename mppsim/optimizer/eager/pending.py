"""What an aggregate has left to do, while the inputs of the joins below it are grouped."""

from collections.abc import Iterator, Mapping, Set

from msgspec.structs import replace

from mppsim.columns.types import BIGINT, Kind
from mppsim.optimizer import aggregates
from mppsim.optimizer.aggregates import IGNORE_REPEATS
from mppsim.optimizer.eager.safety import Safety
from mppsim.optimizer.eager.terms import Spans, Term, finish, terms_of, whole_term
from mppsim.optimizer.planning import Planning
from mppsim.optimizer.rules.common.logic import columns_of, is_null_with
from mppsim.optimizer.rules.common.simplify import simplify
from mppsim.plan import nodes as n
from mppsim.plan.build import only_if, partition, passed_through, project
from mppsim.plan.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    columns_in,
    conjunction,
    is_known,
    predicate,
    rewrite,
    substitute,
)
from mppsim.plan.nodes import AggregateCall, Node, Phase
from mppsim.plan.tree import columns_read, expressions_of, outputs_among, substitute_in

_ZERO, _ONE = Constant(0, BIGINT), Constant(1, BIGINT)


class Pending:
    """`definitions` are of columns that may be computed elsewhere than they are now."""

    def __init__(
        self,
        aggregate: n.Aggregate,
        definitions: Mapping[int, Expression],
        spans: Spans,
        planning: Planning,
    ) -> None:
        self._aggregate = aggregate
        self._planning = planning
        self._keys = {key: substitute(key, definitions) for key in aggregate.keys}
        self._terms: list[Term] = []
        # These could fail, so they wait for the rows that the joins return, and the columns that
        # they read become part of the early key.
        self._pinned: set[Expression] = set()
        safety = Safety(aggregate.input, planning.catalog)
        for call in aggregate.calls:
            call = substitute_in(call, definitions)
            if all(map(safety.is_safe, expressions_of(call))):
                self._terms += terms_of(call, spans)
                continue
            term = whole_term(call)._replace(guards=(call.filter,))
            if call.function == "count" and call.args:
                term = term._replace(guards=(is_known(only_if(call.filter, call.args[0])),))
            self._terms.append(term)
            self._pinned.update(term.parts)

    @property
    def can_be_weighted(self) -> bool:
        """An interval is multiplied as a double, which is not exact."""
        sums = [term.column for term in self._terms if term.function == "sum"]
        return all(column.type.kind is not Kind.INTERVAL for column in sums)

    def columns(self) -> set[int]:
        return columns_in(*self._keys.values(), *[p for term in self._terms for p in term.parts])

    def early_key(self, ids: Set[int], is_padded: bool) -> list[Expression]:
        """What must still be known of an input with these columns, after it has been grouped."""
        sunk, late = partition(self._keys.values(), lambda key: _sinks(key, ids, is_padded))
        for term in self._terms:
            late += self._divide(term, ids, is_padded)[1].parts
        return list(dict.fromkeys(sunk + [c for c in columns_of(*late) if c.id in ids]))

    def take(self, ids: Set[int], is_padded: bool) -> "Partials":
        """Leave to an input with these columns all that it can aggregate by itself."""
        partials = Partials(is_padded, self._planning)
        terms: list[Term] = []
        for term in self._terms:
            terms += partials.merge(*self._divide(term, ids, is_padded))
        self._terms = terms
        return partials

    def computed_early(self, columns: Mapping[Expression, Column]) -> None:
        self._keys = {key: columns.get(value, value) for key, value in self._keys.items()}

    def finish(self, rows: Node) -> Node:
        """What takes the aggregate's place."""
        aggregate, annotate = self._aggregate, self._planning.estimator.annotate
        halves = finish(aggregate.calls, self._terms, self._planning.ids)
        if any(key != value for key, value in self._keys.items()):
            read = passed_through(outputs_among(rows, columns_read(*halves.final)))
            rows = annotate(project(rows, read | self._keys))
        return aggregates.merge(rows, aggregate.keys, halves, Phase.WHOLE, aggregate.rows)

    def _divide(self, term: Term, ids: Set[int], is_padded: bool) -> tuple[Term, Term]:
        """The parts that read only `ids`, and the rest."""

        def is_inside(part: Expression) -> bool:
            return part not in self._pinned and columns_in(part) <= ids

        operands, other_operands = partition(term.operands, is_inside)
        guards, other_guards = partition(term.guards, is_inside)
        has_pair = all(is_inside(each) and _sinks(each, ids, is_padded) for each in term.pair)
        pair, other_pair = (term.pair, ()) if has_pair else ((), term.pair)
        return (
            Term(term.column, term.function, tuple(operands), tuple(guards), pair),
            Term(
                term.column, term.function, tuple(other_operands), tuple(other_guards), other_pair
            ),
        )


class Partials:
    """The calls of one early aggregate."""

    def __init__(self, is_padded: bool, planning: Planning) -> None:
        self._is_padded = is_padded
        self._planning = planning
        self._calls: dict[AggregateCall, AggregateCall] = {}  # by the same call without its id

    @property
    def calls(self) -> tuple[AggregateCall, ...]:
        return tuple(self._calls.values())

    def count(self) -> Column:
        """Of the rows of a group."""
        return self._add(AggregateCall(self._planning.ids.column(BIGINT, "count"), "count", ()))

    def merge(self, inside: Term, rest: Term) -> Iterator[Term]:
        """The terms that remain of one, once its `inside` parts have been aggregated here."""
        if inside.pair:
            yield from self._merge_comoment(inside, rest)
            return
        if not inside.parts and rest.function in IGNORE_REPEATS:
            yield rest
            return
        if not inside.operands:
            inside = inside._replace(function="count")
        elif inside.function == "comoment":
            inside = inside._replace(function="sum")
        partial = self._or_padded(inside, self._add(self._call(inside)))
        if inside.guards and not inside.operands and rest.function != "count":
            # A sum of no rows is NULL, and not 0 times the other operands.
            rest = rest._replace(guards=(*rest.guards, predicate(">", partial, _ZERO)))
        if inside.operands or rest.function not in IGNORE_REPEATS:
            rest = rest._replace(operands=(*rest.operands, partial))
        yield rest

    def _merge_comoment(self, inside: Term, rest: Term) -> Iterator[Term]:
        halves = aggregates.split([self._call(inside)], self._planning.ids)
        assert halves is not None
        columns = {call.column.id: self._add(call) for call in halves.partial}
        for call in halves.final:
            term = whole_term(substitute_in(call, columns))
            operands = (*rest.operands, *term.operands)
            yield rest._replace(function=term.function, operands=operands, pair=term.pair)

    def _call(self, term: Term) -> AggregateCall:
        ids = self._planning.ids
        return term.as_call(lambda type: ids.column(type, ids.labels.get(term.column.id)))

    def _add(self, call: AggregateCall) -> Column:
        anonymous = replace(call, column=Column(0, call.column.type))
        return self._calls.setdefault(anonymous, call).column

    def _or_padded(self, term: Term, partial: Column) -> Expression:
        """Where an outer join finds no group, the aggregate would have seen one row of NULLs."""
        if not self._is_padded:
            return partial
        value = only_if(conjunction(term.guards), term.value if term.operands else _ONE)
        value = simplify(rewrite(value, _null_for_column), self._planning.rules)
        if type(value) is Constant and value.value is None:
            return partial
        if value.type.kind is not partial.type.kind:
            value = Call("cast", (value,), partial.type)
        if not term.operands:
            return Call("coalesce", (partial, value), partial.type)
        return Call("case", (predicate("is_null", self.count()), value, partial), partial.type)


def _sinks(value: Expression, ids: Set[int], is_padded: bool) -> bool:
    """Whether it has the same value if an input with these columns computes it."""
    read = columns_in(value)
    return bool(read) and read <= ids and (not is_padded or is_null_with(value, ids))


def _null_for_column(part: Expression) -> Expression:
    return Constant(None, part.type) if type(part) is Column and part.id >= 0 else part
