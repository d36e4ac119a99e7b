"""Which scan may filter which, and the order of the forward pass."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from mppsim.optimizer.filters.candidates import StepContext
from mppsim.optimizer.filters.walks import (
    NEEDS_MATCHED_LEFT,
    NEEDS_MATCHED_RIGHT,
    TracedKey,
    side_of,
)
from mppsim.optimizer.placement import Where
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Expression
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import Site


class Edge(NamedTuple):
    """A scan whose keys may filter a target, because a join above both equates them."""

    join: n.Join
    source: TracedKey
    target: TracedKey
    to_probe_side: bool

    @property
    def positions(self) -> list[int]:
        """In the join's key, of the columns that source and target both have."""
        return sorted(self.source.key.keys() & self.target.key.keys())

    def narrowed_to(self, positions: list[int]) -> "Edge":
        source, target = (
            end._replace(key={at: end.key[at] for at in positions})
            for end in (self.source, self.target)
        )
        return self._replace(source=source, target=target)


def edges_into(step: StepContext, nodes: Container[int]) -> Iterator[Edge]:
    """From any of the step's scans, to the nodes whose id() is in `nodes`."""
    for join in step.joins:
        for to_left, kinds in ((True, NEEDS_MATCHED_LEFT), (False, NEEDS_MATCHED_RIGHT)):
            reached = step.targets(join, to_left) if join.kind in kinds else ()
            targets = [target for target in reached if id(target.node) in nodes]
            for source in step.walks.source_scans(side_of(join, not to_left)) if targets else ():
                edges = (Edge(join, source, target, to_left) for target in targets)
                yield from (edge for edge in edges if edge.positions)


class TransferGraph:
    """Vertices are positions in `scans`. Scans whose keys the joins make equal are neighbours."""

    def __init__(
        self,
        step: StepContext,
        size: Callable[[n.Scan], float],
        admit: Callable[[Edge], Edge | None] = lambda edge: edge,
    ) -> None:
        """`size` says which scan is the largest. `admit` narrows or refuses an edge."""
        self._step = step
        self.scans = [scan for scan in step.scans if self._can_transfer(scan)]
        self._positions = {id(scan): at for at, scan in enumerate(self.scans)}
        self._sizes = list(map(size, self.scans))
        self.edges: dict[int, dict[int, Edge]] = defaultdict(dict)  # by target, then by source
        # For each scan, the number of key columns that it shares with each neighbour.
        self._neighbours: list[dict[int, int]] = [{} for _ in self.scans]
        for found in edges_into(step, self._positions):
            start = self._positions.get(id(found.source.node))
            if start is not None and (edge := admit(found)):
                end = self._positions[id(edge.target.node)]
                self.edges[end][start] = edge
                self._neighbours[start][end] = self._neighbours[end][start] = len(edge.positions)

    def in_join_order(self, flip_roots: bool) -> list[int]:
        """The order in which the scans run, so build sides first.

        A *root* has no neighbour after it, so in the forward pass it filters nothing. Flipping
        moves every root but the largest table to the front, until that is the only one.
        """
        if not flip_roots:
            return list(range(len(self.scans)))
        order = []
        for component in self.components():
            largest, members = component[0], sorted(component)
            while roots := [at for at in members if at != largest and self._is_root(at, members)]:
                members = roots + [at for at in members if at not in roots]
            order += members
        return order

    def towards_largest_root(self) -> list[int]:
        """The leaves of a maximum spanning tree first, and the largest table last."""
        return [at for component in self.components() for at in reversed(component)]

    def small_to_large(self) -> list[int]:
        return sorted(range(len(self.scans)), key=self._sizes.__getitem__)

    def keep_only_spanning_tree(self) -> None:
        """If the joins have no cycle, this is a join tree, whose edges reduce every scan fully."""
        parents = {
            at: self.most_connected(at, component[:place])[0]
            for component in self.components()
            for place, at in enumerate(component)
            if place
        }
        for end, edges in self.edges.items():
            for start in list(edges):
                if parents.get(start) != end and parents.get(end) != start:
                    del edges[start]

    def most_connected(self, at: int, others: Iterable[int]) -> list[int]:
        """Those of the others that share the most key columns with a scan, if any share some."""
        widths = {other: self._neighbours[at].get(other, 0) for other in others}
        return [other for other, width in widths.items() if width == max(widths.values()) > 0]

    def key(self, at: int, other: int) -> set[Expression]:
        """The expressions of a scan by which it is joined to another."""
        if edge := self.edges[at].get(other):
            return {edge.target.key[position] for position in edge.positions}
        edge = self.edges[other].get(at)
        return {edge.source.key[position] for position in edge.positions} if edge else set()

    def _can_transfer(self, scan: n.Scan) -> bool:
        where = self._step.planning.placements(scan).where
        if where not in (Where.SPREAD, Where.REPLICATED) or is_volatile(scan.condition):
            return False
        return self._step.sites[id(scan)] is Site.SEGMENTS

    def components(self) -> list[list[int]]:
        """The connected scans, in Prim's order: from the largest table, longest keys first."""
        components, left = [], set(range(len(self.scans)))
        while left:
            component: list[int] = []
            frontier = {max(sorted(left), key=self._sizes.__getitem__): 0}
            while frontier:
                at = max(frontier, key=lambda each: (frontier[each], self._sizes[each]))
                component.append(at)
                left.remove(at)
                del frontier[at]
                for other, width in self._neighbours[at].items():
                    if other in left:
                        frontier[other] = max(width, frontier.get(other, 0))
            components.append(component)
        return components

    def _is_root(self, at: int, order: list[int]) -> bool:
        return self._neighbours[at].keys().isdisjoint(order[order.index(at) :])
