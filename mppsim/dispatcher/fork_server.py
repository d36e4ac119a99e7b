"""The coordinator's end of the fork server. It imports little, so that it can start early."""

import signal
import socket
import subprocess
import sys
from contextlib import suppress

_EXIT_SECONDS = 0.5


class ForkServer:
    """See `mppsim.segment.__main__`."""

    def __init__(self) -> None:
        self._start()

    def fork(self, listener: socket.socket) -> socket.socket:
        """Ask for a segment, and return its lifeline."""
        if self._process.poll() is not None:
            self._orders.close()
            self._start()
        self._process.send_signal(signal.SIGCONT)  # a stopped one would never answer
        ours, theirs = socket.socketpair()
        # If the fork server is just dying, so is the lifeline, and the caller tries again.
        with theirs, suppress(OSError):
            socket.send_fds(self._orders, [b"!"], [listener.fileno(), theirs.fileno()])
        return ours

    def stop(self) -> None:
        self._orders.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._orders, theirs = socket.socketpair()
        with theirs:
            # When the parent of a process group dies, the system ends its stopped members.
            command = [sys.executable, "-P", "-m", "mppsim.segment"]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), process_group=0)
