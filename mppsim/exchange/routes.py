"""A topology's trees of hosts, worked out as trees of processes."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from numbers import Integral

from mppsim.errors import SqlError, SqlState
from mppsim.exchange.port import COORDINATOR, ClusterShape
from mppsim.exchange.topologies import TOPOLOGIES

_MOST_STRIPES = 4096


class Route:
    """One stripe's way up to its owner, and down to every segment."""

    def __init__(self, topology: str, cluster: ClusterShape, stripe: int) -> None:
        self._topology, self._cluster, self._stripe = topology, cluster, stripe
        self.owner, self.fold_to = self._tree(TOPOLOGIES[topology].fold_to)
        source, self.copy_from = self._tree(TOPOLOGIES[topology].copy_from)
        if source != self.owner:
            raise self._unusable("fold_to and copy_from name different owners")
        if self.owner != COORDINATOR:
            self.fold_to[COORDINATOR] = self.owner  # for when it has keys of its own
        self._inputs: dict[tuple[int, ...], dict[int, list[int]]] = {}

    @cached_property
    def copy_to(self) -> dict[int, list[int]]:
        """Other hosts come first, each sender starting at its neighbour to spread the load."""
        children = defaultdict(list)
        for child, parent in self.copy_from.items():
            children[parent].append(child)
        host, segments = self._cluster.host, self._cluster.segments
        return {
            parent: sorted(own, key=lambda n: (host(n) == host(parent), (n - parent) % segments))
            for parent, own in children.items()
        }

    def inputs(self, contributors: tuple[int, ...]) -> dict[int, list[int]]:
        """Whom each process must hear from, itself included, if only these have data."""
        if (inputs := self._inputs.get(contributors)) is None:
            inputs = {process: [process] for process in contributors}
            for process in contributors:
                while (parent := self.fold_to.get(process)) is not None:
                    is_new = parent not in inputs
                    inputs.setdefault(parent, []).append(process)
                    if not is_new:
                        break
                    process = parent
            if len(self._inputs) > 2 * self._cluster.segments:
                self._inputs.clear()
            self._inputs[contributors] = inputs
        return inputs

    def _tree(self, parent_of: Callable[[int, int, int], int | None]) -> tuple[int, dict[int, int]]:
        """The root, and each other process's parent."""
        hosts, leaders = self._cluster.hosts, _leaders(self._cluster)
        above = {host: parent_of(host, self._stripe, hosts) for host in range(hosts)}
        if strange := [it for it in above.values() if not _is_host(it, hosts)]:
            raise self._unusable(f"{strange[0]!r:.40} is not a host")
        roots = [host for host, parent in above.items() if parent is None]
        roots += [COORDINATOR] * (COORDINATOR in above.values())
        if len(roots) != 1:
            raise self._unusable(f"it has {len(roots)} owners")
        reaching: set[int | None] = set(roots)
        for start in above:
            path: list[int] = []
            at: int | None = start
            while at is not None and at not in reaching:
                if len(path) > hosts:
                    raise self._unusable(f"host {at} sends in a circle")
                path.append(at)
                at = above[at]
            reaching.update(path)
        parents = {n: leaders[host] for n, host in enumerate(self._cluster.host_of)}
        for host, parent in above.items():
            if parent is None:
                del parents[leaders[host]]
            else:
                parents[leaders[host]] = leaders[parent]
        return leaders[roots[0]], parents

    def _unusable(self, why: str) -> SqlError:
        where = f"stripe {self._stripe} of {self._cluster.hosts} hosts"
        message = f'topology "{self._topology}", {where}: {why}'
        return SqlError(SqlState.EXTERNAL_ROUTINE_EXCEPTION, message)


class Routes:
    """A route for each stripe, each made when it is first used."""

    def __init__(self, topology: str, cluster: ClusterShape) -> None:
        self.topology, self.cluster = topology, cluster
        self.stripes = TOPOLOGIES[topology].stripes(cluster.hosts)
        if not (isinstance(self.stripes, int) and 1 <= self.stripes <= _MOST_STRIPES):
            message = f'topology "{topology}" must have from 1 to {_MOST_STRIPES} stripes'
            raise SqlError(SqlState.EXTERNAL_ROUTINE_EXCEPTION, message)
        self._routes: dict[int, Route] = {}

    def __getitem__(self, stripe: int) -> Route:
        if stripe not in self._routes:
            self._routes[stripe] = Route(self.topology, self.cluster, stripe)
        return self._routes[stripe]


def _is_host(answer: object, hosts: int) -> bool:
    return answer is None or (isinstance(answer, Integral) and COORDINATOR <= int(answer) < hosts)


@lru_cache(32)
def routes_of(topology: str, cluster: ClusterShape) -> Routes:
    return Routes(topology, cluster)


@lru_cache(32)
def _leaders(cluster: ClusterShape) -> dict[int, int]:
    """Each host's leader: its first segment, which folds its parts and alone uses its link."""
    first = {host: n for n, host in reversed(list(enumerate(cluster.host_of)))}
    return first | {COORDINATOR: COORDINATOR}
