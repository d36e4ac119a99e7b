"""Starting, finding and stopping the processes of a data directory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil

from mppsim.dispatcher.environment import server_environment
from mppsim.errors import SqlError, SqlState
from mppsim.storage.directory import ClusterState, DataDirectory

Plugins = Sequence[str | os.PathLike[str]]

_STOP_SECONDS = 20


def start_coordinator(
    data_dir: Path,
    *,
    tied: bool,
    segments: int | None = None,
    hosts: int | None = None,
    plugins: Plugins = (),
    link: str | None = None,
    port: int | None = None,
    ray: str | None = None,
    throwaway: bool = False,
) -> subprocess.Popen[bytes]:
    """Return once the cluster is ready. A tied one stops when this process closes its stdin."""
    options = {"segments": segments, "hosts": hosts, "link": link, "port": port, "ray": ray}
    # -P: files in the user's working directory must not shadow modules.
    command = [sys.executable, "-P", "-m", "mppsim.dispatcher", str(data_dir.absolute())]
    command += [f"--{name}={value}" for name, value in options.items() if value is not None]
    command += [f"--plugin={os.fspath(path)}" for path in plugins]
    command += ["--throwaway"] if throwaway else []
    with tempfile.TemporaryFile() as early_errors:
        process = subprocess.Popen(
            [*command, "--tied"] if tied else command,
            stdin=subprocess.PIPE if tied else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=early_errors,  # until it has a directory for its log
            env=server_environment(),
            start_new_session=True,  # Ctrl-C in the terminal is for the client alone
        )
        try:
            _await_ready(process)
        except BaseException as error:
            stop_coordinator(process)
            early_errors.seek(0)
            if isinstance(error, SqlError) and (lines := early_errors.readlines()):
                error.detail = error.detail or lines[-1].decode(errors="replace").strip()
            raise
    return process


def _await_ready(process: subprocess.Popen[bytes]) -> None:
    assert process.stdout is not None
    with process.stdout:
        line = process.stdout.readline()
    report = json.loads(line) if line else {"error": "the coordinator exited while starting"}
    if "error" in report:
        state = SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE
        raise SqlError(state, report["error"], detail=report.get("detail"), hint=report.get("hint"))


def stop_coordinator(process: subprocess.Popen[bytes]) -> None:
    """Stop a coordinator that this process started, and wait for it."""
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    if process.stdin:
        process.stdin.close()


def running_state(data_dir: Path) -> ClusterState:
    state = DataDirectory(data_dir).running()
    if state is None:
        raise SqlError(
            SqlState.CONNECTION_FAILURE,
            f'no cluster is running in "{data_dir}"',
            hint='Start one with "mppsim start", or name another directory with -D.',
        )
    return state


def stop_cluster(data_dir: Path) -> None:
    """Stop a cluster that any process started, and wait until its directory is free."""
    state = running_state(data_dir)
    with suppress(psutil.NoSuchProcess):
        psutil.Process(state.coordinator.pid).terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    here = [process for process in (state.coordinator, *state.segments) if not process.node]
    while any(is_alive(process.pid) for process in here):
        if time.monotonic() > deadline:
            message = f"the cluster did not stop within {_STOP_SECONDS} seconds"
            raise SqlError(SqlState.OBJECT_IN_USE, message)
        time.sleep(0.01)


def is_alive(pid: int) -> bool:
    # In a container, nothing may ever reap an orphan that has exited.
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def cluster_dsn(data_dir: Path) -> str:
    port = running_state(data_dir).coordinator.port
    password = quote(DataDirectory(data_dir).password(), safe="")
    return f"postgresql://mppsim:{password}@127.0.0.1:{port}/mppsim"


@contextmanager
def running_cluster(
    data_dir: Path, segments: int | None = None, plugins: Plugins = ()
) -> Iterator[str]:
    """The DSN of the directory's cluster, which is started for the duration if need be."""
    if state := DataDirectory(data_dir).running():
        if segments not in (None, len(state.segments)):
            message = f'the cluster in "{data_dir}" has {len(state.segments)} segments'
            raise SqlError(SqlState.OBJECT_IN_USE, message)
        if plugins:
            message = f'the cluster in "{data_dir}" is running, and takes plug-ins only at start'
            hint = 'Stop it first, or leave --plugin out if "mppsim start" was given the file.'
            raise SqlError(SqlState.OBJECT_IN_USE, message, hint=hint)
        yield cluster_dsn(data_dir)
        return
    coordinator = start_coordinator(data_dir, tied=True, segments=segments, port=0, plugins=plugins)
    try:
        yield cluster_dsn(data_dir)
    finally:
        stop_coordinator(coordinator)
