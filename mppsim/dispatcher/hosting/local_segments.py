"""Segments forked on this machine, and started again when they die or have been stopped."""

import dataclasses
import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import psutil

from mppsim.dispatcher.hosting.budget import Machine, local_machine, local_memory_used
from mppsim.dispatcher.hosting.fork_server import fork_segment
from mppsim.errors import SqlError, SqlState
from mppsim.runtime.handshake import Hello, connect
from mppsim.runtime.topology import BACKLOG, LOOPBACK, Launch, Location
from mppsim.storage.directory import DataDirectory

_POLL_SECONDS = 0.5
# A segment is killed after so long in the system's stopped state (SIGSTOP). There is no heartbeat,
# which could take a busy segment for dead.
_STOPPED_SECONDS = 3.0


class _Segment:
    def __init__(self, launch: Launch, listener: socket.socket) -> None:
        """Returns once the process serves, or has failed to."""
        self.lifeline, theirs = socket.socketpair()
        self.process: psutil.Process | None = None
        self._polls_stopped = 0
        # If the fork server is just dying, the lifeline ends too, and the watch tries again.
        with theirs, suppress(OSError, EOFError, psutil.NoSuchProcess):
            fork_segment(launch, listener, theirs)
        with suppress(OSError, psutil.NoSuchProcess):
            if pid := self.lifeline.recv(64):  # one short write to a socket pair arrives whole
                self.process = psutil.Process(int(pid))

    def stays_stopped(self) -> bool:
        """Call once every `_POLL_SECONDS`."""
        with suppress(psutil.NoSuchProcess):
            stopped = self.process and self.process.status() == psutil.STATUS_STOPPED
            self._polls_stopped = self._polls_stopped + 1 if stopped else 0
        return self._polls_stopped * _POLL_SECONDS > _STOPPED_SECONDS

    def kill(self) -> None:
        if self.process is not None:
            with suppress(psutil.NoSuchProcess):
                self.process.kill()


class LocalSegments:
    """The coordinator keeps the listeners, so a call to a segment waits out its restart."""

    def __init__(self, directory: DataDirectory) -> None:
        self._directory = directory
        self._listeners: list[socket.socket] = []
        self._launches: Sequence[Launch] = ()
        self._segments: dict[int, _Segment] = {}
        self._lifelines = selectors.DefaultSelector()
        self._lock = threading.Lock()
        self._stopping = False
        self._coordinator = psutil.Process()

    @property
    def pids(self) -> list[int]:
        return [s.process.pid if s.process else 0 for s in self._segments.values()]

    def place(self, count: int) -> list[Location]:
        self._listeners = [
            socket.create_server((LOOPBACK, 0), backlog=BACKLOG) for _ in range(count)
        ]
        path = str(self._directory.path)
        return [Location(LOOPBACK, sock.getsockname()[1], path) for sock in self._listeners]

    def machines(self) -> list[Machine]:
        return [local_machine(len(self._listeners))]

    def memory_used(self) -> list[int]:
        return [local_memory_used(self.pids)]

    def cores_used(self) -> float:
        percent = 0.0
        for process in (self._coordinator, *(each.process for each in self._segments.values())):
            with suppress(psutil.NoSuchProcess):
                percent += process.cpu_percent() if process else 0.0
        return percent / 100

    def connect(self, content: int, hello: Hello) -> socket.socket:
        return connect(self._launches[content].topology, content, hello)

    def file_bytes(self, content: int, names: Iterable[str]) -> int:
        return self._directory.file_bytes(content, names)

    def start(self, launches: Sequence[Launch], restarted: Callable[[], None]) -> None:
        # No later sweep: open transactions have files that the catalog does not name yet.
        self._launches = [dataclasses.replace(launch, live_files=None) for launch in launches]
        for content, launch in enumerate(launches):
            if not self._launch(launch):
                hint = f'See "{self._directory.server_log}".'
                message = f"could not start segment {content}"
                raise SqlError(SqlState.INTERNAL_ERROR, message, hint=hint)
        threading.Thread(target=self._watch, args=(restarted,), daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
        for segment in self._segments.values():
            segment.kill()
        for segment in self._segments.values():
            with suppress(OSError):
                segment.lifeline.recv(1)

    def _launch(self, launch: Launch) -> bool:
        segment = self._segments[launch.content] = _Segment(launch, self._listeners[launch.content])
        self._lifelines.register(segment.lifeline, selectors.EVENT_READ, launch.content)
        return segment.process is not None

    def _watch(self, restarted: Callable[[], None]) -> None:
        is_announced = True
        while True:
            dead = [key.data for key, _ in self._lifelines.select(_POLL_SECONDS)]
            with self._lock:
                if self._stopping:
                    return
                started = [self._restart(content) for content in dead]
                if dead or not is_announced:
                    is_announced = False
                    with suppress(OSError):  # on a full disk, try again at the next poll
                        restarted()
                        is_announced = True
            if not all(started):
                time.sleep(_POLL_SECONDS)
            for content, segment in self._segments.items():
                if not dead and segment.stays_stopped():
                    _log(f"segment {content} has been stopped for {_STOPPED_SECONDS:g} s")
                    segment.kill()

    def _restart(self, content: int) -> bool:
        _log(f"segment {content} died; restarting it")
        lifeline = self._segments[content].lifeline
        self._lifelines.unregister(lifeline)
        lifeline.close()
        return self._launch(self._launches[content])


def _log(line: str) -> None:
    print(line, file=sys.stderr)
