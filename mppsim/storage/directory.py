"""The layout of a data directory, and whether a cluster is running in it."""

import fcntl
import os
import secrets
import shutil
from pathlib import Path

import msgspec
import psutil

from mppsim.errors import SqlError, SqlState

FORMAT = 1
COORDINATOR = -1  # its content id; the segments count from 0
TABLES = "tables"  # within a segment's directory
DEFAULT_SEGMENTS = 3
MAX_SEGMENTS = 32


class Manifest(msgspec.Struct):
    format: int
    segments: int


class ProcessState(msgspec.Struct):
    content: int
    pid: int
    port: int
    host: int  # the emulated one


class ClusterState(msgspec.Struct):
    coordinator: ProcessState
    segments: list[ProcessState]
    link: str
    started: float  # the coordinator's creation time, which tells it from a reused pid


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(path.name + ".new")
    with open(draft, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_directory(path.parent)


class DataDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.catalog = self.path / "catalog.db"
        self.network = self.path / "network"
        self.server_log = self.path / "server.log"
        self.uploads = self.path / "uploads"  # files from clients, while segments read them
        self._manifest = self.path / "mppsim.json"
        self._password = self.path / "password"
        self._state = self.path / "running.json"

    def process_directory(self, content: int) -> Path:
        return self.path / ("coordinator" if content == COORDINATOR else f"seg{content}")

    def capture_stderr(self) -> None:
        """From now on, this process's errors go to the server log."""
        log = os.open(self.server_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(log, 2)
        os.close(log)

    def log_files(self) -> list[Path]:
        return sorted(self.path.glob("*/log/gpdb-*.csv"))

    def password(self) -> str:
        return self._password.read_text()

    def manifest(self) -> Manifest | None:
        """None if the directory is missing or empty; an error if it is not ours."""
        if not self._manifest.exists():
            if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
                raise SqlError(
                    SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                    f'"{self.path}" is not an mppsim data directory',
                    hint="Name a directory that is empty or does not exist yet.",
                )
            return None
        try:
            manifest = msgspec.json.decode(self._manifest.read_bytes(), type=Manifest)
        except msgspec.DecodeError as error:
            message = f'"{self._manifest}" is damaged: {error}'
            raise SqlError(SqlState.DATA_CORRUPTED, message) from None
        if manifest.format != FORMAT:
            raise SqlError(
                SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                f'data directory "{self.path}" has format {manifest.format}, '
                f"but this mppsim reads format {FORMAT}",
                hint="Upgrade mppsim.",
            )
        return manifest

    def claim(self, segments: int) -> None:
        """Lock the directory for as long as this process lives, creating it if need be."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(self.path, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise self.already_running() from None
        if self.manifest() is None:
            self.path.chmod(0o700)
            _write_atomically(self._manifest, msgspec.json.encode(Manifest(FORMAT, segments)))
        if not self._password.exists():
            _write_atomically(self._password, secrets.token_hex(16).encode())
        shutil.rmtree(self.uploads, ignore_errors=True)  # a crash may have left some
        self.uploads.mkdir()

    def already_running(self) -> SqlError:
        return SqlError(
            SqlState.OBJECT_IN_USE,
            f'a cluster is already running in "{self.path}"',
            hint='Stop it with "mppsim stop", or name another directory.',
        )

    def running(self) -> ClusterState | None:
        try:
            state = msgspec.json.decode(self._state.read_bytes(), type=ClusterState)
            process = psutil.Process(state.coordinator.pid)
            # The clock that creation times are read from can be adjusted a little.
            same = abs(process.create_time() - state.started) < 5
            return state if same and process.status() != psutil.STATUS_ZOMBIE else None
        except (FileNotFoundError, NotADirectoryError, psutil.NoSuchProcess):
            return None

    def announce(self, state: ClusterState) -> None:
        _write_atomically(self._state, msgspec.json.encode(state))

    def withdraw(self) -> None:
        self._state.unlink(missing_ok=True)
        self.network.unlink(missing_ok=True)
