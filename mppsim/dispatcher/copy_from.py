"""COPY FROM STDIN: the client's stream as batches of the table's types."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, BinaryIO

import pyarrow as pa

from mppsim.columns.arrow import from_arrow
from mppsim.columns.arrow_types import sql_type_of
from mppsim.columns.parsing import from_text
from mppsim.columns.vector import Vector
from mppsim.dispatcher.client_socket import ClientSocket
from mppsim.dispatcher.copy_lines import read_lines
from mppsim.dispatcher.copy_options import CopyOptions, copy_options
from mppsim.dispatcher.session import Prepared, Session
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire import backend, frontend
from mppsim.plan.tables import TableColumn
from mppsim.sql.statements import CopyFrom


def copy_from_client(
    client: ClientSocket, session: Session, prepared: Prepared, statement: CopyFrom
) -> str:
    """Returns the command tag."""
    options = copy_options(statement)
    columns = [statement.table.columns[position] for position in statement.positions]
    batches = _receive_batches(client, columns, options, session.settings["timezone"])
    with closing(session.execute(prepared, copy_input=batches)) as result:
        deque(result.batches, maxlen=0)
    return result.tag


class _CopyStream(io.RawIOBase):
    """The contents of CopyData messages, up to CopyDone."""

    def __init__(self, client: ClientSocket) -> None:
        self._client = client
        self._unread = memoryview(b"")
        self._done = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread and not self._done:
            match self._client.receive():
                case frontend.CopyData(data):
                    self._unread = memoryview(data)
                case frontend.CopyDone():
                    self._done = True
                case frontend.CopyFail(reason):
                    raise SqlError(SqlState.QUERY_CANCELED, f"COPY from stdin failed: {reason}")
                case frontend.Flush() | frontend.Sync():
                    pass
                case _:
                    raise frontend.violation("unexpected message during COPY from stdin")
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


def _receive_batches(
    client: ClientSocket, columns: Sequence[TableColumn], options: CopyOptions, zone: str
) -> Iterator[list[Vector]]:
    is_arrow = options.format == "arrow"
    client.send(backend.copy_in_response(len(columns), binary=is_arrow))
    client.flush()
    stream = io.BufferedReader(_CopyStream(client))
    names = [column.name for column in columns]
    for arrays in _read_arrow(stream, names) if is_arrow else read_lines(stream, names, options):
        yield [_convert(array, column, zone) for array, column in zip(arrays, columns, strict=True)]
    while stream.read1():  # only CopyDone says that the client means to commit
        pass


def _read_arrow(stream: BinaryIO, names: Sequence[str]) -> Iterator[list[pa.Array]]:
    try:
        reader = pa.ipc.open_stream(stream)
        if len(reader.schema) != len(names):
            message = f"Arrow data has {len(reader.schema)} columns, but COPY expects {len(names)}"
            raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, message)
        for batch in reader:
            batch.validate(full=True)  # kernels check no bounds
            if batch.num_rows:
                yield batch.columns
    except (pa.ArrowException, OSError) as error:
        raise SqlError(SqlState.BAD_COPY_FILE_FORMAT, f"invalid Arrow data: {error}") from None


def _convert(array: pa.Array, column: TableColumn, zone: str) -> Vector:
    try:
        given = sql_type_of(array.type)
        if given.is_text:
            return from_text(from_arrow(array, given), column.type, zone)
        return from_arrow(array, column.type)
    except SqlError as error:
        error.detail = error.detail or f'The fault is in column "{column.name}".'
        raise
