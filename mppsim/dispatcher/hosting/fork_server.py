"""The fork server of `multiprocessing`. This module imports little, so that it can start early."""

import multiprocessing
import os
import pkgutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker
from pathlib import Path

import psutil

_REAP_SECONDS = 0.1


@contextmanager
def fork_server(directory: Path) -> Iterator[None]:
    """Its socket is made in `directory`, where only this user can reach it."""
    # Segments share no semaphores or memory, so save the process that would track those.
    resource_tracker._resource_tracker._fd = os.open(os.devnull, os.O_WRONLY)  # type: ignore[attr-defined]
    forkserver.set_forkserver_preload(["mppsim.segment.preload"])
    tempfile.tempdir = f"/proc/self/fd/{os.open(directory, os.O_PATH)}"  # a socket's path is short
    forkserver.ensure_running()
    tempfile.tempdir = None
    try:
        yield
    finally:
        for segment in multiprocessing.active_children():
            segment.join(_REAP_SECONDS)  # or it could be left a zombie
        for child in psutil.Process().children():
            child.kill()
            child.wait()


def fork_segment(*arguments: object) -> None:
    """Run `segment.server.serve` in a new process."""
    for child in psutil.Process().children():
        child.resume()  # a stopped fork server would never answer
    try:
        os.chdir(os.getcwd())  # as the new process will
    except OSError:
        os.chdir("/")
    multiprocessing.get_context("forkserver").Process(target=_serve, args=arguments).start()


def _serve(*arguments: object) -> None:
    # By name, because the coordinator's code may not import the segment's.
    pkgutil.resolve_name("mppsim.segment.server:serve")(*arguments)
