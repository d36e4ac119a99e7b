"""Following a join's key down a plan: to where rows may be dropped, and to where it is scanned."""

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

# Parts of a join's key by their position, as expressions of some node's columns.
Key = dict[int, Expression]

# Joins whose left or right input matters only through its rows that have a partner.
NEEDS_MATCHED_LEFT = frozenset(
    {JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT, JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI}
)
NEEDS_MATCHED_RIGHT = frozenset(JoinKind) - {JoinKind.RIGHT, JoinKind.RIGHT_ANTI, JoinKind.FULL}
_PADS_LEFT = frozenset({JoinKind.RIGHT, JoinKind.FULL})
_PADS_RIGHT = frozenset({JoinKind.LEFT, JoinKind.SINGLE, JoinKind.FULL})
_ONLY_PAIRS = frozenset({JoinKind.INNER, JoinKind.SEMI, JoinKind.RIGHT_SEMI})
_ONLY_OVERFLOWING = frozenset({"+", "-", "*", "abs", "round", "trunc", "ceil", "floor"})
_KEEPS_EVERY_ROW = (n.Project, n.Motion, n.Append)


class Reached(NamedTuple):
    node: Node
    key: Key
    path: tuple[Node, ...] = ()  # the nodes passed on the way, from the top down
    by_equality: bool = False  # whether it crossed from one side of a join to the other

    def into(self, child: Node, key: Key, crossing: bool = False) -> "Reached":
        return Reached(child, key, (*self.path, self.node), self.by_equality or crossing)

    @property
    def is_path_of_cycle(self) -> bool:
        """Such a join runs as part of the one above it, and returns no rows to be filtered."""
        above = self.path[-1] if self.path else None
        cycle = cycle_of(above) if type(above) is n.Join else None
        return cycle is not None and any(path is self.node for path in cycle.paths)

    @property
    def crossed_motion(self) -> bool:
        return any(type(node) is n.Motion for node in self.path)


def side_of(join: n.Join, left: bool) -> Reached:
    """Where a walk down one of a join's inputs begins."""
    key = {
        at: pair.left if left else pair.right
        for at, pair in enumerate(join.keys)
        if all(type(side) is Column or not is_volatile(side) for side in (pair.left, pair.right))
    }
    return Reached(join.left if left else join.right, key)


class Walks:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._column_ids = estimator.column_ids

    def targets(self, at: Reached) -> list[Reached]:
        """The lowest nodes at which a row may be dropped for its key.

        Invariant: dropping or keeping any row whose key is not in the source leaves the result of
        the join where the walk began unchanged.
        """
        if not at.key:
            return []
        found = [target for below in self._legal_steps(at) for target in self.targets(below)]
        if at.is_path_of_cycle:
            return found
        if not any(len(t.key) == len(at.key) and t.by_equality == at.by_equality for t in found):
            found.append(at)
        return found

    def below_motion(self, at: Reached) -> Reached:
        """Where the same rows are, before they are sent."""
        while type(at.node) is n.Project or type(at.node) is n.Motion:
            (below,) = self._legal_steps(at)
            if len(below.key) < len(at.key):
                break
            at = below
        return at

    def origins(self, at: Reached) -> Iterator[Reached]:
        """The scans whose keys are a superset of the non-NULL keys at `at`."""
        node, key = at.node, at.key
        if type(node) is n.Scan:
            yield at
        elif type(node) is n.Join:
            key = _never_failing(key)
            for below in self._join_origins(at._replace(key=key), node):
                if below.key:
                    yield from self.origins(below)
        elif not isinstance(node, (n.Values, n.SharedScan, n.RemoteScan, n.Append, n.Expand)):
            below_key = self._in_input(node, key)
            if below_key:
                yield from self.origins(at.into(node.input, below_key))

    def _legal_steps(self, at: Reached) -> list[Reached]:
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
                if self._may_fail_on_part_of_group(at.path):
                    return []
                key = _parts(key, node.keys if type(node) is n.Aggregate else node.partition)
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

    def _join_targets(self, at: Reached, join: n.Join) -> list[Reached]:
        """The NULL-padded side is never filtered by its own columns: dropping a row there would
        turn its partner into an extra, padded row."""
        left = {} if join.kind in _PADS_LEFT else self._reading(at.key, join.left)
        right = {} if join.kind in _PADS_RIGHT else self._reading(at.key, join.right)
        to_left, to_right = _equal_across(join, right, True), _equal_across(join, left, False)
        # Where unmatched rows are returned, those that lose their partner go on up the path.
        makes_rows = (to_left or to_right) and join.kind not in _ONLY_PAIRS
        if makes_rows and any(map(can_fail, expressions_of(*at.path))):
            to_left, to_right = {}, {}
        return [
            at.into(join.left, left | to_left, not left),
            at.into(join.right, right | to_right, not right),
        ]

    def _join_origins(self, at: Reached, join: n.Join) -> tuple[Reached, Reached]:
        left, right = self._reading(at.key, join.left), self._reading(at.key, join.right)
        # coalesce(b.k, 0) gives a padded row the key 0, which no row of b's scan may have.
        if join.kind in _PADS_LEFT:
            left = _parts(left, [part for part in left.values() if type(part) is Column])
        if join.kind in _PADS_RIGHT:
            right = _parts(right, [part for part in right.values() if type(part) is Column])
        to_left = _equal_across(join, right, True) if join.kind in NEEDS_MATCHED_RIGHT else {}
        to_right = _equal_across(join, left, False) if join.kind in NEEDS_MATCHED_LEFT else {}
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
        return self._reading(_never_failing(key), node.input)

    def _reading(self, key: Key, node: Node) -> Key:
        """The parts that read only this node."""
        ids = self._column_ids(node)
        return {
            at: part
            for at, part in key.items()
            if (part.id in ids if type(part) is Column else columns_in(part) <= ids)
        }

    def _may_fail_on_part_of_group(self, path: Sequence[Node]) -> bool:
        """A consumer may stop probing midway, and so leave part of a group that is not wanted.

        That is harmless unless a node on the way up fails on what the part adds up to: a sum that
        it divides by may now be zero, or one that it takes the root of negative.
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
    """The arguments that make the call fail at some everyday values."""
    if call.function in ("/", "%", "mod", "div"):
        divisor = call.args[1]
        return () if type(divisor) is Call and divisor.function == "case" else (divisor,)
    is_harmless = call.function in _ONLY_OVERFLOWING or never_fails(call)
    return () if is_harmless else call.args


def _parts(key: Key, allowed: Sequence[Expression]) -> Key:
    return {at: part for at, part in key.items() if part in allowed}


def _never_failing(key: Key) -> Key:
    return {at: part for at, part in key.items() if type(part) is Column or not can_fail(part)}


def _renamed(key: Key, columns: Sequence[Column], values: Sequence[Expression]) -> Key:
    by_column = by_id(columns, values)
    renamed = {at: substitute(part, by_column) for at, part in key.items()}
    return {
        at: part
        for at, part in renamed.items()
        if type(part) is Column or (is_small(part) and columns_in(part) and not is_volatile(part))
    }


def _equal_across(join: n.Join, key: Key, to_left: bool) -> Key:
    """The parts that the join equates with an expression of its other input."""
    equal = {}
    for at, part in key.items():
        for pair in join.keys:
            own, other = (pair.right, pair.left) if to_left else (pair.left, pair.right)
            if own == part and (type(other) is Column or not is_volatile(other)):
                equal[at] = other
    return equal
