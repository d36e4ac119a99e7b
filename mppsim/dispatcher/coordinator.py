"""The coordinator's shared state: starts the cluster, and holds what all sessions use."""

import errno
import itertools
import os
import secrets
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import psutil

from mppsim.dispatcher.catalog.locks import Locks
from mppsim.dispatcher.catalog.shared import SharedCatalog
from mppsim.dispatcher.hosting import ray_nodes
from mppsim.dispatcher.hosting.budget import Budget, local_machine, parse_budget
from mppsim.dispatcher.hosting.local_segments import LocalSegments
from mppsim.dispatcher.hosting.segments import Segments
from mppsim.dispatcher.running.gang_pool import GangPool
from mppsim.dispatcher.running.janitor import Janitor
from mppsim.dispatcher.running.statement_queue import StatementQueue, slots_for
from mppsim.dispatcher.statements.upgrade import upgrade_definitions
from mppsim.dispatcher.system_catalog.viewpoint import Activity
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.executor.workspace import largest_statement_mem
from mppsim.plugins.loading import PluginFile, install
from mppsim.runtime import process
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.topology import BACKLOG, LOOPBACK, Launch, Topology
from mppsim.settings import Settings, Value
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
        directory: DataDirectory,
        segments: int | None,
        hosts: int | None,
        link: str,
        plugins: Sequence[Path],
        port: int | None,
        ray: str | None,
        throwaway: bool,
        memory: str | None,
    ) -> None:
        """Start the cluster. All arguments are checked before the directory is changed."""
        plugin_files = tuple(map(PluginFile.read, plugins))
        install(plugin_files)
        segments = _segment_count(directory, segments)
        hosts = segments if hosts is None else hosts
        if not 1 <= hosts <= segments:
            message = f"the number of hosts must be from 1 to the number of segments, {segments}"
            raise invalid_parameter(message)
        _check_same_place(directory, ray)
        wanted_memory = parse_budget(memory)
        if ray is None:
            Budget([local_machine(segments)], wanted_memory)  # refuses one that is too small
        self.defaults = Settings({"ray_address": ray} if ray else {}).set("netem.link", link)
        self.listener = _listen(port or 0)
        self.segments: Segments = (
            LocalSegments(directory) if ray is None else _on_ray(ray, directory, throwaway)
        )
        directory.claim(segments)
        directory.withdraw()
        cleanup.callback(directory.withdraw)
        directory.capture_stderr()
        process.prepare()

        cleanup.callback(self.segments.stop)
        self.directory = directory
        locations = tuple(self.segments.place(segments))
        self.topology = Topology(locations, hosts, secrets.token_bytes(32), plugin_files)
        budget = Budget(self.segments.machines(), wanted_memory)
        self.queue = StatementQueue(
            budget, slots_for(segments), self.segments.memory_used, self.segments.cores_used
        )
        kilobytes = min(largest_statement_mem(budget.share) // 1024, 2**31 - 1)
        sizes: dict[str, Value] = {
            "memory_budget": f"{budget.total >> 20}MB",
            "statement_mem": kilobytes,
        }
        self.defaults = Settings(self.defaults.changed | sizes)
        self.password = directory.password()
        self.catalog = SharedCatalog(directory.catalog, segments)
        self.locks = Locks()
        own = directory.process_directory(COORDINATOR)
        self.process = process.Process(CsvLog(own, COORDINATOR), own, process.MemoryKeeper())
        self.process.memory.share = budget.share
        network = Network(directory.network, self.topology.hosts)
        segment_logs = [CsvLog(directory.process_directory(n), n) for n in range(segments)]
        self.gangs = GangPool(self.topology, network, self.segments, segment_logs)
        self.janitor = Janitor(self.catalog, self.gangs)
        self.sessions: dict[int, Activity] = {}
        self.session_ids = itertools.count(1)
        upgrade_definitions(self.catalog, self.defaults, self)
        launches = [
            Launch(content, self.topology, list(names))
            for content, names in enumerate(self.catalog.latest.file_names(segments))
        ]
        self.segments.start(launches, self._announce)
        self.gangs.start()
        self._announce()

    def state(self) -> ClusterState:
        port, topology = self.listener.getsockname()[1], self.topology
        segments = [
            ProcessState(content, pid, at.port, topology.host_of(content), at.address, at.node)
            for content, (pid, at) in enumerate(
                zip(self.segments.pids, topology.locations, strict=True)
            )
        ]
        itself = ProcessState(COORDINATOR, os.getpid(), port, topology.host_of(COORDINATOR))
        started = psutil.Process().create_time()
        link, ray = self.defaults.netem_link, self.defaults.ray_address
        return ClusterState(itself, segments, link, started, ray)

    def directory_of(self, content: int) -> Path:
        """On the machine of that process."""
        if content == COORDINATOR:
            return self.directory.process_directory(content)
        return DataDirectory(self.topology.locations[content].directory).process_directory(content)

    def _announce(self) -> None:
        self.directory.announce(self.state())


def _segment_count(directory: DataDirectory, wanted: int | None) -> int:
    if wanted is not None and not 1 <= wanted <= MAX_SEGMENTS:
        raise invalid_parameter(f"the number of segments must be from 1 to {MAX_SEGMENTS}")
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


def _check_same_place(directory: DataDirectory, ray: str | None) -> None:
    if ray is None and directory.ray_placement():
        problem, hint = "on a Ray cluster", "Start it with --ray ADDRESS."
    elif ray is not None and directory.tables(0).exists():
        problem, hint = "on this machine", "Leave --ray out, or name a new directory."
    else:
        return
    message = f'the segments of "{directory.path}" keep their files {problem}'
    raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message, hint=hint)


def _on_ray(address: str, directory: DataDirectory, is_throwaway: bool) -> Segments:
    ray_nodes.join(address)
    from mppsim.dispatcher.hosting.ray_segments import RaySegments  # Ray is an extra

    return RaySegments(directory, is_throwaway)


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise invalid_parameter("the port must be from 0 to 65535")
    try:
        return socket.create_server((LOOPBACK, port), backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno or errno.EINVAL).lower()
        hint = "Choose another port; port 0 picks a free one."
        message = f"could not listen on port {port}: {cause}"
        raise SqlError(SqlState.OBJECT_IN_USE, message, hint=hint) from None
