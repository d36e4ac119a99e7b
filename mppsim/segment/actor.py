"""A segment as a Ray actor. Ray only starts and watches it; the work arrives on its own socket."""

import os
import shutil
import socket
import threading

import psutil

from mppsim.errors import SqlError, SqlState
from mppsim.runtime import machine_memory, process
from mppsim.runtime.topology import BACKLOG, Launch, Usage
from mppsim.segment.server import Server
from mppsim.storage.directory import DataDirectory


class SegmentActor:
    def __init__(self, directory: str, content: int) -> None:
        self._directory = DataDirectory(directory)
        self._content = content
        self._process = psutil.Process()
        self._listener: socket.socket | None = None
        self._server: Server | None = None

    def create(self) -> None:
        self._directory.path.mkdir(0o700, parents=True, exist_ok=True)
        self._directory.tables(self._content).mkdir(parents=True, exist_ok=True)

    def remove(self) -> None:
        """With the files of the node's other segments, which may be doing the same."""
        shutil.rmtree(self._directory.path, ignore_errors=True)

    def listen(self, address: str, port: int) -> int:
        """Like `serve`, this may be called again by a coordinator that missed the answer."""
        if self._listener is None:
            self._listener = socket.create_server((address, port), backlog=BACKLOG)
        return self._listener.getsockname()[1]

    def serve(self, launch: Launch) -> int:
        """Returns the pid."""
        assert self._listener is not None
        if self._server is None:
            self._check_files(launch)
            process.prepare()
            self._server = Server(launch)
            threading.Thread(target=self._server.run, args=(self._listener,), daemon=True).start()
        return os.getpid()

    def live(self) -> None:
        """Never returns, so that the call fails as soon as the process dies."""
        threading.Event().wait()

    def memory_limit(self) -> int:
        return machine_memory.memory_limit()

    def usage(self) -> Usage:
        return Usage(machine_memory.anonymous_bytes(), self._process.cpu_percent() / 100)

    def file_bytes(self, names: list[str]) -> int:
        return self._directory.file_bytes(self._content, names)

    def _check_files(self, launch: Launch) -> None:
        tables = self._directory.tables(self._content)
        for path in (tables, *(tables / name for name in launch.live_files or ())):
            if not path.exists():
                raise SqlError(SqlState.UNDEFINED_FILE, f'"{path}" is missing')
