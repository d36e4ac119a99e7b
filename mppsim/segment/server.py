"""A segment's listener: brings each session's connections together and starts its worker."""

import multiprocessing
import os
import queue
import signal
import socket
import threading
from collections import defaultdict
from collections.abc import Collection
from multiprocessing.connection import Connection
from pathlib import Path

from mppsim.errors import SqlError
from mppsim.runtime import handshake, process
from mppsim.runtime.csv_log import CsvLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.topology import Topology
from mppsim.segment.worker import Worker
from mppsim.storage.directory import COORDINATOR
from mppsim.storage.store import Store
from mppsim.wire.messages import Hello
from netem import Network

# The fork server imports this module, so all segments share the work and the memory.
process.prepare()


def serve(
    content: int,
    directory: Path,
    topology: Topology,
    listener: socket.socket,
    live_files: Collection[str] | None,
    ready: Connection,
) -> None:
    """The process's main function. Files that are not among `live_files` are garbage."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_coordinator, daemon=True).start()
    server = _Server(content, topology, directory)
    if live_files is not None:
        server.store.keep_only(live_files)
    ready.send_bytes(b"ready")
    ready.close()
    while True:
        sock, _ = listener.accept()
        threading.Thread(target=server.welcome, args=(sock,), daemon=True).start()


def _exit_with_coordinator() -> None:
    coordinator = multiprocessing.parent_process()
    assert coordinator is not None
    coordinator.join()
    os._exit(0)


class _Server:
    def __init__(self, content: int, topology: Topology, directory: Path) -> None:
        self.store = Store(directory / "tables")
        self._content = content
        self._topology = topology
        self._network = Network(topology.network, topology.hosts)
        self._log = CsvLog(directory, content)
        self._memory = process.MemoryKeeper()
        self._lock = threading.Lock()
        self._arrivals: dict[int, queue.Queue[tuple[int, socket.socket]]] = defaultdict(queue.Queue)

    def welcome(self, sock: socket.socket) -> None:
        try:
            hello = handshake.accept(self._topology, sock)
        except OSError:
            sock.close()
            return
        with self._lock:
            arrivals = self._arrivals[hello.gang]
        if hello.sender != COORDINATOR:
            arrivals.put((hello.sender, sock))
            return
        peers = {COORDINATOR: sock}
        try:
            # Each segment calls the higher ones and is called by the lower ones.
            mine = Hello(hello.gang, self._content, hello.client)
            for higher in range(self._content + 1, self._topology.segments):
                peers[higher] = handshake.connect(self._topology, higher, mine)
            peers.update(
                arrivals.get(timeout=handshake.TIMEOUT_SECONDS) for _ in range(self._content)
            )
        except (SqlError, queue.Empty):
            for peer in peers.values():
                peer.close()
            return
        finally:
            del self._arrivals[hello.gang]
        endpoint = Endpoint(self._content, self._topology, self._network, peers)
        Worker(endpoint, hello.client, self.store, self._log, self._memory).serve()
