"""Topologies: who sends what to whom, between hosts.

A filter is cut into *stripes*. Each stripe is folded along a tree of hosts until it reaches its
*owner*, and the owner's copy then travels along a second tree to all hosts. A host's first segment
folds the parts of the others there, and alone uses the link. Anser's `star` is not among these:
it has a protocol of its own.
"""

from typing import ClassVar

from mppsim.exchange.port import COORDINATOR

STAR, AUTO = "star", "auto"


class Topology:
    """Hosts and stripes count from 0. Every process must get the same answers."""

    name: ClassVar[str]

    def stripes(self, hosts: int) -> int:
        """A small filter uses only the first few, and the round that agrees a size only one."""
        return 1

    def fold_to(self, host: int, stripe: int, hosts: int) -> int | None:
        """The host to which this one sends the stripe, once it has folded in what was sent to it.

        None for the owner. If the owner is the coordinator, hosts send to -1.
        """
        raise NotImplementedError

    def copy_from(self, host: int, stripe: int, hosts: int) -> int | None:
        """The host from which this one gets the finished stripe; None for the owner."""
        return self.fold_to(host, stripe, hosts)


class HostFold(Topology):
    name = "host_fold"

    def fold_to(self, host: int, stripe: int, hosts: int) -> int | None:
        return COORDINATOR


class Tree(Topology):
    name = "tree"
    _FAN_OUT = 2  # a host's link carries the filter once for each child, and once for its parent

    def fold_to(self, host: int, stripe: int, hosts: int) -> int | None:
        return (host - 1) // self._FAN_OUT if host else None


class Peer(Topology):
    name = "peer"

    def stripes(self, hosts: int) -> int:
        return hosts

    def fold_to(self, host: int, stripe: int, hosts: int) -> int | None:
        return None if host == stripe else stripe


TOPOLOGIES: dict[str, Topology] = {each.name: each() for each in (HostFold, Tree, Peer)}
BUILT_IN = tuple(TOPOLOGIES)  # those that `auto` chooses from, beside the star
