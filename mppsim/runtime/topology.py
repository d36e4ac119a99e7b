"""What every process knows about the cluster that it is part of."""

from dataclasses import dataclass

from mppsim.errors import SqlError, SqlState
from mppsim.storage.directory import COORDINATOR

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Topology:
    ports: tuple[int, ...]  # on which the segments listen
    segment_hosts: int
    secret: bytes

    @property
    def segments(self) -> int:
        return len(self.ports)

    @property
    def hosts(self) -> int:
        return self.segment_hosts + 1

    def host_of(self, content: int) -> int:
        """The emulated host of a process. The coordinator has host 0 to itself."""
        if content == COORDINATOR:
            return 0
        return 1 + content * self.segment_hosts // self.segments


@dataclass(frozen=True)
class Launch:
    """What the coordinator tells a new segment process."""

    content: int
    directory: str  # the cluster's
    topology: Topology
    live_files: list[str] | None  # if given, all other table files are garbage


def lost_connection(content: int, detail: str | None = None) -> SqlError:
    peer = "the coordinator" if content == COORDINATOR else f"segment {content}"
    return SqlError(SqlState.CONNECTION_FAILURE, f"lost the connection to {peer}", detail=detail)
