"""Queries on one connection to a source. Drivers block, so they run on a thread of their own."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from mppsim.errors import SqlError, SqlState
from mppsim.federation.dialects import DIALECTS
from mppsim.federation.dialects.base import Connection
from mppsim.plan.remote import Source

_BATCHES_AHEAD = 2
_PATIENCE_SECONDS = 0.003  # how long the caller's own sockets may go unread
_CANCEL_AGAIN_SECONDS = 0.2  # a cancel that arrives before its query is lost


def rows_of(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*[column.to_pylist() for column in batch.columns], strict=True)


class Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._dialect = DIALECTS[source.type]
        self._connection: Connection | None = None
        self._worker: threading.Thread | None = None  # while a query is unfinished
        self._results: queue.Queue[pa.RecordBatch | SqlError | None] = queue.Queue(_BATCHES_AHEAD)
        self.closed = False

    def batches(self, sql: str) -> Iterator[pa.RecordBatch | None]:
        """Yields None while it waits. Leaving early closes the reader."""
        self._worker = threading.Thread(target=self._work, args=[sql], daemon=True)
        self._worker.start()
        try:
            while self._worker is not None:
                try:
                    result = self._results.get(timeout=_PATIENCE_SECONDS)
                except queue.Empty:
                    yield None
                    continue
                if isinstance(result, SqlError):
                    raise result
                if result is None:
                    self._worker = None
                elif result.num_rows:
                    yield result
        finally:
            if self._worker is not None:
                self.close()

    def rows(self, sql: str, check_interrupt: Callable[[], None]) -> list[tuple[Any, ...]]:
        """Of a small result."""
        rows: list[tuple[Any, ...]] = []
        for batch in self.batches(sql):
            check_interrupt()
            if batch is not None:
                rows += rows_of(batch)
        return rows

    def close(self) -> None:
        """Cancels an unfinished query, without waiting for a source that may not answer."""
        was_closed, self.closed = self.closed, True
        if was_closed:
            return
        if self._worker is None:
            self._disconnect()
        else:
            threading.Thread(target=self._stop, args=[self._worker], daemon=True).start()

    def _work(self, sql: str) -> None:
        try:
            self._connection = self._connection or self._dialect.connect(self._source)
            for batch in () if self.closed else self._connection.batches(sql):
                self._hand_over(batch)
            self._hand_over(None)
        except Exception as error:  # each driver has its own kinds, and Arrow's streams add more
            self._hand_over(self._explained(error))

    def _hand_over(self, result: pa.RecordBatch | SqlError | None) -> None:
        while not self.closed:
            with suppress(queue.Full):
                self._results.put(result, timeout=_CANCEL_AGAIN_SECONDS)
                return

    def _stop(self, worker: threading.Thread) -> None:
        worker.join(_PATIENCE_SECONDS)
        while worker.is_alive():
            if self._connection is not None:
                with suppress(Exception):
                    self._connection.cancel()
            worker.join(_CANCEL_AGAIN_SECONDS)
        self._disconnect()

    def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(Exception):  # it may be broken already
                self._connection.close()

    def _explained(self, error: Exception) -> SqlError:
        detail = str(error).strip()
        name = f'attached database "{self._source.name}"'
        if self._connection is None:
            message = f"could not connect to {name}"
            return SqlError(SqlState.UNABLE_TO_CONNECT, message, detail=detail)
        return SqlError(SqlState.FDW_ERROR, f"could not read from {name}", detail=detail)
