"""Rebuilding the joins below an aggregate, with some of their inputs grouped."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from mppsim.columns.types import BIGINT
from mppsim.optimizer.eager.pending import Pending
from mppsim.optimizer.planning import Planning
from mppsim.plan import nodes as n
from mppsim.plan.build import definitions, extend, passed_through, project
from mppsim.plan.expressions import Column, Constant, Expression, columns_in, predicate
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import JoinKind, Node, Phase
from mppsim.plan.tree import LEFT_ONLY, columns_read, expressions_of, inputs, outputs_among


class Place(NamedTuple):
    """What the nodes between the aggregate and some node mean for it."""

    read: set[int]  # the columns that they read
    is_padded: bool = False  # whether an outer join may put one row of NULLs in place of its rows

    def of_input(self, join: n.Join, position: int) -> "Place":
        pads = join.kind is JoinKind.FULL or (position == 1 and join.kind is JoinKind.LEFT)
        return Place(self.read | columns_read(join), self.is_padded or pads)


def passable_inputs(node: Node) -> tuple[Node, ...]:
    """The inputs whose rows the aggregate sees one for one, so that a group may stand for them.

    Never the inner side of a semi or anti join, whose rows must not count.
    """
    if not isinstance(node, (n.Join, n.Project, n.Filter)):
        return ()
    if any(type(read) is not Column and is_volatile(read) for read in expressions_of(node)):
        return ()
    if type(node) is n.Join and node.closes:
        return ()
    if type(node) is n.Join and (node.kind in LEFT_ONLY or node.kind is JoinKind.SINGLE):
        return (node.left,)
    return inputs(node)


def passable_nodes(node: Node, is_padded: bool = False) -> Iterator[tuple[Node, bool]]:
    """The node and those that are reached through passable inputs, and whether each is padded."""
    yield node, is_padded
    for position, child in enumerate(passable_inputs(node)):
        pads = type(node) is n.Join and Place(set()).of_input(node, position).is_padded
        yield from passable_nodes(child, is_padded or pads)


class Grouping:
    def __init__(self, pending: Pending, planning: Planning) -> None:
        self.pending = pending
        self._planning = planning
        self._annotate = planning.estimator.annotate

    def rebuild(self, top: Node, at_join: Callable[[n.Join, n.Join, Place], Node]) -> Node:
        """What takes the place of the aggregate above `top`.

        `at_join` gets each join as it was, and with its inputs rebuilt. It may group those.
        """

        def visit(node: Node, place: Place) -> Node:
            below = passable_inputs(node)
            if below and type(node) is n.Join:
                sides = [visit(side, place.of_input(node, at)) for at, side in enumerate(below)]
                left, right, *_ = *sides, node.right
                return at_join(node, self.joined(node, left, right), place)
            if below and type(node) is n.Filter:
                rows = visit(node.input, place._replace(read=place.read | columns_read(node)))
                return self._annotate(replace(node, input=rows))
            if below and type(node) is n.Project:
                wanted, made = place.read | self.pending.columns(), definitions(node)
                values = {c: made[c.id] for c in node.columns if c.id in made and c.id in wanted}
                read = place.read | columns_in(*values.values())
                rows = visit(node.input, place._replace(read=read))
                kept = passed_through(outputs_among(rows, place.read | self.pending.columns()))
                return self._annotate(project(rows, kept | values))
            return node

        return self.pending.finish(visit(top, Place(set())))

    def joined(self, join: n.Join, left: Node, right: Node) -> n.Join:
        annotated = self._annotate(replace(join, left=left, right=right, needed=None))
        assert type(annotated) is n.Join
        return annotated

    def early_key(self, side: Node, place: Place) -> list[Expression]:
        ids = self._planning.estimator.column_ids(side)
        parts = self.pending.early_key(ids, place.is_padded)
        read = place.read | {part.id for part in parts if type(part) is Column}
        return list(dict.fromkeys([*outputs_among(side, read), *parts]))

    def group(self, side: Node, place: Place, phase: Phase) -> Node:
        ids, annotate = self._planning.ids, self._annotate
        key = {
            part: part if type(part) is Column else ids.column(part.type)
            for part in self.early_key(side, place)
        }
        partials = self.pending.take(self._planning.estimator.column_ids(side), place.is_padded)
        self.pending.computed_early(key)
        rows = annotate(extend(side, {column: part for part, column in key.items()}))
        if key:
            return annotate(n.Aggregate(rows, tuple(key.values()), partials.calls, phase))
        has_rows = predicate(">", partials.count(), Constant(0, BIGINT))
        return n.Filter(annotate(n.Aggregate(rows, (), partials.calls)), has_rows, rows=1)
