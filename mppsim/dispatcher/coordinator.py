"""The coordinator's shared state, and its listener."""

import errno
import itertools
import os
import secrets
import socket
import threading
from contextlib import ExitStack, suppress

import psutil

from mppsim.dispatcher.admission import MAX_CONNECTIONS, Admission, too_many_clients
from mppsim.dispatcher.catalog import SharedCatalog
from mppsim.dispatcher.client import serve_client
from mppsim.dispatcher.fork_server import ForkServer
from mppsim.dispatcher.gang import HOUSEKEEPING, Gang
from mppsim.dispatcher.janitor import Janitor
from mppsim.dispatcher.locks import Locks
from mppsim.dispatcher.segments import SegmentProcesses
from mppsim.dispatcher.session import Session
from mppsim.errors import SqlError, SqlState
from mppsim.executor.spill.workspace import default_limit
from mppsim.pgwire.backend import error_response
from mppsim.runtime import process
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.topology import LOOPBACK, Topology
from mppsim.settings import Settings
from mppsim.storage.directory import (
    COORDINATOR,
    DEFAULT_SEGMENTS,
    MAX_SEGMENTS,
    ClusterState,
    DataDirectory,
    ProcessState,
)
from netem import Network


class Coordinator:
    def __init__(
        self,
        cleanup: ExitStack,
        fork_server: ForkServer,
        directory: DataDirectory,
        segments: int | None,
        hosts: int | None,
        link: str,
        port: int | None,
    ) -> None:
        """Start the cluster. Whatever can be refused is, before the directory is touched."""
        if directory.running():
            raise directory.already_running()
        segments = _segment_count(directory, segments)
        hosts = segments if hosts is None else hosts
        if not 1 <= hosts <= segments:
            message = f"the number of hosts must be from 1 to the number of segments, {segments}"
            raise SqlError(SqlState.INVALID_PARAMETER_VALUE, message)
        memory = {"statement_mem": default_limit(segments) // 1024}
        self.defaults = Settings(memory).set("netem.link", link)
        self._listener = _listen(port or 0)
        directory.claim(segments)
        directory.withdraw()
        cleanup.callback(directory.withdraw)
        directory.capture_stderr()
        process.prepare()

        listeners = [_listen(0) for _ in range(segments)]
        ports = tuple(listener.getsockname()[1] for listener in listeners)
        self.directory = directory
        self.topology = Topology(ports, hosts, secrets.token_bytes(32))
        self.network = Network(directory.network, self.topology.hosts)
        self.password = directory.password()
        self.catalog = SharedCatalog(directory.catalog, segments)
        self.locks = Locks()
        self.log = CsvLog(directory.process_directory(COORDINATOR), COORDINATOR)
        self.memory = process.MemoryKeeper()
        self.sessions: dict[int, Session] = {}
        self.session_ids = itertools.count(1)
        self.gang_ids = itertools.count(1)
        self.admission = Admission()
        self.janitor = Janitor(self.catalog, Gang(self, HOUSEKEEPING))
        self._connections = threading.Semaphore(MAX_CONNECTIONS)
        self._segments = SegmentProcesses(fork_server, directory, self.topology, listeners)
        cleanup.callback(self._segments.stop)
        self._segments.start(self.catalog.latest.file_names(segments), self._announce)
        self._announce()

    def state(self) -> ClusterState:
        port, topology = self._listener.getsockname()[1], self.topology
        segments = [
            ProcessState(content, pid, topology.ports[content], topology.host_of(content))
            for content, pid in enumerate(self._segments.pids)
        ]
        itself = ProcessState(COORDINATOR, os.getpid(), port, topology.host_of(COORDINATOR))
        started = psutil.Process().create_time()
        return ClusterState(itself, segments, self.defaults["netem.link"], started)

    def serve(self) -> None:
        while True:
            sock, _ = self._listener.accept()
            if self._connections.acquire(blocking=False):
                threading.Thread(target=self._serve_client, args=(sock,), daemon=True).start()
            else:
                with sock, suppress(OSError):
                    sock.send(error_response(too_many_clients(), "FATAL"))

    def _serve_client(self, sock: socket.socket) -> None:
        try:
            serve_client(sock, self)
        finally:
            self._connections.release()

    def _announce(self) -> None:
        self.directory.announce(self.state())


def _segment_count(directory: DataDirectory, wanted: int | None) -> int:
    if wanted is not None and not 1 <= wanted <= MAX_SEGMENTS:
        message = f"the number of segments must be from 1 to {MAX_SEGMENTS}"
        raise SqlError(SqlState.INVALID_PARAMETER_VALUE, message)
    manifest = directory.manifest()
    if manifest is None:
        return wanted or DEFAULT_SEGMENTS
    if wanted not in (None, manifest.segments):
        raise SqlError(
            SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
            f'data directory "{directory.path}" has {manifest.segments} segments, not {wanted}',
            hint="Leave the number of segments out, or name a new directory.",
        )
    return manifest.segments


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise SqlError(SqlState.INVALID_PARAMETER_VALUE, "the port must be from 0 to 65535")
    try:
        return socket.create_server((LOOPBACK, port), backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno or errno.EINVAL).lower()
        hint = "Choose another port; port 0 picks a free one."
        message = f"could not listen on port {port}: {cause}"
        raise SqlError(SqlState.OBJECT_IN_USE, message, hint=hint) from None
