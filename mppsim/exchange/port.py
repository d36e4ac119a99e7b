"""What the exchange needs from the process that it runs in."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:  # it loads numba, which would double the time to explain a trace
    from mppsim.exchange.messages import Action, Encoded

COORDINATOR = -1  # segments count from 0


class ClusterShape(NamedTuple):
    host_of: tuple[int, ...]  # each segment's host, from 0; the coordinator has a host to itself
    shared_cores: int | None = None  # if all processes run on one machine, its cores

    @classmethod
    def even(cls, segments: int, hosts: int, shared_cores: int | None = None) -> "ClusterShape":
        return cls(tuple(n * hosts // segments for n in range(segments)), shared_cores)

    @property
    def segments(self) -> int:
        return len(self.host_of)

    @property
    def hosts(self) -> int:
        return max(self.host_of) + 1

    def host(self, process: int) -> int:
        return COORDINATOR if process == COORDINATOR else self.host_of[process]


class Port(Protocol):
    """A clock, in seconds, and a way to send."""

    @property
    def process(self) -> int: ...

    @property
    def cluster(self) -> ClusterShape: ...

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None:
        """Keep this process busy, to imitate a slower engine."""

    def call_at(self, time: float, callback: Callable[[], None]) -> None: ...

    def send(self, to: int, message: "Encoded", action: "Action") -> float:
        """Never blocks. Returns when the link will have carried the message, if that is known."""

    def log(self, line: str, node: int | None) -> None:
        """`node` is the number of the plan node that the line is about."""


def process_name(process: int) -> str:
    """As in Anser's log lines."""
    return "QD" if process == COORDINATOR else f"seg{process}"
