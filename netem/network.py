"""One link model shared by the processes of a machine."""

import fcntl
import mmap
import os
import threading
import time

from netem.link import Link
from netem.model import LinkModel, state_size


class Network:
    """Bookings in a memory-mapped file, which each process opens for itself.

    The file holds times of the monotonic clock, so start each run without one.
    """

    def __init__(self, path: str | os.PathLike[str], hosts: int) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        # On a full disk, touching a mapped page of a sparse file kills the process (SIGBUS).
        os.posix_fallocate(self._file, 0, state_size(hosts))
        self._state = mmap.mmap(self._file, state_size(hosts))
        self._model = LinkModel(hosts, self._state)
        self._lock = threading.Lock()  # flock does not keep a process's own threads apart

    def reserve(self, link: Link, source_host: int, target_host: int, size: int) -> float:
        """Book a frame sent now; return its arrival on the clock of `time.monotonic`."""
        with self._lock:
            fcntl.flock(self._file, fcntl.LOCK_EX)  # dies with its holder, unlike a semaphore
            try:
                return self._model.reserve(link, source_host, target_host, size, time.monotonic())
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        self._model.release()
        self._state.close()
        os.close(self._file)
