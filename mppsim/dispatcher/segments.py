"""Starting the segment processes, and starting them again when they die."""

import multiprocessing
import os
import pkgutil
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from multiprocessing import connection, forkserver
from multiprocessing.process import BaseProcess
from typing import Any

from mppsim.errors import SqlError, SqlState
from mppsim.runtime.topology import Topology
from mppsim.storage.directory import DataDirectory

# Named, not imported: a segment's code is for another process.
_SEGMENT_MODULE = "mppsim.segment.server"
_RESTART_PAUSE_SECONDS = 1.0
_context = multiprocessing.get_context("forkserver")


def start_fork_server() -> None:
    _context.set_forkserver_preload([_SEGMENT_MODULE, __name__])
    forkserver.ensure_running()


def log_errors_in(directory: DataDirectory) -> None:
    os.dup2(os.open(directory.server_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)


def _run_segment(directory: DataDirectory, content: int, *arguments: Any) -> None:
    log_errors_in(directory)
    serve = pkgutil.resolve_name(f"{_SEGMENT_MODULE}:serve")
    serve(content, directory.process_directory(content), *arguments)


class SegmentProcesses:
    """The coordinator keeps the listeners, so a call to a segment waits out its restart."""

    def __init__(
        self, directory: DataDirectory, topology: Topology, listeners: Sequence[socket.socket]
    ) -> None:
        self._directory = directory
        self._topology = topology
        self._listeners = listeners
        self._processes: dict[int, BaseProcess] = {}
        self._lock = threading.Lock()
        self._stopping = False

    @property
    def pids(self) -> list[int]:
        return [process.pid or 0 for process in self._processes.values()]

    def start(self, live_files: Sequence[Collection[str]], restarted: Callable[[], None]) -> None:
        signals = [self._launch(content, names) for content, names in enumerate(live_files)]
        for content, ready in enumerate(signals):
            try:
                ready.recv_bytes()
            except EOFError:
                hint = f'See "{self._directory.server_log}".'
                message = f"could not start segment {content}"
                raise SqlError(SqlState.INTERNAL_ERROR, message, hint=hint) from None
        threading.Thread(target=self._restart_the_dead, args=(restarted,), daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
        for process in self._processes.values():
            process.kill()
        for process in self._processes.values():
            connection.wait([process.sentinel])

    def _launch(self, content: int, live_files: Collection[str] | None) -> connection.Connection:
        ready, signal = _context.Pipe(duplex=False)
        arguments = (self._topology, self._listeners[content], live_files, signal)
        process = _context.Process(target=_run_segment, args=(self._directory, content, *arguments))
        process.start()
        signal.close()
        self._processes[content] = process
        return ready

    def _restart_the_dead(self, restarted: Callable[[], None]) -> None:
        while True:
            sentinels = {process.sentinel: content for content, process in self._processes.items()}
            content = sentinels[connection.wait(sentinels)[0]]  # type: ignore[index]
            with self._lock:
                if self._stopping:
                    return
                print(f"segment {content} died; restarting it", file=sys.stderr)
                # No sweep: open transactions have files that the catalog does not name yet.
                ready = self._launch(content, None)
                restarted()
            try:
                ready.recv_bytes()
            except EOFError:
                time.sleep(_RESTART_PAUSE_SECONDS)
