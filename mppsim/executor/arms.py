"""Narrowing a join without keys by the arms of an OR, such as `a.x = b.id OR a.y = b.id`.

The right rows are listed by each arm's keys. A left row's candidates are the rows in its list of
each arm, which the join still tests.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from mppsim.columns.batch import Batch
from mppsim.columns.rows import Rows, gather, rows_where
from mppsim.executor.context import Context
from mppsim.executor.lists import Lists
from mppsim.plan.nodes import Join


class Candidates(NamedTuple):
    """Some left rows; for each, the place of its first right row, and how many there are."""

    rows: Rows
    firsts: Rows
    counts: Rows | None = None  # None is one each
    # Turns left rows and these places into the pairs to try, where the places are an arm's own.
    as_pairs: Callable[[Rows, Rows], tuple[Rows, Rows]] | None = None


class Arms:
    def __init__(self, node: Join, right: Batch, context: Context) -> None:
        self._arms = [Lists(keys, right, context) for keys in node.arms]
        self._right_lists = [arm.of_right() for arm in self._arms[:-1]]

    def candidates(self, left: Batch) -> list[Candidates]:
        return list(self._candidates([arm.of_left(left) for arm in self._arms]))

    def _candidates(self, left_lists: Sequence[Rows]) -> Iterator[Candidates]:
        for at, arm in enumerate(self._arms):
            rows = rows_where(left_lists[at] < arm.count)
            lists = gather(left_lists[at], rows)
            as_pairs = partial(self._new_pairs, arm, left_lists[:at])
            yield Candidates(rows, gather(arm.starts, lists), gather(arm.sizes, lists), as_pairs)

    def _new_pairs(
        self, arm: Lists, earlier: Sequence[Rows], left: Rows, places: Rows
    ) -> tuple[Rows, Rows]:
        """Without those that an earlier arm has found."""
        right = gather(arm.rows, places)
        for left_lists, right_lists in zip(earlier, self._right_lists, strict=False):
            new = rows_where(gather(left_lists, left) != gather(right_lists, right))
            if len(new) < len(left):
                left, right = gather(left, new), gather(right, new)
        return left, right
