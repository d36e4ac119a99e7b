"""The layout of a data directory, and whether a cluster is running in it."""

import fcntl
import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import psutil

from mppsim.errors import SqlError, SqlState

FORMAT = 2
COORDINATOR = -1  # its content id; the segments count from 0
DEFAULT_SEGMENTS = 3
MAX_SEGMENTS = 32

# Room for the files of a running cluster: `running.json`, `network` and SQLite's shared memory.
_SPARE_BYTES = 256 * 1024

_Record = TypeVar("_Record")


class Manifest(msgspec.Struct):
    format: int
    segments: int


class RayPlacement(msgspec.Struct):
    cluster: str  # the name of its directory on every node
    nodes: list[str]  # where each segment ran last


class ProcessState(msgspec.Struct):
    content: int
    pid: int
    port: int
    host: int  # the emulated one
    address: str = "127.0.0.1"
    node: str = ""  # its name in Ray


class ClusterState(msgspec.Struct):
    coordinator: ProcessState
    segments: list[ProcessState]
    link: str
    started: float  # the coordinator's creation time
    ray: str = ""  # the address of the Ray cluster that runs the segments


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(path.name + ".new")
    try:
        with open(draft, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
    draft.replace(path)
    sync_directory(path.parent)


def _make_empty(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)  # a crash may have left something
    directory.mkdir(0o700)


def _read(path: Path, type: type[_Record]) -> _Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=type)
    except msgspec.DecodeError as error:
        raise SqlError(SqlState.DATA_CORRUPTED, f'"{path}" is damaged: {error}') from None


class _LossyLog(io.FileIO):
    """A full disk costs the line, not the work of whoever logs it."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


class DataDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.catalog = self.path / "catalog.db"
        self.network = self.path / "network"
        self.server_log = self.path / "server.log"
        self.temporary = self.path / ".mppsim-tmp"  # for the fork server's socket
        self.uploads = self.path / "uploads"  # files from clients, while segments read them
        self._manifest = self.path / "mppsim.json"
        self._password = self.path / "password"
        self._ray = self.path / "ray.json"
        self._spare = self.path / "spare"  # given up while starting, so that a full disk allows it
        self._state = self.path / "running.json"

    def process_directory(self, content: int) -> Path:
        return self.path / ("coordinator" if content == COORDINATOR else f"seg{content}")

    def tables(self, content: int) -> Path:
        return self.process_directory(content) / "tables"

    def file_bytes(self, content: int, names: Iterable[str]) -> int:
        return sum((self.tables(content) / name).stat().st_size for name in names)

    def ray_placement(self) -> RayPlacement | None:
        """None unless the segments keep their files on the nodes of a Ray cluster."""
        return _read(self._ray, RayPlacement) if self._ray.exists() else None

    def keep_ray_placement(self, placement: RayPlacement) -> None:
        write_atomically(self._ray, msgspec.json.encode(placement))

    def capture_stderr(self) -> None:
        """From now on, this process's errors go to the server log."""
        log = os.open(self.server_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(log, 2)
        os.close(log)
        sys.stderr = io.TextIOWrapper(
            _LossyLog(2, "w", closefd=False), errors="backslashreplace", line_buffering=True
        )

    def log_files(self) -> list[Path]:
        return sorted(self.path.glob("*/log/gpdb-*.csv"))

    def password(self) -> str:
        return self._password.read_text()

    def manifest(self) -> Manifest | None:
        """None if the directory is missing or empty; an error if it is not ours."""
        if not self._manifest.exists():
            if self.path.exists() and (
                not self.path.is_dir() or any(it != self.temporary for it in self.path.iterdir())
            ):
                raise SqlError(
                    SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                    f'"{self.path}" is not an mppsim data directory',
                    hint="Name a directory that is empty or does not exist yet.",
                )
            return None
        manifest = _read(self._manifest, Manifest)
        if not 1 <= manifest.format <= FORMAT:
            raise SqlError(
                SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                f'data directory "{self.path}" has format {manifest.format}, '
                f"but this mppsim reads formats 1 to {FORMAT}",
                hint="Upgrade mppsim.",
            )
        return manifest

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other coordinators out. A directory made here is removed unless it is claimed."""
        self.manifest()  # refuses one that is not ours
        missing = [path for path in (self.path, *self.path.parents) if not path.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(self.path, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SqlError(
                SqlState.OBJECT_IN_USE,
                f'a cluster is already running in "{self.path}"',
                hint='Stop it with "mppsim stop", or name another directory.',
            ) from None
        try:
            self._spare.unlink(missing_ok=True)
            _make_empty(self.temporary)
            yield
        finally:
            shutil.rmtree(self.temporary, ignore_errors=True)
            if self._manifest.exists():
                self._keep_spare()
            with suppress(OSError):  # not empty
                for path in missing:
                    path.rmdir()

    def claim(self, segments: int) -> None:
        """Make the locked directory a data directory of today's format.

        An older one is marked before its files are migrated, so that older releases refuse it.
        """
        if (manifest := self.manifest()) is None:
            self.path.chmod(0o700)
        if manifest is None or manifest.format < FORMAT:
            write_atomically(self._manifest, msgspec.json.encode(Manifest(FORMAT, segments)))
        if not self._password.exists():
            write_atomically(self._password, secrets.token_hex(16).encode())
        _make_empty(self.uploads)

    def running(self) -> ClusterState | None:
        try:
            state = msgspec.json.decode(self._state.read_bytes(), type=ClusterState)
            return state if self._is_locked_by(state.coordinator.pid) else None
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError, psutil.NoSuchProcess):
            return None

    def announce(self, state: ClusterState) -> None:
        self._spare.unlink(missing_ok=True)
        write_atomically(self._state, msgspec.json.encode(state))
        self._keep_spare()

    def withdraw(self) -> None:
        self._state.unlink(missing_ok=True)
        self.network.unlink(missing_ok=True)

    def _keep_spare(self) -> None:
        """Reserve disk space for the next start, or as much of it as is free."""
        with suppress(OSError):
            self._spare.write_bytes(bytes(_SPARE_BYTES))

    def _is_locked_by(self, pid: int) -> bool:
        """False if the pid has been reused, or this is a copy of a running cluster's directory."""
        if "mppsim.dispatcher" in psutil.Process(pid).cmdline():
            for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
                with suppress(OSError):  # closed meanwhile
                    if descriptor.samefile(self.path):
                        return True
        return False
