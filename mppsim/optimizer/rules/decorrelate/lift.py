"""The cheap way to free a subquery: move its correlated conditions to the top."""

from collections.abc import Sequence

from msgspec.structs import replace

from mppsim.optimizer.rules.decorrelate.correlation import Correlation, limit_each_group, may_fail
from mppsim.plan import nodes as n
from mppsim.plan.build import (
    as_columns,
    exposing,
    filtered,
    join_conditions,
    partition,
    possible_keys,
)
from mppsim.plan.expressions import Column, Expression, columns_in, conjuncts
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import outputs_among, with_inputs

# An uncorrelated relation, and the conditions that pick an outer row's share of it.
Lifted = tuple[Node, list[Expression]]


class CannotLift(Exception):
    pass


class Lifter:
    """A node that a condition has passed sees rows that no outer row wants, so it must not fail."""

    def __init__(self, correlation: Correlation, ids: ColumnIds) -> None:
        self.correlation = correlation
        self.ids = ids

    def lift(self, node: Node) -> Lifted:
        if not self.correlation.in_tree(node):
            return node, []
        match node:
            case n.Filter():
                below, lifted = self.lift(node.input)
                return self._filter(below, lifted, conjuncts(node.condition))
            case n.Join(JoinKind.INNER):
                (left, from_left), (right, from_right) = self.lift(node.left), self.lift(node.right)
                pairs = n.Join(JoinKind.INNER, left, right)
                return self._filter(pairs, from_left + from_right, join_conditions(node))
            case n.Aggregate() if node.keys:
                return self.aggregate(node)
        self._check(node)
        match node:
            case n.Join(JoinKind.LEFT | JoinKind.SEMI | JoinKind.ANTI):
                return self._first_input(node, node.left, node.right)
            case n.Apply():
                return self._first_input(node, node.input, node.subquery)
            case n.Sort() | n.Series():
                below, lifted = self.lift(node.input)
                return replace(node, input=below), lifted
            case n.Project():
                below, lifted = self.lift(node.input)
                wanted = outputs_among(below, columns_in(*lifted))
                return exposing(replace(node, input=below), wanted), lifted
            case n.Window():
                below, groups, lifted = self._grouped(node.input, node.partition)
                return replace(node, input=below, partition=groups), lifted
            case n.Limit():
                below, groups, lifted = self._grouped(node.input, ())
                return limit_each_group(replace(node, input=below), groups, self.ids), lifted
        raise CannotLift

    def aggregate(self, node: n.Aggregate) -> tuple[n.Aggregate, list[Expression]]:
        """Without keys of its own, the result lacks the row that stands for no rows."""
        if not self.correlation.in_tree(node):
            return node, []
        self._check(node)
        below, keys, lifted = self._grouped(node.input, node.keys)
        return replace(node, input=below, keys=keys), lifted

    def _check(self, node: Node) -> None:
        if self.correlation.in_node(node) or may_fail(node):
            raise CannotLift

    def _filter(self, below: Node, lifted: list[Expression], own: list[Expression]) -> Lifted:
        correlated, plain = partition(own, self.correlation.in_expressions)
        if lifted and any(map(can_fail, plain)):
            raise CannotLift
        return filtered(below, plain), lifted + correlated

    def _first_input(self, node: Node, first: Node, second: Node) -> Lifted:
        if self.correlation.in_tree(second):
            raise CannotLift
        below, lifted = self.lift(first)
        return with_inputs(node, (below, second)), lifted

    def _grouped(
        self, node: Node, groups: Sequence[Column]
    ) -> tuple[Node, tuple[Column, ...], list[Expression]]:
        """Lift from `node`, and refine `groups` until each condition takes or leaves whole ones."""
        below, conditions = self.lift(node)
        fixed = self.correlation.outer | columns_in(*groups)
        lifted, others = partition(conditions, lambda condition: columns_in(condition) <= fixed)
        equalities = [self._outer_first(condition) for condition in others]
        below, keys = as_columns(below, [equality.right for equality in equalities], self.ids)
        for equality, key in zip(equalities, keys, strict=True):
            lifted.append(replace(equality, right=key).equality)
        return below, tuple(dict.fromkeys((*groups, *keys))), lifted

    def _outer_first(self, condition: Expression) -> n.JoinKey:
        for key in reversed(possible_keys(condition)):
            from_outer = columns_in(key.left) <= self.correlation.outer
            if from_outer and not self.correlation.in_expressions(key.right):
                return key
        raise CannotLift
