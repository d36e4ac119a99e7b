"""Following a join's key down a plan, to the targets of its filter and to the scans of the key."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.optimizer.rules.common.logic import is_small
from mppsim.plan import nodes as n
from mppsim.plan.cycles import cycle_of
from mppsim.plan.expressions import Call, Column, Expression, by_id, columns_in, substitute, walk
from mppsim.plan.functions import can_fail, is_volatile, never_fails
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import expressions_of

# Some columns of a join's key, by their position in it, as expressions over one node's output.
Key = dict[int, Expression]

# Joins whose result does not depend on the left, or right, rows that have no partner.
NEEDS_MATCHED_LEFT = frozenset(
    {JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT, JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI}
)
NEEDS_MATCHED_RIGHT = frozenset(JoinKind) - {JoinKind.RIGHT, JoinKind.RIGHT_ANTI, JoinKind.FULL}
_PADS_LEFT = frozenset({JoinKind.RIGHT, JoinKind.FULL})
_PADS_RIGHT = frozenset({JoinKind.LEFT, JoinKind.SINGLE, JoinKind.FULL})
_ONLY_PAIRS = frozenset({JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT_SEMI})
_ONLY_OVERFLOWING = frozenset({"+", "-", "*", "abs", "round", "trunc", "ceil", "floor"})
_KEEPS_EVERY_ROW = (n.Project, n.Motion, n.Append)


class TracedKey(NamedTuple):
    """A join's key, traced from one of the join's inputs down to `node`."""

    node: Node
    key: Key
    path: tuple[Node, ...] = ()  # the nodes passed on the way, from the top down
    by_equality: bool = False  # whether it crossed from one side of a join to the other

    def into(self, child: Node, key: Key, crossing: bool = False) -> "TracedKey":
        return TracedKey(child, key, (*self.path, self.node), self.by_equality or crossing)

    @property
    def is_inside_intersect_join(self) -> bool:
        """Whether the node is a join that its parent runs, so that it returns no rows to filter."""
        above = self.path[-1] if self.path else None
        cycle = cycle_of(above) if type(above) is n.Join else None
        return cycle is not None and any(path is self.node for path in cycle.paths)

    @property
    def crossed_motion(self) -> bool:
        return any(type(node) is n.Motion for node in self.path)


def side_of(join: n.Join, left: bool) -> TracedKey:
    """The key at one of a join's inputs, where a walk begins. Volatile columns are left out."""
    key = {
        at: pair.left if left else pair.right
        for at, pair in enumerate(join.keys)
        if all(type(side) is Column or not is_volatile(side) for side in (pair.left, pair.right))
    }
    return TracedKey(join.left if left else join.right, key)


class Walks:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._column_ids = estimator.column_ids

    def targets(self, at: TracedKey) -> list[TracedKey]:
        """The lowest nodes at which a row may be dropped for its key.

        Invariant: dropping or keeping any row whose key is not in the source leaves the result of
        the join where the walk began unchanged. A node is a target unless a lower one can test as
        many columns of the key.
        """
        if not at.key:
            return []
        found = [target for below in self._steps_down(at) for target in self.targets(below)]
        if at.is_inside_intersect_join:
            return found
        if not any(len(t.key) == len(at.key) and t.by_equality == at.by_equality for t in found):
            found.append(at)
        return found

    def below_motion(self, at: TracedKey) -> TracedKey:
        """The key below any projections and motions, which pass on the same rows."""
        while type(at.node) is n.Project or type(at.node) is n.Motion:
            (below,) = self._steps_down(at)
            if len(below.key) < len(at.key):
                break
            at = below
        return at

    def source_scans(self, at: TracedKey) -> Iterator[TracedKey]:
        """The scans whose keys are a superset of the non-NULL keys at `at`."""
        node, key = at.node, at.key
        if type(node) is n.Scan:
            yield at
        elif type(node) is n.Join:
            key = _never_failing(key)
            for below in self._join_sources(at._replace(key=key), node):
                if below.key:
                    yield from self.source_scans(below)
        elif not isinstance(node, (n.Values, n.SharedScan, n.RemoteScan, n.Append, n.Expand)):
            below_key = self._in_input(node, key)
            if below_key:
                yield from self.source_scans(at.into(node.input, below_key))

    def _steps_down(self, at: TracedKey) -> list[TracedKey]:
        node, key = at.node, at.key
        if isinstance(node, (n.Scan, n.Values, n.SharedScan, n.RemoteScan, n.Limit)):
            return []
        if not isinstance(node, _KEEPS_EVERY_ROW):
            # Below a node that removes rows, a key such as a / b would be computed for rows that
            # never reach it, and could raise an error.
            key = _never_failing(key)
        match node:
            case n.Join():
                return self._join_targets(at._replace(key=key), node)
            case n.Append():
                branches = zip(node.inputs, node.sources, strict=True)
                return [at.into(b, _renamed(key, node.columns, sources)) for b, sources in branches]
            case n.Sort() if node.limit is not None:
                return []
            case n.Aggregate() | n.Window():
                if self._may_fail_on_partial_group(at.path):
                    return []
                grouping = node.keys if type(node) is n.Aggregate else node.partition
                key = {i: expr for i, expr in key.items() if expr in grouping}
            case n.Expand():
                first, *others = (_renamed(key, node.columns, each) for each in node.projections)
                same = {i: p for i, p in first.items() if all(o.get(i) == p for o in others)}
                return [at.into(node.input, same)]
        # Dropping an input row of these only drops rows with the same key from their output.
        passable: (
            n.Filter
            | n.Project
            | n.Series
            | n.Sort
            | n.Aggregate
            | n.Window
            | n.Motion
            | n.Auxiliary
        ) = node
        return [at.into(passable.input, self._in_input(node, key))]

    def _join_targets(self, at: TracedKey, join: n.Join) -> list[TracedKey]:
        """The NULL-padded side is never filtered by its own columns: dropping a row there would
        turn its partner into an extra, padded row."""
        left = {} if join.kind in _PADS_LEFT else self._columns_from(at.key, join.left)
        right = {} if join.kind in _PADS_RIGHT else self._columns_from(at.key, join.right)
        to_left, to_right = _equated_with(join, right, True), _equated_with(join, left, False)
        # In an outer or anti join, a row whose partner is pruned becomes an unmatched row. The
        # join where the walk began drops it, but an expression in between could fail on it first.
        adds_rows = (to_left or to_right) and join.kind not in _ONLY_PAIRS
        if adds_rows and any(map(can_fail, expressions_of(*at.path))):
            to_left, to_right = {}, {}
        return [
            at.into(join.left, left | to_left, not left),
            at.into(join.right, right | to_right, not right),
        ]

    def _join_sources(self, at: TracedKey, join: n.Join) -> tuple[TracedKey, TracedKey]:
        left, right = self._columns_from(at.key, join.left), self._columns_from(at.key, join.right)
        # coalesce(b.k, 0) gives a padded row the key 0, which no row of b's scan may have.
        if join.kind in _PADS_LEFT:
            left = _plain_columns(left)
        if join.kind in _PADS_RIGHT:
            right = _plain_columns(right)
        to_left = _equated_with(join, right, True) if join.kind in NEEDS_MATCHED_RIGHT else {}
        to_right = _equated_with(join, left, False) if join.kind in NEEDS_MATCHED_LEFT else {}
        return (
            at.into(join.left, left | to_left, not left),
            at.into(join.right, right | to_right, not right),
        )

    def _in_input(self, node: Node, key: Key) -> Key:
        if type(node) is n.Project:
            return _renamed(key, node.columns, node.expressions)
        if type(node) is n.Motion:
            return key
        assert not isinstance(node, (n.Scan, n.Values, n.SharedScan, n.RemoteScan))
        assert not isinstance(node, (n.Join, n.Append))
        return self._columns_from(_never_failing(key), node.input)

    def _columns_from(self, key: Key, node: Node) -> Key:
        """The key columns that can be computed from this node alone."""
        ids = self._column_ids(node)
        return {
            at: expr
            for at, expr in key.items()
            if (expr.id in ids if type(expr) is Column else columns_in(expr) <= ids)
        }

    def _may_fail_on_partial_group(self, path: Sequence[Node]) -> bool:
        """Whether it is unsafe to prune below an aggregate or window with these nodes above it.

        A consumer may pause, and so prune only some rows of a group that has no partner. The join
        still drops that group, but a node in between sees a wrong total for it: a sum that it
        divides by may now be zero, or one that it takes the root of negative.
        """
        computing = [node for node in path if not isinstance(node, (n.Motion, n.Aggregate))]
        return any(
            columns_in(argument) - self._estimator.counts
            for read in expressions_of(*computing)
            for call in walk(read)
            if type(call) is Call
            for argument in _restricted_arguments(call)
        )


def _restricted_arguments(call: Call) -> Sequence[Expression]:
    """The arguments, such as a divisor, that can make the call fail other than by overflow."""
    if call.function in ("/", "%", "mod", "div"):
        divisor = call.args[1]
        return () if type(divisor) is Call and divisor.function == "case" else (divisor,)
    is_harmless = call.function in _ONLY_OVERFLOWING or never_fails(call)
    return () if is_harmless else call.args


def _plain_columns(key: Key) -> Key:
    return {at: expr for at, expr in key.items() if type(expr) is Column}


def _never_failing(key: Key) -> Key:
    return {at: expr for at, expr in key.items() if type(expr) is Column or not can_fail(expr)}


def _renamed(key: Key, columns: Sequence[Column], values: Sequence[Expression]) -> Key:
    by_column = by_id(columns, values)
    renamed = {at: substitute(expr, by_column) for at, expr in key.items()}
    return {
        at: expr
        for at, expr in renamed.items()
        if type(expr) is Column or (is_small(expr) and columns_in(expr) and not is_volatile(expr))
    }


def _equated_with(join: n.Join, key: Key, to_left: bool) -> Key:
    """For each key column that the join equates with its other input, that input's expression."""
    equal = {}
    for at, expr in key.items():
        for pair in join.keys:
            own, other = (pair.right, pair.left) if to_left else (pair.left, pair.right)
            if own == expr and (type(other) is Column or not is_volatile(other)):
                equal[at] = other
    return equal
