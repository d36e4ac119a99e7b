"""A topology: each stripe goes round a ring of hosts twice, to be folded and then to be copied.

No link carries more than twice the filter, as with `peer`. Each host talks only to its neighbour,
but a filter takes two hops for every host.
"""

from mppsim.plugins import Topology


class Ring(Topology):
    name = "ring"

    def stripes(self, hosts):
        return hosts

    def fold_to(self, host, stripe, hosts):
        return None if host == stripe else (host + 1) % hosts

    def copy_from(self, host, stripe, hosts):
        return None if host == stripe else (host - 1) % hosts
