"""Cursors, and the portals of the extended protocol that are fetched in parts."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from mppsim.columns.rows import first_rows
from mppsim.columns.vector import Vector
from mppsim.dispatcher.running.result import Result
from mppsim.dispatcher.running.spool import Batch, Spool
from mppsim.errors import SqlError, SqlState
from mppsim.sql.statements import DeclareCursor, Fetch


class PausedResult:
    """A result that is computed only as fast as it is read, until it is told to `finish`."""

    def __init__(self, result: Result, directory: Path) -> None:
        """`directory` is for the rows that are too many to hold in memory."""
        self.result = result
        self._directory = directory
        self.held: deque[Batch] = deque()
        self._failed = False
        self._read_batch()  # so that the statement takes its snapshot now

    def finish(self) -> None:
        """Hold the remaining rows, so that the segments are free for another statement."""
        spool = Spool(self._directory)
        try:
            while self.held or (not self._failed and self._read_batch()):
                spool.append(self.held.popleft())
            self.held.extend(spool.take())
        except BaseException:
            self.held.clear()
            self.close()
            self._failed = True
            raise

    def close(self) -> None:
        self.result.close()
        self._failed = not self.result.tag

    def take(self, count: int | None) -> Iterator[Batch]:
        """The next rows; None is all of them."""
        while count != 0 and (self.held or self._read_batch()):
            vectors = self.held.popleft()
            if count is not None:
                if len(vectors[0]) > count:
                    self.held.appendleft(_part(vectors, count, None))
                    vectors = _part(vectors, 0, count)
                count -= len(vectors[0])
            yield vectors

    def _read_batch(self) -> bool:
        if self._failed:  # or was cut short; either way its rows are not all there
            raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, "portal cannot be run")
        self._failed = True
        vectors = next(self.result.batches, None)
        self._failed = False
        if vectors is not None:
            self.held.append(vectors)
        return vectors is not None


@dataclass
class Cursor:
    """Rows count from 1. A cursor starts at 0, and can go one past the last row."""

    declaration: DeclareCursor
    text: str
    rows: PausedResult  # if it scrolls, all of them stay held
    position: int = 0
    committed: bool = False

    def fetch(self, fetch: Fetch) -> Iterator[Batch]:
        if self.declaration.scroll:
            return self._scroll(fetch)
        count, ahead = fetch.count, fetch.count
        if fetch.direction == "absolute" and count is not None:
            ahead = count - self.position if count > 0 else 0
        if fetch.direction == "backward" or (ahead is not None and ahead < 1):
            raise SqlError(
                SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cursor can only scan forward",
                hint="Declare it with SCROLL option to enable backward scan.",
            )
        if fetch.direction != "forward" and ahead is not None:
            deque(self._forward(ahead - 1), maxlen=0)
            count = 1
        return self._forward(count)

    def _forward(self, count: int | None) -> Iterator[Batch]:
        for vectors in self.rows.take(count):
            self.position += len(vectors[0])
            yield vectors

    def _scroll(self, fetch: Fetch) -> Iterator[Batch]:
        past_last = sum(len(vectors[0]) for vectors in self.rows.held) + 1
        count = past_last if fetch.count is None else fetch.count
        if fetch.direction == "absolute":
            target = count if count >= 0 else past_last + count
        else:
            target = self.position + (-count if fetch.direction == "backward" else count)
        start, self.position = self.position, min(max(target, 0), past_last)
        if fetch.direction in ("absolute", "relative") or not count:
            return self._between(self.position, self.position)
        if target > start:
            return self._between(start + 1, self.position)
        backwards = reversed(list(self._between(self.position, start - 1)))
        return ([_reversed(vector) for vector in vectors] for vectors in backwards)

    def _between(self, first: int, last: int) -> Iterator[Batch]:
        before = 0
        for vectors in self.rows.held:
            start, stop = max(first - 1 - before, 0), min(last - before, len(vectors[0]))
            if start < stop:
                yield _part(vectors, start, stop)
            before += len(vectors[0])


def fetched(cursor: Cursor, fetch: Fetch) -> Generator[Batch, None, str]:
    count = 0
    for vectors in cursor.fetch(fetch):
        count += len(vectors[0])
        if not fetch.is_move:
            yield vectors
    return f"{'MOVE' if fetch.is_move else 'FETCH'} {count}"


def _part(vectors: Batch, start: int, stop: int | None) -> Batch:
    return [vector.take(slice(start, stop)) for vector in vectors]


def _reversed(vector: Vector) -> Vector:
    return vector.take(first_rows(len(vector))[::-1].copy())
