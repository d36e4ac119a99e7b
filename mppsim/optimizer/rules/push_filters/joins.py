"""Pushing conditions into joins."""

from collections.abc import Iterable
from typing import Protocol

from mppsim.optimizer.rules.common.logic import (
    across_equalities,
    arguments_of,
    implied_for,
    rejects_nulls,
    within_one_input,
)
from mppsim.optimizer.rules.common.simplify import unique
from mppsim.plan import nodes as n
from mppsim.plan.build import extend, filtered, join_conditions, nulls_for, partition
from mppsim.plan.expressions import (
    FALSE,
    TRUE,
    Column,
    Expression,
    columns_in,
    conjunction,
    conjuncts,
    predicate,
    substitute,
)
from mppsim.plan.functions import can_fail, is_volatile
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.query import ColumnIds
from mppsim.plan.tree import below_projections, copy_tree, output_ids, outputs

Conditions = list[Expression]


class Pusher(Protocol):
    ids: ColumnIds

    def push(self, node: Node, conditions: Conditions) -> Node: ...

    def simplified(self, conditions: Iterable[Expression]) -> Conditions: ...


def push_into_join(join: n.Join, conditions: Conditions, pusher: Pusher) -> Node:
    if join.kind is JoinKind.INNER:
        return _InnerJoins(pusher).push(join, conditions)
    if join.kind is JoinKind.FULL:
        left, right = pusher.push(join.left, []), pusher.push(join.right, [])
        condition = conjunction(join_conditions(join))
        return filtered(n.Join(join.kind, left, right, condition=condition), conditions)
    if (narrowed := _as_semi_or_anti(join, conditions, pusher.ids)) is not None:
        return pusher.push(narrowed, conditions)
    return _push_into_one_sided(join, conditions, pusher)


def _as_semi_or_anti(join: n.Join, conditions: Conditions, ids: ColumnIds) -> Node | None:
    """A cheaper join, if the conditions keep only the rows with a partner or only those without."""

    def as_kind(kind: JoinKind) -> n.Join:
        return n.Join(kind, join.left, join.right, join.keys, join.condition)

    if join.mark is not None:
        if join.mark in conditions:
            return extend(as_kind(JoinKind.SEMI), {join.mark: TRUE})
        if predicate("not", join.mark) in conditions:
            return extend(as_kind(JoinKind.ANTI), {join.mark: FALSE})
    if join.kind is JoinKind.LEFT:
        for condition in conditions:
            for value in arguments_of(condition, "is_null"):
                if (
                    type(value) is Column
                    and value in outputs(join.right)
                    and rejects_nulls(conjunction(join_conditions(join)), {value.id})
                ):
                    return _unmatched_rows(join, ids)
    return None


def _unmatched_rows(join: n.Join, ids: ColumnIds) -> Node:
    right, fresh = copy_tree(join.right, ids)  # its old ids go to the NULLs
    condition = substitute(conjunction(join_conditions(join)), fresh)
    anti = n.Join(JoinKind.ANTI, join.left, right, condition=condition)
    return extend(anti, nulls_for(outputs(join.right)))


def _push_into_one_sided(join: n.Join, conditions: Conditions, pusher: Pusher) -> Node:
    """LEFT, SINGLE, MARK, SEMI and ANTI joins.

    A later condition may enter only the left side, since NULLs or a mark would stand in for the
    right rows that it dropped. The join's own may enter only the right, as left rows without a
    partner are kept; SEMI is the exception.
    """
    left_ids, right_ids = output_ids(join.left), output_ids(join.right)
    volatile, own = partition(join_conditions(join), is_volatile)
    to_left, later = partition(conditions, lambda each: columns_in(each) <= left_ids)
    if any(arguments_of(each, "not_distinct") for each in own):
        # EXCEPT or INTERSECT, which may be there to remove the very rows that would fail.
        failing, to_left = partition(to_left, can_fail)
        later += failing
    to_right, own = partition(own, lambda each: columns_in(each) <= right_ids)
    from_left = own + later if join.kind is JoinKind.SEMI else later
    to_left += pusher.simplified(implied_for(from_left, left_ids))
    to_right += pusher.simplified(implied_for(own, right_ids))

    known = to_left + own + (conjuncts(join.left.condition) if type(join.left) is n.Filter else [])
    to_right += [each for each in across_equalities(own, known) if columns_in(each) <= right_ids]
    if join.kind is JoinKind.SEMI:
        of_left, own = partition(own, lambda each: columns_in(each) <= left_ids)
        to_left += [each for each in of_left if not can_fail(each)]
        own += [each for each in of_left if can_fail(each)]
    left, right = pusher.push(join.left, to_left), pusher.push(join.right, to_right)
    pushed = n.Join(join.kind, left, right, condition=conjunction(own + volatile), mark=join.mark)
    return filtered(pushed, later)


class _InnerJoins:
    """A tree of inner joins, in which a condition may go anywhere that has its columns.

    The *leaves* are the inputs of the tree, and a set of them is a bit mask.
    """

    def __init__(self, pusher: Pusher) -> None:
        self.pusher = pusher
        self.leaves: list[Node] = []
        self.conditions: Conditions = []
        self.joining: list[tuple[int, Expression]] = []  # conditions that need several leaves

    def push(self, join: n.Join, conditions: Conditions) -> Node:
        volatile, own = partition(join_conditions(join), is_volatile)
        shape = (self._gather(join.left), self._gather(join.right))
        on_top = self._push_to_leaves(unique(self.conditions + own + conditions))
        return filtered(self._rebuild(shape)[0], on_top + volatile)

    def _gather(self, node: Node) -> "_Shape":
        if type(node) is n.Filter and not is_volatile(node.condition):
            shape = self._gather(node.input)
            self.conditions += conjuncts(node.condition)
            return shape
        if type(node) is n.Join and node.kind is JoinKind.INNER:
            own = join_conditions(node)
            if not any(map(is_volatile, own)):
                shape = (self._gather(node.left), self._gather(node.right))
                self.conditions += own
                return shape
        self.leaves.append(node)
        return len(self.leaves) - 1

    def _push_to_leaves(self, conditions: Conditions) -> Conditions:
        """Returns the conditions that must wait until all leaves are joined."""
        leaf_ids = [output_ids(leaf) for leaf in self.leaves]
        leaf_of = {column: leaf for leaf, ids in enumerate(leaf_ids) for column in ids}
        by_leaf: list[Conditions] = [[] for _ in self.leaves]
        on_top = []
        for condition in within_one_input(conditions, leaf_of):
            leaves = {leaf_of[column] for column in columns_in(condition)} or {0}
            if len(leaves) > 1:
                self.joining.append((sum([1 << leaf for leaf in leaves]), condition))
                if arguments_of(condition, "or"):
                    for leaf in leaves:
                        implied = implied_for([condition], leaf_ids[leaf])
                        by_leaf[leaf] += self.pusher.simplified(implied)
                continue
            leaf = leaves.pop()
            if type(below_projections(self.leaves[leaf])) is n.Aggregate and can_fail(condition):
                # It may be a decorrelated subquery, with groups that no outer row asks for.
                on_top.append(condition)
            else:
                by_leaf[leaf].append(condition)
        for fact in across_equalities(conditions, [each for own in by_leaf for each in own]):
            by_leaf[leaf_of[columns_in(fact).pop()]].append(fact)
        self.leaves = [self.pusher.push(*pair) for pair in zip(self.leaves, by_leaf, strict=True)]
        return on_top

    def _rebuild(self, shape: "_Shape") -> tuple[Node, int]:
        if isinstance(shape, int):
            return self.leaves[shape], 1 << shape
        (left, left_mask), (right, right_mask) = self._rebuild(shape[0]), self._rebuild(shape[1])
        mask = left_mask | right_mask
        condition = conjunction([each for needs, each in self.joining if not needs & ~mask])
        self.joining = [entry for entry in self.joining if entry[0] & ~mask]
        return n.Join(JoinKind.INNER, left, right, condition=condition), mask


# A leaf's number, or the two sides of a join.
_Shape = int | tuple["_Shape", "_Shape"]
