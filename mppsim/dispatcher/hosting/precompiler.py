"""Fills an empty kernel cache in the background, so that a user's first queries need not.

Which kernels a query needs, and for which types, only running it shows. So a second, small cluster
runs the statements in `common_queries.sql` at the lowest priority, and then ends.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path
from typing import TextIO

import psutil

from mppsim.kernels.cache import cache_directory, cache_name
from mppsim.runtime.machine_memory import memory_limit

# The second cluster's memory must fit in what the default budget leaves of the machine.
_LEAST_MACHINE_BYTES = 4 * 2**30


def common_queries() -> str:
    return files(__package__).joinpath("common_queries.sql").read_text()


@contextmanager
def precompiler(directory: Path) -> Iterator[None]:
    """Start one in the new `directory` if one is needed. It ends at the latest with the block."""
    with ExitStack() as cleanup:
        if os.environ.get("MPPSIM_PRECOMPILE") != "off" and memory_limit() >= _LEAST_MACHINE_BYTES:
            # Another cluster has the job, or there can be no cache, or mppsim is not installed.
            with suppress(OSError, PackageNotFoundError):
                _start_unless_done(directory, cleanup)
        yield


def _start_unless_done(directory: Path, cleanup: ExitStack) -> None:
    """The marker file is locked while the job runs, and empty until it has been done."""
    name = cache_name(version("mppsim").encode(), common_queries().encode())
    cache_directory().mkdir(parents=True, exist_ok=True)
    marker = cleanup.enter_context((cache_directory() / f"precompiled-{name}").open("a"))
    fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if marker.seek(0, os.SEEK_END):
        return
    command = [sys.executable, "-P", "-m", "mppsim.dispatcher", str(directory)]
    process = psutil.Popen([*command, "--tied", "--precompile"], stdin=subprocess.PIPE)
    cleanup.callback(process.stdin.close)
    cleanup.callback(_kill_family, process)
    threading.Thread(target=_finish, args=(process, directory, marker), daemon=True).start()


def _finish(process: psutil.Popen, directory: Path, marker: TextIO) -> None:
    succeeded = process.wait() == 0
    shutil.rmtree(directory, ignore_errors=True)
    with suppress(OSError, ValueError), marker:  # no room, or closed since the cluster is stopping
        if succeeded:
            marker.write("done\n")


def _kill_family(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
