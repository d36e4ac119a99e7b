"""Rows that wait for a client, so that the statement which makes them can end."""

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
        self._source: Iterator[Batch] = iter(())
        self._spool = Spool(directory)
        self._ready: deque[Batch] = deque()  # these come before the spool's
        self._deferred: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition(threading.Lock())
        self._is_paused = False  # no thread is running the statement, and it has not ended
        self._is_ahead = False  # the second thread is running it
        self._is_full = False
        self._is_closed = False
        self._failure: BaseException | None = None

    @property
    def deadline(self) -> float:
        return float("inf") if self._is_ahead else self._interrupts.deadline

    def check(self) -> None:
        """The session's cancels and timeouts are not for the second thread: it may be idle."""
        if not self._is_ahead:
            self._interrupts.check()
        elif self._is_closed:
            raise SqlError(SqlState.QUERY_CANCELED, "the result was closed")

    def in_session(self, action: Callable[[], None]) -> None:
        """Do something that only the session's thread may, such as writing to the client."""
        if self._is_ahead:
            self._deferred.append(action)
        else:
            action()

    def batches(
        self, source: Generator[Batch, None, None], wake: Callable[[], None]
    ) -> Generator[Batch, None, None]:
        """The batches of `source`. `wake` makes it call `check` soon."""
        self._source = source
        try:
            while (vectors := self._next()) is not None:
                yield vectors
        finally:
            with self._changed:
                self._is_paused, self._is_closed = False, True
                while self._is_ahead:
                    wake()
                    self._changed.wait()
            source.close()
            self._ready.clear()
            self._spool = Spool(self._directory)

    def start(self) -> bool:
        """From any thread. Whether the second thread is now running the statement."""
        if self._is_paused and not self._is_full:
            with self._changed:
                if self._is_paused:
                    self._is_paused, self._is_ahead = False, True
                    threading.Thread(target=self._run_ahead, daemon=True).start()
        return self._is_ahead

    def _next(self) -> Batch | None:
        with self._changed:
            while not self._ready and (self._is_ahead or self._spool.bytes):
                self._ready += self._spool.take()
                if not self._ready:
                    self._interrupts.check()
                    self._changed.wait(CHECK_SECONDS)
            vectors = self._ready.popleft() if self._ready else None
            if vectors is None:
                self._is_paused = self._is_full = False
        while self._deferred:
            self._deferred.popleft()()
        if vectors is None:
            if self._failure is not None:
                raise self._failure
            vectors = next(self._source, None)
            self._is_paused = vectors is not None
        return vectors

    def _run_ahead(self) -> None:
        is_unfinished = False
        try:
            free = shutil.disk_usage(self._directory).free
            room = min(_MOST_READ_AHEAD_BYTES, free * _FREE_DISK_FRACTION)
            with faults.serving(self._session, self.check):
                is_unfinished = not all(self._keep(vectors, room) for vectors in self._source)
        except BaseException as error:
            self._failure = error  # the client gets it after the rows that came before
        with self._changed:
            self._is_ahead = False
            self._is_paused = self._is_full = is_unfinished and not self._is_closed
            self._changed.notify()

    def _keep(self, vectors: Batch, room: float) -> bool:
        """Whether to go on."""
        with self._changed:
            self._changed.notify()
            try:
                self._spool.append(vectors)
            except SqlError:  # a full disk does not fail a read
                self._ready += (*self._spool.take(), vectors)
                return False
            return self._spool.bytes < room and not self._is_closed
