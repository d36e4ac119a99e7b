"""How much of a filter each process and link handles under a topology, as multiples of its size."""

from collections import Counter
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from mppsim.exchange.port import COORDINATOR
from mppsim.exchange.routes import Routes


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
    counts: list[Counter[int]] = [Counter() for _ in Work._fields]
    link: Counter[tuple[int, bool]] = Counter()
    for stripe, origins in shares:
        route = routes[stripe]
        up = [(n, route.fold_to[n]) for n in route.inputs(origins) if n in route.fold_to]
        down = [(parent, n) for n, parent in route.copy_from.items()]
        for edges, sent, received in ((up, counts[0], counts[1]), (down, counts[2], counts[3])):
            sent.update(sender for sender, _ in edges)
            received.update(receiver for _, receiver in edges)
            hosts = [(cluster.host(sender), cluster.host(receiver)) for sender, receiver in edges]
            link.update((a, True) for a, b in hosts if a != b)
            link.update((b, False) for a, b in hosts if a != b)
    stripe, origins = shares[-1]
    way = _longest_way(routes[stripe].fold_to, origins, routes)
    way += _longest_way(routes[stripe].copy_from, everyone, routes)
    return Load(
        max(link.values(), default=0) / len(shares),
        Work(*(max(count.values(), default=0) / len(shares) for count in counts)),
        Work(*(count.total() / len(shares) for count in counts)),
        len(way),
        sum(way),
    )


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
