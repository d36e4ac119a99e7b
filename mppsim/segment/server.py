"""A segment's listener: brings each session's connections together and starts its worker."""

import os
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress

from mppsim.errors import SqlError
from mppsim.plugins.loading import install
from mppsim.runtime import handshake, process
from mppsim.runtime.connection import has_hung_up
from mppsim.runtime.csv_log import CsvLog, ForwardedLog
from mppsim.runtime.endpoint import Endpoint
from mppsim.runtime.topology import Launch
from mppsim.segment.worker import LINGER_SECONDS, Worker
from mppsim.storage.directory import COORDINATOR, DataDirectory
from mppsim.storage.store import Store
from mppsim.wire.messages import Hello
from netem import Network

_MOST_STRANGERS = 256  # connections that have yet to prove the secret; more wait their turn
_LOOK_SECONDS = 0.1


def serve(launch: Launch, listener: socket.socket, lifeline: socket.socket) -> None:
    """A forked process's main function. Its pid, sent on the lifeline, says that it is ready;
    the lifeline's end tells either side that the other has died."""
    threading.Thread(target=_exit_with_coordinator, args=(lifeline,), daemon=True).start()
    server = Server(launch)
    handshake.send_message(lifeline, b"%d" % os.getpid())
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
        self._strangers = threading.Semaphore(_MOST_STRANGERS)
        self._content = content
        self._topology = topology
        self._network = Network(cluster.network, topology.hosts)
        self._log = CsvLog(cluster.process_directory(content), content)
        self._memory = process.MemoryKeeper()
        self._changed = threading.Condition()
        self._callers: dict[tuple[int, int], socket.socket] = {}  # by gang and segment

    def run(self, listener: socket.socket) -> None:
        while self._strangers.acquire():
            sock, _ = listener.accept()
            threading.Thread(target=self._welcome, args=(sock,), daemon=True).start()

    def _welcome(self, sock: socket.socket) -> None:
        try:
            hello = handshake.accept(self._topology, sock)
        except OSError:
            sock.close()
            return
        finally:
            self._strangers.release()
        if hello.sender == COORDINATOR:
            self._serve_gang(hello, sock)
        else:
            self._hand_over((hello.gang, hello.sender), sock)

    def _serve_gang(self, hello: Hello, coordinator: socket.socket) -> None:
        """Each segment calls the higher ones and is called by the lower ones."""
        mine = Hello(hello.gang, self._content, hello.client)
        log = self._log if self._topology.is_local else ForwardedLog(self._content)
        with coordinator, ExitStack() as opened:
            peers = {COORDINATOR: coordinator}
            try:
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
            with suppress(SqlError), closing(endpoint):
                Worker(endpoint, hello.client, self._store, log, self._memory).serve()

    def _hand_over(self, key: tuple[int, int], sock: socket.socket) -> None:
        """Leave a connection for its gang's thread, which may have died with our predecessor."""
        with self._changed:
            self._callers[key] = sock
            self._changed.notify_all()
            while key in self._callers:
                if has_hung_up(sock):
                    self._callers.pop(key).close()
                else:
                    self._changed.wait(_LOOK_SECONDS)

    def _take(self, key: tuple[int, int], coordinator: socket.socket) -> socket.socket:
        deadline = time.monotonic() + handshake.TIMEOUT_SECONDS
        with self._changed:
            while key not in self._callers:
                if has_hung_up(coordinator) or time.monotonic() > deadline:
                    raise self._topology.lost(key[1])
                self._changed.wait(_LOOK_SECONDS)
            return self._callers.pop(key)
