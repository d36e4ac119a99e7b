"""Segments as actors on a Ray cluster, which starts them again on their nodes when they die."""

import dataclasses
import pkgutil
import secrets
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import psutil
import ray
from ray.exceptions import ActorDiedError, ActorUnschedulableError, RayError

from mppsim.dispatcher.hosting.budget import LIBRARY_BYTES, PROCESS_BYTES, Machine
from mppsim.dispatcher.hosting.environment import tuning
from mppsim.dispatcher.hosting.ray_nodes import Node, explained, home_of, live_nodes, pinned_to
from mppsim.errors import SqlError, SqlState
from mppsim.runtime import handshake
from mppsim.runtime.handshake import Hello
from mppsim.runtime.machine_memory import anonymous_bytes, memory_limit
from mppsim.runtime.topology import Launch, Location, Usage
from mppsim.storage.directory import DataDirectory, RayPlacement

_ACTOR = "mppsim.segment.actor:SegmentActor"  # by name: we may not import the segment's code
_RESTART_SECONDS = 20.0  # less than the other segments wait for their gang
_REMOVAL_SECONDS = 10.0
_RETRY_SECONDS = 0.1
_MEASURE_SECONDS = 0.2  # a call through Ray takes about a millisecond of both processes
_IDLE_BYTES = LIBRARY_BYTES + 2 * PROCESS_BYTES  # of a process that has loaded Ray as well


class _Segment:
    launch: Launch

    def __init__(self, content: int, node: Node, actor_class: Any) -> None:
        self.content = content
        self.node = node
        self.pid = 0
        self.is_lost = False
        self._usage, self._asked_at = Usage(), 0.0
        self._usage_call: Any = None
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._lock = threading.Lock()
        self.actor = actor_class.options(
            **pinned_to(node.id),
            max_restarts=-1,
            max_concurrency=4,
            runtime_env={"env_vars": tuning()},
        ).remote(node.holdings.directory, content)

    def get(self, call: Any) -> Any:
        with explained(f'segment {self.content} on node "{self.node.name}"'):
            return ray.get(call)

    def usage(self) -> Usage:
        with self._lock:
            if self._usage_call and ray.wait([self._usage_call], timeout=0)[0]:
                call, self._usage_call, self._usage = self._usage_call, None, Usage()
                with suppress(RayError):
                    self._usage = ray.get(call)
            if not self._usage_call and time.monotonic() > self._asked_at + _MEASURE_SECONDS:
                self._usage_call = self.actor.usage.remote()
                self._asked_at = time.monotonic()
            return self._usage

    def connect(self, hello: Hello) -> socket.socket:
        deadline = time.monotonic() + _RESTART_SECONDS
        while not self.is_lost:
            try:
                sock = handshake.connect(self.launch.topology, self.content, hello)
            except SqlError:
                if time.monotonic() > deadline and not self.is_lost:
                    raise
                time.sleep(_RETRY_SECONDS)
            else:
                with self._lock:
                    self._sockets.add(sock)
                return sock
        raise SqlError(
            SqlState.CONNECTION_FAILURE,
            f'lost node "{self.node.name}", which holds segment {self.content}',
            hint="Start Ray there again, then stop and start mppsim.",
        )

    def watch(self, changed: Callable[[], None]) -> None:
        """Ray starts a new process; this tells it what its predecessor was told."""
        # No sweep: open transactions have files that the catalog does not name yet.
        launch = dataclasses.replace(self.launch, live_files=None)
        location = launch.topology.locations[self.content]
        while not self.is_lost:
            try:
                if self.pid:
                    ray.get(self.actor.live.remote())
                ray.get(self.actor.listen.remote(location.address, location.port))
                pid = ray.get(self.actor.serve.remote(launch))
            except (ActorDiedError, ActorUnschedulableError):
                pid = 0
                self._give_up()
            except RayError:
                pid = 0
                time.sleep(_RETRY_SECONDS)
            if pid != self.pid:
                self.pid = pid
                with suppress(OSError):  # a full disk must not end the watch
                    changed()

    def _give_up(self) -> None:
        """A machine that has vanished closes no connection, and statements would wait for ever."""
        self.is_lost = True
        with self._lock:
            for sock in self._sockets:
                with suppress(OSError):
                    sock.shutdown(socket.SHUT_RDWR)


class RaySegments:
    """For a process that has joined Ray. The actors end when it does."""

    def __init__(self, directory: DataDirectory, is_throwaway: bool) -> None:
        self._is_throwaway = is_throwaway
        self._directory = directory
        self._segments: list[_Segment] = []
        self._coordinator = psutil.Process()
        self._stopping = False

    def place(self, count: int) -> list[Location]:
        known = self._directory.ray_placement()
        cluster = known.cluster if known else secrets.token_hex(8)
        nodes = live_nodes(cluster)
        homes = [home_of(content, nodes, known) for content in range(count)]
        actor_class = ray.remote(pkgutil.resolve_name(_ACTOR))
        self._segments = [_Segment(*home, actor_class) for home in enumerate(homes)]
        if known is None:
            self._on_each(lambda it: it.actor.create.remote())
        self._directory.keep_ray_placement(RayPlacement(cluster, [node.name for node in homes]))
        ports = self._on_each(lambda it: it.actor.listen.remote(it.node.address, 0))
        return [
            Location(node.address, port, node.holdings.directory, node.name)
            for node, port in zip(homes, ports, strict=True)
        ]

    def start(self, launches: Sequence[Launch], restarted: Callable[[], None]) -> None:
        lock = threading.Lock()

        def changed() -> None:
            with lock:
                if not self._stopping:
                    restarted()

        pids = self._on_each(lambda it: it.actor.serve.remote(launches[it.content]))
        for segment, launch, pid in zip(self._segments, launches, pids, strict=True):
            segment.launch, segment.pid = launch, pid
            threading.Thread(target=segment.watch, args=(changed,), daemon=True).start()

    def stop(self) -> None:
        self._stopping = True
        if self._is_throwaway:
            removals = [segment.actor.remove.remote() for segment in self._segments]
            ray.wait(removals, num_returns=len(removals), timeout=_REMOVAL_SECONDS)
        for segment in self._segments:
            ray.kill(segment.actor)

    @property
    def pids(self) -> list[int]:
        return [segment.pid for segment in self._segments]

    def machines(self) -> list[Machine]:
        """This machine, then the nodes. The coordinator may be on any node, so each counts it."""
        limits = self._on_each(lambda it: it.actor.memory_limit.remote())
        machines = [Machine(memory_limit(), 1, _IDLE_BYTES)]
        for here in self._by_address():
            count = len(here) + 1
            machines.append(Machine(min(limits[at] for at in here), count, count * _IDLE_BYTES))
        return machines

    def memory_used(self) -> list[int]:
        """Never waits for a node: each segment's figure is its latest answer."""
        ours, used = anonymous_bytes(), [segment.usage().bytes for segment in self._segments]
        return [ours, *[ours + sum(used[at] for at in here) for here in self._by_address()]]

    def cores_used(self) -> float:
        ours = self._coordinator.cpu_percent() / 100
        return ours + sum(segment.usage().cores for segment in self._segments)

    def _by_address(self) -> list[list[int]]:
        contents: dict[str, list[int]] = {}
        for segment in self._segments:
            contents.setdefault(segment.node.address, []).append(segment.content)
        return list(contents.values())

    def connect(self, content: int, hello: Hello) -> socket.socket:
        return self._segments[content].connect(hello)

    def file_bytes(self, content: int, names: Iterable[str]) -> int:
        segment = self._segments[content]
        return segment.get(segment.actor.file_bytes.remote(list(names)))

    def _on_each(self, call: Callable[[_Segment], Any]) -> list[Any]:
        calls = [call(segment) for segment in self._segments]
        return [segment.get(calls[segment.content]) for segment in self._segments]
