"""Test each condition as early as possible, together with what follows from it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import disjunction, implied_for, is_harmless, is_small
from mppsim.optimizer.rules.common.simplify import as_condition, simplify, unique
from mppsim.optimizer.rules.push_filters.joins import Conditions, push_into_join
from mppsim.plan import nodes as n
from mppsim.plan.build import definitions, filtered, no_rows, partition
from mppsim.plan.expressions import (
    FALSE,
    Column,
    Expression,
    by_id,
    columns_in,
    conjunction,
    conjuncts,
    parameters_in,
    substitute,
)
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query
from mppsim.plan.tree import map_inputs, outputs


def push_filters(query: Query, context: RuleContext) -> Query:
    """A volatile condition stays where it is. One that may fail moves only as in PostgreSQL."""
    pusher = _Pusher(context)
    root = pusher.push(query.root, [])
    before = []
    unset: set[int] = set()  # parameters of later steps
    for step in reversed(query.before):
        if type(step) is n.Share:
            wanted = pusher.wanted_of(step, unset)
        else:
            wanted = []
            unset.update(step.parameters)
        before.append(replace(step, input=pusher.push(step.input, wanted)))
    return replace(query, root=root, before=tuple(reversed(before)))


def _renamed(conditions: Conditions, old: Sequence[Column], new: Sequence[Column]) -> Conditions:
    renaming = by_id(old, new)
    return [substitute(condition, renaming) for condition in conditions]


class _Pusher:
    def __init__(self, context: RuleContext) -> None:
        self.context = context
        self.ids = context.ids
        self.readers: dict[int, list[Conditions]] = defaultdict(list)  # by share

    def wanted_of(self, share: n.Share, unset: set[int]) -> Conditions:
        """What a row must meet to be of use to any reader."""
        readers = [
            [each for each in reader if is_harmless(each) and unset.isdisjoint(parameters_in(each))]
            for reader in self.readers[share.share]
        ]
        wanted = disjunction(map(conjunction, readers))
        # In a chain of shares with two readers each, it could double at every link.
        return self.simplified([wanted]) if all(readers) and is_small(wanted) else []

    def simplified(self, conditions: Iterable[Expression]) -> Conditions:
        tidy = [as_condition(simplify(condition, self.context)) for condition in conditions]
        return [part for condition in tidy for part in conjuncts(condition)]

    def push(self, node: Node, conditions: Conditions) -> Node:
        """The rows of `node` that meet the conditions, none of which is volatile."""
        if FALSE in conditions:
            return no_rows(node)
        if type(node) is n.Scan:
            if not conditions:
                return node
            condition = conjunction(unique(conjuncts(node.condition) + conditions))
            return replace(node, condition=condition)
        if type(node) is n.Filter:
            volatile, own = partition(conjuncts(node.condition), is_volatile)
            return filtered(self.push(node.input, own + conditions), volatile)
        if type(node) is n.Join:
            return push_into_join(node, conditions, self)
        if type(node) is n.SharedScan:
            self.readers[node.share].append(_renamed(conditions, node.columns, node.sources))
        match node:
            case _ if not conditions:
                pass
            case n.Project():
                return self._through_project(node, conditions)
            case n.Append():
                inputs = [
                    self.push(branch, _renamed(conditions, node.columns, sources))
                    for branch, sources in zip(node.inputs, node.sources, strict=True)
                ]
                return replace(node, inputs=tuple(inputs))
            case n.Aggregate() if node.keys:
                return self._through(node, conditions, node.keys)
            case n.Window():
                return self._through(node, conditions, node.partition)
            case n.Series() | n.Sort():
                return self._through(node, conditions, outputs(node.input))
        return filtered(map_inputs(node, lambda child: self.push(child, [])), conditions)

    def _through(self, node: Node, conditions: Conditions, columns: Sequence[Column]) -> Node:
        """Pass a node that treats rows apart if they differ in `columns`."""
        allowed = {column.id for column in columns}
        passing, staying = partition(conditions, lambda each: columns_in(each) <= allowed)
        passing += self.simplified(implied_for(staying, allowed))
        return filtered(map_inputs(node, lambda child: self.push(child, passing)), staying)

    def _through_project(self, node: n.Project, conditions: Conditions) -> Node:
        made = definitions(node)
        passing: Conditions = []
        staying: Conditions = []
        for condition in conditions:
            used = [made[column] for column in columns_in(condition) if column in made]
            if all(type(value) is Column for value in used):
                passing.append(substitute(condition, made) if used else condition)
            elif is_small(condition) and not any(map(is_volatile, used)):
                passing += self.simplified([substitute(condition, made)])
            else:
                staying.append(condition)
        return filtered(replace(node, input=self.push(node.input, passing)), staying)
