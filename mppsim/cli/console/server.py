"""The shell's connection. It works at libpq's level, to get values and errors as psql does."""

import select
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg.errors import Diagnostic
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from mppsim.cluster.driver import open_connection, sql_errors
from mppsim.errors import SqlError, SqlState

_PROMPT_MARKS = {TransactionStatus.INTRANS: "*", TransactionStatus.INERROR: "!"}


class Server:
    def __init__(self, dsn: str) -> None:
        self._connection = open_connection(
            dsn, application_name="mppsim shell", client_encoding="UTF8"
        )
        self._libpq = self._connection.pgconn
        self._libpq.nonblocking = False
        self.session = self._libpq.backend_pid  # its number in the logs
        self.connected = time.time()
        self.was_interrupted = False  # whether Ctrl-C came during the latest statement

    def on_notice(self, handler: Callable[[str], None]) -> None:
        self._libpq.notice_handler = lambda notice: handler(notice.error_message.decode())

    def close(self) -> None:
        self._connection.close()

    @property
    def transaction_mark(self) -> str:
        return _PROMPT_MARKS.get(self._connection.info.transaction_status, "")

    def execute(self, sql: str, copy_lines: Iterable[str] = ()) -> list[PGresult]:
        """Run a statement, which Ctrl-C cancels. A failure is among the results."""
        results = []
        with sql_errors(), self._cancelling_on_interrupt():
            self._libpq.send_query(sql.encode(errors="surrogateescape"))
            while result := self._next_result():
                if result.status == ExecStatus.COPY_IN:
                    self._send_copy(copy_lines)
                elif result.status == ExecStatus.COPY_OUT:
                    self._print_copy()
                    if (ending := self._next_result()) and ending.status == ExecStatus.FATAL_ERROR:
                        results.append(ending)
                else:
                    results.append(result)
        if self._connection.closed:
            raise SqlError(SqlState.CONNECTION_FAILURE, "connection to the cluster was lost")
        return results

    def fetch(self, sql: str) -> list[list[str]]:
        """The rows of a query of the shell's own."""
        (result,) = self.execute(sql)
        if result.status == ExecStatus.FATAL_ERROR:
            raise SqlError(SqlState.DATA_EXCEPTION, Diagnostic(result).message_primary or "")
        return text_rows(result)

    def _next_result(self) -> PGresult | None:
        while self._libpq.is_busy():
            select.select([self._libpq.socket], [], [])
            self._libpq.consume_input()
        return self._libpq.get_result()

    def _send_copy(self, lines: Iterable[str]) -> None:
        for line in lines:
            if self.was_interrupted or line.rstrip("\r\n") == "\\.":
                break
            self._libpq.put_copy_data(line.encode(errors="surrogateescape"))
        self._libpq.put_copy_end(b"canceled by user" if self.was_interrupted else None)

    def _print_copy(self) -> None:
        while line := self._libpq.get_copy_data(0)[1]:
            sys.stdout.write(str(line, "utf-8"))

    @contextmanager
    def _cancelling_on_interrupt(self) -> Iterator[None]:
        def cancel(*_: object) -> None:
            self.was_interrupted = True
            with suppress(psycopg.Error):
                self._connection.cancel_safe()
                print("Cancel request sent", file=sys.stderr)

        self.was_interrupted = False
        previous = signal.signal(signal.SIGINT, cancel)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)


def text_rows(result: PGresult) -> list[list[str]]:
    """NULL is the empty string."""
    columns = range(result.nfields)
    return [
        [(result.get_value(row, column) or b"").decode() for column in columns]
        for row in range(result.ntuples)
    ]
