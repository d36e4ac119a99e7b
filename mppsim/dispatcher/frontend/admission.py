"""The clients that are connected: there are only so many, and one that vanishes is noticed."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mppsim.errors import SqlError, SqlState
from mppsim.runtime.connection import has_hung_up

MAX_SESSIONS = 250  # Cloudberry's default max_connections
# Beyond the sessions there is room for those who log in, cancel, or are being refused.
MAX_CONNECTIONS = 2 * MAX_SESSIONS
_POLL_SECONDS = 0.25


def too_many_clients() -> SqlError:
    hint = f"A cluster serves {MAX_SESSIONS} at a time."
    return SqlError(SqlState.TOO_MANY_CONNECTIONS, "sorry, too many clients already", hint=hint)


class Admission:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cancels: dict[socket.socket, Callable[[], None]] = {}
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def admitted(self, sock: socket.socket, cancel: Callable[[], None]) -> Iterator[None]:
        """Raises if the cluster is full. `cancel` is called while the client is gone."""
        with self._lock:
            if len(self._cancels) >= MAX_SESSIONS:
                raise too_many_clients()
            self._cancels[sock] = cancel
        try:
            yield
        finally:
            with self._lock:
                del self._cancels[sock]

    def _watch(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                for sock, cancel in self._cancels.items():
                    if has_hung_up(sock):
                        cancel()
