"""Compute aggregates over the same tables and joins in one pass, and share the result."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.optimizer.rules.common.logic import disjunction
from mppsim.optimizer.rules.common.simplify import simplify
from mppsim.optimizer.rules.common.steps import Steps
from mppsim.plan import nodes as n
from mppsim.plan.build import all_nodes, as_columns, definitions, shared_scan
from mppsim.plan.expressions import Column, Expression, conjunction, parameters_in, substitute
from mppsim.plan.functions import can_fail, is_volatile
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import ColumnIds, Query
from mppsim.plan.tree import (
    copy_tree,
    descendants,
    expressions_of,
    map_inputs,
    outputs,
    substitute_in,
)

# The id that stands for a column of a table: (the scan's number in its tree, table, position).
_Slots = dict[tuple[int, int, int], Column]
_MOST_PROJECTIONS = 3  # each one that is inlined may double the size of an expression


def share_aggregates(query: Query, context: RuleContext) -> Query:
    """Their scans' conditions must agree too, with one exception.

    Aggregates without keys may select different rows of one table that is not the largest. The
    large one is then read once, and each call filters the joined rows for itself.
    """
    readers: dict[int, Node] = {}  # by the id() of the aggregate that each replaces
    shares: dict[int, n.Share] = {}  # likewise, for the first aggregate of each group
    for candidates in _over_same_tables(query):
        slots: _Slots = {}
        members = [_Member(aggregate, slots, query.ids) for aggregate in candidates]
        for group in _compatible(members, context):
            share = shares[id(group[0].aggregate)] = _share(group, slots, context)
            readers |= {id(member.aggregate): member.read(share, query.ids) for member in group}
    if not shares:
        return query
    steps = Steps(query.ids)

    def redirect(node: Node) -> Node:
        if id(node) in shares:
            steps.added.append(shares[id(node)])
        return readers.get(id(node)) or map_inputs(node, redirect)

    return steps.rewrite_trees(query, redirect)


def _over_same_tables(query: Query) -> list[list[n.Aggregate]]:
    found = defaultdict(list)
    aggregates = [node for node in all_nodes(query) if type(node) is n.Aggregate]
    for node in aggregates if len(aggregates) > 1 else ():
        if tables := _tables(node.input):
            found[tables, len(node.keys)].append(node)
    repeated = [list(filter(_is_movable, group)) for group in found.values() if len(group) > 1]
    return [group for group in repeated if len(group) > 1]


def _tables(node: Node) -> tuple[int, ...]:
    """The tables of a tree of scans, projections and inner joins; none for any other tree."""
    if type(node) is n.Scan:
        return (node.table,)
    if type(node) is n.Project:
        return _tables(node.input)
    if type(node) is n.Join and node.kind is JoinKind.INNER:
        left, right = _tables(node.left), _tables(node.right)
        return left + right if left and right else ()
    return ()


def _is_movable(aggregate: n.Aggregate) -> bool:
    read = expressions_of(*descendants(aggregate))
    return (
        not any(call.order for call in aggregate.calls)
        and not parameters_in(*read)
        and not any(map(is_volatile, read))
        and sum(type(node) is n.Project for node in descendants(aggregate)) <= _MOST_PROJECTIONS
    )


class _Member:
    """An aggregate, restated over slots, so that equal ones compare equal."""

    def __init__(self, aggregate: n.Aggregate, slots: _Slots, ids: ColumnIds) -> None:
        self.aggregate = aggregate
        self.scans: list[n.Scan] = []
        self._values: dict[int, Expression] = {}
        self.joins = self._restate(aggregate.input, slots, ids)
        self.keys = tuple(substitute(key, self._values) for key in aggregate.keys)
        self.calls = [substitute_in(call, self._values) for call in aggregate.calls]
        self.sources: tuple[Column, ...] = ()  # of the share, for each of the aggregate's columns

    def _restate(self, node: Node, slots: _Slots, ids: ColumnIds) -> Node:
        """The joins alone. Each scan is left bare, with its number for a name."""
        if type(node) is n.Scan:
            for column, position in zip(node.columns, node.positions, strict=True):
                slot = (len(self.scans), node.table, position)
                if slot not in slots:
                    slots[slot] = ids.like(column)
                self._values[column.id] = slots[slot]
            self.scans.append(substitute_in(node, self._values))
            return n.Scan(node.table, "", "", (), (), number=len(self.scans) - 1)
        node = map_inputs(node, lambda child: self._restate(child, slots, ids))
        node = substitute_in(node, self._values)
        if type(node) is n.Project:
            self._values |= definitions(node)
            return node.input
        return replace(node, needed=None)

    def read(self, share: n.Share, ids: ColumnIds) -> Node:
        """Two of its columns may be one of the share's."""
        sources = tuple(dict.fromkeys(self.sources))
        reader = shared_scan(share, sources, ids)
        values = tuple(reader.columns[sources.index(source)] for source in self.sources)
        return n.Project(reader, outputs(self.aggregate), values)


def _compatible(members: Sequence[_Member], context: RuleContext) -> list[list[_Member]]:
    free = _scan_that_may_differ(members, context)
    groups: dict[Hashable, list[_Member]] = defaultdict(list)
    for member in members:
        conditions = [scan.condition for number, scan in enumerate(member.scans) if number != free]
        groups[member.joins, member.keys, *conditions].append(member)
    return [group for group in groups.values() if len(group) > 1]


def _scan_that_may_differ(members: Sequence[_Member], context: RuleContext) -> int | None:
    scans = members[0].scans
    differing = [
        number
        for number in range(len(scans))
        if len({member.scans[number].condition for member in members}) > 1
    ]
    if members[0].keys or len(differing) != 1:
        return None
    if any(can_fail(member.scans[differing[0]].condition) for member in members):
        return None
    rows = [context.catalog.statistics(scan.table).rows for scan in scans]
    return differing[0] if rows[differing[0]] < max(rows) else None


def _share(group: Sequence[_Member], slots: _Slots, context: RuleContext) -> n.Share:
    """Also tells each member its `sources`."""
    first, ids = group[0], context.ids
    wanted = [
        dict.fromkeys(member.scans[number].condition for member in group)
        for number in range(len(first.scans))
    ]

    def with_scans(node: Node) -> Node:
        if type(node) is not n.Scan:
            return map_inputs(node, with_scans)
        used = {slot[2]: column for slot, column in slots.items() if slot[0] == node.number}
        condition = simplify(disjunction(wanted[node.number]), context)
        columns, positions = tuple(used.values()), tuple(used)
        return replace(
            first.scans[node.number], columns=columns, positions=positions, condition=condition
        )

    rows, keys = as_columns(with_scans(first.joins), first.keys, ids)
    calls: dict[n.AggregateCall, n.AggregateCall] = {}  # by the same call without its id
    for member in group:
        own = [
            scan.condition for scan, each in zip(member.scans, wanted, strict=True) if len(each) > 1
        ]
        filtered = [replace(call, filter=conjunction([*own, call.filter])) for call in member.calls]
        merged = [
            calls.setdefault(replace(call, column=Column(0, call.column.type)), call)
            for call in filtered
        ]
        member.sources = (*keys, *[call.column for call in merged])
    body, fresh = copy_tree(
        n.Aggregate(rows, tuple(dict.fromkeys(keys)), tuple(calls.values())), ids
    )
    for member in group:
        member.sources = tuple(fresh[source.id] for source in member.sources)
    return n.Share(body, ids.number(), "common aggregate")
