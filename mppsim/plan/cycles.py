"""The parts of a join that closes a cycle of joins by intersecting lists.

          triangle                        square
       near --- far                    near --- far        the left input's join
          \\     /                        |       |         the closing join's keys
           right                       near --- far        the right input's join

Each near row leads to a list of far rows, and partners are where the lists from both sides meet.
A triangle's right input is its own near and far input.
"""

from typing import NamedTuple

from mppsim.plan.expressions import columns_in
from mppsim.plan.functions import can_fail
from mppsim.plan.nodes import Closing, Join, JoinKey, JoinKind, Node
from mppsim.plan.tree import inputs, output_ids


class Cycle(NamedTuple):
    paths: tuple[Join, ...]  # the inputs of the closing join that never return their rows
    inputs: tuple[Node, ...]  # from left to right
    near: tuple[JoinKey, ...]  # the closing join's keys between the near inputs
    far: tuple[JoinKey, ...]
    other: tuple[JoinKey, ...]


def cycle_of(join: Join) -> Cycle | None:
    """None unless the join is marked as closing a cycle, and has the shape for it."""
    if join.closes is None:
        return None
    sides = inputs(join)[: 2 if join.closes is Closing.SQUARE else 1]
    paths = tuple([s for s in sides if type(s) is Join and s.kind is JoinKind.INNER and s.keys])
    if len(paths) < len(sides) or any(path.closes for path in paths):
        return None
    leaves = [leaf for path in paths for leaf in inputs(path)]
    near_left, far_left, near_right, far_right, *_ = *leaves, join.right, join.right

    def between(left: Node, right: Node) -> tuple[JoinKey, ...]:
        return tuple(
            key
            for key in join.keys
            if columns_in(key.left) <= output_ids(left)
            and columns_in(key.right) <= output_ids(right)
            and not can_fail(key.equality)  # it is computed for rows that are on no path
        )

    near, far = between(near_left, near_right), between(far_left, far_right)
    other = tuple([key for key in join.keys if key not in near + far])
    leaves += [join.right] * (len(paths) == 1)
    return Cycle(paths, tuple(leaves), near, far, other) if near and far else None
