"""The nodes of a join. Its condition is left whole; the optimizer finds the keys in it."""

from dataclasses import dataclass

from mppsim.columns.types import BOOLEAN
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Constant, Expression, conjunction, predicate
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import columns_read, copy_tree, descendants, has_volatile, output_ids, outputs
from mppsim.sql.building import ONE_ROW, attach, project
from mppsim.sql.context import Context
from mppsim.sql.queries.conditions import Conjunct, filter_by


@dataclass(slots=True)
class Pairing:
    kind: JoinKind
    conjuncts: list[Conjunct]
    subquery_reads: set[int]  # the columns of either side that subqueries in ON read
    context: Context

    def join(self, left: Node, right: Node, lateral_reads: set[int]) -> Node:
        if lateral_reads and lateral_reads & output_ids(left):
            return self._lateral(left, right)
        others = [conjunct for conjunct in self.conjuncts if conjunct.steps]
        if self.kind is JoinKind.INNER or not others:
            plain = conjunction(condition for condition, steps in self.conjuncts if not steps)
            return filter_by(n.Join(self.kind, left, right, condition=plain), others)
        return self._with_subqueries_below(left, right, others) or self._pair_by_pair(left, right)

    def _lateral(self, left: Node, right: Node) -> Node:
        if self.kind is JoinKind.INNER:
            return filter_by(n.Apply(n.ApplyKind.INNER, left, right), self.conjuncts)
        if self.kind is JoinKind.LEFT:
            return self._left_join(left, right)
        raise SqlError(
            SqlState.INVALID_COLUMN_REFERENCE,
            "invalid reference to FROM-clause entry",
            detail="The combining JOIN type must be INNER or LEFT for a LATERAL reference.",
        )

    def _left_join(self, kept: Node, other: Node) -> Node:
        """A LEFT join whose `other` side and condition are evaluated for each row of `kept`."""
        return n.Apply(n.ApplyKind.LEFT, kept, filter_by(other, self.conjuncts))

    def _with_subqueries_below(
        self, left: Node, right: Node, others: list[Conjunct]
    ) -> Node | None:
        """Compute each subquery on the side that it reads; None if one reads both."""
        sides = [left, right]
        for _, steps in others:
            reads = self.subquery_reads | columns_read(*steps)
            reads_left, reads_right = (bool(reads & output_ids(side)) for side in sides)
            if reads_left and reads_right:
                return None
            sides[reads_right] = attach(sides[reads_right], steps)
        condition = conjunction(conjunct.condition for conjunct in self.conjuncts)
        return n.Join(self.kind, sides[0], sides[1], condition=condition)

    def _pair_by_pair(self, left: Node, right: Node) -> Node:
        """A FULL join is the LEFT one, followed by the right rows that have no partner."""
        if self.kind is JoinKind.LEFT:
            return self._left_join(left, right)
        if self.kind is JoinKind.RIGHT:
            return self._left_join(right, left)
        left, right, ids = self._shared(left), self._shared(right), self.context.ids
        if has_volatile(left, right, filter_by(ONE_ROW, self.conjuncts)):
            raise unsupported("a volatile function in a FULL JOIN whose subquery reads both sides")
        columns, mark = outputs(left) + outputs(right), ids.column(BOOLEAN)
        marked = n.Apply(n.ApplyKind.EXISTS, right, filter_by(left, self.conjuncts), mark=mark)
        padded: list[Expression] = [Constant(None, column.type) for column in outputs(left)]
        padded += outputs(right)
        parts = (
            project(self._left_join(left, right), columns, ids),
            project(n.Filter(marked, predicate("not", mark)), padded, ids),
        )
        copies = tuple(copy_tree(part, ids)[0] for part in parts)
        return n.Append(copies, columns, tuple(map(outputs, copies)))

    def _shared(self, side: Node) -> Node:
        """The side, computed only once unless it reads a column of an outer query."""
        nodes = list(descendants(side))
        if columns_read(*nodes).difference(*map(output_ids, nodes)):
            self.context.count_copies(len(nodes))
            return side
        body, _ = copy_tree(side, self.context.ids)
        share = self.context.share(body, "full join input")
        return n.SharedScan(share.share, share.name, outputs(side), outputs(body))
