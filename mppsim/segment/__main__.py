"""`python -m mppsim.segment`: the fork server. All segments share its imports and their memory.

Its stdin is a socket, on which the coordinator asks for a segment by sending two more: the
segment's listener, and a lifeline whose end tells either side that the other has died.
"""

import os
import signal
import socket
import traceback
from contextlib import suppress

from mppsim.runtime import process
from mppsim.segment.server import serve


def _become_segment(listener: int, lifeline: int) -> None:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        serve(socket.socket(fileno=listener), socket.socket(fileno=lifeline))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def main() -> None:
    process.prepare()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system reaps them
    orders = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(orders, 1, 2)[1]:
        if os.fork() == 0:
            _become_segment(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    with suppress(ChildProcessError):
        os.wait()  # for all of them, lest any be left a zombie


if __name__ == "__main__":
    main()
    os._exit(0)
