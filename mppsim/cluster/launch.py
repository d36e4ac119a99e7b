"""Starting, finding and stopping the processes of a data directory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil

from mppsim.cluster.progress import activity
from mppsim.dispatcher.hosting.environment import server_environment
from mppsim.errors import SqlError, SqlState
from mppsim.storage.directory import ClusterState, DataDirectory

Plugins = Sequence[str | os.PathLike[str]]

# How long the processes get to exit before they are killed, and to be gone after that.
_GRACE_SECONDS = 10.0
_KILL_SECONDS = 20.0


def start_coordinator(
    data_dir: Path,
    *,
    tied: bool,
    plugins: Plugins = (),
    throwaway: bool = False,
    **options: int | str | None,
) -> subprocess.Popen[bytes]:
    """Return once the cluster is ready. A tied one stops when this process closes its stdin.

    `options` are those of `python -m mppsim.dispatcher`; None leaves one at its default.
    """
    # -P: files in the user's working directory must not shadow modules.
    command = [sys.executable, "-P", "-m", "mppsim.dispatcher", str(data_dir.absolute())]
    command += [f"--{name}={value}" for name, value in options.items() if value is not None]
    command += [f"--plugin={os.fspath(path)}" for path in plugins]
    command += ["--throwaway"] if throwaway else []
    with open(os.memfd_create("stderr"), "rb") as early_errors:  # needs no room on any disk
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
    report = {"error": "the coordinator exited while starting"}
    with process.stdout, ExitStack() as display:
        advance = None
        for message in map(json.loads, process.stdout):
            if (news := message.get("migration")) is None:
                report = message
                break
            if isinstance(news, str):
                print(f"NOTICE:  {news}", file=sys.stderr)
                advance = advance or display.enter_context(activity("Migrating", "files"))
            elif advance:
                advance(news)
    if "error" in report:
        state = SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE
        raise SqlError(state, report["error"], detail=report.get("detail"), hint=report.get("hint"))


def stop_coordinator(process: subprocess.Popen[bytes]) -> None:
    """Stop a coordinator that this process started, and wait for it."""
    if process.poll() is None:
        _end(psutil.Process(process.pid))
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
    with suppress(psutil.NoSuchProcess):
        _end(psutil.Process(running_state(data_dir).coordinator.pid))


def _end(coordinator: psutil.Process) -> None:
    """Ask it to stop, and kill whatever stays. psutil signals no pid that has been reused."""
    family = [coordinator]
    for pid in psutil.pids():
        with suppress(OSError, psutil.NoSuchProcess):
            # Its session also holds segments whose parent, the fork server, has died.
            if pid != coordinator.pid == os.getsid(pid):
                family.append(psutil.Process(pid))
    with suppress(psutil.NoSuchProcess):
        coordinator.resume()
        coordinator.terminate()
    _wait_for_exit([coordinator], _GRACE_SECONDS)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    if not _wait_for_exit(family, _KILL_SECONDS):
        message = f"the cluster's processes are still there {_KILL_SECONDS:g} seconds after SIGKILL"
        raise SqlError(SqlState.OBJECT_IN_USE, message)


def _wait_for_exit(processes: Sequence[psutil.Process], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while any(process.is_running() and is_alive(process.pid) for process in processes):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def is_alive(pid: int) -> bool:
    # In a container, nothing may ever reap an orphan that has exited. A zombie still holds its
    # files and locks until the last of its other threads has ended.
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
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
