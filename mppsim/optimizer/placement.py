"""Where the rows of a node are."""

from collections.abc import Callable, Sequence
from enum import IntEnum, auto

import msgspec

from mppsim.optimizer.memo import NodeMemo
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import JoinKind, MotionKind, Node, Site
from mppsim.plan.tables import SEGMENT_ID, Catalog, Policy
from mppsim.plan.tree import RIGHT_ONLY, expressions_of


class Where(IntEnum):
    """A node runs where the first of its inputs in this order does."""

    SPREAD = auto()  # each row on one segment
    REPLICATED = auto()  # every row on every segment
    ANY_ONE_SEGMENT = auto()  # as REPLICATED, but the copies could differ: only one may be made
    COORDINATOR = auto()
    ANYWHERE = auto()  # any process can compute all the rows


_COPIED = (Where.REPLICATED, Where.ANYWHERE)
_SITES = {
    Where.SPREAD: Site.SEGMENTS,
    Where.REPLICATED: Site.ONE_SEGMENT,
    Where.ANY_ONE_SEGMENT: Site.ONE_SEGMENT,
    Where.COORDINATOR: Site.COORDINATOR,
    Where.ANYWHERE: Site.COORDINATOR,
}


class Placement(msgspec.Struct, frozen=True):
    where: Where
    # If rows were spread by hashing: for each part of the key, expressions that all equal it.
    key: tuple[frozenset[Expression], ...] = ()

    @property
    def is_copied(self) -> bool:
        """Whether every segment can have all the rows without a motion."""
        return self.where in _COPIED

    @property
    def is_on_segments(self) -> bool:
        return self.where is Where.SPREAD or self.where is Where.REPLICATED

    @property
    def site(self) -> Site:
        """The processes that make each row once."""
        return _SITES[self.where]

    def route(self, expressions: Sequence[Expression]) -> tuple[int, ...]:
        """Which of the expressions, in which order, placed the rows. Empty unless some did."""
        route = []
        for equal in self.key:
            for at, each in enumerate(expressions):
                if each in equal:
                    route.append(at)
                    break
            else:
                return ()
        return tuple(route)

    def is_hashed_by(self, key: Sequence[Expression]) -> bool:
        return len(key) == len(self.key) > 0 and all(map(frozenset.__contains__, self.key, key))


SPREAD = Placement(Where.SPREAD)
REPLICATED = Placement(Where.REPLICATED)
COORDINATOR = Placement(Where.COORDINATOR)
ANYWHERE = Placement(Where.ANYWHERE)
_ANY_ONE_SEGMENT = Placement(Where.ANY_ONE_SEGMENT)
_AFTER_MOTION = {MotionKind.GATHER: COORDINATOR, MotionKind.EXPLICIT: SPREAD}


def hashed(key: Sequence[Expression]) -> Placement:
    return Placement(Where.SPREAD, tuple([frozenset([part]) for part in key]))


class Placements(NodeMemo[Placement]):
    """Called with a node, gives its placement. Only a forecast until motions have been added."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__(self._evaluating_once)
        self._catalog = catalog
        self.shares: dict[int, Placement] = {}

    def _evaluating_once(self, node: Node) -> Placement:
        placement = self._placement(node)
        if placement.is_copied and any(map(is_volatile, expressions_of(node))):
            return COORDINATOR if placement.where is Where.ANYWHERE else _ANY_ONE_SEGMENT
        return placement

    def _placement(self, node: Node) -> Placement:
        if type(node) is n.Scan:
            return self._of_scan(node)
        if type(node) is n.Join:
            return _of_join(node, self(node.left), self(node.right))
        if type(node) is n.Motion:
            if node.kind is MotionKind.REDISTRIBUTE:
                return SPREAD if node.busy else hashed(node.keys)
            return _AFTER_MOTION.get(node.kind, REPLICATED)
        if type(node) is n.Project:
            return _renamed([self(node.input)], node.columns, [node.expressions])
        if type(node) is n.Aggregate:
            return _renamed([self(node.input)], node.keys, [node.keys])
        if type(node) is n.Expand:
            copies = [self(node.input)] * len(node.projections)
            return _renamed(copies, node.columns, node.projections)
        if type(node) is n.Append:
            return _renamed(list(map(self, node.inputs)), node.columns, node.sources)
        if type(node) is n.SharedScan:
            return _renamed([self.shares[node.share]], node.columns, [node.sources])
        if type(node) is n.Values:
            return ANYWHERE
        if type(node) is n.RemoteScan or (type(node) is n.Series and node.split):
            return SPREAD
        in_place: n.Series | n.Filter | n.Window | n.Sort | n.Limit | n.Auxiliary = node
        return self(in_place.input)

    def _of_scan(self, scan: n.Scan) -> Placement:
        distribution = self._catalog.table(scan.table).distribution
        if distribution.policy is Policy.COORDINATOR:
            return COORDINATOR
        if distribution.policy is Policy.REPLICATED:
            return _ANY_ONE_SEGMENT if SEGMENT_ID in scan.positions else REPLICATED
        if not set(scan.positions).issuperset(distribution.columns):
            return SPREAD
        return hashed([scan.columns[scan.positions.index(at)] for at in distribution.columns])


def _renamed(
    placements: Sequence[Placement],
    columns: Sequence[Column],
    sources: Sequence[Sequence[Expression]],
) -> Placement:
    """Of a node that makes `columns` from each of `sources`, which are placed as given."""
    first = placements[0]
    if not first.key or len({len(each.key) for each in placements}) > 1:
        return Placement(min([each.where for each in placements]))
    key = []
    for part in range(len(first.key)):
        renamings = [
            frozenset([c for c, value in zip(columns, values, strict=True) if value in p.key[part]])
            for p, values in zip(placements, sources, strict=True)
        ]
        key.append(frozenset[Expression].intersection(*renamings))
    return Placement(Where.SPREAD, tuple(key)) if all(key) else SPREAD


def _of_join(join: n.Join, left: Placement, right: Placement) -> Placement:
    """A side that may be padded with NULLs no longer tells where a row is."""
    where = min(left.where, right.where)
    if where is not Where.SPREAD or join.kind is JoinKind.FULL:
        return Placement(where)
    if join.kind is not JoinKind.INNER:
        keeps_right = join.kind is JoinKind.RIGHT or join.kind in RIGHT_ONLY
        return Placement(where, right.key if keeps_right else left.key)
    key = left.key or right.key
    if len(left.key) == len(right.key) and all(map(_linked(join), left.key, right.key)):
        key = tuple(map(frozenset.union, left.key, right.key))
    for pair in join.keys:
        sides = {pair.left, pair.right}
        key = tuple([equal if equal.isdisjoint(sides) else equal | sides for equal in key])
    return Placement(where, key)


def _linked(join: n.Join) -> Callable[[frozenset[Expression], frozenset[Expression]], bool]:
    return lambda left, right: any(key.left in left and key.right in right for key in join.keys)
