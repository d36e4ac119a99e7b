"""Rows that wait for a client, so that the statement which makes them can end."""

import math
import shutil
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from mppsim import faults
from mppsim.columns.packing import pack, unpack
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.spill.tape import SpillFile
from mppsim.interrupts import CHECK_SECONDS, Interrupts

Batch = list[Vector]

_MOST_HELD_BYTES = 2**18  # a session may have any number of cursors
# A result may have no end. Past these limits it is left paused, and keeps its gang.
_MOST_READ_AHEAD_BYTES = 2**28
_FREE_DISK_FRACTION = 1 / 20


class Spool:
    """Batches in order: the first few in memory, and the rest on disk."""

    def __init__(self, directory: Path) -> None:
        self.bytes = 0
        self._directory = directory
        self._held: list[Batch] = []
        self._file: SpillFile | None = None

    def append(self, vectors: Sequence[Vector]) -> None:
        # With all the strings of their pools, which even one row keeps alive.
        size = sum(v.values.nbytes + (0 if v.pool is None else v.pool.nbytes) for v in vectors)
        if self._file is None and self.bytes + size <= _MOST_HELD_BYTES:
            self._held.append(list(vectors))
        else:
            self._file = self._file or SpillFile(self._directory)
            size = self._file.append(pack(len(vectors[0]), vectors))
        self.bytes += size

    def take(self) -> list[Batch]:
        """Everything appended since the last call. Batches on disk are mapped, not read."""
        batches, file = self._held, self._file
        self._held, self._file, self.bytes = [], None, 0
        if file is not None:
            batches += (unpack(record)[1] for record in file.records())
        return batches


class ReadAhead:
    """Lets a second thread go on with a statement whose client has stopped reading.

    Usually the session's thread runs the statement, batch by batch, as the client reads. After
    `start`, the second thread runs it into a spool, from which the session's thread reads.
    The statement must reach its session through `check` and `in_session`, which suit both threads.
    """

    def __init__(self, session: int, interrupts: Interrupts, directory: Path) -> None:
        self._session = session
        self._interrupts = interrupts
        self._directory = directory
        self._lock = threading.Lock()
        self._paused: Iterator[Batch] | None = None  # the statement, while no thread runs it
        self._spooler: _Spooler | None = None  # from `start` until its rows have been read

    @property
    def deadline(self) -> float:
        return math.inf if self._spooler else self._interrupts.deadline

    def check(self) -> None:
        """The session's cancels and timeouts are not for the second thread: it may be idle."""
        if self._spooler is None:
            self._interrupts.check()
        elif self._spooler.is_stopped:
            raise SqlError(SqlState.QUERY_CANCELED, "the result was closed")

    def in_session(self, action: Callable[[], None]) -> None:
        """Do something that only the session's thread may, such as writing to the client."""
        if self._spooler is None:
            action()
        else:
            self._spooler.deferred.append(action)

    def batches(
        self, source: Generator[Batch, None, None], wake: Callable[[], None]
    ) -> Generator[Batch, None, None]:
        """The batches of `source`. `wake` makes it call `check` soon."""
        try:
            for vectors in source:
                self._paused = source
                yield vectors
                if spooler := self._resume():
                    yield from spooler.read(self._interrupts)
                    self._spooler = None
        except BaseException:
            if spooler := self._resume():
                spooler.stop(wake)
                self._spooler = None
            source.close()
            raise

    def start(self) -> bool:
        """From any thread. Whether the second thread is now running the statement."""
        with self._lock:
            if self._paused is not None:
                self._spooler = spooler = _Spooler(self._directory)
                arguments, self._paused = (self._paused, self._session, self.check), None
                threading.Thread(target=spooler.run, args=arguments, daemon=True).start()
            latest = self._spooler
            return latest is not None and latest.is_running

    def _resume(self) -> "_Spooler | None":
        with self._lock:
            self._paused = None
            return self._spooler


class _Spooler:
    """The second thread's work: runs a statement until it ends or the spool is full."""

    def __init__(self, directory: Path) -> None:
        self.is_running = True
        self.is_stopped = False
        self.deferred: deque[Callable[[], None]] = deque()  # for the reader to do
        self._directory = directory
        self._spool = Spool(directory)
        self._last: list[Batch] = []  # one that the disk refused
        self._failure: BaseException | None = None
        self._changed = threading.Condition()

    def run(self, source: Iterator[Batch], session: int, check: Callable[[], None]) -> None:
        try:
            free = shutil.disk_usage(self._directory).free
            room = min(_MOST_READ_AHEAD_BYTES, free * _FREE_DISK_FRACTION)
            with faults.serving(session, check):
                for vectors in source:
                    if not self._keep(vectors) or self._spool.bytes >= room or self.is_stopped:
                        break
        except BaseException as error:
            self._failure = error  # the client gets it after the rows that came before
        with self._changed:
            self.is_running = False
            self._changed.notify()

    def read(self, interrupts: Interrupts) -> Iterator[Batch]:
        """In the session's thread. Ends when `run` has."""
        is_running = True
        while is_running:
            with self._changed:
                while self.is_running and not self._spool.bytes:
                    interrupts.check()
                    self._changed.wait(CHECK_SECONDS)
                batches, is_running = self._spool.take(), self.is_running
            while self.deferred:
                self.deferred.popleft()()
            yield from batches
        yield from self._last
        if self._failure is not None:
            raise self._failure

    def stop(self, wake: Callable[[], None]) -> None:
        with self._changed:
            self.is_stopped = True
            if self.is_running:
                wake()
            self._changed.wait_for(lambda: not self.is_running)

    def _keep(self, vectors: Batch) -> bool:
        with self._changed:
            try:
                self._spool.append(vectors)
            except SqlError:  # a full disk does not fail a read
                self._last.append(vectors)
            self._changed.notify()
        return not self._last
