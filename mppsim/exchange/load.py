"""How much of a filter each process and link handles under a topology, as multiples of its size."""

import heapq
from collections import Counter
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from mppsim.exchange.port import COORDINATOR, ClusterShape
from mppsim.exchange.routes import Routes

# Following each stripe to each host is quadratic. Beyond this, all are taken to be like the first.
_MOST_STRIPES_FOLLOWED = 32


class Contributors(Enum):
    ALL = auto()  # every segment has bits for the whole filter
    PARTITIONS = auto()  # each segment has one piece
    ONE = auto()  # one process has the whole filter


class Work(NamedTuple):
    parts_sent: float
    parts_folded: float
    copies_sent: float
    copies_received: float


class Load(NamedTuple):
    link: float  # on the busiest host's link, in its busier direction
    all_links: float
    busiest: Work  # each the most of any process
    total: Work
    hops: int  # on the longest way from a source to a segment
    hops_between_hosts: int


@lru_cache(256)
def load_of(routes: Routes, stripes: int, contributors: Contributors) -> Load:
    cluster = routes.cluster
    everyone = tuple(range(cluster.segments))
    shares: list[tuple[int, tuple[int, ...]]]  # equal shares of the data: stripe and contributors
    if contributors is Contributors.PARTITIONS:
        shares = [(cluster.host(n) % routes.stripes, (n,)) for n in everyone]
    else:
        origins = everyone if contributors is Contributors.ALL else (COORDINATOR,)
        shares = [(stripe, origins) for stripe in range(stripes)]
    used = len({stripe for stripe, _ in shares})
    alike = used if used > _MOST_STRIPES_FOLLOWED else 1
    followed = shares if alike == 1 else [share for share in shares if share[0] == 0]
    counts: list[Counter[int]] = [Counter() for _ in Work._fields]
    links: list[Counter[int]] = [Counter(), Counter()]  # by host: out and in
    copies = Counter(stripe for stripe, _ in followed)
    for stripe, origins in followed:
        route = routes[stripe]
        up = [(n, route.fold_to[n]) for n in route.inputs(origins) if n in route.fold_to]
        _count_edges(up, 1, counts[:2], links, cluster)
    for stripe, times in copies.items():
        down = [(parent, n) for n, parent in routes[stripe].copy_from.items()]
        _count_edges(down, times, counts[2:], links, cluster)

    def most(count: Counter[int]) -> float:
        """Each of the stripes that are alike loads one process most, and the rest as the next."""
        first, second, *_ = [*heapq.nlargest(2, count.values()), 0, 0]
        return (first + (alike - 1) * second) / len(shares)

    stripe, origins = followed[-1]
    way = _longest_way(routes[stripe].fold_to, origins, routes)
    way += _longest_way(routes[stripe].copy_from, everyone, routes)
    return Load(
        max(map(most, links)),
        alike * links[0].total() / len(shares),
        Work(*map(most, counts)),
        Work(*(alike * count.total() / len(shares) for count in counts)),
        len(way),
        sum(way),
    )


def _count_edges(
    edges: list[tuple[int, int]],
    times: int,
    processes: list[Counter[int]],
    links: list[Counter[int]],
    cluster: ClusterShape,
) -> None:
    """Count each edge at its sending and its receiving end."""
    for ends in edges:
        hosts = [cluster.host(process) for process in ends]
        for end in (0, 1):
            processes[end][ends[end]] += times
            links[end][hosts[end]] += times * (hosts[0] != hosts[1])


def _longest_way(parents: dict[int, int], starts: tuple[int, ...], routes: Routes) -> list[bool]:
    """For each hop from the farthest start to the root, whether it leaves its host."""
    host = routes.cluster.host
    longest: list[bool] = []
    for process in starts:
        way = []
        while process in parents:
            way.append(host(process) != host(parents[process]))
            process = parents[process]
        longest = max(longest, way, key=len)
    return longest
