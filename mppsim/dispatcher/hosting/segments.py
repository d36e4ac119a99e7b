"""Where segments run: all that the coordinator needs of `local_segments` or `ray_segments`."""

import socket
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from mppsim.dispatcher.hosting.budget import Machine
from mppsim.runtime.handshake import Hello
from mppsim.runtime.topology import Launch, Location


class Segments(Protocol):
    """Whoever runs the segments also starts them again when they die."""

    def place(self, count: int) -> Sequence[Location]:
        """Give each segment a directory and a port."""

    def start(self, launches: Sequence[Launch], restarted: Callable[[], None]) -> None:
        """Returns once all of them serve."""

    def stop(self) -> None: ...

    @property
    def pids(self) -> list[int]:
        """Each on its own machine; 0 for a segment that is down."""

    def machines(self) -> list[Machine]:
        """Those that run the segments or the coordinator."""

    def memory_used(self) -> list[int]:
        """The bytes that the cluster's processes take on each of `machines`."""

    def cores_used(self) -> float:
        """How many cores the cluster's processes have kept busy since the last call."""

    def connect(self, content: int, hello: Hello) -> socket.socket:
        """Waits out a restart."""

    def file_bytes(self, content: int, names: Iterable[str]) -> int:
        """The size of some of a segment's table files."""
