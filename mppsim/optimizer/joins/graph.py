"""A run of joins that may be reordered. A set of relations, or of classes, is a bit mask."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.plan import nodes as n
from mppsim.plan.build import join_conditions
from mppsim.plan.expressions import Call, Expression, columns_in, conjuncts, predicate
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import JoinKind, Node

# Each of these only adds to or removes from its left input, row by row, so it can be done as soon
# as the relations that its condition reads are there. SINGLE cannot: done early, it could raise
# its error for a row that another join removes.
_ATTACHING = frozenset({JoinKind.LEFT, JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK})


class Relation(NamedTuple):
    node: Node
    attached_by: n.Join | None = None  # the join, not an inner one, whose right input it is
    requires: int = 0  # the relations that this join needs on its left


class Member(NamedTuple):
    relation: int  # a mask of one
    expression: Expression


class Condition(NamedTuple):
    relations: int
    expression: Expression
    selectivity: float


def bits(mask: int) -> Iterator[int]:
    """The positions of a mask's members."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def can_reorder(node: Node) -> bool:
    if type(node) is not n.Join or not (node.kind is JoinKind.INNER or node.kind in _ATTACHING):
        return False
    return not node.closes and not any(map(is_volatile, join_conditions(node)))


class JoinGraph:
    def __init__(self, top: n.Join, plan_input: Callable[[Node], Node], estimator: Estimator):
        self.relations: list[Relation] = []
        self.classes: list[list[Member]] = []  # in each, those with the fewest values come first
        self.conditions: list[Condition] = []  # of inner joins, other than the classes
        self._plan_input = plan_input
        self._estimator = estimator
        self.relation_of: dict[int, int] = {}  # by column
        self._inner_conditions: list[Expression] = []
        self._attached = 0
        self.everything = self._take_apart(top)
        self._classify()

    def relations_read(self, *expressions: Expression) -> int:
        mask = 0
        for column in columns_in(*expressions):
            mask |= self.relation_of[column]
        return mask

    def columns_from(self, condition: Expression, relations: int) -> set[int]:
        """The ids of the columns that a condition reads in those relations."""
        return {id for id in columns_in(condition) if self.relation_of[id] & relations}

    def members(self, number: int, left: int, right: int) -> tuple[Member, Member]:
        """The first member of a class in each of two sets of relations."""
        members = self.classes[number]
        one = next(m for m in members if m.relation & left)
        return one, next(m for m in members if m.relation & right)

    def _take_apart(self, node: Node) -> int:
        if type(node) is n.Project and node.columns == node.expressions:
            if can_reorder(node.input):
                return self._take_apart(node.input)
        elif type(node) is n.Filter:
            if can_reorder(node.input) and not is_volatile(node.condition):
                below = self._take_apart(node.input)
                self._inner_conditions += conjuncts(node.condition)
                return below
        elif type(node) is n.Join and can_reorder(node):
            left = self._take_apart(node.left)
            if node.kind is not JoinKind.INNER:
                return left | self._attach(node, left)
            right = self._take_apart(node.right)
            self._inner_conditions += join_conditions(node)
            return left | right
        return self._add(Relation(self._plan_input(node)))

    def _add(self, relation: Relation) -> int:
        mask = 1 << len(self.relations)
        self.relations.append(relation)
        self.relation_of.update(dict.fromkeys(self._estimator.column_ids(relation.node), mask))
        return mask

    def _attach(self, join: n.Join, left: int) -> int:
        mask = self._add(Relation(self._plan_input(join.right), join))
        requires = self.relations_read(*join_conditions(join)) & left or left
        self.relations[-1] = self.relations[-1]._replace(requires=requires)
        if join.mark is not None:
            self.relation_of[join.mark.id] = mask
        self._attached |= mask
        return mask

    def _classify(self) -> None:
        class_of: dict[Expression, list[Member]] = {}
        for condition in self._inner_conditions:
            members = self._equated(condition)
            if members is None:
                relations = self.relations_read(condition) or self.everything
                share = self._estimator.selectivity(condition)
                self.conditions.append(Condition(relations, condition, share))
                continue
            one, other = (class_of.setdefault(member.expression, [member]) for member in members)
            if one is not other:
                one += other
                class_of.update({member.expression: one for member in other})
        for members in {id(members): members for members in class_of.values()}.values():
            members.sort(key=lambda member: self._estimator.domain(member.expression).size)
            self.classes.append(self._one_for_each_relation(members))

    def _equated(self, condition: Expression) -> list[Member] | None:
        """The two sides of an equality between two freely movable relations."""
        if type(condition) is not Call or condition.function != "=":
            return None
        one, other = (Member(self.relations_read(arg), arg) for arg in condition.args)
        both = one.relation | other.relation
        if one.relation.bit_count() == other.relation.bit_count() == 1 and both.bit_count() == 2:
            return None if both & self._attached else [one, other]
        return None

    def _one_for_each_relation(self, members: list[Member]) -> list[Member]:
        """A relation's further members become conditions on that relation alone."""
        first: dict[int, Member] = {}
        for member in members:
            kept = first.setdefault(member.relation, member)
            if kept is not member:
                equal = predicate("=", kept.expression, member.expression)
                share = self._estimator.selectivity(equal)
                self.conditions.append(Condition(member.relation, equal, share))
        return list(first.values())
