"""A segment's main loop: brings each gang's connections together and starts its worker."""

import os
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress

from mppsim.errors import SqlError
from mppsim.plugins.loading import install
from mppsim.runtime import handshake
from mppsim.runtime.connection import has_hung_up
from mppsim.runtime.csv_log import CsvLog, ForwardedLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.handshake import Hello
from mppsim.runtime.process import MemoryKeeper, Process
from mppsim.runtime.topology import Launch
from mppsim.segment.listener import Listener
from mppsim.segment.worker import LINGER_SECONDS, Worker
from mppsim.storage.directory import COORDINATOR, DataDirectory
from mppsim.storage.store import Store
from netem import Network

_POLL_SECONDS = 0.1


def serve(launch: Launch, listener: socket.socket, lifeline: socket.socket) -> None:
    """A forked process's main function. Its pid, sent on the lifeline, says that it is ready;
    the lifeline's end tells either side that the other has died."""
    threading.Thread(target=_exit_with_coordinator, args=(lifeline,), daemon=True).start()
    server = Server(launch)
    lifeline.sendall(b"%d" % os.getpid())
    server.run(listener)


def _exit_with_coordinator(lifeline: socket.socket) -> None:
    with suppress(OSError):
        lifeline.recv(1)
    os._exit(0)


class Server:
    def __init__(self, launch: Launch) -> None:
        content, topology = launch.content, launch.topology
        cluster = DataDirectory(topology.locations[content].directory)
        cluster.capture_stderr()
        install(topology.plugins)
        self._store = Store(cluster.tables(content))
        if launch.live_files is not None:
            self._store.keep_only(set(launch.live_files))
        self._content = content
        self._topology = topology
        self._network = Network(cluster.network, topology.hosts)
        self._log = CsvLog(cluster.process_directory(content), content)
        self._memory = MemoryKeeper()
        self._changed = threading.Condition()
        self._callers: dict[tuple[int, int], socket.socket] = {}  # by gang and segment

    def run(self, sock: socket.socket) -> None:
        listener = Listener(sock, self._topology.secret, self._welcome)
        next_sweep = 0.0
        while True:
            listener.poll()
            if time.monotonic() > next_sweep:
                self._drop_abandoned_callers()
                next_sweep = time.monotonic() + _POLL_SECONDS

    def _welcome(self, hello: Hello, sock: socket.socket) -> None:
        if hello.sender == COORDINATOR:
            threading.Thread(target=self._serve_gang, args=(hello, sock), daemon=True).start()
            return
        with self._changed:
            self._callers[hello.gang, hello.sender] = sock
            self._changed.notify_all()

    def _drop_abandoned_callers(self) -> None:
        """Their gang's thread has given up, or has died with our predecessor."""
        with self._changed:
            for key in [key for key, sock in self._callers.items() if has_hung_up(sock)]:
                self._callers.pop(key).close()

    def _serve_gang(self, hello: Hello, coordinator: socket.socket) -> None:
        """In a mesh, each segment calls the higher ones and is called by the lower ones."""
        mine = hello._replace(sender=self._content)
        log = self._log if self._topology.is_local else ForwardedLog(self._content)
        with coordinator, ExitStack() as opened:
            peers = {COORDINATOR: coordinator}
            try:
                if hello.is_mesh:
                    for higher in range(self._content + 1, self._topology.segments):
                        sock = handshake.connect(self._topology, higher, mine)
                        peers[higher] = opened.enter_context(sock)
                    for lower in range(self._content):
                        sock = self._take((hello.gang, lower), coordinator)
                        peers[lower] = opened.enter_context(sock)
            except SqlError:
                has_hung_up(coordinator, LINGER_SECONDS)
                return
            endpoint = Endpoint(self._content, self._topology, self._network, peers)
            with closing(endpoint):
                process = Process(log, self._store.path.parent, self._memory)
                Worker(endpoint, self._store, process).serve()

    def _take(self, key: tuple[int, int], coordinator: socket.socket) -> socket.socket:
        deadline = time.monotonic() + handshake.TIMEOUT_SECONDS
        with self._changed:
            while key not in self._callers:
                if has_hung_up(coordinator) or time.monotonic() > deadline:
                    raise self._topology.lost(key[1])
                self._changed.wait(_POLL_SECONDS)
            return self._callers.pop(key)
