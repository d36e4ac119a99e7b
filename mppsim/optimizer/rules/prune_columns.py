"""Compute and carry only the columns that something reads."""

from collections import defaultdict
from collections.abc import Sequence, Set
from typing import TypeVar

from msgspec.structs import replace

from mppsim.optimizer.rules.common.context import RuleContext
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, columns_in, parameters_in
from mppsim.plan.functions import has_effect
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import Query
from mppsim.plan.tree import (
    below_projections,
    columns_read,
    descendants,
    expressions_of,
    map_inputs,
    outputs,
    outputs_among,
    value_rows,
)

T = TypeVar("T")


def prune_columns(query: Query, _context: RuleContext) -> Query:
    """Also drops the joins and steps that only add unread columns. Sets `Join.needed`."""
    pruner = _Pruner()
    root = pruner.prune(query.root, columns_in(*query.columns))
    unsearched = [root]  # for parameters
    before: list[n.Share | n.SetParameters] = []
    parameters: set[int] = set()
    for step in reversed(query.before):
        if type(step) is n.Share:
            if step.share not in pruner.shared:
                continue
            rows = pruner.exactly(step.input, pruner.shared[step.share])
        else:
            while unsearched:
                parameters |= parameters_in(*expressions_of(*descendants(unsearched.pop())))
            if parameters.isdisjoint(step.parameters):
                continue
            rows = pruner.prune(step.input, columns_read(step))
        unsearched.append(rows)
        before.append(replace(step, input=rows))
    return replace(query, root=root, before=tuple(reversed(before)))


def _pick(items: Sequence[T], positions: Sequence[int]) -> tuple[T, ...]:
    return tuple([items[position] for position in positions])


def _positions(columns: Sequence[Column], needed: Set[int]) -> list[int]:
    return [position for position, column in enumerate(columns) if column.id in needed]


class _Pruner:
    def __init__(self) -> None:
        self.shared: dict[int, set[int]] = defaultdict(set)  # what is read of each share

    def exactly(self, node: Node, needed: Set[int]) -> Node:
        """For the input of a node that stores all the columns that it gets."""
        node = self.prune(node, needed)
        kept = outputs_among(node, needed)
        return node if kept == outputs(node) else n.Project(node, kept, kept, rows=node.rows)

    def prune(self, node: Node, needed: Set[int]) -> Node:
        """`needed` may name columns that the node lacks, and the result may have spare ones."""
        if type(node) is n.Scan:
            kept = _positions(node.columns, needed | columns_in(node.condition))
            if len(kept) == len(node.columns):
                return node
            return replace(
                node, columns=_pick(node.columns, kept), positions=_pick(node.positions, kept)
            )
        if type(node) is n.Join:
            return self._join(node, needed)
        if type(node) is n.Project:
            kept = [
                at
                for at, column in enumerate(node.columns)
                if column.id in needed or has_effect(node.expressions[at])
            ]
            columns, values = _pick(node.columns, kept), _pick(node.expressions, kept)
            rows = self.prune(node.input, columns_in(*values))
            if columns == values:
                return rows
            return replace(node, input=rows, columns=columns, expressions=values)
        if type(node) is n.Aggregate:
            node = replace(node, calls=tuple([c for c in node.calls if c.column.id in needed]))
            if not node.keys and not node.calls:
                return n.Values((), ((),), rows=1)
            return replace(node, input=self.prune(node.input, columns_read(node)))
        if type(node) is n.Window:
            node = replace(node, calls=tuple([c for c in node.calls if c.column.id in needed]))
            if not node.calls:
                return self.prune(node.input, needed)
        if type(node) is n.Window or type(node) is n.Sort:
            return replace(node, input=self.exactly(node.input, needed | columns_read(node)))
        if isinstance(node, (n.SharedScan, n.Append, n.Values, n.Expand)):
            return self._by_position(node, _positions(node.columns, needed))
        rest: n.Filter | n.Limit | n.Series | n.RemoteScan | n.Motion | n.Auxiliary = node
        below = needed | columns_read(rest)
        return map_inputs(node, lambda child: self.prune(child, below))

    def _by_position(
        self, node: n.Values | n.Expand | n.Append | n.SharedScan, kept: list[int]
    ) -> Node:
        columns = _pick(node.columns, kept)
        picked = tuple([_pick(row, kept) for row in value_rows(node)])
        match node:
            case n.Values():
                return replace(node, columns=columns, values=picked)
            case n.Expand():
                rows = self.prune(node.input, columns_in(*[each for row in picked for each in row]))
                return replace(node, input=rows, columns=columns, projections=picked)
            case n.Append():
                branches = [
                    self.prune(branch, columns_in(*row))
                    for branch, row in zip(node.inputs, picked, strict=True)
                ]
                return replace(node, inputs=tuple(branches), columns=columns, sources=picked)
        self.shared[node.share] |= columns_in(*picked[0])
        return replace(node, columns=columns, sources=picked[0])

    def _join(self, join: n.Join, needed: Set[int]) -> Node:
        if _keeps_each_left_row_once(join):
            added = (join.mark,) if join.mark else outputs(join.right)
            if not _positions(added, needed):
                return self.prune(join.left, needed)
        below = needed | columns_read(join)
        left, right = self.prune(join.left, below), self.prune(join.right, below)
        join = replace(join, left=left, right=right, needed=None)
        return replace(join, needed=outputs_among(join, needed))


def _keeps_each_left_row_once(join: n.Join) -> bool:
    if join.kind is not JoinKind.LEFT:
        return join.kind in (JoinKind.MARK, JoinKind.SINGLE)
    right = below_projections(join.right)
    return type(right) is n.Aggregate and set(right.keys) <= {key.right for key in join.keys}
