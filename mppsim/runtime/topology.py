"""What every process knows about the cluster that it is part of."""

from dataclasses import dataclass
from functools import cached_property

from mppsim.errors import SqlError, SqlState
from mppsim.exchange.port import ClusterShape
from mppsim.kernels.machine import CORES
from mppsim.plugins.loading import PluginFile
from mppsim.storage.directory import COORDINATOR

LOOPBACK = "127.0.0.1"
BACKLOG = 1024


@dataclass(frozen=True)
class Location:
    """Where a segment listens, and the data directory that holds its own."""

    address: str
    port: int
    directory: str
    node: str = ""  # its name in Ray


@dataclass(frozen=True)
class Topology:
    locations: tuple[Location, ...]
    segment_hosts: int
    secret: bytes
    plugins: tuple[PluginFile, ...] = ()

    @property
    def segments(self) -> int:
        return len(self.locations)

    @property
    def is_local(self) -> bool:
        """Whether all processes share a disk and a clock. On Ray that is never assumed."""
        return not self.locations[0].node

    @property
    def hosts(self) -> int:
        return self.segment_hosts + 1

    @cached_property
    def shape(self) -> ClusterShape:
        """For filters. On Ray the hosts are its nodes, each with cores of its own."""
        if self.is_local:
            return ClusterShape.even(self.segments, self.segment_hosts, CORES)
        nodes = list(dict.fromkeys(location.node for location in self.locations))
        return ClusterShape(tuple(nodes.index(location.node) for location in self.locations))

    def host_of(self, content: int) -> int:
        """The emulated host of a process. The coordinator has host 0 to itself."""
        if content == COORDINATOR:
            return 0
        return 1 + content * self.segment_hosts // self.segments

    def lost(self, content: int, detail: str | None = None) -> SqlError:
        peer = "the coordinator" if content == COORDINATOR else f"segment {content}"
        if content != COORDINATOR and not self.is_local:
            peer += f' on node "{self.locations[content].node}"'
        message = f"lost the connection to {peer}"
        return SqlError(SqlState.CONNECTION_FAILURE, message, detail=detail)


@dataclass(frozen=True)
class Usage:
    """What a segment on Ray says that it uses."""

    bytes: int = 0
    cores: float = 0.0  # since it was last asked


@dataclass(frozen=True)
class Launch:
    """What the coordinator tells a new segment process."""

    content: int
    topology: Topology
    live_files: list[str] | None  # if given, all other table files are garbage
